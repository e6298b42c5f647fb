package apply

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"sketchlog.io/operator/reconcile/internal/fields"
	"sketchlog.io/operator/reconcile/internal/plan"
)

// Try returns a step with its Result or its Failure, and writes nothing. After a failure it works
// the result out locally.
func (a Applier) Try(ctx context.Context, step plan.Step) plan.Step {
	if step.AwaitsDeletion() {
		step.Result, step.Unchecked = step.Desired, "the object of this name is still being deleted"
		return step
	}
	step, err := withTakeover(step)
	if err == nil {
		step, err = a.dryRun(ctx, step)
	}
	if err == nil {
		return step
	}
	step.Result, step.Failure = step.Desired, fmt.Errorf("%s: %w", step.ID, err)
	if step.Action == plan.Configured {
		if merged, err := fields.Merge(base(step), step.Desired); err == nil {
			step.Result = merged
			plan.DropExternalFields(merged) // as the API server would
		}
	}
	return step
}

// dryRun has the server try a step that has been through [withTakeover], and returns the step that passes.
func (a Applier) dryRun(ctx context.Context, step plan.Step) (_ plan.Step, err error) {
	if step.TakenOver != nil {
		step.Result, err = a.tryTakeover(ctx, step)
	} else {
		step.Result, err = a.Client.Apply(ctx, step.ID.Ref(), withPreconditions(step.Desired, step.Live), true)
	}
	if apierrors.IsInvalid(err) && step.Live != nil && !step.IsClaim() { // what others set on a claim stays
		return a.withoutInvalidParts(ctx, step, err)
	}
	return step, err
}
