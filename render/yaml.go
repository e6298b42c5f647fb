package render

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/json"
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

// flow writes any value on one line, for a template.
func flow(value any) (string, error) {
	data, err := json.Marshal(value) // for the field names of typed values
	var plain any
	if err := errors.Join(err, json.Unmarshal(data, &plain)); err != nil {
		return "", err
	}
	node := toNode(plain)
	node.Style |= yaml.FlowStyle
	text, err := yaml.Marshal(node)
	return strings.TrimSpace(string(text)), err
}

var (
	keywords = []string{"true", "false", "yes", "no", "on", "off", "null"}
	quantity = regexp.MustCompile(`^[0-9]+(m|[KMGT]i)$`)
)

// isPlainText reports whether a string may go unquoted. YAML versions disagree on which bare words
// are numbers, booleans or dates, so it may only where none of them could take it for one.
func isPlainText(text string) bool {
	startsLikeAName := len(text) >= 2 && (isLetter(text[0]) || text[0] == '/')
	if !startsLikeAName {
		return quantity.MatchString(text)
	}
	for i := range len(text) {
		isLast := i == len(text)-1
		if c := text[i]; !isLetter(c) && !isDigit(c) && (isLast || strings.IndexByte("-_./:@", c) < 0) {
			return false
		}
	}
	return !slices.ContainsFunc(keywords, func(keyword string) bool { return strings.EqualFold(keyword, text) })
}

func isLetter(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }

func toNode(value any) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode}
	switch value := value.(type) {
	case map[string]any:
		node.Kind, node.Content = yaml.MappingNode, make([]*yaml.Node, 0, 2*len(value))
		keys := slices.AppendSeq(make([]string, 0, len(value)), maps.Keys(value))
		slices.Sort(keys)
		for _, key := range keys {
			node.Content = append(node.Content, toNode(key), toNode(value[key]))
		}
	case []any:
		node.Kind = yaml.SequenceNode
		for _, item := range value {
			node.Content = append(node.Content, toNode(item))
		}
	case string:
		node.Value = value
		if !isPlainText(value) {
			node.Style = yaml.DoubleQuotedStyle
		}
	default:
		node.Value = fmt.Sprint(value)
	}
	return node
}
