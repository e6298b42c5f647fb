package observe

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"sketchlog.io/operator/reconcile/internal/kube"
)

const (
	// slowList is how long the first list of clusters may take before new clusters stop waiting for it.
	slowList = 300 * time.Millisecond
	// maxNewcomers keeps a whole fleet of new clusters from being read twice.
	maxNewcomers = 50
)

// admitNewcomers serves the clusters that have no status yet, while a large fleet is still being
// listed at start. It only saves time, so it gives up at any failure: the list has them too.
func (w *watches) admitNewcomers(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		await(ctx, w.clusters.tried)
		cancel()
	}()
	select {
	case <-ctx.Done():
		return
	case <-time.After(slowList):
	}

	// Kubernetes 1.30 and an older CRD refuse this field selector. Version "0" starts from whatever
	// the API server has cached. Asking for the latest times out on an older etcd.
	options := metav1.ListOptions{LabelSelector: w.clusters.selector, FieldSelector: "status.phase=", ResourceVersion: "0"}
	newcomers, err := w.clusters.Watch(ctx, options)
	if err != nil {
		return
	}
	defer newcomers.Stop()
	seen := 0
	for event := range newcomers.ResultChan() {
		if event.Type != watch.Added {
			continue
		}
		if cluster := event.Object.(metav1.Object); w.isCurrent(ctx, cluster) {
			w.clusters.addAheadOfList(cluster)
		}
		if seen++; seen == maxNewcomers {
			return
		}
	}
}

// isCurrent keeps an outdated spec, from an API server whose cache lags, from being applied.
func (w *watches) isCurrent(ctx context.Context, cluster metav1.Object) bool {
	id := kube.ID{Kind: kube.Cluster, Namespace: cluster.GetNamespace(), Name: cluster.GetName()}
	stored, err := w.clusters.client.Get(ctx, id.Ref())
	return err == nil && stored.GetResourceVersion() == cluster.GetResourceVersion()
}
