package render

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"sketchlog.io/operator/templates"
)

var parsed = sync.OnceValue(func() *template.Template {
	set := template.New("").Option("missingkey=error")
	functions := template.FuncMap{"flow": flow, "hashYAML": hashYAML}
	// Named one by one: sprig's own "hermetic" set still has random and clock-reading functions.
	all := sprig.TxtFuncMap()
	for _, name := range []string{"dict", "nindent", "quote", "replace"} {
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

// unprintable are the characters that JSON leaves as they are, and that YAML refuses or takes for a line break.
var unprintable = regexp.MustCompile(`[\x7f-\x9f\x{feff}\x{fffe}\x{ffff}]`)

// flow writes any value on one line.
func flow(value any) (string, error) {
	data, err := json.Marshal(value)
	escape := func(character string) string { return fmt.Sprintf(`\u%04x`, []rune(character)[0]) }
	return unprintable.ReplaceAllStringFunc(string(data), escape), err
}

// parseObject parses the output of a template as kubectl would.
func parseObject(text []byte) (*unstructured.Unstructured, error) {
	data, err := yaml.YAMLToJSON(text)
	if err != nil {
		return nil, err
	}
	object := &unstructured.Unstructured{}
	err = json.Unmarshal(data, &object.Object)
	return object, err
}
