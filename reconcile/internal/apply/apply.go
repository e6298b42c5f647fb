// Package apply carries out the steps of a plan on the API server, or has it dry-run them.
package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/plan"
	"sketchlog.io/operator/render"
)

// Applier writes to the API server.
type Applier struct {
	Client *kube.Client
	Cache  *observe.Cache // is told of each write; may be nil
}

// Done is a step that has been carried out.
type Done struct {
	plan.Step
	// After is the object as the step left it.
	After *observe.Summary
}

// Write does the steps in order, and stops at the first failure.
func (a Applier) Write(ctx context.Context, steps []plan.Step) (done []Done, err error) {
	for _, step := range steps {
		after, err := a.execute(ctx, step)
		if err != nil {
			return done, fmt.Errorf("%s: %w", step.ID, err)
		}
		done = append(done, Done{step, after})
	}
	return done, nil
}

// Repair is Write for a target that is in force already. One child that is refused does not keep
// the others broken, except that workloads, and the claim that lets the store start, wait for what
// their pods need. It returns the first failure.
func (a Applier) Repair(ctx context.Context, steps []plan.Step) (done []Done, failure error) {
	var podsLackSomething bool
	for _, step := range steps {
		if podsLackSomething && (step.Row.IsWorkload() || step.IsClaim()) {
			continue
		}
		one, err := a.Write(ctx, []plan.Step{step})
		if apierrors.IsConflict(err) { // the plan is out of date
			return done, err
		}
		done, failure = append(done, one...), cmp.Or(failure, err)
		podsLackSomething = podsLackSomething || err != nil && !step.Row.Optional && step.Row.Role != render.RoleService
	}
	return done, failure
}

// RolledBackError is a refusal that came after some children were created, and deleted again.
type RolledBackError struct{ error }

func (e RolledBackError) Unwrap() error { return e.error }

// Create is Write for a new cluster. If a child is refused, it deletes those that it has made, but never
// the claim. Dry runs cannot rule that out: a quota may have room for each object, but not for all.
func (a Applier) Create(ctx context.Context, steps []plan.Step) ([]Done, error) {
	done, cause := a.Write(ctx, steps)
	nameTaken := apierrors.IsConflict(cause)
	if cause == nil || len(done) == 0 || kube.IsTransient(cause) && !nameTaken {
		return done, cause
	}
	for _, one := range done {
		if one.IsClaim() {
			continue
		}
		made := *one.After
		made.ResourceVersion = "" // a workload's status may have changed already
		_, err := a.delete(ctx, one.ID, made)
		cause = errors.Join(cause, err)
	}
	if nameTaken {
		return nil, cause
	}
	return nil, RolledBackError{cause}
}

func (a Applier) execute(ctx context.Context, step plan.Step) (_ *observe.Summary, err error) {
	switch {
	case step.Action == plan.Deleted:
		return a.delete(ctx, step.ID, *step.Current)
	case step.Result != nil: // it has passed a dry run
		return a.apply(ctx, step)
	}

	// A step needs a dry run only if other managers' fields are in its way.
	if step, err = withTakeover(step); err != nil {
		return nil, err
	}
	if step.TakenOver == nil {
		if after, err := a.apply(ctx, step); !apierrors.IsInvalid(err) || step.Live == nil {
			return after, err
		}
	}
	if step, err = a.dryRun(ctx, step); err != nil {
		return nil, err
	}
	return a.apply(ctx, step)
}

func (a Applier) apply(ctx context.Context, step plan.Step) (*observe.Summary, error) {
	applied, err := a.send(ctx, step)
	if err != nil {
		return nil, err
	}
	return a.remember(step.ID, applied)
}

func (a Applier) remember(id kube.ID, applied *unstructured.Unstructured) (*observe.Summary, error) {
	summary, err := observe.Summarize(applied)
	a.Cache.RememberChild(id, summary)
	return summary, err
}

// send makes the step's takeover, if it has one, and then its server-side apply.
func (a Applier) send(ctx context.Context, step plan.Step) (_ *unstructured.Unstructured, err error) {
	live := step.Live
	if step.TakenOver != nil {
		// Dropping the hash marks the object as out of sync, should we stop before the apply.
		metadata := map[string]any{
			"resourceVersion": live.GetResourceVersion(),
			"managedFields":   step.TakenOver.GetManagedFields(),
			"annotations":     map[string]any{observe.HashAnnotation: nil},
		}
		if live, err = a.Client.Merge(ctx, step.ID.Ref(), map[string]any{"metadata": metadata}, false); err != nil {
			return nil, err
		}
	}
	return a.Client.Apply(ctx, step.ID.Ref(), withPreconditions(step.Desired, live), false)
}

// withPreconditions makes an apply fail unless the object still has live's UID and resourceVersion
// or, if live is nil, is still absent.
func withPreconditions(desired, live *unstructured.Unstructured) *unstructured.Unstructured {
	guarded := desired.DeepCopy()
	if live == nil {
		// A stale version is ignored for a missing object and a conflict for any other.
		guarded.SetResourceVersion("1")
	} else {
		guarded.SetResourceVersion(live.GetResourceVersion())
		guarded.SetUID(live.GetUID())
	}
	return guarded
}

func (a Applier) delete(ctx context.Context, id kube.ID, object observe.Summary) (*observe.Summary, error) {
	preconditions := &metav1.Preconditions{UID: &object.UID}
	if object.ResourceVersion != "" {
		preconditions.ResourceVersion = &object.ResourceVersion
	}
	if err := a.Client.Delete(ctx, id.Ref(), metav1.DeleteOptions{Preconditions: preconditions, PropagationPolicy: new(metav1.DeletePropagationBackground)}); err != nil {
		return nil, err
	}
	object.Deleting = true
	a.Cache.RememberChild(id, &object)
	return &object, nil
}
