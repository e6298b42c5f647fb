// Package fields reads and edits managedFields, the API server's record of who set what.
package fields

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"sketchlog.io/operator/reconcile/internal/kube"
)

// pythonManager is the name under which the Python operator's HTTP library writes.
const pythonManager = "python-httpx"

func isOurs(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == kube.FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
}

// Ours returns the entry of our last apply, or a zero one.
func Ours(object metav1.Object) metav1.ManagedFieldsEntry {
	for _, entry := range object.GetManagedFields() {
		if isOurs(entry) {
			return entry
		}
	}
	return metav1.ManagedFieldsEntry{}
}

// ManagedByPython reports whether the Python operator still owns fields.
func ManagedByPython(object metav1.Object) bool {
	return slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == pythonManager && entry.Operation == metav1.ManagedFieldsOperationUpdate && entry.Subresource == ""
	})
}

// LastOtherManager returns the manager, other than us, that last wrote anything but the status.
func LastOtherManager(object metav1.Object) string {
	var last metav1.ManagedFieldsEntry
	for _, entry := range object.GetManagedFields() {
		if entry.Subresource == "scale" { // such a write has no time, so assume that it came last
			return entry.Manager
		}
		if !isOurs(entry) && entry.Subresource == "" && !entry.Time.Before(last.Time) {
			last = entry
		}
	}
	return last.Manager
}

// AppliesReplicas reports whether a cluster's replicas came from an applied file, rather than from
// kubectl scale or an HPA. Applying a file that leaves them out resets them only if so.
func AppliesReplicas(cluster metav1.Object) bool {
	var lastApplied struct{ Spec struct{ Replicas any } }
	if json.Unmarshal([]byte(cluster.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &lastApplied) == nil {
		return lastApplied.Spec.Replicas != nil
	}
	ours, theirs := split(cluster)
	return ours.Union(theirs).Has(fieldpath.MakePathOrDie("spec", "replicas"))
}

// OwnsPath reports whether our last apply set a field.
func OwnsPath(object metav1.Object, path fieldpath.Path) bool {
	return setOf(Text(Ours(object))).Has(path)
}

// Owns reports whether the fieldsV1 of our entry still has every field of the object that we applied. Whoever
// changes or removes a field takes it out of our entry, so this finds drift without the values.
func Owns(fieldsV1 string, applied map[string]any) bool {
	metadata, _ := applied["metadata"].(map[string]any)
	recorded := map[string]any{"metadata": map[string]any{"labels": metadata["labels"], "annotations": metadata["annotations"]}}
	for key, content := range applied {
		if key != "apiVersion" && key != "kind" && key != "metadata" {
			recorded[key] = content
		}
	}
	set := setOf(fieldsV1)
	return !set.Empty() && covers(set, recorded)
}

func covers(set *fieldpath.Set, content any) bool {
	if set.Empty() { // a scalar, or something that is owned as a whole
		return true
	}
	elements := slices.AppendSeq(slices.Collect(set.Children.All()), set.Members.All())
	coversPart := func(key, part any) bool {
		i := slices.IndexFunc(elements, func(element fieldpath.PathElement) bool { return standsFor(element, key) })
		return i >= 0 && covers(set.WithPrefix(elements[i]), part)
	}
	switch content := content.(type) {
	case map[string]any:
		for name, part := range content {
			items, isList := part.([]any)
			isUnset := part == nil || isList && len(items) == 0
			if !isUnset && !coversPart(name, part) {
				return false
			}
		}
	case []any:
		return !slices.ContainsFunc(content, func(item any) bool { return !coversPart(item, item) })
	}
	return true
}

// standsFor takes the name of a field, or an item of a list. An item may leave out a key that has a default, such as a port's protocol.
func standsFor(element fieldpath.PathElement, key any) bool {
	switch {
	case element.FieldName != nil:
		return key == *element.FieldName
	case element.Key == nil:
		return element.Value != nil && value.Equals(*element.Value, value.NewValueInterface(key))
	}
	item, _ := key.(map[string]any)
	return !slices.ContainsFunc(*element.Key, func(field value.Field) bool {
		return item[field.Name] != nil && !value.Equals(field.Value, value.NewValueInterface(item[field.Name]))
	})
}

// split returns the fields of an object that we own, and those that others do.
func split(object metav1.Object) (ours, theirs *fieldpath.Set) {
	theirs = fieldpath.NewSet()
	for _, entry := range object.GetManagedFields() {
		if !isOurs(entry) && entry.Subresource == "" {
			theirs = theirs.Union(setOf(Text(entry)))
		}
	}
	return setOf(Text(Ours(object))), theirs
}

// Text returns an entry's fieldsV1.
func Text(entry metav1.ManagedFieldsEntry) string {
	if entry.FieldsV1 == nil {
		return "{}"
	}
	return entry.FieldsV1.GetRawString()
}

// setOf is empty for what cannot be read. The API server stores only what it has read with the same code.
func setOf(fieldsV1 string) *fieldpath.Set {
	set := fieldpath.NewSet()
	if set.FromJSON(strings.NewReader(fieldsV1)) != nil {
		return fieldpath.NewSet()
	}
	return set
}
