package informers

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
)

const (
	byCluster = "cluster"
	// stillWanted is more than the time after which a cluster asks again for a kind that is missing.
	stillWanted = 2 * time.Minute
)

var (
	reconnect = wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.25, Cap: 4 * time.Second, Steps: math.MaxInt}

	errNotListed  = errors.New("not listed yet")
	errEndedEarly = errors.New("a watch ended early; listing again")
	// errListAgain makes client-go list, and log nothing.
	errListAgain = apierrors.NewResourceExpired("listing again")
)

// entry is what an informer keeps in the place of an object.
type entry struct {
	name, version string
	cluster       observe.Key
	summary       any // a *Cluster, Object, Pod or Notices of package observe; nil if it is no cluster's
}

// client-go's store needs both. An embedded ObjectMeta would do, but makes an entry four times as large.
var (
	_ runtime.Object            = (*entry)(nil)
	_ metav1.ObjectMetaAccessor = (*entry)(nil)
)

func (e *entry) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (e *entry) DeepCopyObject() runtime.Object   { return e } // it never changes
func (e *entry) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: e.cluster.Namespace, Name: e.name, ResourceVersion: e.version}
}

// informer is client-go's, and also knows whether its store is current.
type informer struct {
	of       kube.ID
	selector metav1.ListOptions
	optional bool
	client   *kube.Client
	log      *slog.Logger
	changed  func(observe.Key)

	store      cache.Indexer
	controller cache.Controller
	start      sync.Once
	watchEnds  time.Time // only the controller uses it

	mutex sync.Mutex
	err   error // nil while the watch runs
	// waiting are the clusters to tell when it next starts to.
	waiting    sets.Set[observe.Key]
	lastWanted time.Time
}

func (i *informer) init() {
	i.err = errNotListed
	i.waiting = sets.New[observe.Key]()
	listWatch := &cache.ListWatch{ListWithContextFunc: i.list, WatchFuncWithContext: i.watch}
	store, controller := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.ToListWatcherWithWatchListSemantics(listWatch, i),
		Transform:     func(object any) (any, error) { return i.transform(object), nil },
		Indexers:      cache.Indexers{byCluster: func(e any) ([]string, error) { return []string{e.(*entry).cluster.String()}, nil }},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: i.notify, UpdateFunc: i.notifyOfUpdate, DeleteFunc: i.notify},
	})
	i.store = store.(cache.Indexer)
	i.controller = controller
}

// IsWatchListSemanticsUnSupported keeps client-go to lists, which work on every server and etcd.
func (*informer) IsWatchListSemanticsUnSupported() bool { return true }

func (i *informer) transform(received any) *entry {
	e, isDone := received.(*entry)
	if isDone {
		return e
	}
	object := received.(metav1.Object)
	id := kube.ID{Kind: i.of.Kind, Namespace: object.GetNamespace(), Name: object.GetName()}
	e = &entry{name: id.Name, version: object.GetResourceVersion(), cluster: observe.Key{Namespace: id.Namespace}}
	row, cluster := observe.RowOf(id)
	switch {
	case id.Kind == kube.Cluster:
		e.cluster.Name = id.Name
		e.summary = observe.NewCluster(object.(*unstructured.Unstructured))
	case id.Kind == kube.Pod:
		e.cluster.Name = object.GetLabels()[observe.InstanceLabel]
		e.summary = observe.SummarizePod(e.cluster.Name, object.(*corev1.Pod))
	case id.Kind == kube.Event:
		cluster, notices := observe.NoticesIn(object.(*corev1.Event))
		e.cluster.Name = cluster
		e.summary = notices
	case row != nil:
		e.cluster.Name = cluster
		e.summary = observe.Summarize(id, object)
	}
	return e
}

func (i *informer) notify(object any) {
	tombstone, isTombstone := object.(cache.DeletedFinalStateUnknown)
	if isTombstone {
		object = tombstone.Obj
	}
	e, _ := object.(*entry)
	if e != nil && e.cluster.Name != "" {
		i.changed(e.cluster)
	}
}

func (i *informer) notifyOfUpdate(old, updated any) {
	before, after := old.(*entry), updated.(*entry)
	cluster, isCluster := before.summary.(*observe.Cluster)
	// Neither a new list nor the write of a status leads to a reconcile.
	if before.version == after.version || isCluster && cluster.Same(after.summary.(*observe.Cluster)) {
		return
	}
	i.notify(after)
	if before.cluster != after.cluster { // a pod with another label
		i.notify(before)
	}
}

// list transforms each page as it comes, where client-go would first gather them all. It tries until it succeeds.
func (i *informer) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	i.watchEnds = time.Time{}
	list := &internalversion.List{}
	add := func(object metav1.Object) { list.Items = append(list.Items, i.transform(object)) }
	err := reconnect.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		if i.isMissingAndUnwanted() {
			return false, nil
		}
		list.Items = nil
		version, err := i.client.Each(ctx, i.of, i.selector, add)
		if err != nil {
			i.fail(ctx, err)
		}
		list.ResourceVersion = version
		return err == nil, nil
	})
	return list, err
}

func (i *informer) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	// After a watch that broke off, the server may be on a restored etcd, whose versions have gone
	// back. A watch from our version would then stay silent.
	if time.Now().Before(i.watchEnds) {
		return nil, errListAgain
	}
	i.watchEnds = time.Now().Add(i.client.WatchLength())
	options.LabelSelector = i.selector.LabelSelector
	options.FieldSelector = i.selector.FieldSelector
	started, err := i.client.WatchKind(ctx, i.of, options)
	if err != nil {
		i.fail(ctx, err)
		return nil, errListAgain
	}
	if isFailure(i.setErr(nil)) {
		i.log.Info("watching again")
	}
	return kube.Stopping{Interface: started, Then: func() {
		if time.Now().Before(i.watchEnds) {
			_ = i.setErr(errEndedEarly) // routine, as when an API server restarts
		}
	}}, nil
}

// fail logs the first of a run of like failures.
func (i *informer) fail(ctx context.Context, err error) {
	before := i.setErr(err)
	switch {
	case ctx.Err() != nil, isFailure(before) && apierrors.ReasonForError(before) == apierrors.ReasonForError(err):
	case !i.canDoWithout(err):
		i.log.Error("cannot watch; retrying", "error", err)
	case i.optional:
		i.log.Debug("not watching", "error", err)
	case i.of.Kind == kube.Event:
		i.log.Warn("cannot watch, so what servers report does not reach the status; retrying", "error", err)
	default:
		i.log.Warn("the SketchLogCluster CRD is not installed; waiting for it")
	}
}

func (i *informer) isMissingAndUnwanted() bool {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	return i.optional && isFailure(i.err) && i.canDoWithout(i.err) && time.Since(i.lastWanted) > stillWanted
}

func isFailure(err error) bool { return errors.As(err, new(*kube.Error)) }

func (i *informer) setErr(err error) (before error) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	before = i.err
	i.err = err
	if err == nil && before != nil {
		for cluster := range i.waiting {
			i.changed(cluster)
		}
		clear(i.waiting)
	}
	return before
}

// whyStale is nil while the store is current.
func (i *informer) whyStale() error {
	hasSynced := i.controller.HasSynced()
	i.mutex.Lock()
	defer i.mutex.Unlock()
	if i.err == nil && !hasSynced {
		return errNotListed
	}
	return i.err
}

// canDoWithout reports that an error is no fault of the cache: the kind is not installed, not allowed, or not needed.
func (i *informer) canDoWithout(err error) bool {
	if i.optional {
		return apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || errors.Is(err, errNotListed)
	}
	return i.of.Kind == kube.Event || i.of.Kind == kube.Cluster && apierrors.IsNotFound(err)
}
