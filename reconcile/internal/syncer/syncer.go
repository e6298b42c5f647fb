// Package syncer takes one cluster down the road: resource → render → plan → apply → status.
package syncer

import (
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
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/metrics"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/plan"
)

const (
	// maxPasses bounds the immediate retries after losing a race with another writer.
	maxPasses = 5
	// quietFailures is how many transient failures in a row stay out of the status.
	quietFailures = 5
)

// errStale is a cluster that has changed since we read it.
var errStale = errors.New("the cluster changed during its reconcile")

// Syncer reconciles clusters. It is safe to use for several clusters at once.
type Syncer struct {
	Client   *kube.Client
	Metrics  *metrics.Metrics
	Log      *slog.Logger
	Selector labels.Selector
	// Cache is nil in a one-off run, which asks the server for everything and always writes the status.
	Cache     *observe.Cache
	InBacklog func(observe.Key) bool // may be nil
	Heartbeat time.Duration          // 0 or less for none
	Started   time.Time
	// Spec, if set, stands in for the stored spec.
	Spec *crds.Spec
}

// Result is how a reconcile ended.
type Result struct {
	// Verdict is zero if the cluster is going away. Its Recheck includes the next heartbeat.
	health.Verdict
	// Err is a failed request, which is worth trying again.
	Err error
}

// pass is one attempt at one cluster.
type pass struct {
	*Syncer
	cluster *observe.Cluster
	memory  *Memory
	log     *slog.Logger
	plan    *plan.Plan
	// distrust is set once the cache has misled us, or may have.
	distrust      bool
	changed       bool
	claimsWarning string
}

// Sync makes one cluster's children match its spec, and its status match its pods.
func (s *Syncer) Sync(ctx context.Context, cluster *observe.Cluster, memory *Memory) Result {
	started := time.Now()
	p, ctx := s.newPass(ctx, cluster, memory)

	var verdict health.Verdict
	err := p.retry(ctx, func() (err error) {
		if verdict, err = p.run(ctx); err != nil || p.canWait(verdict) {
			return err
		}
		if err = p.report(ctx, verdict); err == nil && s.Heartbeat > 0 {
			verdict.Recheck = sooner(verdict.Recheck, max(time.Until(p.nextHeartbeat()), time.Millisecond))
		}
		return err
	})
	switch {
	case ctx.Err() != nil:
		return Result{Err: ctx.Err()}
	case p.cluster == nil || p.cluster.Deleting || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return Result{}
	case err != nil:
		verdict = p.fail(ctx, err)
	default:
		memory.failures = 0
	}

	result := metrics.Unchanged
	if err != nil || verdict.Phase == crds.PhaseError {
		result = metrics.Failed
	} else if p.changed {
		result = metrics.Changed
	}
	s.Metrics.Reconciled(result, time.Since(started))
	return Result{Verdict: verdict, Err: err}
}

func (s *Syncer) newPass(ctx context.Context, cluster *observe.Cluster, memory *Memory) (*pass, context.Context) {
	p := &pass{Syncer: s, memory: memory, log: s.Log.With("cluster", cluster.String()), distrust: memory.failures > 0}
	p.setCluster(cluster)
	return p, logr.NewContextWithSlogLogger(ctx, p.log)
}

func (p *pass) setCluster(cluster *observe.Cluster) {
	if p.cluster = cluster; cluster != nil && p.Spec != nil {
		p.cluster = cluster.WithSpec(*p.Spec)
	}
}

// retry runs attempt again, on fresh facts, for as long as it loses races.
func (p *pass) retry(ctx context.Context, attempt func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			p.log.Error("reconcile panicked", "panic", cause, "stack", string(debug.Stack()))
			err = panicError{cause}
		}
	}()
	for n := 1; p.cluster != nil && !p.cluster.Deleting; n++ {
		if err = attempt(); n == maxPasses || !apierrors.IsConflict(err) && !errors.Is(err, errStale) {
			return err
		}
		p.distrust = true
		if p.cluster.UID != "" {
			fresh, err := observe.GetCluster(ctx, p.Client, p.cluster.Key, p.Selector)
			if err != nil {
				return err
			}
			p.setCluster(fresh)
		}
	}
	return nil
}

type panicError struct{ cause any }

func (e panicError) Error() string { return fmt.Sprintf("the operator panicked: %v", e.cause) }

func (p *pass) run(ctx context.Context) (verdict health.Verdict, err error) {
	if p.plan, err = plan.Look(ctx, p.Client, p.Cache, p.cluster.Key, p.distrust); err != nil {
		return verdict, err
	}
	// Most reconciles are about pods, or nothing; those need no render.
	if p.memory.settled != p.fingerprint() {
		if err := p.converge(ctx); err != nil {
			return verdict, err
		}
	}

	if verdict, err = p.judge(ctx); err != nil || verdict.Phase != crds.PhaseReady || len(p.plan.Leftovers()) == 0 {
		return verdict, err
	}
	return p.prune(ctx, verdict)
}

// fail puts a failed request in the status, unless it is likely to pass by itself.
func (p *pass) fail(ctx context.Context, err error) health.Verdict {
	p.memory.failures++
	p.memory.settled = 0
	verdict := health.Failed(health.Refused, "%v", err)
	switch {
	case errors.As(err, &panicError{}):
		verdict.Reason = health.InternalError
	case kube.IsTransient(err) || errors.Is(err, errStale):
		verdict.Reason = health.APIError
		if p.Cache != nil && p.memory.failures <= quietFailures {
			p.log.Debug("a request failed; retrying", "error", err)
			return verdict
		}
	}
	if reportErr := p.report(ctx, verdict); reportErr != nil && ctx.Err() == nil {
		p.log.Error("cannot reconcile, nor say so in the status", "error", err, "statusError", reportErr)
	}
	return verdict
}

// sooner treats 0 as never.
func sooner(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
