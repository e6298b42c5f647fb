// Package loop decides when each cluster is reconciled: at once when it or a child changes, again
// with backoff after a failure, and at every sweep.
package loop

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
)

const (
	firstRetry   = 50 * time.Millisecond
	longestRetry = 30 * time.Second
	// slowReconcile is the time after which a reconcile counts only against its own namespace.
	slowReconcile = 250 * time.Millisecond
	// longestYield limits how long a sweep lets other work go first, so that it still finishes under constant load.
	longestYield = 100 * time.Millisecond
	// firstBlindSweep is the time between sweeps when a watch has just gone down. It then doubles.
	firstBlindSweep = 3 * time.Second
)

type key = types.NamespacedName

// NewQueue returns a queue for [Loop].
func NewQueue(name string, metrics workqueue.MetricsProvider) workqueue.TypedRateLimitingInterface[key] {
	return workqueue.NewTypedRateLimitingQueueWithConfig(
		workqueue.NewTypedItemExponentialFailureRateLimiter[key](firstRetry, longestRetry),
		workqueue.TypedRateLimitingQueueConfig[key]{Name: name, MetricsProvider: metrics})
}

// Loop runs once.
type Loop struct {
	Queue workqueue.TypedRateLimitingInterface[key]
	// Reconcile is never called twice at once for one cluster. A requeueAfter of 0 asks for none.
	Reconcile func(context.Context, key) (requeueAfter time.Duration, err error)
	// All returns the clusters in the order of a sweep. While IsBlind, a watch is down, and only a sweep sees changes.
	All     func() []key
	IsBlind func() bool

	Workers  int
	Interval time.Duration
	Log      *slog.Logger

	slots sync.Map // by namespace
}

// Run returns when ctx has ended and every reconcile has.
func (l *Loop) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() {
		l.sweepUntilDone(ctx)
		l.Queue.ShutDown()
	})
	workers := make(chan struct{}, l.Workers)
	for {
		workers <- struct{}{}
		cluster, isShutDown := l.Queue.Get()
		if isShutDown {
			return
		}
		running.Go(func() { l.work(ctx, cluster, sync.OnceFunc(func() { <-workers })) })
	}
}

// slotsOf lets no namespace have more reconciles than there are workers, so that a slow webhook in one holds up no other.
func (l *Loop) slotsOf(cluster key) chan struct{} {
	slots, _ := l.slots.LoadOrStore(cluster.Namespace, make(chan struct{}, l.Workers))
	return slots.(chan struct{})
}

func (l *Loop) work(ctx context.Context, cluster key, freeWorker func()) {
	defer freeWorker()
	defer l.Queue.Done(cluster)
	slots := l.slotsOf(cluster)
	select {
	case slots <- struct{}{}:
	default:
		freeWorker()
		slots <- struct{}{}
	}
	defer func() { <-slots }()
	if ctx.Err() != nil {
		return
	}
	defer time.AfterFunc(slowReconcile, freeWorker).Stop()

	requeueAfter, err := l.Reconcile(ctx, cluster)
	if err != nil {
		l.Queue.AddRateLimited(cluster)
		return
	}
	l.Queue.Forget(cluster)
	if requeueAfter > 0 {
		l.Queue.AddAfter(cluster, requeueAfter)
	}
}

func (l *Loop) sweepUntilDone(ctx context.Context) {
	blindInterval := firstBlindSweep
	for ctx.Err() == nil {
		started := time.Now()
		l.sweep(ctx)
		_ = wait.PollUntilContextCancel(ctx, min(l.Interval, firstBlindSweep), false, func(context.Context) (bool, error) {
			if !l.IsBlind() {
				blindInterval = firstBlindSweep
			} else if time.Since(started) >= blindInterval {
				blindInterval = min(2*blindInterval, l.Interval)
				return true, nil
			}
			return time.Since(started) >= l.Interval, nil
		})
	}
}

// sweep keeps the queue short, so that a watch's event never waits behind a whole fleet.
func (l *Loop) sweep(ctx context.Context) {
	clusters := l.All()
	l.Log.Debug("sweeping", "clusters", len(clusters))
	for _, cluster := range clusters {
		slots := l.slotsOf(cluster)
		_ = wait.PollUntilContextTimeout(ctx, time.Millisecond, longestYield, true, func(context.Context) (bool, error) {
			return l.Queue.Len() < l.Workers && len(slots) < cap(slots), nil
		})
		l.Queue.Add(cluster)
	}
}
