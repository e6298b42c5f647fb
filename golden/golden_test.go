// Package golden pins what each NAME.input.yaml renders to, in NAME.expected.yaml.
package golden

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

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

// shortenLauncher puts its path in the place of each file that is a faithful copy of one in templates/launcher.
func shortenLauncher(result render.Result) {
	for _, object := range result.Objects {
		data, _ := object.Object["data"].(map[string]any)
		for name, text := range data {
			if source, err := os.ReadFile("../templates/launcher/" + name); err == nil && string(source) == text {
				data[name] = "(templates/launcher/" + name + ")"
			}
		}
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
	shortenLauncher(result)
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

func TestTheChildrenDuringAMove(t *testing.T) {
	cluster := must(crds.Read([]string{"durable-shards.input.yaml"}, crds.ReadOptions{}))[0].Cluster
	result := must(render.During(cluster, crds.Move{From: 2, To: 3, Step: crds.StepMoving}))
	checkGolden(t, "moving/durable-shards.yaml", result)
}

// The files in released/ are never rewritten. If this fails, upgrading the operator would restart
// the servers of a cluster that nobody changed: put the new behaviour behind a field instead.
func TestAnUpgradeRestartsNoServer(t *testing.T) {
	releases := must(filepath.Glob("released/*.yaml"))
	if len(releases) == 0 {
		t.Fatal("no released manifests")
	}
	for _, path := range releases {
		name := strings.TrimSuffix(filepath.Base(path), ".yaml")
		t.Run(name, func(t *testing.T) {
			now := map[string]*unstructured.Unstructured{}
			for _, object := range renderCase(name).Objects {
				now[object.GetKind()+" "+object.GetName()] = object
			}
			for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(must(os.ReadFile(path)))); ; {
				released := &unstructured.Unstructured{}
				if err := decoder.Decode(released); errors.Is(err, io.EOF) {
					break
				} else if err != nil {
					t.Fatal(err)
				}
				id := released.GetKind() + " " + released.GetName()
				if now[id] == nil {
					t.Fatalf("%s is no longer rendered", id)
				}
				if isForRouters(released) { // a router holds no data, and may roll
					unstructured.RemoveNestedField(released.Object, "spec", "template")
					unstructured.RemoveNestedField(now[id].Object, "spec", "template")
				}
				if diff := cmp.Diff(lasting(released), lasting(now[id])); diff != "" {
					t.Errorf("%s (-released +now):\n%s", id, diff)
				}
				delete(now, id)
			}
			for id, object := range now {
				if !isForRouters(object) {
					t.Errorf("%s is new, though the spec asks for nothing new", id)
				}
			}
		})
	}
}

func isForRouters(object *unstructured.Unstructured) bool {
	component := object.GetLabels()["app.kubernetes.io/component"]
	return component == "router" || component == "shard"
}

// lasting picks what cannot change without a restart, or cannot change at all.
func lasting(object *unstructured.Unstructured) map[string]any {
	picked := map[string]any{}
	for _, field := range []string{"template", "selector", "volumeClaimTemplates", "serviceName", "podManagementPolicy", "clusterIP"} {
		picked[field], _, _ = unstructured.NestedFieldNoCopy(object.Object, "spec", field)
	}
	return picked
}
