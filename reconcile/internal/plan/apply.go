package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
)

// Apply carries out the steps that write, and returns those that it did. A refusal leaves
// everything as it was: a fresh cluster's writes are undone, and any others are dry-run first.
// checkFirst asks for the dry run in place of the undo. Doing both could go on for ever, since a
// quota may let each object pass alone, and each undo wakes us again.
func (p *Plan) Apply(ctx context.Context, checkFirst bool) (done []*Step, err error) {
	writes := p.Where((*Step).Writes)
	if len(writes) == 1 && writes[0].Action != Replaced {
		// A single write is all or nothing by itself.
		if err := writes[0].claimKnown(); err == nil && writes[0].claimed == nil {
			if err := p.write(ctx, writes[0]); err == nil {
				return writes, nil
			} else if !apierrors.IsInvalid(err) {
				return nil, err
			}
		}
	}
	undo := p.IsFresh() && !checkFirst
	if !undo {
		if err := p.Check(ctx); err != nil {
			return nil, err
		}
	}

	// The workload goes last, so that no pod starts before all that it needs is there.
	slices.SortStableFunc(writes, func(a, b *Step) int { return rank(a) - rank(b) })
	for i, step := range writes {
		err := p.write(ctx, step)
		switch {
		case err == nil:
		case undo && (!kube.IsTransient(err) || apierrors.IsConflict(err)):
			return nil, errors.Join(err, p.deleteAll(ctx, writes[:i]))
		default:
			return writes[:i], err
		}
	}
	return writes, nil
}

func rank(step *Step) int {
	if step.ID.Kind.IsWorkload() {
		return 1
	}
	return 0
}

func (p *Plan) write(ctx context.Context, step *Step) error {
	if step.Action == Replaced {
		return p.replace(ctx, step)
	}

	if step.claimed != nil {
		// Dropping the hash marks the object as unfinished, should we stop before the apply.
		claimed, err := p.client.Merge(ctx, step.ID.Ref(), map[string]any{"metadata": map[string]any{
			"resourceVersion": step.Live.GetResourceVersion(),
			"managedFields":   step.claimed.GetManagedFields(),
			"annotations":     map[string]any{observe.HashAnnotation: nil},
		}})
		if err != nil {
			return fmt.Errorf("%s: %w", step.ID, err)
		}
		step.Live.SetResourceVersion(claimed.GetResourceVersion())
	}
	applied, err := p.client.Apply(ctx, step.ID.Ref(), step.guarded(), false)
	if err != nil {
		return fmt.Errorf("%s: %w", step.ID, err)
	}
	return p.learn(step, applied)
}

// guarded returns Desired such that applying it can touch only the object that we looked at.
func (s *Step) guarded() *unstructured.Unstructured {
	guarded := s.Desired.DeepCopy()
	if s.Live == nil {
		// A stale version is ignored for a missing object and a conflict for any other.
		guarded.SetResourceVersion("1")
	} else {
		guarded.SetResourceVersion(s.Live.GetResourceVersion())
		guarded.SetUID(s.Live.GetUID())
	}
	return guarded
}

// Leftovers returns the children that the spec no longer has.
func (p *Plan) Leftovers() []*Step {
	return p.Where(func(step *Step) bool { return step.Action == Deleted })
}

// CreateLeftover fills a free name with an object that is there only to be pruned.
func (p *Plan) CreateLeftover(ctx context.Context, cluster *observe.Cluster, step *Step, object *unstructured.Unstructured) error {
	if err := stamp(object, cluster); err != nil {
		return err
	}
	return p.write(ctx, &Step{ID: step.ID, Action: Created, Desired: object})
}

// Prune deletes the leftovers. Call it only once the new workload's rollout is complete.
func (p *Plan) Prune(ctx context.Context) error { return p.deleteAll(ctx, p.Leftovers()) }

func (p *Plan) deleteAll(ctx context.Context, steps []*Step) error {
	for _, step := range steps {
		if err := p.delete(ctx, step, metav1.DeletePropagationBackground); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) delete(ctx context.Context, step *Step, policy metav1.DeletionPropagation) error {
	child := *step.Child
	err := p.client.Delete(ctx, step.ID.Ref(), metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: &child.UID, ResourceVersion: &child.ResourceVersion},
		PropagationPolicy: &policy,
	})
	if err != nil {
		return fmt.Errorf("%s: %w", step.ID, err)
	}
	child.Deleting = true
	step.Child = &child
	p.cache.RememberChild(step.ID, step.Child)
	return nil
}
