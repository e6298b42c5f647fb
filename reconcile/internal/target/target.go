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

// Target is what a cluster's children should be. One with no spec asks for nothing, and prunes nothing.
type Target struct {
	Spec    crds.Spec
	Invalid error // why the spec cannot be rendered
	// Objects has the claim too.
	Objects   map[kube.ID]*unstructured.Unstructured
	Token     *crds.SecretRef
	BackupURL string
	Warnings  []string

	specJSON string
}

// Render returns the target that a cluster's spec asks for.
func Render(cluster *observe.Cluster) *Target { return renderSpec(cluster, cluster.Spec()) }

func renderSpec(cluster *observe.Cluster, specJSON string) *Target {
	decoded, err := cluster.Decode(specJSON)
	if err != nil {
		return invalid(specJSON, err)
	}
	result, err := render.Render(decoded)
	if err != nil {
		return invalid(specJSON, err)
	}
	return &Target{
		Spec:      decoded.Spec,
		Objects:   byID(result.Objects),
		Token:     result.Token,
		BackupURL: result.BackupURL,
		Warnings:  result.Warnings,
		specJSON:  specJSON,
	}
}

// invalid keeps the two switches that must hold even if another field is wrong.
func invalid(specJSON string, cause error) *Target {
	var switches struct {
		Paused   bool  `json:"paused"`
		KeepData *bool `json:"keepData"`
	}
	_ = json.Unmarshal([]byte(specJSON), &switches) // what cannot be read takes its default
	return &Target{Spec: crds.Spec{Paused: switches.Paused, KeepData: switches.KeepData}, Invalid: cause}
}

func byID(objects []*unstructured.Unstructured) map[kube.ID]*unstructured.Unstructured {
	found := map[kube.ID]*unstructured.Unstructured{}
	for _, object := range objects {
		found[kube.ID{Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName()}] = object
	}
	return found
}

// HasSpec is false if the spec is invalid, or was never recorded.
func (t Target) HasSpec() bool { return t.specJSON != "" }

// Wants reports whether the target has a child.
func (t Target) Wants(child observe.Child) bool { return t.Objects[child.ID] != nil }

// Fit returns the target with its objects ready to be applied to a cluster as it is now.
func (t Target) Fit(observed observe.Snapshot) Target {
	t.Objects = maps.Clone(t.Objects)
	if t.Wants(observed.Claim) {
		t.Objects[observed.Claim.ID] = t.fitClaim(observed)
	}
	kinds := t.inventory(observed)
	for _, child := range observed.Children {
		if !t.Wants(child) {
			continue
		}
		object := withOwnMetadata(t.Objects[child.ID])
		// With two copies, the inventory outlasts the loss of one.
		role := child.Row.Role
		if kinds != "" && (role == render.RoleSettings || role == render.RoleService) {
			annotate(object, render.InventoryAnnotation, kinds)
		}
		if role == render.RoleSettings {
			object = t.fitSettings(object, observed)
		}
		if role == render.RoleService && observed.Cluster.ServesOnlyReads() && !observed.HasReadyServer() {
			// A server can only report the fault by being unready.
			object = object.DeepCopy()
			set(object, true, "spec", "publishNotReadyAddresses")
		}
		t.Objects[child.ID] = stamped(object, observed.Cluster)
	}
	return t
}

// fitSettings adds what the pods must know, and the spec does not say.
func (t Target) fitSettings(rendered *unstructured.Unstructured, observed observe.Snapshot) *unstructured.Unstructured {
	settings := rendered.DeepCopy()
	kind := t.Spec.StorageKind()
	if observed.Cluster.UID != "" && (t.Spec.Backup != nil || kind == crds.StorageDatabase) {
		// With it, a pod can tell whether a copy or a database is this cluster's, or that of another with the same name.
		set(settings, string(observed.Cluster.UID), "data", "SKETCHLOG_CLUSTER_UID")
	}
	if t.Spec.KeepsData() && observed.HasUsed(kind) {
		set(settings, "true", "data", render.ExpectsDataVariable)
		annotate(settings, observe.StorageUsedAnnotation, string(kind))
	}
	return settings
}

// Restamped returns a fitted object that has been changed, as if it had been rendered so.
func Restamped(object *unstructured.Unstructured, cluster *observe.Cluster) *unstructured.Unstructured {
	bare := withOwnMetadata(object)
	annotations := bare.GetAnnotations()
	delete(annotations, observe.HashAnnotation)
	bare.SetAnnotations(withoutEmpty(annotations))
	bare.SetOwnerReferences(nil)
	return stamped(bare, cluster)
}

// stamped returns a rendered object with its owner and its hash.
func stamped(object *unstructured.Unstructured, cluster *observe.Cluster) *unstructured.Unstructured {
	owned := withOwnMetadata(object)
	if cluster.UID != "" {
		owned.SetOwnerReferences([]metav1.OwnerReference{cluster.OwnerReference()})
	}
	annotate(owned, observe.HashAnnotation, hashOf(object.Object))
	return owned
}

func hashOf(content any) string {
	data, _ := json.Marshal(content) // cannot fail: it was decoded from JSON
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}

// withOwnMetadata returns a copy whose metadata can be changed. It shares the rest, which may be large.
func withOwnMetadata(object *unstructured.Unstructured) *unstructured.Unstructured {
	copied := &unstructured.Unstructured{Object: maps.Clone(object.Object)}
	copied.Object["metadata"] = runtime.DeepCopyJSONValue(object.Object["metadata"])
	return copied
}

func annotate(object *unstructured.Unstructured, key, value string) {
	set(object, value, "metadata", "annotations", key)
}

func set(object *unstructured.Unstructured, value any, path ...string) {
	_ = unstructured.SetNestedField(object.Object, value, path...) // fails only if the path crosses a scalar
}
