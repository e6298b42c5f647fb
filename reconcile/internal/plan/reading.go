package plan

import (
	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/target"
)

// ToRead returns what must be read from the API server before [New]. Usually that is nothing, and
// otherwise everything, so that no write rests on a cache that may be behind. Two common cases need less.
func ToRead(observed observe.Snapshot, wanted *target.Target) observe.Reading {
	claim := observed.Claim
	// The creation of a child fails if its name is taken, so only an optional one must be asked about: its API may be missing.
	children := childrenWhere(observed, func(child observe.Child) bool {
		return child.Current != nil || child.Row.Optional && wanted.Wants(child)
	})
	everything := observe.Reading{Objects: append(children, claim.ID), Pods: true}
	record := observed.Cluster.Status.Accepted.Spec
	switch {
	case observed.NeedsUpgrade():
		return everything
	case IsNew(observed): // with a claim, it may be one that is being restored, whose pod is there already
		return observe.Reading{Objects: everything.Objects, Pods: claim.Current != nil}
	case record != "" && record != observed.Cluster.Spec(), !wanted.HasSpec():
		return everything
	case wanted.Wants(claim) && claim.Unavailable == nil && (claim.Current == nil || claim.Current.Claim.Unfilled):
		return everything
	}

	fitted := wanted.Fit(observed)
	differing := childrenWhere(observed, func(child observe.Child) bool {
		return child.Active() != wanted.Wants(child) || child.Active() && !observed.InSync(child, fitted.Objects[child.ID])
	})
	for _, id := range differing {
		// Undoing an edit of any other child cannot touch the pods.
		child := observed.Child(id)
		if record == "" || child.Row.IsWorkload() || child.Row.Optional || !child.Active() || !child.HasHashOf(fitted.Objects[id]) {
			return everything
		}
	}
	if len(claimChanges(observed, fitted)) > 0 {
		differing = append(differing, claim.ID)
	}
	return observe.Reading{Objects: differing}
}

// childrenWhere leaves out those that we may not read or write.
func childrenWhere(observed observe.Snapshot, condition func(observe.Child) bool) (ids []kube.ID) {
	for _, child := range observed.Children {
		if child.Unavailable == nil && !child.Foreign() && condition(child) {
			ids = append(ids, child.ID)
		}
	}
	return ids
}

// IsNew reports a cluster that has no children, and never had any.
func IsNew(observed observe.Snapshot) bool {
	status := observed.Cluster.Status
	return observed.IsEmpty() && status.Accepted == crds.Accepted{} && status.Claim == ""
}
