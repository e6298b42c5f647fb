package podpatch

import (
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// shared are the fields of a container that say which image it runs, and as whom.
var shared = []string{"image", "imagePullPolicy", "securityContext"}

// KeepOurs gives a patched workload back what no patch may take from the pod that our template made.
func KeepOurs(workload, unpatched fields) {
	pod := podOf(workload)
	ours := podOf(unpatched)
	ourMain := containers(ours)[0]
	main := named(containers(pod), ourMain["name"])
	if main == nil {
		return // the caller refuses such a pod
	}
	for _, kind := range []string{"labels", "annotations"} {
		for key, value := range at(ours, "metadata", kind) {
			_ = unstructured.SetNestedField(pod, value, "metadata", kind, key) // the schema allows only mappings there
		}
	}
	for _, ourSource := range items(ourMain, "envFrom") {
		sources := []any{ourSource}
		for _, source := range items(main, "envFrom") {
			if !reflect.DeepEqual(source, ourSource) {
				sources = append(sources, source)
			}
		}
		main["envFrom"] = sources
	}

	// These run the main container's image, and work on its files.
	for _, name := range []string{"restore", "backup"} {
		container := named(allContainers(pod), name)
		if container == nil || !has(ours, "initContainers", name) {
			continue
		}
		for _, field := range shared {
			delete(container, field)
			if main[field] != nil {
				container[field] = runtime.DeepCopyJSONValue(main[field])
			}
		}
	}
}
