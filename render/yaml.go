package render

import (
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
)

// WriteYAML writes the objects as YAML documents, each after a "---", with their keys sorted.
func (r Result) WriteYAML(w io.Writer) error {
	for _, object := range r.Objects {
		if _, err := io.WriteString(w, "---\n"); err != nil {
			return err
		}
		encoder := yaml.NewEncoder(w)
		encoder.SetIndent(2)
		if err := encoder.Encode(toNode(object.Object)); err != nil {
			return err
		}
		if err := encoder.Close(); err != nil {
			return err
		}
	}
	return nil
}

// YAML versions disagree on which bare words are numbers, booleans or dates, so a string goes
// unquoted only where none of them could take it for one.
var (
	plainText = regexp.MustCompile(`^([A-Za-z/][-A-Za-z0-9_./:@]*[A-Za-z0-9]|[0-9]+(m|[KMGT]i))$`)
	keyword   = regexp.MustCompile(`^(?i:true|false|yes|no|on|off|null)$`)
)

func toNode(value any) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode}
	switch value := value.(type) {
	case map[string]any:
		node.Kind = yaml.MappingNode
		for _, key := range slices.Sorted(maps.Keys(value)) {
			node.Content = append(node.Content, toNode(key), toNode(value[key]))
		}
	case []any:
		node.Kind = yaml.SequenceNode
		for _, item := range value {
			node.Content = append(node.Content, toNode(item))
		}
	case string:
		node.Value = value
		if !plainText.MatchString(value) || keyword.MatchString(value) {
			node.Style = yaml.DoubleQuotedStyle
		}
	default:
		node.Value = fmt.Sprint(value)
	}
	return node
}
