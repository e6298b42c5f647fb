// Package plan decides what to write so that a cluster's children match a target. It is pure:
// package observe does its reading, and package apply its writing.
package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/target"
	"sketchlog.io/operator/render"
)

// Plan is what would make a snapshot match a target. [Plan.Decide] says how much of it to do now.
type Plan struct {
	Observed observe.Snapshot
	Target   target.Target
	Steps    []Step // one for each of the snapshot's children and for its claim, in the order in which they are printed
	// IsEdit is set if the target is not yet in force. An edit is made whole or not at all.
	IsEdit bool

	inForce *target.Target
}

// New needs a snapshot that has what [ToRead] names, and the target that [target.InForce] returns.
// Unless that is the very same as to, the plan is for an edit.
func New(observed observe.Snapshot, to, inForce *target.Target) Plan {
	p := Plan{Observed: observed, Target: to.Fit(observed), IsEdit: to != inForce, inForce: inForce}
	for _, child := range observed.Children {
		if child.Row.Role == render.RoleStore {
			p.Steps = append(p.Steps, p.planClaim())
		}
		p.Steps = append(p.Steps, p.step(child, p.Target.Objects[child.ID]))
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
	}
	return step
}

// Where returns the steps that satisfy a condition.
func (p Plan) Where(condition func(Step) bool) []Step { return where(p.Steps, condition) }

func (p Plan) byRole(role render.Role) Step {
	return p.Steps[slices.IndexFunc(p.Steps, func(step Step) bool { return step.Row.Role == role })]
}

func (p Plan) claimStep() Step { return p.Steps[slices.IndexFunc(p.Steps, Step.IsClaim)] }

func where[T any](all []T, condition func(T) bool) (matching []T) {
	for _, one := range all {
		if condition(one) {
			matching = append(matching, one)
		}
	}
	return matching
}
