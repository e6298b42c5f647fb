package loop

import (
	"context"
	"slices"
	"time"

	"sketchlog.io/operator/reconcile/internal/observe"
)

const (
	// childCacheWait limits how long clusters that changed while no operator ran wait for the
	// children to be listed at start. After that their children are read from the API server.
	childCacheWait = 300 * time.Millisecond
	// maxSweepYields limits how often the periodic sweep waits for other work before it queues a
	// cluster, so that it still finishes under constant load.
	maxSweepYields = 8
	// staleCheckInterval is how often the loop looks whether a watch is down.
	staleCheckInterval = 3 * time.Second
)

// IsStarting is true until the clusters that changed while no operator ran have all been queued.
// A full sweep follows, so a handler may leave less urgent work for that.
func (l *Loop[S]) IsStarting() bool { return !l.started.Load() }

func (l *Loop[S]) sweepUntilDone(ctx context.Context) {
	// Clusters that were made or edited while no operator ran go first.
	l.Cache.WaitForClusters(ctx)
	briefly, cancel := context.WithTimeout(ctx, childCacheWait)
	l.Cache.WaitForChildren(briefly)
	cancel()
	l.sweep(ctx, slices.DeleteFunc(l.Cache.Clusters(), (*observe.Cluster).Observed))
	l.started.Store(true)
	l.Cache.WaitForChildren(ctx)

	for staleWait := staleCheckInterval; ctx.Err() == nil; {
		started := time.Now()
		l.sweep(ctx, l.Cache.Clusters())
		for ctx.Err() == nil && time.Since(started) < l.options.Interval {
			select {
			case <-ctx.Done():
			case <-time.After(min(l.options.Interval-time.Since(started), staleCheckInterval)):
			}
			// While a watch is down, only a sweep sees changes. Sweep sooner, but back off.
			if l.Cache.Err() == nil {
				staleWait = staleCheckInterval
			} else if time.Since(started) >= staleWait {
				staleWait = min(2*staleWait, l.options.Interval)
				break
			}
		}
	}
}

// sweep queues clusters a few at a time, so that a watch event never waits behind a whole fleet.
// The namespaces take turns. A congested one is skipped while others have clusters left, and then
// gets one cluster after every maxSweepYields waits.
func (l *Loop[S]) sweep(ctx context.Context, clusters []*observe.Cluster) {
	l.options.Log.Debug("sweeping", "clusters", len(clusters))
	remaining := map[string][]observe.Key{} // by namespace
	for _, cluster := range clusters {
		remaining[cluster.Namespace] = append(remaining[cluster.Namespace], cluster.Key)
	}
	for congestedWaits := 0; len(remaining) > 0 && ctx.Err() == nil; {
		queuedAny := false
		for namespace, keys := range remaining {
			if l.tenants.congested(namespace) && congestedWaits < maxSweepYields {
				continue
			}
			for yields := 0; l.queue.Len() >= l.options.Workers && yields < maxSweepYields; yields++ {
				l.yield(ctx)
			}
			l.queue.Add(keys[0])
			queuedAny, congestedWaits = true, 0
			if remaining[namespace] = keys[1:]; len(keys) == 1 {
				delete(remaining, namespace)
			}
		}
		if !queuedAny {
			congestedWaits++
			l.yield(ctx)
		}
	}
}

// yield waits until a worker has taken something from the queue since the last call.
func (l *Loop[S]) yield(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-l.taken:
	}
}
