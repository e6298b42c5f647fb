package fields

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"

	"sketchlog.io/operator/reconcile/internal/kube"
)

// Merge returns what our apply of desired would make of live. It runs the API server's own merge
// code here, but none of its defaulting, admission or validation.
func Merge(live, desired *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	kind, known := live.GroupVersionKind(), scheme.Scheme
	manager, err := managedfields.NewDefaultFieldManager(
		applyconfigurations.NewTypeConverter(known), known, known, known, kind, kind.GroupVersion(), "", nil)
	if err != nil {
		return nil, err
	}
	typed, err := known.ConvertToVersion(live, kind.GroupVersion())
	if err != nil {
		return nil, err
	}
	applied, err := manager.Apply(typed, desired.DeepCopy(), kube.FieldManager, true)
	if err != nil {
		return nil, err
	}
	merged := &unstructured.Unstructured{}
	if merged.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(applied); err != nil {
		return nil, err
	}
	merged.SetGroupVersionKind(kind)
	return merged, nil
}
