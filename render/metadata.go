package render

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"sketchlog.io/operator/crds"
)

// CommonLabelsAnnotation records on a claim which of its labels came from spec.commonLabels, so
// that they can be removed when the spec drops them. Its value has the form "a=1,b=2".
const CommonLabelsAnnotation = "sketchlog.io/common-labels"

// CommonAnnotationsAnnotation does the same for spec.commonAnnotations. Its value has the form "a,b".
const CommonAnnotationsAnnotation = "sketchlog.io/common-annotations"

// ClaimAnnotations returns the annotations that the spec asks for on a claim.
func ClaimAnnotations(spec crds.Spec) map[string]string {
	return withoutReserved(spec.CommonAnnotations)
}

// InventoryAnnotation lists the optional kinds of which a cluster may have a child, so that nobody
// need ask the API server about the others. The operator sets it on the ConfigMap and the Service.
const InventoryAnnotation = "sketchlog.io/optional-children"

// Inventory returns the kinds in an object's [InventoryAnnotation].
func Inventory(object metav1.Object) []string {
	return strings.FieldsFunc(object.GetAnnotations()[InventoryAnnotation], func(r rune) bool { return r == ',' })
}

// reserved reports a label or annotation that the operator or a workload's controller relies on.
func reserved(key string) bool {
	return strings.HasPrefix(key, "sketchlog.io/") || slices.Contains([]string{
		"sketchlog-cluster", "app.kubernetes.io/managed-by", "app.kubernetes.io/name", "app.kubernetes.io/instance", "app.kubernetes.io/component",
		"pod-template-hash", "deployment.kubernetes.io/revision",
	}, key)
}

func withoutReserved(metadata map[string]string) map[string]string {
	kept := maps.Clone(metadata)
	maps.DeleteFunc(kept, func(key, _ string) bool { return reserved(key) })
	return kept
}

// addCommonMetadata gives a child the spec's commonLabels and commonAnnotations. The labels go on
// to its pods. What a template or a patch has set wins.
func addCommonMetadata(child rendered, spec crds.Spec) {
	object := child.object.Object
	commonLabels := withoutReserved(spec.CommonLabels)
	commonAnnotations := withoutReserved(spec.CommonAnnotations)
	addMissing(object, "labels", commonLabels)
	addMissing(object, "annotations", commonAnnotations)
	if child.IsWorkload() {
		addMissing(valueAt(object, "spec", "template").(fields), "labels", commonLabels)
	}
	if child.Role == roleClaim {
		records := map[string]string{
			CommonLabelsAnnotation:      labels.Set(commonLabels).String(),
			CommonAnnotationsAnnotation: strings.Join(slices.Sorted(maps.Keys(commonAnnotations)), ","),
		}
		maps.DeleteFunc(records, func(_, record string) bool { return record == "" })
		addMissing(object, "annotations", records)
	}
}

func addMissing(object map[string]any, field string, values map[string]string) {
	for key, value := range values {
		if _, found, _ := unstructured.NestedFieldNoCopy(object, "metadata", field, key); !found {
			_ = unstructured.SetNestedField(object, value, "metadata", field, key) // the schema allows only mappings there
		}
	}
}
