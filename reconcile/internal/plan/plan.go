// Package plan decides what to write so that a cluster's children match a target. It is pure:
// package observe does its reading, and package apply its writing.
package plan

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/target"
)

// Plan is what would make a snapshot match a target. [Plan.Decide] says how much of it to do now.
type Plan struct {
	Observed observe.Snapshot
	Target   target.Target
	Steps    []Step // one for each of the snapshot's children
	// IsEdit is set if the target is not yet in force. An edit is made whole or not at all.
	IsEdit bool

	inForce target.Target
}

// ToRead returns what must be read from the API server before [New]. Usually that is nothing, and
// otherwise everything, so that no write rests on a cache that may be behind. Two common cases need less.
func ToRead(observed observe.Snapshot, wanted *target.Target) observe.Reading {
	ids := func(condition func(observe.Child) bool) (ids []kube.ID) {
		for _, child := range observed.Children {
			if child.Unavailable == nil && !child.Foreign() && condition(child) {
				ids = append(ids, child.ID)
			}
		}
		return ids
	}
	// The creation of a child fails if its name is taken, so only an optional one must be asked about: its API may be missing.
	everything := observe.Reading{Pods: true, Claims: true, Children: ids(func(child observe.Child) bool {
		return child.Current != nil || child.Row.Optional && wanted.Wants(child)
	})}
	record := observed.Cluster.Status.Accepted
	switch isEdited := record != (crds.Accepted{}) && record.Spec != observed.Cluster.Spec(); {
	case observed.MayHaveOrphans():
		return everything
	case IsNew(observed): // with claims, it may be one that is being restored, whose pods are there already
		return observe.Reading{Children: everything.Children, Pods: len(observed.Claims) > 0, Claims: wanted.Spec.HasVolume()}
	case isEdited || !wanted.HasSpec(), record.Move.Step != "", hasClaimsOfOtherShards(observed, wanted):
		return everything
	}

	objects := wanted.Fit(observed).Objects
	differing := ids(func(child observe.Child) bool {
		return child.Active() != wanted.Wants(child) || child.Active() && !observed.InSync(child, objects[child.ID])
	})
	for _, id := range differing {
		// Undoing an edit of any other child cannot touch the servers.
		if child := observed.Child(id); record.Spec == "" || child.Row.RunsServers || child.Row.Optional || !child.Active() || !child.HasHashOf(objects[id]) {
			return everything
		}
	}
	return observe.Reading{Children: differing}
}

func hasClaimsOfOtherShards(observed observe.Snapshot, wanted *target.Target) bool {
	return wanted.Servers.Durable && slices.ContainsFunc(observed.Claims, func(claim *observe.Claim) bool {
		return !claim.Retired() && claim.Shards != wanted.Servers.Shards
	})
}

// IsNew reports a cluster that has no children, and never had any.
func IsNew(observed observe.Snapshot) bool {
	return observed.IsEmpty() && observed.Cluster.Status.Accepted == crds.Accepted{}
}

// New needs a snapshot that has what [ToRead] names, and the target that [target.InForce] returns.
// Unless that is the very same as to, the plan is for an edit.
func New(observed observe.Snapshot, to, inForce *target.Target) Plan {
	p := Plan{Observed: observed, Target: to.Fit(observed), IsEdit: to != inForce}
	if p.inForce = p.Target; p.IsEdit {
		p.inForce = inForce.Fit(observed)
	}
	for _, child := range observed.Children {
		step := p.step(child, p.Target.Objects[child.ID])
		if child.ID.Kind == kube.StatefulSet {
			step = p.forStatefulSet(step)
		}
		p.Steps = append(p.Steps, step)
	}
	return p
}

func (p Plan) step(child observe.Child, desired *unstructured.Unstructured) Step {
	step := Step{Child: child, Desired: desired, Action: Configured}
	switch {
	case child.Foreign(), child.Unavailable != nil, desired == nil && (!child.Active() || !p.Target.HasSpec()):
		step.Action = Unchanged
	case desired == nil:
		step.Action = Deleted
	case !child.Active():
		step.Action = Created
	case p.Observed.InSync(child, desired):
		step.Action = Unchanged
	case child.ID.Kind == kube.StatefulSet && needsReplacement(child.Live, desired):
		step.Action = Replaced
	}
	return step
}

func (p Plan) forStatefulSet(step Step) Step {
	if step.Writes() {
		step.Desired = statefulSetToApply(step, p.Observed)
	}
	if spec := p.Target.Spec; spec.Sharding != nil && spec.HasVolume() && p.Observed.ClaimsErr != nil {
		step.Failure = fmt.Errorf("cannot tell how the saved streams are sharded: %w", p.Observed.ClaimsErr)
	}
	if step.Current == nil && len(p.StrayPods()) > 0 {
		return p.collectStrayPods(step.Child)
	}
	return step
}

// Where returns the steps that satisfy a condition.
func (p Plan) Where(condition func(Step) bool) []Step { return where(p.Steps, condition) }

// Servers returns the step for the workload that the target has for its servers, or the zero Step.
func (p Plan) Servers() Step {
	return first(p.Where(func(step Step) bool { return step.Wanted() && step.Row.RunsServers }))
}

func where[T any](all []T, condition func(T) bool) (matching []T) {
	for _, one := range all {
		if condition(one) {
			matching = append(matching, one)
		}
	}
	return matching
}

func first[T any](all []T) (one T) {
	if len(all) > 0 {
		one = all[0]
	}
	return one
}
