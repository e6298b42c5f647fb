package syncer

import (
	"context"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/apply"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/plan"
)

// Preview is what Sync would do.
type Preview struct {
	// Plan is that of the cluster's spec. Each step that writes has its Result.
	Plan     plan.Plan
	Decision plan.Decision
	Claims   []apply.ClaimUpdate
	// Current is the state of the pods as they are.
	Current health.State
}

// Preview reaches the same decision as Sync, and dry-runs it.
func (s *Syncer) Preview(ctx context.Context, cluster *observe.Cluster) (preview Preview, err error) {
	ctx = s.withLogger(ctx, cluster)
	_, err = s.retry(ctx, cluster, func(cluster *observe.Cluster, _ bool) (err error) {
		preview, err = s.preview(ctx, cluster)
		return err
	})
	return preview, err
}

func (s *Syncer) preview(ctx context.Context, cluster *observe.Cluster) (p Preview, err error) {
	observed, err := s.Snapshot(ctx, cluster, true)
	if err == nil {
		p.Plan, p.Decision, err = s.decide(ctx, observed, nil, true)
	}
	d := &p.Decision
	if err == nil && kube.IsTransient(d.Failure) {
		err = d.Failure
	}
	if err != nil || d.Findings.Blocked.Phase == crds.PhaseError {
		return p, err
	}
	var warnings []string
	if p.Claims, warnings, err = s.applier().UpdateClaim(ctx, p.Plan.Observed.Claim, d.Claims, true); err != nil {
		return p, err
	}
	d.Findings.Warnings = append(d.Findings.Warnings, warnings...)
	p.Current, err = s.assess(ctx, observed, d.Findings, &podEventsByRole{})
	if kube.IsMissingRight(err) {
		logger(ctx).Warn("cannot tell whether the pods are failing", "error", err)
		return p, nil
	}
	return p, err
}
