package observe

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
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

	// Kubernetes 1.30 and an older CRD refuse this field selector.
	newcomers, err := w.clusters.watch(ctx, metav1.ListOptions{LabelSelector: w.clusters.selector, FieldSelector: "status.phase="})
	if err != nil {
		return
	}
	defer newcomers.Stop()
	admitted := 0
	for event := range newcomers.ResultChan() {
		if event.Type != watch.Added {
			continue
		}
		w.clusters.addAheadOfList(event.Object.(metav1.Object))
		if admitted++; admitted == maxNewcomers {
			return
		}
	}
}
