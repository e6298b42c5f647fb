// Package syncer reconciles one cluster. steps.go has the steps in order; this file retries them,
// and reports their failures.
package syncer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/apply"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/metrics"
	"sketchlog.io/operator/reconcile/internal/observe"
)

const (
	// maxAttempts bounds the immediate retries after losing a race with another writer.
	maxAttempts = 5
	// quietFailures is how many transient failures in a row stay out of the status.
	quietFailures = 5
)

// errStale is a cluster that has changed since we read it.
var errStale = errors.New("the cluster changed during its reconcile")

// Syncer reconciles clusters. It is safe to use for several clusters at once.
type Syncer struct {
	// Reader has no Cache in a one-off run, which always writes the status.
	observe.Reader
	Metrics    *metrics.Metrics
	Log        *slog.Logger
	Selector   labels.Selector
	IsStarting func() bool   // may be nil
	Heartbeat  time.Duration // 0 or less for none
	Started    time.Time
	// Spec, if set, stands in for the stored spec.
	Spec *crds.Spec
}

// Result is how a reconcile ended.
type Result struct {
	// State is zero if the cluster is going away. Its RequeueAfter includes the next heartbeat.
	health.State
	// Err is a failed request, which is worth trying again.
	Err error
}

// Sync makes one cluster's children match its spec, and its status match its pods.
func (s *Syncer) Sync(ctx context.Context, cluster *observe.Cluster, history *History) Result {
	started := time.Now()
	ctx = s.withLogger(ctx, cluster)

	if wait := time.Until(history.failures.leaveUntil); wait > 0 && history.uid == cluster.UID && history.failures.generation == cluster.Generation {
		return Result{State: health.State{RequeueAfter: wait}}
	}
	var out outcome
	cluster, err := s.retry(ctx, cluster, func(cluster *observe.Cluster, again bool) (err error) {
		history.belongTo(cluster)
		out, err = s.reconcile(ctx, cluster, history, again || history.failures.count > 0)
		return err
	})
	switch {
	case ctx.Err() != nil:
		return Result{Err: ctx.Err()}
	case cluster == nil || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return Result{}
	case err != nil:
		history.failures.count, history.settled = history.failures.count+1, settled{}
		out.observed.Cluster, out.state = cluster, failureState(err)
		s.reportFailure(ctx, out, history)
		if errors.As(err, &apply.RolledBackError{}) {
			history.failures.generation, history.failures.leaveUntil = cluster.Generation, time.Now().Add(min(time.Second<<min(history.failures.count, 6), time.Minute))
		}
	default:
		history.failures = failures{}
	}

	result := metrics.Unchanged
	if out.state.Phase == crds.PhaseError {
		result = metrics.Failed
	} else if history.lastWrite.After(started) {
		result = metrics.Changed
	}
	s.Metrics.Reconciled(result, time.Since(started))
	return Result{State: out.state, Err: err}
}

// retry calls attempt, and after each conflict again with the cluster as the server has it. It
// returns the cluster of the last attempt, or nil if it is gone or going. A panic becomes an error.
func (s *Syncer) retry(ctx context.Context, cluster *observe.Cluster, attempt func(cluster *observe.Cluster, again bool) error) (last *observe.Cluster, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			logger(ctx).Error("reconcile panicked", "panic", cause, "stack", string(debug.Stack()))
			err = panicError{cause}
		}
	}()
	for n := 1; cluster != nil && !cluster.Deleting; n++ {
		if last = cluster; s.Spec != nil {
			last = cluster.WithSpec(*s.Spec)
		}
		if err = attempt(last, n > 1); n == maxAttempts || !apierrors.IsConflict(err) && !errors.Is(err, errStale) {
			return last, err
		}
		if cluster.UID != "" {
			if cluster, err = s.GetCluster(ctx, cluster.ID(), s.Selector); err != nil {
				return last, err
			}
		}
	}
	return nil, nil
}

type panicError struct{ cause any }

func (e panicError) Error() string { return fmt.Sprintf("the operator panicked: %v", e.cause) }

func failureState(err error) health.State {
	switch {
	case errors.As(err, &panicError{}):
		return health.Failed(health.InternalError, "%v", err)
	case kube.IsTransient(err) || errors.Is(err, errStale):
		return health.Failed(health.APIError, "%v", err)
	}
	return health.Failed(health.Refused, "%v", err)
}

// reportFailure puts a failure in the status, unless it is likely to pass by itself.
func (s *Syncer) reportFailure(ctx context.Context, out outcome, history *History) {
	if out.state.Reason == health.APIError && s.Cache != nil && history.failures.count <= quietFailures {
		logger(ctx).Debug("a request failed; retrying", "error", out.state.Message)
		return
	}
	failed := out.observed.Cluster
	_, err := s.retry(ctx, failed, func(cluster *observe.Cluster, _ bool) (err error) {
		if attempt := out; failed.Same(cluster) {
			attempt.observed.Cluster = cluster
			attempt.findings = cmp.Or(out.findings, new(health.LastFindings(attempt.observed.Cluster)))
			_, err = s.report(ctx, attempt, history)
		}
		return err
	})
	if err != nil && ctx.Err() == nil {
		logger(ctx).Error("cannot reconcile, nor say so in the status", "error", out.state.Message, "statusError", err)
	}
}

// withLogger names the cluster in every line that is logged under the context, client-go's too.
func (s *Syncer) withLogger(ctx context.Context, cluster *observe.Cluster) context.Context {
	return logr.NewContextWithSlogLogger(ctx, s.Log.With("cluster", cluster.String()))
}

func logger(ctx context.Context) *slog.Logger { return logr.FromContextAsSlogLogger(ctx) }
