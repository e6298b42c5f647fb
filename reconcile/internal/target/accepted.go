package target

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/observe"
)

// maxRecord keeps a cluster with its record under etcd's limit. A larger spec goes without one.
const maxRecord = 512 << 10

// InForce returns the target that was last accepted. That is wanted itself, unless the spec has been edited.
// If there is no record of it, it has no spec.
func InForce(observed observe.Snapshot, wanted *Target) *Target {
	record := observed.Cluster.Status.Accepted
	if record.Spec == observed.Cluster.Spec() || wanted.wasApplied(observed) {
		return wanted
	}
	t := renderSpec(observed.Cluster, record.Spec)
	if t.Invalid != nil {
		return &Target{Warnings: wanted.Warnings}
	}
	if equality.Semantic.DeepEqual(t.Spec, wanted.Spec) {
		return wanted
	}
	// A pause counts at once, even in an edit that is held back. So does turning keepData on, but not off.
	t.Spec.Paused = wanted.Spec.Paused
	t.Spec.KeepData = new(wanted.Spec.KeepsData() || t.Spec.KeepsData())
	t.Warnings = wanted.Warnings
	return t
}

// wasApplied reports whether the children are exactly those of this target. They then count for more
// than the record, which a cluster that was restored from a backup may lack.
func (t Target) wasApplied(observed observe.Snapshot) bool {
	if !t.HasSpec() || observed.IsEmpty() {
		return false
	}
	objects := t.Fit(observed).Objects
	return !slices.ContainsFunc(observed.Children, func(child observe.Child) bool {
		return (child.Active() || t.Wants(child) && child.Unavailable == nil) && !child.HasHashOf(objects[child.ID])
	})
}

// Record returns what the status says while the target is in force.
func (t Target) Record() crds.Accepted {
	if len(t.specJSON) > maxRecord {
		return crds.Accepted{}
	}
	return crds.Accepted{Spec: t.specJSON}
}
