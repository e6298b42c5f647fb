package observe

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"sketchlog.io/operator/reconcile/internal/kube"
)

// pageSize bounds how many whole objects are in memory at once.
const pageSize = 200

var reconnect = wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.25, Cap: 4 * time.Second, Steps: math.MaxInt}

// source is one kind's list and watch, with a label selector.
type source struct {
	kind     kube.Kind
	selector string
	list     func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch    func(context.Context, metav1.ListOptions) (watch.Interface, error)
}

type listWatcher[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func newSource[L runtime.Object](kind kube.Kind, selector string, client listWatcher[L]) source {
	return source{kind: kind, selector: selector, watch: client.Watch,
		list: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		}}
}

// each visits every object, a page at a time, and returns the version of the list.
func (s source) each(ctx context.Context, timeout time.Duration, visit func(metav1.Object)) (string, error) {
	// No resourceVersion: with one, older servers ignore the limit and send everything at once.
	options := metav1.ListOptions{LabelSelector: s.selector, Limit: pageSize}
	for {
		pageCtx, cancel := context.WithTimeout(ctx, timeout)
		page, err := s.list(pageCtx, options)
		cancel()
		if err != nil {
			return "", kube.Wrap(err)
		}
		if err := meta.EachListItem(page, func(item runtime.Object) error { visit(item.(metav1.Object)); return nil }); err != nil {
			return "", err
		}
		list := page.(metav1.ListInterface)
		if options.Continue = list.GetContinue(); options.Continue == "" {
			return list.GetResourceVersion(), nil
		}
	}
}

// informer keeps a store up to date through any failure.
type informer[T any] struct {
	store[T]
	source
	client *kube.Client
	log    *slog.Logger

	tried     chan struct{} // closed once the first list has ended, well or badly
	markTried func()

	stateMutex sync.Mutex
	blind      error // why the store cannot be believed
	failing    bool
}

func newInformer[T any](client *kube.Client, log *slog.Logger, from source) *informer[T] {
	i := &informer[T]{source: from, client: client, log: log.With("resource", from.kind.Resource().Resource), tried: make(chan struct{})}
	i.markTried = sync.OnceFunc(func() { close(i.tried) })
	i.blind = fmt.Errorf("%s are not listed yet", from.kind.Resource().Resource)
	return i
}

func (i *informer[T]) run(ctx context.Context) {
	backoff := reconnect
	listWatch := cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{ListWithContextFunc: i.listAll, WatchFuncWithContext: i.startWatch}, i)
	reflector := cache.NewReflectorWithOptions(listWatch, nil, i, cache.ReflectorOptions{Name: string(i.kind), Backoff: new(reconnect)})
	for ctx.Err() == nil {
		started := time.Now()
		if err := reflector.ListAndWatchWithContext(ctx); err != nil {
			i.fail(ctx, err)
		}
		if time.Since(started) > time.Minute {
			backoff = reconnect
		}
		select {
		case <-ctx.Done():
		case <-time.After(backoff.Step()):
		}
	}
}

// IsWatchListSemanticsUnSupported keeps the reflector from gathering whole objects in a store of its own.
func (i *informer[T]) IsWatchListSemanticsUnSupported() bool { return true }

func (i *informer[T]) listAll(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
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
	options.LabelSelector = i.selector
	watchCtx, cancel := i.client.WatchLimits(ctx, &options)
	started, err := i.watch(watchCtx, options)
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
	i.blind, i.failing = nil, false
	i.markTried()
	return cancelOnStop{started, cancel}, nil
}

// fail logs the first of a run of failures.
func (i *informer[T]) fail(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	noCRD := i.kind == kube.Cluster && apierrors.IsNotFound(err)
	i.mutex.RLock()
	neverListed := i.entries == nil
	i.mutex.RUnlock()
	if noCRD || neverListed {
		_ = i.Replace(nil, "") // so that the next list announces what it finds
	}

	i.stateMutex.Lock()
	defer i.stateMutex.Unlock()
	newlyForbidden := apierrors.IsForbidden(err) && !apierrors.IsForbidden(i.blind)
	switch {
	case noCRD && !i.failing:
		i.log.Warn("the SketchLogCluster CRD is not installed; waiting for it")
	case !noCRD && (!i.failing || newlyForbidden):
		i.log.Error("cannot watch; retrying", "error", err)
	}
	// A store outlives an outage, in which nothing else would work either, but not a lost right.
	switch {
	case noCRD:
		i.blind = nil
	case i.blind != nil || newlyForbidden:
		i.blind = err
	}
	i.failing = true
	i.markTried()
}

func (i *informer[T]) whyBlind() error {
	i.stateMutex.Lock()
	defer i.stateMutex.Unlock()
	return i.blind
}

type cancelOnStop struct {
	watch.Interface
	cancel context.CancelFunc
}

func (w cancelOnStop) Stop() {
	w.Interface.Stop()
	w.cancel()
}
