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
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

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
	// MayReadSecrets is for a preview with a user's rights. The operator never asks for a Secret.
	MayReadSecrets bool
	ComingSecrets  []string

	// A one-off run has none of these, and always writes the status.
	Cache     *informers.Cache
	Heartbeat time.Duration // 0 or less for none
	Started   time.Time
}

// History is what the reconciles of one cluster remember. It only saves work, sets the pace and keeps
// the cache from being trusted too soon: after a restart, which forgets it, the children come out the same.
type History struct {
	uid types.UID
	// known are the versions that we have last read or written, until the cache has seen them.
	known     informers.Versions
	settled   settled
	failures  int
	conflicts plan.Conflicts
	diagnoses map[render.Role]diagnosis

	lastWrite, lastStatus time.Time
	// After a rollback, the deletions must not lead to the same creations at once.
	rolledBackGeneration int64
	createAgainAt        time.Time
}

// settled is the outcome of a reconcile, which stands while the sum of the cluster's versions does.
type settled struct {
	sum   uint64
	phase crds.Phase
	until time.Time // zero for ever
}

func (s settled) standsFor(versions informers.Versions) (state health.State, stands bool) {
	state.Phase = s.phase
	if !s.until.IsZero() {
		state.RequeueAfter = time.Until(s.until)
	}
	return state, versions != nil && s.sum == versions.Sum() && (s.until.IsZero() || state.RequeueAfter > 0)
}

// Sync makes one cluster's children match its spec, and its status match its pods. The state is zero
// if the cluster is going away, and its RequeueAfter includes the next heartbeat. An error is worth another try.
func (s *Syncer) Sync(ctx context.Context, cluster *observe.Cluster, history *History) (state health.State, err error) {
	started := time.Now()
	if history.uid != cluster.UID {
		*history = History{uid: cluster.UID}
	}
	left := history.createAgainAt.Sub(started)
	if left > 0 && history.rolledBackGeneration == cluster.Generation {
		return state.Until(left), nil
	}

	a := &attempt{Syncer: s, history: history, cluster: cluster}
	if s.Cache != nil && history.failures == 0 && s.Cache.HasSeen(history.known) {
		history.known = nil
		a.cluster = cmp.Or(s.Cache.Cluster(cluster.Key), cluster) // it may have come since
		a.cached, a.versions = s.Cache.Overview(a.cluster)
	}
	state, isSettled := history.settled.standsFor(a.versions)
	if !isSettled {
		state, err = a.run(s.withLogger(ctx, cluster))
	}
	s.Metrics.Reconciled(state.Phase, history.lastWrite.After(started), time.Since(started))
	return state, err
}

func (a *attempt) run(ctx context.Context) (health.State, error) {
	a.history.settled = settled{}
	a.findings = health.LastFindings(a.cluster)
	mayBeStale := a.Cache != nil && a.cached == nil
	err := a.retry(ctx, mayBeStale, func() error {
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
		a.history.settled = settled{sum: a.versions.Sum(), phase: a.state.Phase}
		if a.state.RequeueAfter > 0 {
			a.history.settled.until = time.Now().Add(a.state.RequeueAfter)
		}
	}
	// The events of our writes lead to the next reconcile. It needs no snapshot if the cache has them all.
	_ = wait.PollUntilContextTimeout(ctx, 2*time.Millisecond, time.Second, true, func(context.Context) (bool, error) {
		return a.Cache == nil || a.Cache.HasSeen(a.history.known), nil
	})
	return a.state, err
}

// retry calls try, and after each conflict again with no cache. Then, or if the cluster may be stale, it reads that first.
// It leaves the attempt with no cluster if that is gone or going. A panic becomes an error.
func (a *attempt) retry(ctx context.Context, mayBeStale bool, try func() error) (err error) {
	defer func() {
		cause := recover()
		if cause != nil {
			kube.Logger(ctx).Error("reconcile panicked", "panic", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("%w: %v", errPanicked, cause)
		}
	}()
	for tries := 1; ; tries++ {
		if a.cluster.IsStored() && (mayBeStale || tries > 1) {
			fresh, err := a.Reader.Cluster(ctx, a.cluster.ID(), a.Selector)
			if err != nil {
				return err
			}
			a.cluster = fresh
		}
		if a.cluster == nil || a.cluster.Deleting {
			a.cluster = nil
			return nil
		}
		if a.Spec != nil {
			a.cluster = a.cluster.WithSpec(*a.Spec)
		}
		err = try()
		if tries == maxAttempts || !apierrors.IsConflict(err) && !errors.Is(err, errStale) {
			return err
		}
		a.cached = nil
	}
}

// fail puts a failure in the status, unless it is likely to pass by itself.
func (a *attempt) fail(ctx context.Context, cause error) {
	a.state = failureState(cause)
	a.history.failures++
	if errors.As(cause, &apply.RolledBackError{}) {
		a.history.rolledBackGeneration = a.cluster.Generation
		a.history.createAgainAt = time.Now().Add(min(time.Second<<min(a.history.failures, 6), time.Minute))
	}
	if a.state.Reason == reason.APIError && a.Cache != nil && a.history.failures <= quietFailures {
		kube.Logger(ctx).Debug("a request failed; retrying", "error", a.state.Message)
		return
	}
	failed := a.cluster
	err := a.retry(ctx, false, func() error {
		if !failed.Same(a.cluster) {
			return nil
		}
		if a.cluster != failed { // our findings are from an older status, whose record must not come back
			a.findings = health.LastFindings(a.cluster)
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
