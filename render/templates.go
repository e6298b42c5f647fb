package render

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	yamlv2 "go.yaml.in/yaml/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"sketchlog.io/operator/templates"
)

var parsed = sync.OnceValue(func() *template.Template {
	set := template.New("").Option("missingkey=error")
	// Named one by one: sprig's own "hermetic" set still has random and clock-reading functions.
	all, functions := sprig.TxtFuncMap(), template.FuncMap{"flow": flow, "hashYAML": hashYAML}
	for _, name := range []string{"dict", "nindent", "quote"} {
		functions[name] = all[name]
	}
	functions["include"] = func(name string, data any) (string, error) {
		var text strings.Builder
		err := set.ExecuteTemplate(&text, name, data)
		return text.String(), err
	}
	return template.Must(set.Funcs(functions).ParseFS(templates.FS, "*.yaml", "*.tpl"))
})

// hashYAML hashes what a text means, so that its comments and layout do not count.
func hashYAML(text string) (string, error) {
	data, err := yaml.YAMLToJSON([]byte(text))
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8]), err
}

// parseObject parses the output of a template with yaml.v2, as kubectl does. It skips kubectl's
// conversion to JSON, which nearly doubles the time.
func parseObject(text []byte) (*unstructured.Unstructured, error) {
	var object map[any]any
	if err := yamlv2.Unmarshal(text, &object); err != nil {
		return nil, err
	}
	return &unstructured.Unstructured{Object: withJSONTypes(object).(map[string]any)}, nil
}

// withJSONTypes makes keys strings and ints int64. A whole number must not be written as 1.0 or
// 1e3, which would stay a float; flow never does.
func withJSONTypes(value any) any {
	switch value := value.(type) {
	case map[any]any:
		object := make(map[string]any, len(value))
		for key, item := range value {
			object[fmt.Sprint(key)] = withJSONTypes(item)
		}
		return object
	case []any:
		for i, item := range value {
			value[i] = withJSONTypes(item)
		}
	case int:
		return int64(value)
	}
	return value
}
