package kubeconfig

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// field is a key of a YAML mapping with its value.
type field struct {
	key   string
	value *yaml.Node
}

// scalar lets the encoder choose the quotes: kubectl reads YAML 1.1, where a bare "no" is false.
func scalar(text string) *yaml.Node {
	node := new(yaml.Node)
	_ = node.Encode(text) // a string always encodes
	return node
}

func mapping(fields ...field) *yaml.Node {
	node := &yaml.Node{Kind: yaml.MappingNode}
	for _, f := range fields {
		node.Content = append(node.Content, scalar(f.key), f.value)
	}
	return node
}

// keyIndex finds the last of repeated keys, which is the one that kubectl reads.
func keyIndex(parent *yaml.Node, key string) int {
	if parent == nil || parent.Kind != yaml.MappingNode {
		return -1
	}
	for i := len(parent.Content) - 2; i >= 0; i -= 2 {
		if parent.Content[i].Value == key {
			return i
		}
	}
	return -1
}

func child(parent *yaml.Node, key string) *yaml.Node {
	parent = unalias(parent)
	if i := keyIndex(parent, key); i >= 0 {
		return unalias(parent.Content[i+1])
	}
	return nil
}

func unalias(node *yaml.Node) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func textAt(parent *yaml.Node, key string) string {
	if node := child(parent, key); node != nil && node.ShortTag() != "!!null" {
		return node.Value
	}
	return ""
}

// named finds the item of a list whose "name" is name.
func named(list *yaml.Node, name string) *yaml.Node {
	if list == nil || list.Kind != yaml.SequenceNode {
		return nil
	}
	for _, item := range list.Content {
		if textAt(item, "name") == name {
			return item
		}
	}
	return nil
}

func sameValue(a, b *yaml.Node) bool {
	return a.Kind == b.Kind && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, sameValue)
}

func useBlockStyle(node *yaml.Node) {
	node.Style &^= yaml.FlowStyle
	if node.Style == yaml.DoubleQuotedStyle {
		node.Style = scalar(node.Value).Style
	}
	for _, inner := range node.Content {
		useBlockStyle(inner)
	}
}

// unfold writes folded text as literal text, because the encoder adds lines to folded text.
func unfold(node *yaml.Node) {
	if node.Style&yaml.FoldedStyle != 0 {
		node.Style ^= yaml.FoldedStyle | yaml.LiteralStyle
	}
	for _, inner := range node.Content {
		unfold(inner)
	}
}
