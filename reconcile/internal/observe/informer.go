package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"sketchlog.io/operator/reconcile/internal/kube"
)

var reconnect = wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.25, Cap: 4 * time.Second, Steps: math.MaxInt}

var errWatchEndedEarly = errors.New("a watch ended early; listing again")

// informer keeps a store up to date through any failure.
type informer[T any] struct {
	store[T]
	source
	client *kube.Client
	log    *slog.Logger

	tried     chan struct{} // closed once the first list has succeeded or failed
	markTried func()
	woken     chan struct{}
	// demanded, if not nil, holds back the first list until demand closes it.
	demanded chan struct{}
	demand   func()

	// watchDeadline is the time before which the current watch should not end. Only run's goroutine uses it.
	watchDeadline time.Time

	stateMutex sync.Mutex
	stale      error // why the store must not be used
	failing    bool
	// unavailable is the 403 or 404 of an optional kind. The store is then empty, and is not stale.
	unavailable error
}

func newInformer[T any](client *kube.Client, log *slog.Logger, from source) *informer[T] {
	i := &informer[T]{source: from, client: client, log: log.With("resource", kube.Resources[from.kind].Resource), tried: make(chan struct{}), woken: make(chan struct{}, 1)}
	i.entries = map[Key][]entry[T]{}
	i.markTried = sync.OnceFunc(func() { close(i.tried) })
	i.stale = fmt.Errorf("%s are not listed yet", kube.Resources[from.kind].Resource)
	return i
}

func (i *informer[T]) startOnDemand() {
	i.demanded = make(chan struct{})
	i.demand = sync.OnceFunc(func() { close(i.demanded) })
	i.filled = true // so that the first list queues what it finds, as no sweep follows it
}

func (i *informer[T]) run(ctx context.Context) {
	if i.demanded != nil {
		await(ctx, i.demanded)
	}
	backoff, lastAvailable := reconnect, time.Now()
	listWatch := cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{ListWithContextFunc: i.listAll, WatchFuncWithContext: i.startWatch}, i)
	reflector := cache.NewReflectorWithOptions(listWatch, nil, i, cache.ReflectorOptions{Name: i.kind, Backoff: new(reconnect)})
	for ctx.Err() == nil {
		started := time.Now()
		if err := reflector.ListAndWatchWithContext(ctx); err != nil {
			i.fail(ctx, err)
		}
		if time.Since(started) > time.Minute {
			backoff, lastAvailable = reconnect, time.Now()
		}
		select {
		case <-ctx.Done():
		case <-time.After(backoff.Step()):
		}
		if i.whyUnavailable() == nil {
			lastAvailable = time.Now()
			continue
		}
		// Ask again soon, as a restarting API server refuses everyone. In the end ask only as often
		// as a watch is renewed, unless a cluster is waiting for the kind.
		select {
		case <-ctx.Done():
		case <-i.woken:
		case <-time.After(min(3*time.Since(lastAvailable), i.client.WatchTimeout)):
		}
	}
}

// IsWatchListSemanticsUnSupported keeps the reflector from gathering whole objects in a store of its own.
func (i *informer[T]) IsWatchListSemanticsUnSupported() bool { return true }

func (i *informer[T]) listAll(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	i.watchDeadline = time.Time{}
	list := &internalversion.List{}
	var err error
	list.ResourceVersion, err = i.each(ctx, i.client.RequestTimeout, func(object metav1.Object) {
		if cluster, value, keep := i.summarize(object); keep {
			e := entry[T]{name: object.GetName(), version: parseVersion(object.GetResourceVersion()), value: value}
			list.Items = append(list.Items, &listed[T]{cluster: cluster, entry: e})
		}
	})
	return list, err
}

func (i *informer[T]) startWatch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	// After a watch that broke off, the server may be on a restored etcd, whose versions have gone
	// back. A watch from our version would then stay silent, so make the reflector list again.
	if time.Now().Before(i.watchDeadline) {
		return nil, errWatchEndedEarly
	}
	options.LabelSelector = i.selector
	watchCtx, cancel := i.client.WatchLimits(ctx, &options)
	i.watchDeadline = time.Now().Add(time.Duration(*options.TimeoutSeconds) * time.Second)
	started, err := i.Watch(watchCtx, options)
	if err != nil {
		cancel()
		i.fail(ctx, err)
		return nil, err
	}

	i.stateMutex.Lock()
	defer i.stateMutex.Unlock()
	if i.failing {
		i.log.Info("watching again")
	}
	i.stale, i.unavailable, i.failing = nil, nil, false
	i.markTried()
	return cancelOnStop{started, cancel}, nil
}

// fail logs the first of a run of failures.
func (i *informer[T]) fail(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	noCRD := i.kind == kube.Cluster && apierrors.IsNotFound(err)
	unavailable := i.optional && (apierrors.IsNotFound(err) || apierrors.IsForbidden(err))
	i.mutex.RLock()
	neverListed := !i.filled
	i.mutex.RUnlock()
	if noCRD || unavailable || neverListed {
		_ = i.Replace(nil, "") // so that the next list queues what it finds
	}

	i.stateMutex.Lock()
	defer i.stateMutex.Unlock()
	if errors.Is(err, errWatchEndedEarly) { // routine, as when an API server restarts
		i.stale = cmp.Or(i.stale, err)
		return
	}
	newlyForbidden := apierrors.IsForbidden(err) && !apierrors.IsForbidden(i.stale)
	switch {
	case unavailable:
		i.log.Debug("not watching", "error", err)
		i.unavailable = err
	case noCRD && !i.failing:
		i.log.Warn("the SketchLogCluster CRD is not installed; waiting for it")
	case !noCRD && (!i.failing || newlyForbidden):
		i.log.Error("cannot watch; retrying", "error", err)
	}
	if i.stale = err; noCRD || unavailable {
		i.stale = nil
	}
	i.failing = true
	i.markTried()
}

// hasTried reports whether the first list has succeeded or failed.
func (i *informer[T]) hasTried() bool {
	select {
	case <-i.tried:
		return true
	default:
		return false
	}
}

func (i *informer[T]) whyStale() error {
	i.stateMutex.Lock()
	defer i.stateMutex.Unlock()
	return i.stale
}

func (i *informer[T]) whyUnavailable() error {
	i.stateMutex.Lock()
	defer i.stateMutex.Unlock()
	return i.unavailable
}

// wake makes an informer whose kind was unavailable try again soon.
func (i *informer[T]) wake() {
	if i.whyUnavailable() != nil {
		select {
		case i.woken <- struct{}{}:
		default:
		}
	}
}

type cancelOnStop struct {
	watch.Interface
	cancel context.CancelFunc
}

func (w cancelOnStop) Stop() {
	w.Interface.Stop()
	w.cancel()
}
