// Package target says what a cluster's objects should be: what its spec renders to or, while an
// edit is held, what the last accepted spec does. It is pure.
package target

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/crds/reason"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

// maxRecord keeps a cluster with its record under etcd's limit. A larger spec goes without one.
const maxRecord = 512 << 10

// Target is a spec with what it renders to. One with no spec asks for nothing, and prunes nothing.
type Target struct {
	Spec crds.Spec
	render.Result
	// Invalid is why there is no spec, if the user has given one.
	Invalid error

	specJSON string
	cluster  *observe.Cluster
}

// Asked returns the target of the cluster's spec.
func Asked(seen observe.Overview) Target {
	specJSON := seen.Cluster.Spec()
	decoded, err := seen.Cluster.Decode(specJSON)
	if err != nil {
		return invalid(specJSON, err)
	}
	return renderFor(seen, decoded, specJSON)
}

// Accepted returns the target that was last accepted, and whether the one that is asked for is another.
// If there is no record of it, it has no spec.
func Accepted(seen observe.Overview, asked Target) (accepted Target, isEdit bool) {
	record := seen.Cluster.Status.Accepted.Spec
	decoded, err := seen.Cluster.Decode(record)
	isRecorded := err == nil && asked.HasSpec() && equality.Semantic.DeepEqual(decoded.Spec, asked.Spec)
	if isRecorded || asked.wasApplied(seen) {
		return asked, false
	}
	if err == nil {
		// A pause counts at once, even in an edit that is held. So does turning keepData on, but not off.
		decoded.Spec.Paused = asked.Spec.Paused
		decoded.Spec.KeepData = new(asked.Spec.KeepsData() || decoded.Spec.KeepsData())
		accepted = renderFor(seen, decoded, record)
	}
	accepted.Invalid = nil
	accepted.Warnings = asked.Warnings
	return accepted, true
}

func renderFor(seen observe.Overview, cluster *crds.SketchLogCluster, specJSON string) Target {
	result, err := situationOf(seen, cluster.Spec).Render(cluster)
	if err != nil {
		return invalid(specJSON, err)
	}
	return Target{Spec: cluster.Spec, Result: result, specJSON: specJSON, cluster: seen.Cluster}
}

// invalid keeps the two switches that must hold even if another field is wrong.
func invalid(specJSON string, cause error) Target {
	var switches struct {
		Paused   bool
		KeepData *bool
	}
	_ = json.Unmarshal([]byte(specJSON), &switches) // what cannot be read takes its default
	return Target{Spec: crds.Spec{Paused: switches.Paused, KeepData: switches.KeepData}, Invalid: cause}
}

func situationOf(seen observe.Overview, spec crds.Spec) render.Situation {
	situation := render.Situation{
		ClusterUID:           seen.Cluster.UID,
		ExpectsData:          spec.KeepsData() && seen.HasUsed(spec.StorageKind()),
		ServesOnlyReads:      LeavesReads(seen.Cluster.Reason()) && seen.Servers().Ready == 0,
		ClaimsOwnAnnotations: seen.Claim.Volume.OwnAnnotations,
	}
	if spec.Backup != nil || seen.Store().CopyURL != "" {
		isFilled := seen.Claim.Volume.Bound && seen.Store().Ready > 0
		situation.ClaimAwaitsRestore = !seen.Claim.Exists && seen.HadClaim() || seen.Claim.Volume.AwaitsRestore && !isFilled
	}
	// A kind enters the inventory before its child is created, and leaves it only once the child is known to be gone.
	for _, child := range seen.Children {
		mayExist := child.Exists && !child.IsForeign() || child.Unreadable == nil && child.IsWanted(spec) || seen.MayBeLeftOver(child)
		if child.Optional && mayExist {
			situation.Inventory = append(situation.Inventory, child.Kind)
		}
	}
	return situation
}

// LeavesReads reports a fault for which the servers are unready, though they can still answer reads.
func LeavesReads(why string) bool {
	return why == reason.DatabaseFull || why == reason.DatabaseReadOnly
}

// wasApplied reports whether the children are exactly those of this target. They then count for more
// than the record, which a cluster that a tool has restored may lack.
func (t Target) wasApplied(seen observe.Overview) bool {
	return t.HasSpec() && !slices.ContainsFunc(seen.Children, func(child observe.Object) bool {
		return (child.IsActive() || t.Wants(child) && child.Unreadable == nil) && !child.HasHashOf(t.Desired(child.ID))
	})
}

// HasSpec is false if the spec is invalid, or was never recorded.
func (t Target) HasSpec() bool { return t.specJSON != "" }

// Wants reports whether the target has a child, or the claim.
func (t Target) Wants(object observe.Object) bool { return t.Rendered(object.ID) != nil }

// Record returns what the status says while the target is in force.
func (t Target) Record() crds.Accepted {
	if len(t.specJSON) > maxRecord {
		return crds.Accepted{}
	}
	return crds.Accepted{Spec: t.specJSON}
}

// Rendered returns one of the objects, or nil.
func (t Target) Rendered(id kube.ID) *unstructured.Unstructured {
	for _, object := range t.Objects {
		if kube.IDOf(object) == id {
			return object
		}
	}
	return nil
}

// Desired returns what is applied, or nil.
func (t Target) Desired(id kube.ID) *unstructured.Unstructured { return t.Stamp(t.Rendered(id)) }

// Stamp returns a rendered object with its owner and its hash, which is all that the operator adds.
// The claim has no owner. Its hash covers only its metadata, because a claim that exists keeps its spec.
func (t Target) Stamp(rendered *unstructured.Unstructured) *unstructured.Unstructured {
	if rendered == nil {
		return nil
	}
	stamped := &unstructured.Unstructured{Object: maps.Clone(rendered.Object)} // shares all but the metadata
	stamped.Object["metadata"] = runtime.DeepCopyJSONValue(rendered.Object["metadata"])
	var content any = rendered.Object
	if rendered.GetKind() == kube.Claim {
		content = []any{rendered.GetLabels(), rendered.GetAnnotations()}
	} else if t.cluster.IsStored() {
		stamped.SetOwnerReferences([]metav1.OwnerReference{t.cluster.OwnerReference()})
	}
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(content) // cannot fail: it was decoded from JSON
	sum := hash.Sum(nil)
	_ = unstructured.SetNestedField(stamped.Object, hex.EncodeToString(sum[:8]), "metadata", "annotations", observe.HashAnnotation)
	return stamped
}
