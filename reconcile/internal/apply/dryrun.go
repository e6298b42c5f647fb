package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/reconcile/internal/fields"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/plan"
	"sketchlog.io/operator/render"
)

// DryRun returns an item with its Result, and writes nothing. With a Failure, the Result is worked out locally.
func (a Applier) DryRun(ctx context.Context, item plan.Item) plan.Item {
	if item.AwaitsDeletion() {
		item.Result = item.Desired
		item.Unchecked = "the object of this name is still being deleted"
		return item
	}
	item, err := withTakeover(item)
	if err == nil {
		item, err = a.withDefaultClass(ctx, item)
	}
	if err == nil {
		item.Result, err = a.try(ctx, item)
	}
	if apierrors.IsInvalid(err) && item.Live != nil && item.Kind != kube.Claim { // what others set on a claim stays
		item, err = a.withoutInvalidParts(ctx, item, err)
	}
	if err == nil {
		item.Failure = a.checkRoutesAreFree(ctx, item)
		return a.withQuotaCheck(ctx, item)
	}
	item.Failure = err
	item.Result = item.Desired
	if item.Live != nil {
		merged, _ := fields.Merge(base(item), item.Desired) // nil if the object is too wrong for that
		item.Result = cmp.Or(merged, item.Desired.DeepCopy())
		plan.DropExternalFields(item.Result) // as the API server would
	}
	return item
}

// try previews two writes, a takeover and the apply, as one replace.
func (a Applier) try(ctx context.Context, item plan.Item) (*unstructured.Unstructured, error) {
	if item.TakenOver == nil {
		return a.Client.Apply(ctx, item.ID.Ref(), withPreconditions(item.Desired, item.Live), true)
	}
	merged, err := fields.Merge(item.TakenOver, item.Desired)
	if err != nil {
		return nil, err
	}
	return a.Client.TryReplace(ctx, item.ID.Ref(), merged)
}

// base is the object that an item's apply will meet.
func base(item plan.Item) *unstructured.Unstructured { return cmp.Or(item.TakenOver, item.Live) }

// withTakeover records as ours what must go although the server would accept it, because an apply cannot remove another
// manager's field. That is the Python operator's fields, those that we no longer render, and our container under another name.
func withTakeover(item plan.Item) (_ plan.Item, err error) {
	item.TakenOver = nil
	if item.Live == nil {
		return item, nil
	}
	if item.ManagedByPython {
		item.TakenOver, err = fields.TakeOverPython(item.Live)
		if err != nil {
			return item, err
		}
	}
	parts, err := fields.Dropped(base(item), item.Desired)
	renamed := renamedContainer(item)
	if err == nil && renamed != "" {
		var foreign []fields.Part
		foreign, err = fields.Foreign(base(item), item.Desired)
		path := fmt.Sprintf(".spec.template.spec.containers[name=%q]", renamed)
		parts = append(parts, slices.DeleteFunc(foreign, func(part fields.Part) bool { return part.Path.String() != path })...)
	}
	if len(parts) > 0 {
		item.TakenOver = fields.TakeOver(base(item), parts)
	}
	return item, err
}

// renamedContainer returns the container that serves our port if ours is gone. Left in place, the two would both listen there.
func renamedContainer(item plan.Item) (renamed string) {
	if !item.IsWorkload() {
		return ""
	}
	ours := render.PodTemplate(item.Desired).Spec.Containers[0]
	for _, container := range render.PodTemplate(item.Live).Spec.Containers {
		if container.Name == ours.Name {
			return ""
		}
		if len(ours.Ports) > 0 && slices.Contains(container.Ports, ours.Ports[0]) {
			renamed = container.Name
		}
	}
	return renamed
}

// withoutInvalidParts finds the fields of other managers that make our apply invalid, by dry runs:
// it drops all of them, then puts back each part that the server accepts. If dropping everything
// does not help, the spec is at fault, and it returns the refusal.
func (a Applier) withoutInvalidParts(ctx context.Context, item plan.Item, refusal error) (plan.Item, error) {
	dropped, err := fields.Foreign(base(item), item.Desired)
	if err != nil || len(dropped) == 0 {
		return item, refusal
	}
	without := func(parts []fields.Part) (trial plan.Item, err error) {
		trial = item
		trial.TakenOver = fields.TakeOver(base(item), parts)
		trial.Result, err = a.try(ctx, trial)
		return trial, err
	}
	best, err := without(dropped)
	if apierrors.IsInvalid(err) {
		return item, refusal
	}
	for i := len(dropped) - 1; err == nil && i >= 0 && len(dropped) > 1; i-- {
		fewer := slices.Delete(slices.Clone(dropped), i, i+1)
		trial, failure := without(fewer)
		if failure == nil {
			best = trial
			dropped = fewer
			i = len(dropped) // start again: a sidecar can come back only after its volume has
		} else if !apierrors.IsInvalid(failure) {
			err = failure
		}
	}
	return best, err
}
