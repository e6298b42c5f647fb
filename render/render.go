// Package render turns a SketchLogCluster into its Kubernetes objects. It is pure: the same
// cluster gives the same objects, with no network, clock, environment or randomness.
package render

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/templates"
)

// Result is what a cluster renders to.
type Result struct {
	// Objects are the ConfigMap, the workload, the Service and, for a StatefulSet, the headless Service.
	Objects []*unstructured.Unstructured
	// Warnings name settings that are allowed but unlikely to do what the user wants.
	Warnings []string
}

// Render validates a cluster, fills in its defaults and returns its objects. A cluster that names
// no namespace is in "default".
func Render(cluster *crds.SketchLogCluster) (Result, error) {
	cluster, err := cluster.Complete()
	if err != nil {
		return Result{}, err
	}
	values := newValues(cluster)

	configMap, err := execute("configmap.yaml", values)
	if err != nil {
		return Result{}, err
	}
	if values.ConfigHash, err = hash(configMap.Object["data"]); err != nil {
		return Result{}, err
	}

	names := []string{"deployment.yaml", "service.yaml"}
	if cluster.Spec.Stateful() {
		names = []string{"statefulset.yaml", "service.yaml", "service-peers.yaml"}
	}
	objects := []*unstructured.Unstructured{configMap}
	for _, name := range names {
		object, err := execute(name, values)
		if err != nil {
			return Result{}, err
		}
		objects = append(objects, object)
	}

	workload, service := objects[1], objects[2]
	if err := patchPod(workload, cluster.Spec.PodTemplate); err != nil {
		return Result{}, fmt.Errorf("spec.podTemplate: %w", err)
	}
	if labels := maps.Clone(cluster.Spec.Service.Labels); len(labels) > 0 {
		maps.Copy(labels, service.GetLabels())
		service.SetLabels(labels)
	}
	return Result{Objects: objects, Warnings: warnings(cluster.Spec)}, nil
}

var parsed = sync.OnceValue(func() *template.Template {
	set := template.New("").Option("missingkey=error")
	// Named one by one: sprig's own "hermetic" set still has random and clock-reading functions.
	all, functions := sprig.TxtFuncMap(), template.FuncMap{}
	for _, name := range []string{"join", "nindent", "quote", "ternary"} {
		functions[name] = all[name]
	}
	functions["include"] = func(name string, data any) (string, error) {
		var text strings.Builder
		err := set.ExecuteTemplate(&text, name, data)
		return text.String(), err
	}
	return template.Must(set.Funcs(functions).ParseFS(templates.FS, "*"))
})

func execute(name string, data *values) (*unstructured.Unstructured, error) {
	var text bytes.Buffer
	if err := parsed().ExecuteTemplate(&text, name, data); err != nil {
		return nil, err
	}
	asJSON, err := yaml.YAMLToJSON(text.Bytes())
	if err != nil {
		return nil, fmt.Errorf("template %s: %w", name, err)
	}
	object := &unstructured.Unstructured{}
	return object, json.Unmarshal(asJSON, &object.Object)
}

func hash(value any) (string, error) {
	data, err := json.Marshal(value)
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8]), err
}
