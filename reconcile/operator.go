// Package reconcile is the operator: it keeps the children of each SketchLogCluster as package
// render says they should be, and reports on their pods. Embed it with [New] and [Operator.Run].
package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/loop"
	"sketchlog.io/operator/reconcile/internal/metrics"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/syncer"
)

// Operator reconciles SketchLogClusters. It holds nothing open between calls.
type Operator struct {
	config   Config
	client   *kube.Client
	selector labels.Selector
	metrics  *metrics.Metrics
	cache    atomic.Pointer[observe.Cache] // set while the loop runs
	printing sync.Mutex
}

// New checks the settings and finds the API server. It sends no request.
func New(config Config) (*Operator, error) {
	config, err := config.complete()
	if err != nil {
		return nil, err
	}
	o := &Operator{config: config}
	o.config.Token = "" // only the connection needs it, and an Operator may get printed
	if o.selector, err = labels.Parse(config.Selector); err != nil {
		return nil, fmt.Errorf("selector %q: %w", config.Selector, err)
	}
	o.metrics = metrics.New(o.countClusters)
	if o.client, err = config.connect(o.metrics.Transport); err != nil {
		return nil, err
	}
	return o, nil
}

// Run reconciles until ctx ends, and then returns nil. It outlasts any failure of the API server
// or of a cluster; only failing to start is an error.
func (o *Operator) Run(ctx context.Context) error {
	defer o.client.CloseIdle()
	ctx = logr.NewContextWithSlogLogger(ctx, o.config.Logger) // for client-go
	stopServing, err := o.serve()
	if err != nil {
		return err
	}
	defer stopServing()

	switch {
	case o.config.DryRun:
		runLoop(ctx, o, newLoop[printed](o), o.printPreview)
	case o.config.LeaderElect:
		return o.whileLeading(ctx, o.reconcileAll)
	default:
		o.reconcileAll(ctx)
	}
	return nil
}

func (o *Operator) reconcileAll(ctx context.Context) {
	o.metrics.Leader.Set(1)
	defer o.metrics.Leader.Set(0)
	l, s := newLoop[syncer.History](o), o.newSyncer()
	s.Cache, s.IsStarting, s.Heartbeat, s.Started = l.Cache, l.IsStarting, o.config.StatusHeartbeat, time.Now()
	runLoop(ctx, o, l, func(ctx context.Context, cluster *observe.Cluster, history *syncer.History) (time.Duration, error) {
		result := s.Sync(ctx, cluster, history)
		return result.RequeueAfter, result.Err
	})
}

func newLoop[S any](o *Operator) *loop.Loop[S] {
	return loop.New[S](o.client, loop.Options{
		Scope: o.scope(), Workers: o.config.Workers, Interval: o.config.ReconcileInterval, Log: o.config.Logger, Metrics: o.metrics.Queue,
	})
}

func runLoop[S any](ctx context.Context, o *Operator, l *loop.Loop[S], handle loop.Handler[S]) {
	o.cache.Store(l.Cache)
	defer o.cache.Store(nil)
	o.config.Logger.Info("started", "namespace", o.config.Namespace, "selector", o.config.Selector, "dryRun", o.config.DryRun)
	l.Run(ctx, handle)
	o.config.Logger.Info("stopped")
}

// RunOnce reconciles every cluster once, and does not wait for rollouts. Its error joins those of
// the clusters that end in phase Error, or that wait for a deletion. A missing CRD is only a warning.
func (o *Operator) RunOnce(ctx context.Context) error {
	defer o.client.CloseIdle()
	clusters, err := observe.Reader{Client: o.client}.ListClusters(ctx, o.scope())
	if apierrors.IsNotFound(err) {
		o.config.Logger.Warn("the SketchLogCluster CRD is not installed; nothing to do")
		return nil
	}
	if err != nil {
		return fmt.Errorf("listing %s: %w", crds.Resource, err)
	}

	var workers errgroup.Group
	workers.SetLimit(o.config.Workers)
	texts, errs := make([]string, len(clusters)), make([]error, len(clusters))
	for i, cluster := range clusters {
		workers.Go(func() error {
			texts[i], errs[i] = o.once(ctx, o.newSyncer(), cluster)
			return nil
		})
	}
	_ = workers.Wait() // the errors are in errs
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return errors.Join(append(errs, o.print(texts...))...)
}

// Reconcile makes the children of one cluster match the given spec, and returns an error if it
// ends in phase Error. If a cluster of this name is stored, it owns the children and gets the
// status; otherwise they have no owner. The stored spec is never changed.
func (o *Operator) Reconcile(ctx context.Context, cluster *crds.SketchLogCluster) error {
	defer o.client.CloseIdle()
	s, stored, _, err := o.withSpec(ctx, cluster)
	if err != nil {
		return err
	}
	text, err := o.once(ctx, s, stored)
	return errors.Join(err, o.print(text))
}

// once reconciles a cluster or, in a dry run, returns the text of its preview.
func (o *Operator) once(ctx context.Context, s *syncer.Syncer, cluster *observe.Cluster) (text string, err error) {
	var phase crds.Phase
	var message string
	switch {
	case cluster.Deleting:
	case o.config.DryRun:
		var diff Diff
		if diff, err = o.preview(ctx, s, cluster); err == nil {
			text, phase, message = diff.String(), diff.Phase, diff.Message
		}
	default:
		result := s.Sync(ctx, cluster, &syncer.History{})
		phase, message, err = result.Phase, result.Message, result.Err
		if result.Reason == health.WaitingForDeletion { // nobody else will create what is missing
			err = errors.New(message + "; run again to finish")
		}
	}
	if err == nil && phase == crds.PhaseError {
		err = errors.New(message)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", cluster.ID(), err)
	}
	return text, err
}

// withSpec returns a syncer that uses the given spec, and the stored cluster of this name, also as
// an object. If there is none, the cluster has only a name, and the object is nil.
func (o *Operator) withSpec(ctx context.Context, given *crds.SketchLogCluster) (*syncer.Syncer, *observe.Cluster, *unstructured.Unstructured, error) {
	cluster := &observe.Cluster{Key: o.keyOf(given)}
	valid, err := given.Complete()
	if err != nil {
		return nil, nil, nil, fmt.Errorf("%s: %w", cluster.ID(), err)
	}
	s := o.newSyncer()
	s.Spec, s.Selector = &valid.Spec, labels.Everything()
	object, err := o.client.Find(ctx, cluster.ID())
	if err != nil {
		return s, cluster, nil, fmt.Errorf("%s: %w", cluster.ID(), err)
	}
	if object != nil {
		cluster = observe.NewCluster(object)
	}
	return s, cluster, object, nil
}

func (o *Operator) keyOf(cluster *crds.SketchLogCluster) observe.Key {
	first, _, _ := strings.Cut(o.config.Namespace, ",")
	return observe.Key{Namespace: cmp.Or(cluster.Namespace, first, o.client.Namespace), Name: cluster.Name}
}

func (o *Operator) newSyncer() *syncer.Syncer {
	return &syncer.Syncer{Reader: observe.Reader{Client: o.client}, Metrics: o.metrics, Log: o.config.Logger, Selector: o.selector}
}

func (o *Operator) scope() observe.Scope {
	return observe.Scope{Namespaces: o.config.namespaces(), Selector: o.selector.String()}
}
