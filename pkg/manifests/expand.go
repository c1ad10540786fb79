package manifests

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"
)

var errTooDeep = fmt.Errorf("values are nested deeper than the limit of %d levels", deepest)

// expansion turns YAML nodes into the values of an unstructured object, and keeps count of what aliases add.
type expansion struct{ aliased int }

func (e *expansion) expand(node *yaml.Node) (any, error) {
	if err := e.weigh(node, 0, nil); err != nil {
		return nil, err
	}
	return valueOf(node)
}

// weigh refuses runaway aliases and nesting before any memory goes to them. alias is the outermost one that led here.
func (e *expansion) weigh(node *yaml.Node, depth int, alias *yaml.Node) error {
	const perValue = 16
	if alias != nil {
		if e.aliased += perValue + len(node.Value); e.aliased > mostAliased {
			return atLine(alias.Line, "YAML aliases expand to more than the limit of %d MiB", mostAliased>>20)
		}
	}
	if depth > deepest {
		return atLine(node.Line, "%v", errTooDeep)
	}
	if node.Kind == yaml.AliasNode {
		if alias == nil {
			alias = node
		}
		return e.weigh(node.Alias, depth+1, alias)
	}
	for _, child := range node.Content {
		if err := e.weigh(child, depth+1, alias); err != nil {
			return err
		}
	}
	return nil
}

func valueOf(node *yaml.Node) (_ any, err error) {
	switch node.Kind {
	case yaml.AliasNode:
		return valueOf(node.Alias)
	case yaml.MappingNode:
		return mappingOf(node)
	case yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, child := range node.Content {
			if items[i], err = valueOf(child); err != nil {
				return nil, err
			}
		}
		return items, nil
	default:
		return scalarOf(node)
	}
}

func mappingOf(node *yaml.Node) (map[string]any, error) {
	own := make(map[string]any, len(node.Content)/2)
	var merged []any
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0]
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		if key.Kind != yaml.ScalarNode {
			return nil, atLine(key.Line, "a key must be text; a value that begins with { needs quotes")
		}
		value, err := valueOf(pair[1])
		if err != nil {
			return nil, err
		}
		if key.Tag == "!!merge" {
			several, isList := value.([]any)
			if !isList {
				several = []any{value}
			}
			merged = append(merged, several...)
			continue
		}
		// Charts often repeat a label word for word, which loses nothing.
		if earlier, repeated := own[key.Value]; repeated && !reflect.DeepEqual(earlier, value) {
			return nil, atLine(key.Line, "the key %.60q is given twice; between two objects, put a line with ---", key.Value)
		}
		own[key.Value] = value
	}
	for _, source := range merged {
		inherited, isMapping := source.(map[string]any)
		if !isMapping {
			return nil, atLine(node.Line, "<< can only merge keys with values")
		}
		maps.Copy(inherited, own)
		own = inherited
	}
	return own, nil
}

// scalarOf reads a value as kubectl does, which is by YAML 1.1: yes is true, and a date stays text.
func scalarOf(node *yaml.Node) (any, error) {
	if node.Style == 0 {
		switch node.Value {
		case "y", "Y", "yes", "Yes", "YES", "on", "On", "ON":
			return true, nil
		case "n", "N", "no", "No", "NO", "off", "Off", "OFF":
			return false, nil
		}
	}
	if !slices.Contains([]string{"!!null", "!!bool", "!!int", "!!float", "!!binary"}, node.ShortTag()) {
		return node.Value, nil
	}
	var value any
	if err := node.Decode(&value); err != nil {
		return nil, atLine(node.Line, "%s", oneLine(err.Error()))
	}
	switch number := value.(type) {
	case int:
		return int64(number), nil
	case uint64:
		return float64(number), nil
	case float64:
		if math.IsInf(number, 0) || math.IsNaN(number) {
			return nil, atLine(node.Line, "%s is not a number that Kubernetes can store; put it in quotes", node.Value)
		}
		if whole := int64(number); math.Abs(number) < 1<<53 && float64(whole) == number {
			return whole, nil
		}
	}
	return value, nil
}
