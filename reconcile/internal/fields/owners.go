// Package fields reads and edits managedFields, the API server's record of who set what.
package fields

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/reconcile/internal/kube"
)

// pythonManager is the name under which the Python operator's HTTP library writes.
const pythonManager = "python-httpx"

func isOurs(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == kube.FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
}

// Ours returns the record of our last apply, or a zero entry.
func Ours(entries []metav1.ManagedFieldsEntry) metav1.ManagedFieldsEntry {
	if i := slices.IndexFunc(entries, isOurs); i >= 0 {
		return entries[i]
	}
	return metav1.ManagedFieldsEntry{}
}

// ManagedByPython reports whether the Python operator still owns fields.
func ManagedByPython(entries []metav1.ManagedFieldsEntry) bool {
	return slices.ContainsFunc(entries, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == pythonManager && entry.Operation == metav1.ManagedFieldsOperationUpdate && entry.Subresource == ""
	})
}

// LastOtherManager returns the manager, other than us, that last wrote anything but the status.
func LastOtherManager(entries []metav1.ManagedFieldsEntry) string {
	var last metav1.ManagedFieldsEntry
	for _, entry := range entries {
		// A write through the scale subresource has no time, so assume that it came last.
		if entry.Subresource == "scale" {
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
	return slices.ContainsFunc(cluster.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		var record map[string]map[string]any
		return entry.Subresource == "" && entry.FieldsV1 != nil &&
			json.Unmarshal(entry.FieldsV1.GetRawBytes(), &record) == nil && record["f:spec"]["f:replicas"] != nil
	})
}

// Owns reports whether a fieldsV1 record still has every field of an applied object. Whoever
// changes or removes a field takes it out of our record, so this finds drift without the values.
func Owns(record string, applied map[string]any) bool {
	var tree map[string]any
	if json.Unmarshal([]byte(record), &tree) != nil {
		return false
	}
	for key, value := range applied {
		switch key {
		case "apiVersion", "kind": // never recorded, like the name and namespace
		case "metadata":
			metadata, _ := value.(map[string]any)
			recorded, _ := tree["f:metadata"].(map[string]any)
			if !ownsField(recorded, "labels", metadata["labels"]) || !ownsField(recorded, "annotations", metadata["annotations"]) {
				return false
			}
		default:
			if !ownsField(tree, key, value) {
				return false
			}
		}
	}
	return true
}

func ownsField(parent map[string]any, key string, value any) bool {
	if list, isList := value.([]any); value == nil || isList && len(list) == 0 {
		return true
	}
	node, recorded := parent["f:"+key].(map[string]any)
	return recorded && owns(node, value)
}

func owns(node map[string]any, value any) bool {
	if len(node) == 0 {
		return true // a scalar, or something that is owned as a whole
	}
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			if !ownsField(node, key, child) {
				return false
			}
		}
	case []any:
		return ownsItems(node, value)
	}
	return true
}

// ownsItems indexes a list's record by the value of each item's first key, so that long lists take linear time.
func ownsItems(list map[string]any, items []any) bool {
	type recorded struct{ identity, node map[string]any }
	var firstKey string
	index := map[string][]recorded{}
	for element, node := range list {
		var identity any
		if len(element) < 2 || json.Unmarshal([]byte(element[2:]), &identity) != nil {
			continue
		}
		keys, _ := identity.(map[string]any)
		if len(keys) > 0 {
			firstKey = slices.Min(slices.Collect(maps.Keys(keys)))
			identity = keys[firstKey]
		}
		children, _ := node.(map[string]any)
		index[fmt.Sprint(identity)] = append(index[fmt.Sprint(identity)], recorded{keys, children})
	}
	for _, item := range items {
		key := item
		object, isObject := item.(map[string]any)
		if isObject {
			key = object[firstKey]
		}
		if !slices.ContainsFunc(index[fmt.Sprint(key)], func(r recorded) bool { return hasKeys(object, r.identity) && owns(r.node, item) }) {
			return false
		}
	}
	return true
}

// hasKeys lets an item leave out a key that has a default, such as a port's protocol.
func hasKeys(item, keys map[string]any) bool {
	for key, want := range keys {
		if got, set := item[key]; set && fmt.Sprint(got) != fmt.Sprint(want) {
			return false
		}
	}
	return true
}
