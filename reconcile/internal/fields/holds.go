// Package fields reads and edits managedFields, the API server's record of who set what.
package fields

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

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

// HasPython reports whether the Python operator still holds fields.
func HasPython(entries []metav1.ManagedFieldsEntry) bool {
	return slices.ContainsFunc(entries, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == pythonManager && entry.Operation == metav1.ManagedFieldsOperationUpdate && entry.Subresource == ""
	})
}

// LastRival returns the manager, other than us, that last wrote anything but the status.
func LastRival(entries []metav1.ManagedFieldsEntry) string {
	var last metav1.ManagedFieldsEntry
	for _, entry := range entries {
		// A write through the scale subresource has no time, and is the likeliest rival.
		if entry.Subresource == "scale" {
			return entry.Manager
		}
		if !isOurs(entry) && entry.Subresource == "" && !entry.Time.Before(last.Time) {
			last = entry
		}
	}
	return last.Manager
}

// OthersHold reports whether one manager other than us has every field of a part of an object.
func OthersHold(entries []metav1.ManagedFieldsEntry, part map[string]any) bool {
	return slices.ContainsFunc(entries, func(entry metav1.ManagedFieldsEntry) bool {
		return !isOurs(entry) && entry.FieldsV1 != nil && Holds(entry.FieldsV1.GetRawString(), part)
	})
}

// Holds reports whether a fieldsV1 record still has every field of an applied object. Whoever
// changes or removes a field takes it out of our record, so this finds drift without the values.
func Holds(record string, applied map[string]any) bool {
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
			if !holdsField(recorded, "labels", metadata["labels"]) || !holdsField(recorded, "annotations", metadata["annotations"]) {
				return false
			}
		default:
			if !holdsField(tree, key, value) {
				return false
			}
		}
	}
	return true
}

func holdsField(parent map[string]any, key string, value any) bool {
	if list, isList := value.([]any); value == nil || isList && len(list) == 0 {
		return true
	}
	node, recorded := parent["f:"+key].(map[string]any)
	return recorded && holds(node, value)
}

func holds(node map[string]any, value any) bool {
	if len(node) == 0 {
		return true // a scalar, or something that is owned as a whole
	}
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			if !holdsField(node, key, child) {
				return false
			}
		}
	case []any:
		for _, item := range value {
			if !holdsItem(node, item) {
				return false
			}
		}
	}
	return true
}

func holdsItem(list map[string]any, item any) bool {
	for element, node := range list {
		var identity any
		if len(element) < 2 || json.Unmarshal([]byte(element[2:]), &identity) != nil {
			continue
		}
		if strings.HasPrefix(element, "v:") && identity == item {
			return true
		}
		if node, _ := node.(map[string]any); hasKeys(item, identity) && holds(node, item) {
			return true
		}
	}
	return false
}

// hasKeys lets an item leave out a key that has a default, such as a port's protocol.
func hasKeys(item, identity any) bool {
	object, _ := item.(map[string]any)
	keys, isKeyed := identity.(map[string]any)
	for key, want := range keys {
		if got, set := object[key]; set && fmt.Sprint(got) != fmt.Sprint(want) {
			return false
		}
	}
	return isKeyed
}
