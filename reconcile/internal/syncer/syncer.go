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
	"k8s.io/apimachinery/pkg/types"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/crds/reason"
	"sketchlog.io/operator/reconcile/internal/apply"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/informers"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/metrics"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/plan"
	"sketchlog.io/operator/reconcile/internal/read"
	"sketchlog.io/operator/render"
)

const (
	// maxAttempts bounds the immediate retries after losing a race with another writer.
	maxAttempts = 5
	// quietFailures is how many transient failures in a row stay out of the status.
	quietFailures = 5
	atOnce        = time.Millisecond
)

var (
	errStale    = errors.New("the cluster changed during its reconcile")
	errPanicked = errors.New("the operator panicked")
)

// Syncer reconciles clusters. It is safe to use for several clusters at once.
type Syncer struct {
	Reader   read.Reader
	Applier  apply.Applier
	Metrics  *metrics.Metrics
	Log      *slog.Logger
	Selector labels.Selector
	// Spec, if set, stands in for the stored spec.
	Spec *crds.Spec

	// A one-off run has none of these, and always writes the status.
	Cache     *informers.Cache
	Heartbeat time.Duration // 0 or less for none
	Started   time.Time
}

// History is what the reconciles of one cluster remember. It only saves work and sets the pace:
// after a restart, which forgets it, the children come out the same.
type History struct {
	uid       types.UID
	settled   settled
	failures  int
	conflicts plan.Conflicts
	diagnoses map[render.Role]diagnosis

	lastWrite, lastStatus time.Time
}

// settled is the outcome of a reconcile, which stands while the sum of the cluster's versions does.
type settled struct {
	sum   uint64
	phase crds.Phase
	at    time.Time
	lasts time.Duration // 0 for ever
	// After a rollback the deletions must not lead to the same creations at once. Then only the generation counts.
	generation int64
}

// Sync makes one cluster's children match its spec, and its status match its pods. The state is zero
// if the cluster is going away, and its RequeueAfter includes the next heartbeat. An error is worth another try.
func (s *Syncer) Sync(ctx context.Context, cluster *observe.Cluster, history *History) (health.State, error) {
	started := time.Now()
	if history.uid != cluster.UID {
		*history = History{uid: cluster.UID}
	}
	var cached *observe.Overview
	var versions informers.Versions
	if s.Cache != nil && history.failures == 0 {
		cached, versions = s.Cache.Overview(cluster)
	}
	state, isSettled := history.settled.standsFor(cluster, versions)
	var err error
	if !isSettled {
		state, err = s.sync(s.withLogger(ctx, cluster), &attempt{history: history, cluster: cluster, cached: cached}, versions)
	}
	s.Metrics.Reconciled(state.Phase, history.lastWrite.After(started), time.Since(started))
	return state, err
}

func (s settled) standsFor(cluster *observe.Cluster, versions informers.Versions) (health.State, bool) {
	state := health.State{Phase: s.phase}
	if s.lasts > 0 {
		state.RequeueAfter = s.lasts - time.Since(s.at)
	}
	isSame := versions != nil && s.sum == versions.Sum() || s.generation != 0 && s.generation == cluster.Generation
	return state, isSame && (s.lasts == 0 || state.RequeueAfter > 0)
}

func (s *Syncer) sync(ctx context.Context, a *attempt, versions informers.Versions) (health.State, error) {
	a.Syncer = s
	a.written = informers.Versions{}
	err := a.retry(ctx, func() error {
		a.findings = health.LastFindings(a.cluster)
		return a.reconcile(ctx)
	})
	switch {
	case ctx.Err() != nil:
		return health.State{}, ctx.Err()
	case a.cluster == nil || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return health.State{}, nil
	case err != nil:
		a.fail(ctx, err)
	default:
		a.history.failures = 0
		a.settle(versions)
	}
	if s.Cache != nil {
		s.Cache.Await(ctx, a.written)
	}
	return a.state, err
}

// retry calls try, and after each conflict again with the cluster as the server has it, and no cache.
// It leaves the attempt with no cluster if that is gone or going. A panic becomes an error.
func (a *attempt) retry(ctx context.Context, try func() error) (err error) {
	defer func() {
		cause := recover()
		if cause != nil {
			kube.Logger(ctx).Error("reconcile panicked", "panic", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("%w: %v", errPanicked, cause)
		}
	}()
	for tries := 1; a.cluster != nil && !a.cluster.Deleting; tries++ {
		if a.Spec != nil {
			a.cluster = a.cluster.WithSpec(*a.Spec)
		}
		err = try()
		if tries == maxAttempts || !apierrors.IsConflict(err) && !errors.Is(err, errStale) {
			return err
		}
		a.cached = nil
		if a.cluster.IsStored() {
			fresh, err := a.Reader.Cluster(ctx, a.cluster.ID(), a.Selector)
			if err != nil {
				return err
			}
			a.cluster = fresh
		}
	}
	a.cluster = nil
	return nil
}

// fail puts a failure in the status, unless it is likely to pass by itself.
func (a *attempt) fail(ctx context.Context, cause error) {
	a.state = failureState(cause)
	a.history.failures++
	a.history.settled = settled{}
	if errors.As(cause, &apply.RolledBackError{}) {
		lasts := min(time.Second<<min(a.history.failures, 6), time.Minute)
		a.history.settled = settled{generation: a.cluster.Generation, phase: a.state.Phase, at: time.Now(), lasts: lasts}
	}
	if a.state.Reason == reason.APIError && a.Cache != nil && a.history.failures <= quietFailures {
		kube.Logger(ctx).Debug("a request failed; retrying", "error", a.state.Message)
		return
	}
	failed := a.cluster
	err := a.retry(ctx, func() error {
		if !failed.Same(a.cluster) {
			return nil
		}
		return a.report(ctx)
	})
	if err != nil && ctx.Err() == nil {
		kube.Logger(ctx).Error("cannot reconcile, nor say so in the status", "error", a.state.Message, "statusError", err)
	}
}

func failureState(err error) health.State {
	switch {
	case errors.Is(err, errPanicked):
		return health.Because(reason.InternalError, "%v", err)
	case kube.IsTransient(err) || errors.Is(err, errStale):
		return health.Because(reason.APIError, "%v", err)
	}
	return health.Because(reason.Refused, "%v", err)
}

// withLogger names the cluster in every line that is logged under the context, client-go's too.
func (s *Syncer) withLogger(ctx context.Context, cluster *observe.Cluster) context.Context {
	return logr.NewContextWithSlogLogger(ctx, s.Log.With("cluster", cluster.String()))
}
