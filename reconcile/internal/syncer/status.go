package syncer

import (
	"context"
	"fmt"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/observe"
)

// report sends the pending Events and, if it changed or a heartbeat is due, the status. It returns
// when to reconcile again.
func (s *Syncer) report(ctx context.Context, out outcome, history *History) (time.Duration, error) {
	cluster, state := out.observed.Cluster, out.state
	// When many new clusters are waiting at start, create all their children first. The sweep that
	// follows writes the status, by when the pods may be up.
	if cluster.Status.Phase == "" && state.Reason == health.RollingOut && s.IsStarting != nil && s.IsStarting() {
		return state.RequeueAfter, nil
	}
	for _, event := range history.unsent {
		s.emit(ctx, cluster, event)
	}
	history.unsent = nil
	if cluster.UID == "" {
		return 0, nil
	}

	now := time.Now()
	status := health.Status(out.observed, state, *out.findings, now)
	due := s.Cache == nil || history.lastWrite.After(history.lastStatus) || s.Heartbeat > 0 && !now.Before(s.nextHeartbeat(cluster, history))
	if due || !equality.Semantic.DeepEqual(status, cluster.Status) {
		status.LastReconcileTime = metav1.NewTime(now)
		if _, err := s.patchStatus(ctx, cluster, statusPatch{status, status.Warnings, acceptedPatch(status.Accepted)}); err != nil {
			return 0, err
		}
		history.lastStatus, history.accepted = now, status.Accepted
		for _, event := range eventsForStatus(cluster, status) {
			s.emit(ctx, cluster, event)
		}
		if status.Phase == crds.PhaseReady && cluster.Status.Phase != crds.PhaseReady {
			logger(ctx).Info("ready", "message", status.Message)
		}
	}
	if s.Heartbeat <= 0 {
		return state.RequeueAfter, nil
	}
	return health.Sooner(state.RequeueAfter, max(time.Until(s.nextHeartbeat(cluster, history)), time.Millisecond)), nil
}

// statusPatch writes null for what the status no longer has, which is how a merge patch removes it.
type statusPatch struct {
	crds.Status
	Warnings []string       `json:"warnings"`
	Accepted map[string]any `json:"accepted"`
}

func acceptedPatch(accepted crds.Accepted) map[string]any {
	patch := map[string]any{"spec": nil, "children": nil, "lastReplicas": nil, "defaultGossip": nil, "move": nil}
	set, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&accepted) // cannot fail for this type
	maps.Copy(patch, set)
	return patch
}

// patchStatus fails unless the cluster is as we read it. It returns the cluster as it is then.
func (s *Syncer) patchStatus(ctx context.Context, cluster *observe.Cluster, status any) (*observe.Cluster, error) {
	ref := cluster.ID().Ref()
	ref.Subresource = []string{"status"}
	// A merge patch, unlike an apply, also works on the Python operator's CRD.
	written, err := s.Client.Merge(ctx, ref, map[string]any{"metadata": map[string]any{"resourceVersion": cluster.ResourceVersion}, "status": status}, false)
	if apierrors.IsNotFound(err) {
		return cluster, errStale
	} else if err != nil {
		return cluster, fmt.Errorf("%s: status: %w", cluster.ID(), err)
	}
	fresh := observe.NewCluster(written)
	s.Cache.RememberCluster(fresh)
	return fresh, nil
}

// nextHeartbeat counts from the operator's start at the earliest, so that a restart writes nothing.
func (s *Syncer) nextHeartbeat(cluster *observe.Cluster, history *History) time.Time {
	last := s.Started
	if history.lastStatus.After(last) {
		last = history.lastStatus
	}
	return health.NextHeartbeat(cluster.Key, last, s.Heartbeat)
}
