package rewind

import (
	"bytes"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
)

// dependents are the saved objects that the API server itself keeps for others: a Service's IPAddress and a CRD's APIService.
// It watches each type apart, so it may hear of such an object before the other, and delete it as a leak. That can
// come after the rewind's last comparison. It then makes a new one, or leaves the address free for minutes.
type dependents struct {
	saved objects
	// parents has the keys of those that each is kept for. The CRDs of a group share the APIService of a version.
	parents map[string][]string
}

func (c *comparison) dependents() dependents {
	d := dependents{saved: c.saved, parents: map[string][]string{}}
	definitionsOf := map[string][]string{}
	for key := range c.saved {
		if r := parseKey(key); r.is(definitions) {
			_, group, _ := strings.Cut(r.name, ".")
			definitionsOf[group] = append(definitionsOf[group], key)
		}
	}
	for key, object := range c.saved {
		var address networkingv1.IPAddress
		switch r := parseKey(key); {
		case r.is(addresses) && object.decode(&address) == nil:
			if parent := address.Spec.ParentRef; parent != nil && parent.Group == "" && parent.Resource == "services" {
				d.parents[key] = []string{r.other(services, parent.Namespace, parent.Name)}
			}
		case r.is(apiServices) && isAutomanaged(object):
			_, group, _ := strings.Cut(r.name, ".")
			d.parents[key] = definitionsOf[group]
		}
	}
	return d
}

// lost returns the writes that bring back those that are gone or replaced, and still needed.
// Pods run by now, and what they do to a parent, or put in its dependent's place, stands.
func (d dependents) lost(live objects) writes {
	w := writes{puts: objects{}}
	for key, parents := range d.parents {
		saved := d.saved[key]
		now, exists := live[key]
		if exists && (bytes.Equal(now.data, saved.data) || now.meta().UID == saved.meta().UID) {
			continue
		}
		if exists && parseKey(key).is(apiServices) && !isAutomanaged(now) {
			continue
		}
		if !slices.ContainsFunc(parents, func(parent string) bool { return needs(d.saved[parent], live[parent], parseKey(key)) }) {
			continue
		}
		if w.puts[key] = saved; exists {
			w.deletes = append(w.deletes, key)
		}
	}
	return w
}

// needs reports whether a parent is still the saved one, and asks for this dependent.
func needs(saved, now stored, dependent ref) bool {
	was, is := saved.meta(), now.meta()
	if was.UID == "" {
		// It was absent, or is encrypted at rest.
		return saved.data != nil && bytes.Equal(saved.data, now.data)
	}
	if dependent.is(addresses) {
		return is.UID == was.UID && slices.Contains(clusterIPs(now), dependent.name)
	}
	version, _, _ := strings.Cut(dependent.name, ".")
	return is.UID == was.UID && slices.Contains(servedVersions(now), version)
}

func isAutomanaged(apiService stored) bool {
	return apiService.meta().Labels["kube-aggregator.kubernetes.io/automanaged"] == "true"
}
