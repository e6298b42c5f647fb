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

// Scope is the share of the clusters that one operator looks after.
type Scope struct {
	Namespace string // empty for all
	Selector  string // on the clusters' labels
}

// Cache watches the clusters of a scope, every object that has the name of a child, the pods and the claims.
// A nil *Cache is valid, and always misses.
type Cache struct {
	hasSelector bool
	clusters    *informer[Cluster]
	children    map[string]*informer[Summary]
	pods        *informer[UnreadyPod]
	claims      *informer[Claim]
}

// NewCache calls changed, which must not block, whenever a cluster may need work.
func NewCache(client *kube.Client, scope Scope, log *slog.Logger, changed func(Key)) *Cache {
	c := &Cache{hasSelector: scope.Selector != "", children: map[string]*informer[Summary]{}}

	c.clusters = newInformer[Cluster](client, log, clusterSource(client, scope))
	c.clusters.summarize = func(object metav1.Object) (Key, *Cluster, bool) {
		cluster := NewCluster(object.(*unstructured.Unstructured))
		return cluster.Key, cluster, true
	}
	c.clusters.changed = func(key Key, before, after *Cluster) {
		// Writing a status must not lead to another reconcile.
		if before == nil || !before.Same(after) {
			changed(key)
		}
	}

	for _, row := range table {
		children := newInformer[Summary](client, log, childSource(client, scope.Namespace, row))
		children.summarize = func(object metav1.Object) (Key, *Summary, bool) { return c.summarizeChild(row.Kind, object) }
		children.changed = func(key Key, _, _ *Summary) { changed(key) }
		if row.Optional {
			children.startOnDemand()
		}
		c.children[row.Kind] = children // rows of one kind share an informer
	}

	c.pods = newInformer[UnreadyPod](client, log, podSource(client, scope.Namespace, ""))
	c.pods.summarize = func(object metav1.Object) (Key, *UnreadyPod, bool) {
		pod := newUnreadyPod(object.(*corev1.Pod))
		return Key{Namespace: object.GetNamespace(), Name: object.GetLabels()[instanceLabel]}, pod, pod != nil
	}
	c.pods.changed = func(key Key, _, _ *UnreadyPod) { changed(key) }
	c.pods.clusterByObject = map[Key]Key{}

	c.claims = newInformer[Claim](client, log, claimSource(client, scope.Namespace))
	c.claims.summarize = func(object metav1.Object) (Key, *Claim, bool) {
		cluster, claim := newClaim(object.(*corev1.PersistentVolumeClaim))
		return cluster, claim, claim != nil
	}
	c.claims.changed = func(key Key, _, _ *Claim) { changed(key) }
	return c
}

func (c *Cache) summarizeChild(kind string, object metav1.Object) (Key, *Summary, bool) {
	key, isChild := clusterOf(kube.ID{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()})
	if !isChild || c.hasSelector && c.Cluster(key) == nil {
		return key, nil, isChild // of another operator's child, keep only the name
	}
	return key, summarize(key.Name, object), true
}

// Run watches until ctx ends.
func (c *Cache) Run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { c.clusters.run(ctx) })
	if c.hasSelector {
		c.WaitForClusters(ctx) // they decide which children are worth keeping
	}
	for _, children := range c.children {
		running.Go(func() { children.run(ctx) })
	}
	running.Go(func() { c.pods.run(ctx) })
	running.Go(func() { c.claims.run(ctx) })
	running.Wait()
}

// WaitForClusters returns once the first list of clusters has succeeded or failed.
func (c *Cache) WaitForClusters(ctx context.Context) { await(ctx, c.clusters.tried) }

// WaitForChildren does the same for the children, pods and claims.
func (c *Cache) WaitForChildren(ctx context.Context) {
	for _, children := range c.children {
		if children.demanded == nil {
			await(ctx, children.tried)
		}
	}
	await(ctx, c.pods.tried)
	await(ctx, c.claims.tried)
}

func await(ctx context.Context, done <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-done:
	}
}

// Watch starts the watch of an optional kind or, if that kind was unavailable, has it try again.
func (c *Cache) Watch(kind string) {
	if c != nil {
		c.children[kind].demand()
		c.children[kind].wake()
	}
}

// Err says which kinds the cache cannot see, and why.
func (c *Cache) Err() error {
	errs := []error{c.clusters.whyStale(), c.pods.whyStale(), c.claims.whyStale()}
	for _, children := range c.children {
		if children.demanded == nil || children.hasTried() {
			errs = append(errs, children.whyStale())
		}
	}
	return errors.Join(errs...)
}

// Cluster returns one cluster of the scope, or nil.
func (c *Cache) Cluster(key Key) *Cluster {
	cluster, _ := c.clusters.get(key, key.Name)
	return cluster
}

// Clusters returns all the clusters of the scope.
func (c *Cache) Clusters() []*Cluster {
	c.clusters.mutex.RLock()
	defer c.clusters.mutex.RUnlock()
	all := make([]*Cluster, 0, len(c.clusters.entries))
	for _, entries := range c.clusters.entries {
		all = append(all, entries[0].value)
	}
	return all
}

// child fills in what the cache has under a child's name. If the cache cannot say, known is false.
func (c *Cache) child(cluster Key, child Child) (_ Child, known bool) {
	if c == nil {
		return child, false
	}
	children := c.children[child.ID.Kind]
	if !children.hasTried() || children.whyStale() != nil { // most optional kinds are never watched
		return child, false
	}
	current, exists := children.get(cluster, child.ID.Name)
	child.Current, child.Unavailable = current, children.whyUnavailable()
	return child, current != nil || !exists
}

// unreadyPods returns a cluster's pods that are not ready. If the cache cannot say, known is false.
func (c *Cache) unreadyPods(cluster Key) (pods []*UnreadyPod, known bool) {
	if c == nil || c.pods.whyStale() != nil {
		return nil, false
	}
	return c.pods.values(cluster), true
}

// claimsOf returns a cluster's claims, or the refusal to list them. If the cache cannot say, known is false.
func (c *Cache) claimsOf(cluster Key) (claims []*Claim, known bool, err error) {
	if c == nil || c.claims.whyStale() != nil {
		return nil, false, nil
	}
	return c.claims.values(cluster), true, c.claims.whyUnavailable()
}

// RememberChild stores a child that a request returned.
func (c *Cache) RememberChild(id kube.ID, child *Summary) {
	if key, _ := clusterOf(id); c != nil && child != nil {
		c.children[id.Kind].remember(key, id.Name, child.ResourceVersion, child)
	}
}

// RememberCluster stores a cluster whose status we have just written.
func (c *Cache) RememberCluster(cluster *Cluster) {
	// A newer spec must come through the watch, which queues a reconcile.
	if c != nil && cluster.Same(c.Cluster(cluster.Key)) {
		c.clusters.remember(cluster.Key, cluster.Name, cluster.ResourceVersion, cluster)
	}
}
