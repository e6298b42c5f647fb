package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/reconcile/internal/fields"
	"sketchlog.io/operator/reconcile/internal/plan"
	"sketchlog.io/operator/render"
)

// An apply cannot remove a field that another manager owns. So we first record the field as ours,
// and then apply without it.

// base is the object that a step's apply will meet.
func base(step plan.Step) *unstructured.Unstructured { return cmp.Or(step.TakenOver, step.Live) }

// withTakeover takes over what must go although the server would accept it: the Python operator's
// fields, those that we no longer render, and our own container under another name.
func withTakeover(step plan.Step) (_ plan.Step, err error) {
	if step.Action != plan.Configured {
		return step, nil
	}
	if step.Current.ManagedByPython {
		if step.TakenOver, err = fields.TakeOverPython(step.Live); err != nil {
			return step, err
		}
	}
	dropped, err := fields.Dropped(base(step), step.Desired)
	if len(dropped) > 0 {
		step.TakenOver, err = fields.TakeOver(base(step), dropped)
	}
	name := renamedContainer(step)
	if name == "" || err != nil {
		return step, err
	}
	parts, err := foreignParts(step)
	if err != nil {
		return step, err
	}
	path := fmt.Sprintf(".spec.template.spec.containers[name=%q]", name)
	step.TakenOver, err = fields.TakeOver(base(step), slices.DeleteFunc(parts, func(part fields.Part) bool { return part.Path.String() != path }))
	return step, err
}

// renamedContainer returns the container that serves our port if ours is gone. Left in place, the
// two would both listen on that port.
func renamedContainer(step plan.Step) string {
	if !step.Row.IsWorkload() {
		return ""
	}
	ours, renamed := render.PodTemplate(step.Desired).Spec.Containers[0], ""
	for _, container := range render.PodTemplate(step.Live).Spec.Containers {
		if container.Name == ours.Name {
			return ""
		}
		if len(ours.Ports) > 0 && slices.Contains(container.Ports, ours.Ports[0]) {
			renamed = container.Name
		}
	}
	return renamed
}

func foreignParts(step plan.Step) ([]fields.Part, error) {
	merged, err := fields.Merge(base(step), step.Desired)
	if err != nil {
		return nil, err
	}
	return fields.Foreign(merged)
}

// withoutInvalidParts finds the fields of other managers that make our apply invalid, by dry runs:
// it drops all of them, then puts back each part that the server accepts. If dropping everything
// does not help, the spec is at fault, and it returns the refusal.
func (a Applier) withoutInvalidParts(ctx context.Context, step plan.Step, refusal error) (plan.Step, error) {
	dropped, err := foreignParts(step)
	if err != nil || len(dropped) == 0 {
		return step, refusal
	}
	without := func(parts []fields.Part) (trial plan.Step, err error) {
		trial = step
		if trial.TakenOver, err = fields.TakeOver(base(step), parts); err == nil {
			trial.Result, err = a.tryTakeover(ctx, trial)
		}
		return trial, err
	}

	best, err := without(dropped)
	if apierrors.IsInvalid(err) {
		return step, refusal
	} else if err != nil {
		return step, err
	}
	// Go round again after any success: a sidecar can come back only after its volume has.
	for progress := true; progress && len(dropped) > 1; {
		progress = false
		for i := range slices.Backward(dropped) {
			fewer := slices.Delete(slices.Clone(dropped), i, i+1)
			if trial, err := without(fewer); err == nil {
				best, dropped, progress = trial, fewer, true
			} else if !apierrors.IsInvalid(err) {
				return step, err
			}
		}
	}
	return best, nil
}

// tryTakeover previews two writes, the takeover and the apply, as one dry-run replace.
func (a Applier) tryTakeover(ctx context.Context, step plan.Step) (*unstructured.Unstructured, error) {
	merged, err := fields.Merge(step.TakenOver, step.Desired)
	if err != nil {
		return nil, err
	}
	return a.Client.TryReplace(ctx, step.ID.Ref(), merged)
}
