// Package informers watches the clusters of a scope, every object that has the name of a child, the pods, their notices and the claims.
// It keeps a summary of each, and answers only while its watches run.
package informers

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
)

// Cache lives as long as the context that it was started with.
type Cache struct {
	// A Role allows a watch in its own namespace only, so each of the scope's namespaces has its own, by kind.
	informers map[string]map[string]*informer
	run       func(*informer)
	running   sync.WaitGroup
}

// Start watches some namespaces, or with the one entry "" all, and the clusters whose labels match.
// It calls changed, which must not block, whenever a cluster may need work.
func Start(ctx context.Context, client *kube.Client, namespaces []string, selector string, changed func(observe.Key)) *Cache {
	c := &Cache{informers: map[string]map[string]*informer{}}
	c.run = func(i *informer) {
		i.start.Do(func() { c.running.Go(func() { i.controller.RunWithContext(ctx) }) })
	}
	// An object has a child's name whatever its labels, so only these kinds have a selector.
	selectors := map[string]metav1.ListOptions{
		kube.Cluster: {LabelSelector: selector},
		kube.Pod:     {LabelSelector: observe.ManagedByLabel + "=" + kube.FieldManager},
		kube.Event:   {FieldSelector: observe.NoticeEvents},
	}
	isOptional := map[string]bool{kube.Cluster: false, kube.Pod: false, kube.Claim: false, kube.Event: false}
	for _, row := range observe.Rows {
		isOptional[row.Kind] = row.Optional
	}
	for _, namespace := range namespaces {
		c.informers[namespace] = map[string]*informer{}
		for kind, optional := range isOptional {
			of := kube.ID{Kind: kind, Namespace: namespace}
			i := &informer{of: of, selector: selectors[kind], optional: optional, client: client, changed: changed}
			i.log = kube.Logger(ctx).With("resource", of.Ref().Resource.Resource)
			i.init()
			c.informers[namespace][kind] = i
			if !optional {
				c.run(i)
			}
		}
	}
	return c
}

// Wait returns once the context has ended, and every watch with it.
func (c *Cache) Wait() { c.running.Wait() }

func (c *Cache) of(namespace string) map[string]*informer {
	if c.informers[namespace] == nil {
		return c.informers[metav1.NamespaceAll]
	}
	return c.informers[namespace]
}

// Watch starts the watch of an optional kind. The cluster counts as changed when that next starts to run.
func (c *Cache) Watch(cluster observe.Key, kind string) {
	i := c.of(cluster.Namespace)[kind]
	i.mutex.Lock()
	defer i.mutex.Unlock()
	i.waiting.Insert(cluster)
	i.lastWanted = time.Now()
	c.run(i)
}

// Err says which kinds the cache cannot see, and why.
func (c *Cache) Err() (all error) {
	for _, byKind := range c.informers {
		for kind, i := range byKind {
			err := i.whyStale()
			if err != nil && !i.canDoWithout(err) {
				all = errors.Join(all, fmt.Errorf("%s: %w", kind, err))
			}
		}
	}
	return all
}

// HasTried reports whether the first list of each kind has succeeded or failed.
func (c *Cache) HasTried() bool { return !errors.Is(c.Err(), errNotListed) }

// Cluster returns one cluster of the scope, or nil.
func (c *Cache) Cluster(key observe.Key) *observe.Cluster {
	found, exists, _ := c.of(key.Namespace)[kube.Cluster].store.GetByKey(key.String())
	if !exists {
		return nil
	}
	return found.(*entry).summary.(*observe.Cluster)
}

// Clusters returns all the clusters of the scope.
func (c *Cache) Clusters() (all []*observe.Cluster) {
	for _, byKind := range c.informers {
		for _, found := range byKind[kube.Cluster].store.List() {
			all = append(all, found.(*entry).summary.(*observe.Cluster))
		}
	}
	return all
}

// Keys has first the clusters that were made or edited while no operator ran.
func (c *Cache) Keys() []observe.Key {
	var first, rest []observe.Key
	for _, cluster := range c.Clusters() {
		if cluster.HasCurrentStatus() {
			rest = append(rest, cluster.Key)
		} else {
			first = append(first, cluster.Key)
		}
	}
	return append(first, rest...)
}

// Overview returns nil while a watch is down. An optional kind that is not watched has no objects in it.
func (c *Cache) Overview(cluster *observe.Cluster) (*observe.Overview, Versions) {
	var objects []observe.Object
	var pods []observe.Pod
	versions := Versions{}
	for kind, i := range c.of(cluster.Namespace) {
		err := i.whyStale()
		if err != nil && !i.canDoWithout(err) {
			return nil, nil
		}
		if err != nil {
			continue
		}
		versions[kube.ID{Kind: kind}] = "watched"
		entries, _ := i.store.ByIndex(byCluster, cluster.String()) // fails only for an unknown index
		for _, found := range entries {
			e := found.(*entry)
			versions[kube.ID{Kind: kind, Namespace: cluster.Namespace, Name: e.name}] = e.version
			switch summary := e.summary.(type) {
			case observe.Object:
				objects = append(objects, summary)
			case observe.Pod:
				pods = append(pods, summary)
			}
		}
	}
	versions[cluster.ID()] = cluster.ResourceVersion
	return new(observe.NewOverview(cluster, objects, pods)), versions
}

// Notices returns all that a cluster's pods have said, and whether that is known.
func (c *Cache) Notices(cluster observe.Key) (said []observe.Notices, isKnown bool) {
	i := c.of(cluster.Namespace)[kube.Event]
	entries, _ := i.store.ByIndex(byCluster, cluster.String()) // fails only for an unknown index
	for _, found := range entries {
		said = append(said, found.(*entry).summary.(observe.Notices))
	}
	return said, i.whyStale() == nil
}

// HasSeen reports whether the watches have come as far as these versions. Until then, an overview may be from before them.
func (c *Cache) HasSeen(versions Versions) bool {
	for id, version := range versions {
		i := c.of(id.Namespace)[id.Kind]
		order, _ := resourceversion.CompareResourceVersion(i.store.LastStoreSyncResourceVersion(), version)
		if order < 0 && i.whyStale() == nil {
			return false
		}
	}
	return true
}

// Versions has the resourceVersion of each of some objects.
type Versions map[kube.ID]string

var seed = maphash.MakeSeed()

// Sum changes with any of them. It is 0 for none.
func (v Versions) Sum() (sum uint64) {
	for id, version := range v {
		sum += maphash.Comparable(seed, [...]string{id.Kind, id.Name, version})
	}
	return sum
}
