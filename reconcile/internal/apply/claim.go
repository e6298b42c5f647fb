package apply

import (
	"context"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/reconcile/internal/fields"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/plan"
	"sketchlog.io/operator/render"
)

// DryRunClaim tries the plan's updates of the claim.
func (a Applier) DryRunClaim(ctx context.Context, p plan.Plan) (updates []plan.Item, warnings []string, err error) {
	return updateClaim(ctx, p, func(ctx context.Context, item plan.Item) (*unstructured.Unstructured, error) {
		item = a.DryRun(ctx, item)
		if kube.IsMissingRight(item.Failure) { // the operator has rights that a reader of diffs lacks
			return item.Result, nil
		}
		return item.Result, item.Failure
	})
}

// writeClaim has no dry run before a takeover, which would need the right to update claims.
func (a Applier) writeClaim(ctx context.Context, item plan.Item) (*unstructured.Unstructured, error) {
	item, err := withTakeover(item)
	if err != nil {
		return nil, err
	}
	return a.send(ctx, item)
}

type claimWriter func(context.Context, plan.Item) (*unstructured.Unstructured, error)

// updateClaim returns the updates that were made. What a storage class, a quota or a policy refuses is a warning, and no error.
func updateClaim(ctx context.Context, p plan.Plan, write claimWriter) (done []plan.Item, warnings []string, err error) {
	for _, update := range p.ClaimUpdates {
		item := p.Item(render.RoleClaim)
		if len(done) > 0 {
			item.Live = done[len(done)-1].Result
		}
		// The apply repeats all else that we own, which would otherwise be removed.
		item.Desired, err = fields.LastApplied(item.Live)
		if err != nil {
			return done, nil, item.ID.Wrap(err)
		}
		var cannot string
		item.Action, cannot = edit(item, update)
		item.Result, err = write(ctx, item)
		switch {
		case kube.IsTransient(err):
			return done, nil, item.ID.Wrap(err)
		case err != nil:
			warnings = append(warnings, plan.VolumeWarning+cannot+": "+health.OneLine(err.Error()))
		default:
			done = append(done, item)
		}
	}
	return done, warnings, nil
}

// edit makes an update in the item's Desired, and returns the words for its success and its refusal.
func edit(item plan.Item, update plan.ClaimUpdate) (verb, cannot string) {
	if update.Size != nil {
		_ = unstructured.SetNestedField(item.Desired.Object, update.Size.String(), "spec", "resources", "requests", "storage") // all mappings
		return "resized", fmt.Sprintf("%s cannot grow to %s", plan.DescribeClaim(item.Object), update.Size)
	}
	verb = "labelled"
	if maps.Equal(item.Desired.GetLabels(), update.Metadata.GetLabels()) {
		verb = "annotated"
	}
	item.Desired.SetLabels(update.Metadata.GetLabels())
	item.Desired.SetAnnotations(update.Metadata.GetAnnotations())
	return verb, item.ID.Name + " cannot be " + verb
}
