// Package golden pins what each NAME.input.yaml renders to, in NAME.expected.yaml.
package golden

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render"
)

var update = flag.Bool("update", false, "rewrite the expected manifests")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func renderCase(name string) render.Result {
	return must(render.Render(must(crds.Read([]string{name + ".input.yaml"}, crds.ReadOptions{}))[0].Cluster))
}

// maskLauncher hides the launcher and its hash, so that an edit of its source changes no file here.
func maskLauncher(result render.Result) {
	for _, object := range result.Objects {
		mask(object, "(templates/launcher)", "binaryData", "launcher.pyz")
		mask(object, "(its hash)", "spec", "template", "metadata", "annotations", "sketchlog.io/launcher-hash")
	}
}

func mask(object *unstructured.Unstructured, with string, path ...string) {
	value, _, _ := unstructured.NestedString(object.Object, path...)
	if value != "" {
		_ = unstructured.SetNestedField(object.Object, with, path...) // the path is there
	}
}

func TestGolden(t *testing.T) {
	inputs, outputs := must(filepath.Glob("*.input.yaml")), must(filepath.Glob("*.expected.yaml"))
	if len(inputs) == 0 || len(outputs) > len(inputs) {
		t.Fatalf("%d inputs for %d expected files", len(inputs), len(outputs))
	}
	for _, input := range inputs {
		name := strings.TrimSuffix(input, ".input.yaml")
		t.Run(name, func(t *testing.T) { checkGolden(t, name+".expected.yaml", renderCase(name)) })
	}
}

func checkGolden(t *testing.T, path string, result render.Result) {
	maskLauncher(result)
	var got bytes.Buffer
	for _, warning := range result.Warnings {
		fmt.Fprintf(&got, "# warning: %s\n", warning)
	}
	if err := result.WriteYAML(&got); err != nil {
		t.Fatal(err)
	}
	if *update {
		if err := os.WriteFile(path, got.Bytes(), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(string(must(os.ReadFile(path))), got.String()); diff != "" {
		t.Errorf("run `make golden` if this is meant (-expected +rendered):\n%s", diff)
	}
}
