package reconcile

import (
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/apply"
	"sketchlog.io/operator/reconcile/internal/informers"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/leader"
	"sketchlog.io/operator/reconcile/internal/loop"
	"sketchlog.io/operator/reconcile/internal/metrics"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/read"
	"sketchlog.io/operator/reconcile/internal/syncer"
)

// Operator reconciles SketchLogClusters. It holds nothing open between calls.
type Operator struct {
	config Config
	client *kube.Client
	// syncer is that of a one-off run. Other runs change a copy.
	syncer   syncer.Syncer
	cache    atomic.Pointer[informers.Cache] // set while the loop runs
	printing sync.Mutex
}

// New checks the settings and finds the API server. It sends no request.
func New(config Config) (*Operator, error) {
	config, err := config.complete()
	if err != nil {
		return nil, err
	}
	selector, err := labels.Parse(config.Selector)
	if err != nil {
		return nil, fmt.Errorf("selector %q: %w", config.Selector, err)
	}
	o := &Operator{config: config}
	o.config.Token = "" // only the connection needs it, and an Operator may get printed
	o.config.Selector = selector.String()
	series := metrics.New(o.countClusters)
	o.client, err = config.access().Connect(config.HTTPTimeout, config.WatchTimeout, series.Transport)
	if err != nil {
		return nil, err
	}
	o.syncer = syncer.Syncer{
		Reader: read.Reader{Client: o.client}, Applier: apply.Applier{Client: o.client}, Metrics: series, Log: config.Logger, Selector: selector,
	}
	return o, nil
}

// Run reconciles until ctx ends, and then returns nil. It outlasts any failure of the API server
// or of a cluster; only failing to start is an error.
func (o *Operator) Run(ctx context.Context) error {
	defer o.client.CloseIdle()
	ctx = logr.NewContextWithSlogLogger(ctx, o.config.Logger)
	stopServing, err := o.syncer.Metrics.Serve(o.config.MetricsBindAddress, o.config.HealthProbeBindAddress, o.ready, o.config.Logger)
	if err != nil {
		return err
	}
	defer stopServing()

	switch {
	case o.config.DryRun:
		runLoop(ctx, o, o.printPreview)
	case o.config.LeaderElect:
		lease := leader.LeaseName(o.config.namespaces(), o.config.Selector)
		return leader.While(ctx, o.client, o.config.LeaderElectionNamespace, lease, o.lead)
	default:
		o.lead(ctx)
	}
	return nil
}

func (o *Operator) lead(ctx context.Context) {
	o.syncer.Metrics.Leader.Set(1)
	defer o.syncer.Metrics.Leader.Set(0)
	started := time.Now()
	runLoop(ctx, o, func(ctx context.Context, cluster *observe.Cluster, history *syncer.History) (time.Duration, error) {
		s := o.syncer
		s.Cache = o.cache.Load()
		s.Heartbeat = o.config.StatusHeartbeat
		s.Started = started
		state, err := s.Sync(ctx, cluster, history)
		return state.RequeueAfter, err
	})
}

// runLoop keeps a Memory for each cluster, and calls handle whenever one may need work.
func runLoop[Memory any](ctx context.Context, o *Operator, handle func(context.Context, *observe.Cluster, *Memory) (time.Duration, error)) {
	log := o.config.Logger
	log.Info("started", "namespace", o.config.Namespace, "selector", o.config.Selector, "dryRun", o.config.DryRun)
	defer log.Info("stopped")

	queue := loop.NewQueue(crds.Resource, o.syncer.Metrics.Queue)
	var isListed atomic.Bool // until then, the first sweep covers every change
	cache := informers.Start(ctx, o.client, o.config.namespaces(), o.config.Selector, func(key observe.Key) {
		if isListed.Load() {
			queue.Add(key)
		}
	})
	defer cache.Wait()
	o.cache.Store(cache)
	defer o.cache.Store(nil)
	_ = wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) { return cache.HasTried(), nil })
	isListed.Store(true)

	var memories sync.Map
	reconcile := func(ctx context.Context, key observe.Key) (time.Duration, error) {
		cluster := cache.Cluster(key)
		if cluster == nil {
			memories.Delete(key)
			return 0, nil
		}
		memory, _ := memories.LoadOrStore(key, new(Memory))
		return handle(ctx, cluster, memory.(*Memory))
	}
	l := loop.Loop{
		Queue: queue, Reconcile: reconcile, All: cache.Keys, IsBlind: func() bool { return cache.Err() != nil },
		Workers: o.config.Workers, Interval: o.config.ReconcileInterval, Log: log,
	}
	l.Run(ctx)
}

// printed is a cluster's last preview in a dry run that keeps running.
type printed struct {
	checksum uint32
	at       time.Time
}

// printPreview prints at every sweep, and in between only if the preview changed.
func (o *Operator) printPreview(ctx context.Context, cluster *observe.Cluster, last *printed) (time.Duration, error) {
	text, err := o.once(ctx, &o.syncer, cluster)
	checksum := crc32.ChecksumIEEE([]byte(text))
	switch {
	case text == "" && err != nil && ctx.Err() == nil:
		o.config.Logger.Error("cannot preview", "cluster", cluster.String(), "error", err)
		return 0, err
	case checksum == last.checksum && time.Since(last.at) < o.config.ReconcileInterval/2:
		return 0, nil
	}
	*last = printed{checksum: checksum, at: time.Now()}
	return 0, o.print(text)
}

func (o *Operator) print(text string) error {
	o.printing.Lock()
	defer o.printing.Unlock()
	_, err := io.Copy(o.config.Output, strings.NewReader(text))
	return err
}

// ready is nil for a standby, and for a leader that can see all that it must.
func (o *Operator) ready() error {
	cache := o.cache.Load()
	if cache == nil {
		return nil
	}
	return cache.Err()
}

func (o *Operator) countClusters(phase crds.Phase) (count int) {
	cache := o.cache.Load()
	if cache == nil {
		return 0
	}
	for _, cluster := range cache.Clusters() {
		if cluster.Status.Phase == phase || cluster.Status.Phase == "" && phase == crds.PhasePending {
			count++
		}
	}
	return count
}
