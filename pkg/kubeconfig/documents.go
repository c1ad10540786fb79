package kubeconfig

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// documents are the files of a KUBECONFIG list. For any name or value, the first that has it wins.
type documents []*document

// primary is where kubectl writes what is new: the first file that exists, else the last listed.
func (all documents) primary() *document {
	if i := slices.IndexFunc(all, func(d *document) bool { return d.exists }); i >= 0 {
		return all[i]
	}
	return all[len(all)-1]
}

func (all documents) currentContext() string {
	for _, d := range all {
		if name := d.currentContext(); name != "" {
			return name
		}
	}
	return ""
}

func (all documents) use(name string) {
	if all.currentContext() != name {
		all.primary().setCurrentContext(name)
	}
}

// located is a cluster, context or user, with the place where it stands.
type located struct {
	document   *document
	kind       kind
	list, item *yaml.Node
}

func (l located) body() *yaml.Node { return child(l.item, string(l.kind)) }

func (l located) remove() {
	l.list.Content = slices.DeleteFunc(l.list.Content, func(item *yaml.Node) bool { return item == l.item })
	l.document.changed = true
}

func (d *document) find(kind kind, name string) (located, bool) {
	list := child(d.root(), kind.listKey())
	item := named(list, name)
	return located{d, kind, list, item}, item != nil
}

func (all documents) find(kind kind, name string) (located, bool) {
	for _, d := range all {
		if found, ok := d.find(kind, name); ok {
			return found, true
		}
	}
	return located{}, false
}

func (all documents) homeOf(kind kind, name string) *document {
	if found, ok := all.find(kind, name); ok {
		return found.document
	}
	return all.primary()
}
