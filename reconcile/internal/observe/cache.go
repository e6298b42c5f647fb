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

// Cache watches the clusters of a scope, every object that has the name of a child, and the pods.
// A nil *Cache knows nothing and forgets what it is told.
type Cache struct {
	sharded  bool
	clusters *informer[Cluster]
	children map[kube.Kind]*informer[Child]
	pods     *informer[Trouble]
}

// NewCache calls changed, which must not block, whenever a cluster may need work.
func NewCache(client *kube.Client, scope Scope, log *slog.Logger, changed func(Key)) *Cache {
	c := &Cache{sharded: scope.Selector != "", children: map[kube.Kind]*informer[Child]{}}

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

	for _, from := range []source{
		newSource(kube.ConfigMap, "", client.Metadata.Resource(kube.ConfigMap.Resource()).Namespace(scope.Namespace)),
		newSource(kube.Service, "", client.Metadata.Resource(kube.Service.Resource()).Namespace(scope.Namespace)),
		newSource(kube.Deployment, "", client.Apps.Deployments(scope.Namespace)),
		newSource(kube.StatefulSet, "", client.Apps.StatefulSets(scope.Namespace)),
	} {
		children := newInformer[Child](client, log, from)
		children.summarize = func(object metav1.Object) (Key, *Child, bool) { return c.summarizeChild(from.kind, object) }
		children.changed = func(key Key, _, _ *Child) { changed(key) }
		c.children[from.kind] = children
	}

	c.pods = newInformer[Trouble](client, log, podSource(client, scope.Namespace, ""))
	c.pods.summarize = func(object metav1.Object) (Key, *Trouble, bool) {
		trouble := newTrouble(object.(*corev1.Pod))
		return Key{Namespace: object.GetNamespace(), Name: object.GetLabels()[ClusterLabel]}, trouble, trouble != nil
	}
	c.pods.changed = func(key Key, _, _ *Trouble) { changed(key) }
	return c
}

func (c *Cache) summarizeChild(kind kube.Kind, object metav1.Object) (Key, *Child, bool) {
	key, isChild := clusterOf(kube.ID{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()})
	if !isChild || c.sharded && c.Cluster(key) == nil {
		return key, nil, isChild
	}
	return key, newChild(key.Name, object), true
}

// Run watches until ctx ends.
func (c *Cache) Run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { c.clusters.run(ctx) })
	if c.sharded {
		c.WaitForClusters(ctx) // they decide which children are worth keeping
	}
	for _, children := range c.children {
		running.Go(func() { children.run(ctx) })
	}
	running.Go(func() { c.pods.run(ctx) })
	running.Wait()
}

// WaitForClusters returns once the first list of clusters has ended, well or badly.
func (c *Cache) WaitForClusters(ctx context.Context) { await(ctx, c.clusters.tried) }

// WaitForChildren does the same for the children and pods.
func (c *Cache) WaitForChildren(ctx context.Context) {
	for _, children := range c.children {
		await(ctx, children.tried)
	}
	await(ctx, c.pods.tried)
}

func await(ctx context.Context, done <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-done:
	}
}

// Err says which kinds the cache cannot see, and why.
func (c *Cache) Err() error {
	errs := []error{c.clusters.whyBlind(), c.pods.whyBlind()}
	for _, children := range c.children {
		errs = append(errs, children.whyBlind())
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

// Child returns the object of this name, or nil if there is none. If the cache cannot say, known is false.
func (c *Cache) Child(id kube.ID) (child *Child, known bool) {
	if c == nil || c.children[id.Kind].whyBlind() != nil {
		return nil, false
	}
	key, _ := clusterOf(id)
	child, exists := c.children[id.Kind].get(key, id.Name)
	return child, child != nil || !exists
}

// RememberChild files a child that a request returned.
func (c *Cache) RememberChild(id kube.ID, child *Child) {
	if key, _ := clusterOf(id); c != nil && child != nil {
		c.children[id.Kind].remember(key, id.Name, child.ResourceVersion, child)
	}
}

// RememberCluster files a cluster whose status we have just written.
func (c *Cache) RememberCluster(cluster *Cluster) {
	// A newer spec must come through the watch, which announces it.
	if c != nil && cluster.Same(c.Cluster(cluster.Key)) {
		c.clusters.remember(cluster.Key, cluster.Name, cluster.ResourceVersion, cluster)
	}
}
