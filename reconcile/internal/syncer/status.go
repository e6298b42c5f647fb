package syncer

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/plan"
)

// canWait lets a fleet's children all be made before any time goes to saying that they are rolling
// out. No status at all says nearly the same, and by then the pods may be up.
func (p *pass) canWait(verdict health.Verdict) bool {
	return p.cluster.Status.Phase == "" && verdict.Reason == health.RollingOut && p.InBacklog != nil && p.InBacklog(p.cluster.Key)
}

// report writes the Events and the status, if there is anything new to say.
func (p *pass) report(ctx context.Context, verdict health.Verdict) error {
	p.tellNews(ctx)
	if p.cluster.UID == "" {
		return nil
	}
	now, before := time.Now(), p.cluster.Status
	status := health.Status(p.cluster, verdict, p.workloads(), p.warnings(), now)
	due := p.Cache == nil || p.Heartbeat > 0 && !now.Before(p.nextHeartbeat())
	if !due && !p.changed && equality.Semantic.DeepEqual(status, before) {
		return nil
	}
	status.LastReconcileTime = metav1.NewTime(now)

	ref := p.cluster.ID().Ref()
	ref.Subresource = []string{"status"}
	// A merge patch, unlike an apply, also works on the Python operator's CRD.
	written, err := p.Client.Merge(ctx, ref, map[string]any{
		"metadata": map[string]any{"resourceVersion": p.cluster.ResourceVersion},
		"status": struct {
			crds.Status
			Warnings []string `json:"warnings"` // null removes them
		}{status, status.Warnings},
	})
	if apierrors.IsNotFound(err) {
		return errStale
	}
	if err != nil {
		return fmt.Errorf("%s: status: %w", p.cluster.ID(), err)
	}
	p.memory.reported = now
	stored, edited := observe.NewCluster(written), !p.cluster.Observed()
	p.Cache.RememberCluster(stored)
	p.setCluster(stored)

	switch isNews := status.Phase != before.Phase || verdict.Reason != health.Reason(before); {
	case status.Phase == crds.PhaseError && (isNews || edited):
		p.event(ctx, corev1.EventTypeWarning, verdict.Reason, status.Message)
	case status.Phase == crds.PhaseReady && isNews:
		p.log.Info("ready", "message", status.Message)
	}
	return nil
}

func (p *pass) workloads() (found []*observe.Workload) {
	if p.plan == nil {
		// We could not look, so the last counts stand.
		return []*observe.Workload{{Pods: p.cluster.Status.Replicas, Ready: p.cluster.Status.ReadyReplicas}}
	}
	for _, step := range p.plan.Steps {
		if step.Child != nil && step.Child.Workload != nil && !step.Child.Deleting {
			found = append(found, step.Child.Workload)
		}
	}
	return found
}

// warnings keeps the one about claims until the next edit: only the replacement could know of it.
func (p *pass) warnings() []string {
	warnings := slices.Clone(p.memory.intent.warnings)
	if p.claimsWarning != "" {
		return append(warnings, p.claimsWarning)
	}
	for _, warning := range p.cluster.Status.Warnings {
		if p.cluster.Observed() && strings.HasPrefix(warning, plan.ClaimsWarningPrefix) {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

// nextHeartbeat counts from our start at the earliest, so that a restart writes nothing.
func (p *pass) nextHeartbeat() time.Time {
	last := p.Started
	if p.memory.reported.After(last) {
		last = p.memory.reported
	}
	return health.NextHeartbeat(p.cluster.Key, last, p.Heartbeat)
}
