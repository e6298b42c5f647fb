package plan

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/reconcile/internal/fields"
	"sketchlog.io/operator/reconcile/internal/kube"
)

// Check has the server try every write without keeping it.
func (p *Plan) Check(ctx context.Context) error {
	for _, step := range p.Where((*Step).Writes) {
		if err := p.check(ctx, step); err != nil {
			return fmt.Errorf("%s: %w", step.ID, err)
		}
	}
	return nil
}

// Preview is Check for someone who may lack the namespace or the right to write. What the server
// cannot try is worked out here instead, as is what it refuses of a paused cluster.
func (p *Plan) Preview(ctx context.Context, paused bool) error {
	for _, step := range p.Where((*Step).Writes) {
		err := p.check(ctx, step)
		switch {
		case kube.IsMissingRight(err):
			step.Unchecked = "no right to write it"
			err = step.answerLocally()
		case apierrors.IsNotFound(err) && step.Live == nil:
			step.Unchecked = "namespace " + step.ID.Namespace + " does not exist"
			err = step.answerLocally()
		case paused && err != nil && !kube.IsTransient(err):
			step.Unchecked = "it would refuse this once the pause ends: " + err.Error()
			err = step.answerLocally()
		}
		if err != nil {
			return fmt.Errorf("%s: %w", step.ID, err)
		}
	}
	for _, step := range p.Where((*Step).AwaitsDeletion) {
		step.Action, step.Answer, step.Unchecked = Created, step.Desired, "the object of this name is still being deleted"
	}
	return nil
}

func (p *Plan) check(ctx context.Context, step *Step) (err error) {
	if step.Action == Replaced {
		// The name is still in use, so try one of the same length.
		trial := step.successor()
		trial.SetName(step.ID.Name[:len(step.ID.Name)-3] + "try")
		step.Answer, err = p.client.Create(ctx, step.ID.Ref(), trial, true)
		return err
	}
	if err := step.claimKnown(); err != nil {
		return err
	}
	if step.claimed == nil {
		step.Answer, err = p.client.Apply(ctx, step.ID.Ref(), step.guarded(), true)
	} else {
		step.Answer, err = p.tryClaimed(ctx, step, step.claimed)
	}
	if apierrors.IsInvalid(err) && step.Live != nil {
		return p.claimOffenders(ctx, step, err)
	}
	return err
}

// tryClaimed previews two writes, the claim and the apply, as one dry-run replace.
func (p *Plan) tryClaimed(ctx context.Context, step *Step, claimed *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	merged, err := fields.Merge(claimed, step.Desired)
	if err != nil {
		return nil, err
	}
	return p.client.TryReplace(ctx, step.ID.Ref(), merged)
}

func (s *Step) answerLocally() (err error) {
	switch s.Action {
	case Configured:
		s.Answer, err = fields.Merge(s.base(), s.Desired)
	case Replaced:
		s.Answer = s.successor()
	default:
		s.Answer = s.Desired
	}
	return err
}
