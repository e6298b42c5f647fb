// Package target says what a cluster's children should be: what its spec renders to or, while an
// edit is held back, what the last accepted spec does. It is pure.
package target

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

// Target is what a cluster's children should be. The zero Target asks for nothing, and prunes nothing.
type Target struct {
	Spec     crds.Spec
	Invalid  error // why the spec cannot be rendered
	Objects  map[kube.ID]*unstructured.Unstructured
	Servers  render.Servers
	Warnings []string

	record crds.Accepted // what the status says while this target is in force
}

// Render returns the target that a cluster's spec asks for.
func Render(cluster *observe.Cluster) *Target {
	return renderSpec(cluster, cluster.Spec(), crds.Move{})
}

func renderSpec(cluster *observe.Cluster, specJSON string, move crds.Move) *Target {
	decoded, err := cluster.Decode(specJSON)
	var result render.Result
	if err == nil {
		result, err = render.During(decoded, move)
	}
	if err != nil {
		// A pause must hold even if another field is wrong.
		var switches struct {
			Paused   bool `json:"paused"`
			KeepData bool `json:"keepData"`
		}
		_ = json.Unmarshal([]byte(specJSON), &switches)
		return &Target{Spec: crds.Spec{Paused: switches.Paused, KeepData: switches.KeepData}, Invalid: err}
	}
	return &Target{
		Spec: decoded.Spec, Objects: byID(result.Objects), Servers: result.Servers, Warnings: result.Warnings, record: crds.Accepted{Spec: specJSON, Move: move},
	}
}

func byID(objects []*unstructured.Unstructured) map[kube.ID]*unstructured.Unstructured {
	found := map[kube.ID]*unstructured.Unstructured{}
	for _, object := range objects {
		found[kube.ID{Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName()}] = object
	}
	return found
}

// HasSpec is false for a target that only keeps the children as they were found. We cannot know what it leaves out.
func (t Target) HasSpec() bool { return t.record.Spec != "" }

// HasSpecOf reports whether two targets come from the very same spec.
func (t Target) HasSpecOf(other *Target) bool { return t.record.Spec == other.record.Spec }

// Wants reports whether the target has a child.
func (t Target) Wants(child observe.Child) bool { return t.Objects[child.ID] != nil }

// Fit returns the target with its objects ready to be applied to a cluster as it is now.
func (t Target) Fit(observed observe.Snapshot) Target {
	t.Objects = maps.Clone(t.Objects)
	if !t.HasSpec() {
		for id, object := range t.Objects {
			t.Objects[id] = withOwner(object, observed.Cluster)
		}
		return t
	}
	t.keepDefaultGossip(observed)
	t.keepShortGrace(observed)
	t.keepRouteWithoutTimeout(observed)
	kinds := t.inventory(observed)
	for _, child := range observed.Children {
		if !t.Wants(child) {
			continue
		}
		object := withOwnMetadata(t.Objects[child.ID])
		// With two copies, the inventory outlasts the loss of one.
		if role := child.Row.Role; kinds != "" && (role == render.RoleSettings || role == render.RoleService) {
			set(object, kinds, "metadata", "annotations", render.InventoryAnnotation)
		}
		if child.Row.Role == render.RoleSettings && t.Spec.Backup != nil && observed.Cluster.UID != "" {
			// With it, a pod can tell whether its copy is this cluster's, or that of an earlier one with the same name.
			object = object.DeepCopy()
			set(object, string(observed.Cluster.UID), "data", "SKETCHLOG_CLUSTER_UID")
		}
		t.Objects[child.ID] = Stamped(object, observed.Cluster)
	}
	return t
}

// Stamped returns a rendered object with its owner and its hash.
func Stamped(object *unstructured.Unstructured, cluster *observe.Cluster) *unstructured.Unstructured {
	owned := withOwner(object, cluster)
	set(owned, hashOf(object), "metadata", "annotations", observe.HashAnnotation)
	return owned
}

func hashOf(object *unstructured.Unstructured) string {
	data, _ := json.Marshal(object.Object) // cannot fail: it was decoded from JSON
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}

func withOwner(object *unstructured.Unstructured, cluster *observe.Cluster) *unstructured.Unstructured {
	owned := withOwnMetadata(object)
	if cluster.UID != "" {
		owned.SetOwnerReferences([]metav1.OwnerReference{cluster.OwnerReference()})
	}
	return owned
}

// withOwnMetadata returns a copy whose metadata can be changed. It shares the rest, which may be large.
func withOwnMetadata(object *unstructured.Unstructured) *unstructured.Unstructured {
	copied := &unstructured.Unstructured{Object: maps.Clone(object.Object)}
	copied.Object["metadata"] = runtime.DeepCopyJSONValue(object.Object["metadata"])
	return copied
}

func set(object *unstructured.Unstructured, value any, path ...string) {
	_ = unstructured.SetNestedField(object.Object, value, path...) // fails only if the path crosses a scalar
}
