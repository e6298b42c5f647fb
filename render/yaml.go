package render

import (
	"fmt"
	"io"
	"slices"
	"strings"

	yamlv2 "go.yaml.in/yaml/v2"
	"sigs.k8s.io/yaml"
)

// WriteYAML writes the objects as YAML documents, each after a "---", with their keys sorted.
func (r Result) WriteYAML(w io.Writer) error {
	for _, object := range r.Objects {
		// Not yaml.Marshal, which fails on text such as DEL, and orders keys such as a2, a10 and a1b at random.
		document := yaml.JSONObjectToYAMLObject(object.Object)
		sortKeys(document)
		text, err := yamlv2.Marshal(document)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(w, "---\n%s", text); err != nil {
			return err
		}
	}
	return nil
}

func sortKeys(value any) {
	switch value := value.(type) {
	case yamlv2.MapSlice:
		slices.SortFunc(value, func(a, b yamlv2.MapItem) int { return strings.Compare(a.Key.(string), b.Key.(string)) })
		for _, item := range value {
			sortKeys(item.Value)
		}
	case []any:
		for _, item := range value {
			sortKeys(item)
		}
	}
}
