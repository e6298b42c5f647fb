package manifest

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"

	"sketchlog.io/operator/crds/internal/schema"
)

// Lines has the line of each field of an object, by its path.
type Lines map[string]int

// Of returns the line of a field or, if the file lacks it, of its nearest parent.
func (l Lines) Of(path string) int {
	for l[path] == 0 && path != "" {
		path = path[:max(0, strings.LastIndexAny(path, ".["))]
	}
	return l[path]
}

// Converter turns nodes into values, within one limit on the size of them all.
type Converter struct {
	used, allowed int // bytes
	lines         Lines
	problems      schema.Problems
}

// Convert returns the fields of a mapping, or nil if its problems leave none to check.
func (c *Converter) Convert(node *yaml.Node) (map[string]any, Lines, schema.Problems) {
	c.allowed = min(c.used+maxObjectBytes, maxTotalBytes)
	c.lines = Lines{"": node.Line}
	c.problems = nil
	c.prepare("", node)
	if c.used > c.allowed {
		c.fail("", node, "too large: with aliases expanded, a cluster may take %d MiB and all together %d MiB",
			maxObjectBytes>>20, maxTotalBytes>>20)
		return nil, nil, c.problems
	}
	var object map[string]any
	anyAliases := yaml.WithPlugin(loaderlimits.New(loaderlimits.AliasNone())) // prepare has checked aliases and keys
	if err := node.Load(&object, anyAliases, yaml.WithUniqueKeys(false)); err != nil {
		c.fail("", node, "not valid YAML: %v", err)
		return nil, nil, c.problems
	}
	return object, c.lines, c.problems
}

// prepare notes the lines and the size of a tree, and makes its scalars mean what they mean to kubectl.
func (c *Converter) prepare(path string, node *yaml.Node) {
	const nodeBytes = 64
	c.used += nodeBytes + len(path) + len(node.Value)
	if c.used > c.allowed {
		return
	}
	switch node.Kind {
	case yaml.AliasNode:
		c.prepare(path, node.Alias)
	case yaml.MappingNode:
		c.prepareMapping(path, node)
	case yaml.SequenceNode:
		for i, item := range node.Content {
			c.lines[schema.ItemPath(path, i)] = item.Line
			c.prepare(schema.ItemPath(path, i), item)
		}
	default:
		number, _ := readAsKubectl(node).(float64)
		if math.IsInf(number, 0) || math.IsNaN(number) {
			c.fail(path, node, "must be a finite number, not %s", node.Value)
			*node = yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
		}
	}
}

func (c *Converter) prepareMapping(path string, node *yaml.Node) {
	seen := map[string]int{}
	for i := 0; i < len(node.Content); i += 2 {
		key := *cmp.Or(node.Content[i].Alias, node.Content[i])
		at := schema.ChildPath(path, key.Value)
		if seen[key.Value] > 0 && key.Tag != "!!merge" {
			c.fail(at, &key, "is given twice; the first is on line %d", seen[key.Value])
		}
		seen[key.Value] = key.Line
		c.lines[at] = key.Line
		c.prepare(at, node.Content[i+1])
		if key.Tag == "!!merge" {
			continue
		}
		text := key.Value
		read := readAsKubectl(&key)
		if fmt.Sprint(read) != text {
			c.fail(at, &key, "kubectl reads this key as %s; put it in quotes", schema.Describe(read))
		}
		node.Content[i] = &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: text, Line: key.Line}
	}
}

// oldBooleans are the words that kubectl, which follows YAML 1.1, reads as booleans.
var oldBooleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

// readAsKubectl retags a scalar that kubectl reads otherwise than the library, and returns its value.
func readAsKubectl(node *yaml.Node) (value any) {
	truth, isBoolean := oldBooleans[node.Value]
	switch {
	case node.Kind != yaml.ScalarNode:
		return nil
	case isBoolean && node.Style == 0:
		node.Tag = "!!bool"
		node.Value = strconv.FormatBool(truth)
	case node.Tag == "!!str", node.Tag == "!!timestamp", node.Tag == "!!merge":
		node.Tag = "!!str"
		node.Style = yaml.DoubleQuotedStyle
		return node.Value
	}
	_ = node.Decode(&value) // Convert reports it
	return value
}

func (c *Converter) fail(path string, node *yaml.Node, format string, args ...any) {
	c.problems = append(c.problems, schema.Problem{Path: path, Line: node.Line, Cause: fmt.Sprintf(format, args...)})
}
