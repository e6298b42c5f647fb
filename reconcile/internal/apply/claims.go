package apply

import (
	"context"
	"maps"
	"slices"
	"strings"

	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/plan"
	"sketchlog.io/operator/render"
)

// PatchClaims returns the changes that were made. What a storage class, a quota or a policy refuses
// is a warning, and no error.
func (a Applier) PatchClaims(ctx context.Context, namespace string, changes []plan.ClaimChange, dryRun bool) (done []plan.ClaimChange, warnings []string, err error) {
	var sizes, labels refusals
	for _, change := range changes {
		patch, refused := metadataPatch, &labels
		if change.Size != nil {
			patch, refused = sizePatch, &sizes
		}
		switch _, err := a.Client.Merge(ctx, kube.ID{Kind: kube.Claim, Namespace: namespace, Name: change.Claim.Name}.Ref(), patch(change), dryRun); {
		case err == nil, dryRun && kube.IsMissingRight(err): // the operator has rights that a reader of diffs lacks
			done = append(done, change)
		case kube.IsTransient(err):
			return done, nil, err
		default:
			*refused = refusals{append(refused.changes, change), err}
		}
	}
	for _, refused := range []refusals{sizes, labels} {
		if refused.lastCause != nil {
			warnings = append(warnings, plan.WarningFor(refused.changes, refused.lastCause))
		}
	}
	return done, warnings, nil
}

type refusals struct {
	changes   []plan.ClaimChange
	lastCause error
}

type mergePatch = map[string]any

func sizePatch(change plan.ClaimChange) mergePatch {
	return mergePatch{
		"metadata": mergePatch{"resourceVersion": change.Claim.ResourceVersion},
		"spec":     mergePatch{"resources": mergePatch{"requests": mergePatch{"storage": change.Size.String()}}},
	}
}

// metadataPatch removes the labels and annotations that came from an earlier spec, and leaves those of others.
func metadataPatch(change plan.ClaimChange) mergePatch {
	labels, annotations := mergePatch{}, mergePatch{render.CommonLabelsAnnotation: nil, render.CommonAnnotationsAnnotation: nil}
	for key := range observe.ParseLabels(change.Claim.CommonLabels) {
		labels[key] = nil
	}
	for key, value := range change.Labels {
		labels[key] = value
	}
	if change.ShardsLabel != change.Claim.ShardsLabel {
		if labels[render.ShardsKey] = change.ShardsLabel; change.ShardsLabel == "" {
			labels[render.ShardsKey] = nil
		}
	}
	if change.CommonLabels != "" {
		annotations[render.CommonLabelsAnnotation] = change.CommonLabels
	}
	for key := range change.Claim.CommonAnnotations {
		annotations[key] = nil
	}
	for key, value := range change.Annotations {
		annotations[key] = value
	}
	if len(change.Annotations) > 0 {
		annotations[render.CommonAnnotationsAnnotation] = strings.Join(slices.Sorted(maps.Keys(change.Annotations)), ",")
	}
	return mergePatch{"metadata": mergePatch{"labels": labels, "annotations": annotations}}
}
