package apply

import (
	"context"
	"errors"

	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/plan"
)

// ClaimUpdate is a change of the claim that the API server has accepted. Its Step has a Result.
type ClaimUpdate struct {
	plan.Step
	Verb string
}

// UpdateClaim returns the changes that were made. What a storage class, a quota or a policy refuses
// is a warning, and no error.
func (a Applier) UpdateClaim(ctx context.Context, claim observe.Child, changes []plan.ClaimChange, dryRun bool) (done []ClaimUpdate, warnings []string, err error) {
	update := a.applyToClaim
	if dryRun {
		update = a.tryOnClaim
	}
	for _, change := range changes {
		step, err := update(ctx, change.Step(claim))
		if kube.IsTransient(err) {
			return done, nil, err
		}
		if err != nil {
			warnings = append(warnings, change.Warning(claim, err))
			continue
		}
		done = append(done, ClaimUpdate{step, change.Verb(claim)})
		if !dryRun {
			claim.Live = step.Result
		}
	}
	return done, warnings, nil
}

// applyToClaim has no dry run before a takeover, which would need the right to update claims.
func (a Applier) applyToClaim(ctx context.Context, step plan.Step) (plan.Step, error) {
	step, err := withTakeover(step)
	if err != nil {
		return step, err
	}
	step.Result, err = a.send(ctx, step)
	if err != nil {
		return step, err
	}
	_, err = a.remember(step.ID, step.Result)
	return step, err
}

func (a Applier) tryOnClaim(ctx context.Context, step plan.Step) (plan.Step, error) {
	step = a.Try(ctx, step)
	if kube.IsMissingRight(step.Failure) { // the operator has rights that a reader of diffs lacks
		return step, nil
	}
	return step, errors.Unwrap(step.Failure)
}
