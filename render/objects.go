package render

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

type fields = map[string]any

// rendered is a child with its object.
type rendered struct {
	Child
	object *unstructured.Unstructured
	// unpatched is the object as the template made it.
	unpatched *unstructured.Unstructured
}

// withRole returns nil if the cluster has no such child.
func withRole(all []rendered, role Role) *rendered {
	return find(all, func(child rendered) bool { return child.Role == role })
}

func typed[T any](child rendered) (object T) {
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(child.object.Object, &object) // the schema has checked the types
	return object
}

// PodTemplate returns that of a Deployment, rendered or live.
func PodTemplate(workload *unstructured.Unstructured) (pod corev1.PodTemplateSpec) {
	template, _ := valueAt(workload.Object, "spec", "template").(fields)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(template, &pod) // the merge or the API server has checked the types
	return pod
}

// valueAt returns what is at a path, or nil. In the path, a list's item goes by its name.
func valueAt(value any, path ...string) any {
	for _, key := range path {
		switch parent := value.(type) {
		case fields:
			value = parent[key]
		case []any:
			i := slices.IndexFunc(parent, func(item any) bool { return valueAt(item, "name") == key })
			if i < 0 {
				return nil
			}
			value = parent[i]
		default:
			return nil
		}
	}
	return value
}

func listAt(value any, path ...string) []any {
	list, _ := valueAt(value, path...).([]any)
	return list
}

// find returns the first item that meets a condition, or nil.
func find[T any](all []T, condition func(T) bool) *T {
	i := slices.IndexFunc(all, condition)
	if i < 0 {
		return nil
	}
	return &all[i]
}

func variable(container corev1.Container, name string) *corev1.EnvVar {
	return find(container.Env, func(v corev1.EnvVar) bool { return v.Name == name })
}
