package observe

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/reconcile/internal/kube"
)

// watches are the informers for one namespace, or for all at once.
type watches struct {
	hasSelector bool
	clusters    *informer[Cluster]
	children    map[string]*informer[Summary]
	pods        *informer[UnreadyPod]
}

func newWatches(client *kube.Client, namespace, selector string, log *slog.Logger, changed func(Key)) *watches {
	w := &watches{hasSelector: selector != "", children: map[string]*informer[Summary]{}}

	w.clusters = newInformer[Cluster](client, log, newSource(client, kube.Cluster, namespace, selector))
	w.clusters.summarize = func(object metav1.Object) (Key, *Cluster, bool) {
		cluster := NewCluster(object.(*unstructured.Unstructured))
		return cluster.Key, cluster, true
	}
	w.clusters.changed = func(key Key, before, after *Cluster) {
		// Writing a status must not lead to another reconcile.
		if before == nil || !before.Same(after) {
			changed(key)
		}
	}

	for _, row := range watchedRows {
		if w.children[row.Kind] != nil { // rows of one kind share an informer
			continue
		}
		children := newInformer[Summary](client, log, childSource(client, namespace, row))
		children.summarize = func(object metav1.Object) (Key, *Summary, bool) { return w.summarizeChild(row.Kind, object) }
		children.changed = func(key Key, _, _ *Summary) { changed(key) }
		if row.Optional {
			children.startOnDemand()
		}
		w.children[row.Kind] = children
	}

	w.pods = newInformer[UnreadyPod](client, log, newSource(client, kube.Pod, namespace, managedByLabel+"="+kube.FieldManager))
	w.pods.summarize = func(object metav1.Object) (Key, *UnreadyPod, bool) {
		pod := newUnreadyPod(object.(*corev1.Pod))
		return Key{Namespace: object.GetNamespace(), Name: object.GetLabels()[instanceLabel]}, pod, pod != nil
	}
	w.pods.changed = func(key Key, _, _ *UnreadyPod) { changed(key) }
	w.pods.clusterByObject = map[Key]Key{}
	return w
}

func (w *watches) summarizeChild(kind string, object metav1.Object) (Key, *Summary, bool) {
	key, isChild := clusterOf(kube.ID{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()})
	if !isChild || w.hasSelector && w.cluster(key) == nil {
		return key, nil, isChild // of another operator's child, keep only the name
	}
	return key, summarize(key.Name, object), true
}

func (w *watches) cluster(key Key) *Cluster {
	cluster, _ := w.clusters.get(key, key.Name)
	return cluster
}

func (w *watches) run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { w.clusters.run(ctx) })
	running.Go(func() { w.admitNewcomers(ctx) })
	if w.hasSelector {
		await(ctx, w.clusters.tried) // they decide which children are worth keeping
	}
	for _, children := range w.children {
		running.Go(func() { children.run(ctx) })
	}
	running.Go(func() { w.pods.run(ctx) })
	running.Wait()
}

func (w *watches) waitForChildren(ctx context.Context) {
	for _, children := range w.children {
		if children.demanded == nil {
			await(ctx, children.tried)
		}
	}
	await(ctx, w.pods.tried)
}

func await(ctx context.Context, done <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-done:
	}
}

func (w *watches) err() error {
	errs := []error{w.clusters.whyStale(), w.pods.whyStale()}
	for _, children := range w.children {
		if children.demanded == nil || children.hasTried() {
			errs = append(errs, children.whyStale())
		}
	}
	return errors.Join(errs...)
}
