package syncer

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"sketchlog.io/operator/reconcile/diff"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/plan"
	"sketchlog.io/operator/reconcile/internal/preview"
)

// Preview takes the road of Sync up to its decision, and describes that.
func (s *Syncer) Preview(ctx context.Context, cluster *observe.Cluster) (described diff.Cluster, err error) {
	ctx = s.withLogger(ctx, cluster)
	a := &attempt{Syncer: s, history: &History{}, cluster: cluster}
	err = a.retry(ctx, false, func() (err error) {
		described, err = a.preview(ctx)
		return err
	})
	return described, err
}

func (a *attempt) preview(ctx context.Context) (diff.Cluster, error) {
	snapshot, err := a.Reader.Snapshot(ctx, a.cluster, nil)
	if err != nil {
		return diff.Cluster{}, err
	}
	dryRun := func(item plan.Item) plan.Item { return excused(a.Applier.DryRunPod(ctx, a.Applier.DryRun(ctx, item))) }
	decision := plan.Decide(plan.Inputs{Snapshot: snapshot, Now: time.Now(), DryRun: dryRun, IsPreview: true})
	if kube.IsTransient(decision.Failure()) {
		return diff.Cluster{}, decision.Failure()
	}
	claimUpdates, warnings, err := a.Applier.DryRunClaim(ctx, decision.InForce)
	if err != nil {
		return diff.Cluster{}, err
	}
	decision.Findings.Warnings = append(decision.Findings.Warnings, warnings...)

	a.seen = &snapshot.Overview
	a.findings = decision.Findings
	pods, err := a.judgePods(ctx)
	if kube.IsMissingRight(err) {
		kube.Logger(ctx).Warn("cannot tell whether the pods are failing", "error", err)
		err = nil
	}
	return preview.OfDecision(snapshot, decision, claimUpdates, pods), err
}

// excused takes back a failure that the operator would not meet.
func excused(item plan.Item) plan.Item {
	switch {
	case kube.IsMissingRight(item.Failure):
		item.Unchecked = "no right to write it"
	case apierrors.IsNotFound(item.Failure) && item.Live == nil:
		item.Unchecked = "namespace " + item.ID.Namespace + " does not exist"
	default:
		return item
	}
	item.Failure = nil
	return item
}
