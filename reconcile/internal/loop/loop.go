// Package loop decides when each cluster is reconciled: at once when it or a child changes, again
// with backoff after a failure, and at every sweep.
package loop

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/util/workqueue"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
)

const (
	firstRetry   = 50 * time.Millisecond
	longestRetry = 30 * time.Second
	// slowReconcile is the time after which a reconcile stops counting against Workers, so that
	// other namespaces do not wait for it. In all, slowFactor times as many may run.
	slowReconcile = 250 * time.Millisecond
	slowFactor    = 16
)

// Handler reconciles one cluster. The loop keeps a state of type S for each, and never calls the
// handler twice at once for the same. A requeueAfter of 0 asks for none.
type Handler[S any] func(ctx context.Context, cluster *observe.Cluster, state *S) (requeueAfter time.Duration, err error)

// Options are the loop's settings.
type Options struct {
	Scope    observe.Scope
	Workers  int
	Interval time.Duration
	Log      *slog.Logger
	Metrics  workqueue.MetricsProvider
}

// Loop runs once.
type Loop[S any] struct {
	Cache *observe.Cache

	options Options
	queue   workqueue.TypedRateLimitingInterface[observe.Key]
	tenants *tenants
	taken   chan struct{} // a worker took something from the queue
	states  sync.Map      // observe.Key → *S
	started atomic.Bool
}

// New returns a loop that must be run.
func New[S any](client *kube.Client, options Options) *Loop[S] {
	l := &Loop[S]{options: options, taken: make(chan struct{}, 1), tenants: newTenants(options.Workers)}
	l.queue = workqueue.NewTypedRateLimitingQueueWithConfig(
		workqueue.NewTypedItemExponentialFailureRateLimiter[observe.Key](firstRetry, longestRetry),
		workqueue.TypedRateLimitingQueueConfig[observe.Key]{Name: crds.Resource, MetricsProvider: options.Metrics})
	l.Cache = observe.NewCache(client, options.Scope, options.Log, l.queue.Add)
	return l
}

// Run returns when ctx has ended and every worker has stopped.
func (l *Loop[S]) Run(ctx context.Context, handle Handler[S]) {
	var running sync.WaitGroup
	running.Go(func() { l.Cache.Run(ctx) })
	running.Go(func() { l.dispatch(func(key observe.Key) { l.work(ctx, key, handle) }) })
	l.sweepUntilDone(ctx)
	l.queue.ShutDown()
	running.Wait()
}

// dispatch calls work for each key of the queue, until that is shut down and all calls have returned.
func (l *Loop[S]) dispatch(work func(observe.Key)) {
	var all errgroup.Group
	all.SetLimit(slowFactor * l.options.Workers)
	workers := make(chan struct{}, l.options.Workers)
	for {
		workers <- struct{}{}
		release := sync.OnceFunc(func() { <-workers })
		key, shutDown := l.queue.Get()
		if shutDown {
			_ = all.Wait() // no call returns an error
			return
		}
		select {
		case l.taken <- struct{}{}:
		default:
		}
		if !l.tenants.enter(key) {
			l.queue.Done(key)
			release()
			continue
		}
		all.Go(func() error {
			defer release()
			defer time.AfterFunc(slowReconcile, release).Stop()
			work(key)
			l.queue.Done(key)
			if next, found := l.tenants.leave(key.Namespace); found {
				l.queue.Add(next)
			}
			return nil
		})
	}
}

func (l *Loop[S]) work(ctx context.Context, key observe.Key, handle Handler[S]) {
	cluster := l.Cache.Cluster(key)
	if cluster == nil || ctx.Err() != nil {
		l.states.Delete(key)
		l.queue.Forget(key)
		return
	}
	state, known := l.states.Load(key)
	if !known {
		state = new(S)
		l.states.Store(key, state)
	}
	requeueAfter, err := handle(ctx, cluster, state.(*S))
	if err != nil {
		l.queue.AddRateLimited(key)
		return
	}
	l.queue.Forget(key)
	if requeueAfter > 0 {
		l.queue.AddAfter(key, requeueAfter)
	}
}
