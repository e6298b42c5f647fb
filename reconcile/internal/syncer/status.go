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
		if _, err := s.patchStatus(ctx, cluster, statusPatch(cluster.Status, status)); err != nil {
			return 0, err
		}
		history.lastStatus = now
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

// statusPatch returns the merge patch for a whole status. A null is how such a patch removes a field.
func statusPatch(before, after crds.Status) map[string]any {
	patch, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&after) // cannot fail for this type
	patch["warnings"] = after.Warnings
	delete(patch, "accepted")
	maps.Copy(patch, recordPatch(before, after))
	return patch
}

// recordPatch leaves a record that has not changed as it is, with any fields that an earlier release gave it.
func recordPatch(before, after crds.Status) map[string]any {
	patch := map[string]any{"claim": nil, "storageUsed": nil}
	if after.Claim != "" {
		patch["claim"] = after.Claim
	}
	if after.StorageUsed != "" {
		patch["storageUsed"] = after.StorageUsed
	}
	switch after.Accepted {
	case before.Accepted:
	case crds.Accepted{}:
		patch["accepted"] = nil
	default:
		patch["accepted"] = after.Accepted
	}
	return patch
}

// patchStatus fails unless the cluster is as we read it. It returns the cluster as it is then.
func (s *Syncer) patchStatus(ctx context.Context, cluster *observe.Cluster, status map[string]any) (*observe.Cluster, error) {
	ref := cluster.ID().Ref()
	ref.Subresource = []string{"status"}
	// A merge patch, unlike an apply, keeps what it leaves out, such as a record that has not changed.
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
