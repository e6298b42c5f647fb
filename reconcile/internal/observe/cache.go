package observe

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/reconcile/internal/kube"
)

// Scope is the share of the clusters that one operator looks after.
type Scope struct {
	Namespaces []string // for all, the one entry [metav1.NamespaceAll]
	Selector   string   // on the clusters' labels
}

// Cache watches the clusters of a scope, every object that has the name of a child, the pods and the claims.
// A nil *Cache is valid, and always misses.
type Cache struct {
	// A Role allows a watch in its own namespace only, so each of the scope's namespaces has its own.
	byNamespace map[string]*watches
}

// NewCache calls changed, which must not block, whenever a cluster may need work.
func NewCache(client *kube.Client, scope Scope, log *slog.Logger, changed func(Key)) *Cache {
	c := &Cache{byNamespace: map[string]*watches{}}
	for _, namespace := range scope.Namespaces {
		c.byNamespace[namespace] = newWatches(client, namespace, scope.Selector, log, changed)
	}
	return c
}

// of takes a namespace of the scope.
func (c *Cache) of(namespace string) *watches {
	return cmp.Or(c.byNamespace[namespace], c.byNamespace[metav1.NamespaceAll])
}

// Run watches until ctx ends.
func (c *Cache) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, w := range c.byNamespace {
		running.Go(func() { w.run(ctx) })
	}
	running.Wait()
}

// WaitForClusters returns once the first list of clusters has succeeded or failed.
func (c *Cache) WaitForClusters(ctx context.Context) {
	for _, w := range c.byNamespace {
		await(ctx, w.clusters.tried)
	}
}

// WaitForChildren does the same for the children, pods and claims.
func (c *Cache) WaitForChildren(ctx context.Context) {
	for _, w := range c.byNamespace {
		w.waitForChildren(ctx)
	}
}

// Watch starts the watch of an optional child's kind or, if that kind was unavailable, has it try again.
func (c *Cache) Watch(id kube.ID) {
	if c != nil {
		children := c.of(id.Namespace).children[id.Kind]
		children.demand()
		children.wake()
	}
}

// Err says which kinds the cache cannot see, and why.
func (c *Cache) Err() (err error) {
	for _, w := range c.byNamespace {
		err = errors.Join(err, w.err())
	}
	return err
}

// Cluster returns one cluster of the scope, or nil.
func (c *Cache) Cluster(key Key) *Cluster { return c.of(key.Namespace).cluster(key) }

// Clusters returns all the clusters of the scope.
func (c *Cache) Clusters() (all []*Cluster) {
	for _, w := range c.byNamespace {
		w.clusters.mutex.RLock()
		for _, entries := range w.clusters.entries {
			all = append(all, entries[0].value)
		}
		w.clusters.mutex.RUnlock()
	}
	return all
}

// child fills in what the cache has under a child's name. If the cache cannot say, known is false.
func (c *Cache) child(cluster Key, child Child) (_ Child, known bool) {
	if c == nil {
		return child, false
	}
	children := c.of(cluster.Namespace).children[child.ID.Kind]
	if !children.hasTried() || children.whyStale() != nil { // most optional kinds are never watched
		return child, false
	}
	current, exists := children.get(cluster, child.ID.Name)
	child.Current, child.Unavailable = current, children.whyUnavailable()
	return child, current != nil || !exists
}

// unreadyPods returns a cluster's pods that are not ready. If the cache cannot say, known is false.
func (c *Cache) unreadyPods(cluster Key) (pods []*UnreadyPod, known bool) {
	if c == nil || c.of(cluster.Namespace).pods.whyStale() != nil {
		return nil, false
	}
	return c.of(cluster.Namespace).pods.values(cluster), true
}

// claimNames returns the names of a cluster's claims. If the cache cannot say, known is false.
func (c *Cache) claimNames(cluster Key) (names []string, known bool) {
	if c == nil {
		return nil, false
	}
	claims := c.of(cluster.Namespace).children[kube.Claim]
	return claims.names(cluster), claims.whyStale() == nil
}

// foundClaims has the watch of claims try again, if it had no right to them.
func (c *Cache) foundClaims(namespace string) {
	if c != nil {
		c.of(namespace).children[kube.Claim].wake()
	}
}

// RememberChild stores a child that a request returned.
func (c *Cache) RememberChild(id kube.ID, child *Summary) {
	if key, _ := clusterOf(id); c != nil && child != nil {
		c.of(id.Namespace).children[id.Kind].remember(key, id.Name, child.ResourceVersion, child)
	}
}

// RememberCluster stores a cluster whose status we have just written.
func (c *Cache) RememberCluster(cluster *Cluster) {
	// A newer spec must come through the watch, which queues a reconcile.
	if c != nil && cluster.Same(c.Cluster(cluster.Key)) {
		c.of(cluster.Namespace).clusters.remember(cluster.Key, cluster.Name, cluster.ResourceVersion, cluster)
	}
}
