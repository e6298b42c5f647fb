package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"

	"sketchlog.io/operator/cmd/internal/testbed"
	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render"
)

const (
	namespace   = "fleet"
	connections = 16
)

// childrenOf returns all that the operator makes for a default cluster.
func childrenOf(name string) []*unstructured.Unstructured {
	return must(render.Render(&crds.SketchLogCluster{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}})).Objects
}

func ourChildren() int { return len(childrenOf("any")) }

func resourceOf(object *unstructured.Unstructured) schema.GroupVersionResource {
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	return resource
}

// fleet is a fresh control plane, with no controllers, that holds default clusters and no children.
type fleet struct {
	*bench
	*testbed.Plane
	size int
	// children is how many of each cluster's objects are waited for, in the printed order.
	children int
	token    string
	audit    *testbed.Audit
}

func (b *bench) withFleet(size int, measure func(*fleet)) {
	plane, err := testbed.Start(b.ctx)
	defer plane.Stop()
	check(err)
	f := &fleet{bench: b, Plane: plane, size: size, children: ourChildren(), token: must(plane.Install(b.ctx)), audit: plane.Audit()}
	must(f.Kubectl("", "create", "namespace", namespace))
	f.inParallel(size, func(i int) error { return f.createCluster(clusterName(i), fmt.Sprint(i%2)) })
	measure(f)
}

func clusterName(i int) string { return fmt.Sprint("c", i) }

func (f *fleet) createCluster(name, shard string) error {
	cluster := &unstructured.Unstructured{Object: map[string]any{"apiVersion": crds.APIVersion, "kind": crds.Kind}}
	cluster.SetName(name)
	cluster.SetLabels(map[string]string{"shard": shard})
	_, err := f.Dynamic.Resource(testbed.Clusters).Namespace(namespace).Create(f.ctx, cluster, metav1.CreateOptions{})
	return err
}

func (f *fleet) inParallel(count int, do func(i int) error) {
	workers, ctx := errgroup.WithContext(f.ctx)
	workers.SetLimit(connections)
	for i := 0; i < count && ctx.Err() == nil; i++ {
		workers.Go(func() error { return do(i) })
	}
	check(errors.Join(workers.Wait(), f.ctx.Err()))
}

// timeUntilChildren calls start, and returns how long it takes from then until every child exists.
func (f *fleet) timeUntilChildren(start func()) time.Duration {
	ctx, cancel := context.WithTimeout(f.ctx, 20*time.Minute)
	defer cancel()
	wanted := map[schema.GroupVersionResource]int{}
	for _, child := range childrenOf("any")[:f.children] {
		wanted[resourceOf(child)] += f.size
	}
	var counters errgroup.Group
	for resource, count := range wanted {
		client := must(metadata.NewForConfig(f.Config)).Resource(resource).Namespace(namespace)
		watcher := must(client.Watch(ctx, metav1.ListOptions{ResourceVersion: "0"}))
		defer watcher.Stop()
		counters.Go(func() error {
			seen := 0
			for event := range watcher.ResultChan() {
				if event.Type == watch.Added {
					seen++
				}
				if seen == count {
					return nil
				}
			}
			return fmt.Errorf("only %d of %d %s appeared", seen, count, resource.Resource)
		})
	}
	started := time.Now()
	start()
	check(counters.Wait())
	return time.Since(started)
}

// timeToServe creates one more cluster, and returns how long its workloads, which come last, take to exist.
func (f *fleet) timeToServe(name string) time.Duration {
	started := time.Now()
	check(f.createCluster(name, "0"))
	for _, workload := range []string{name + "-sketchlog", name + "-store"} {
		check(testbed.AwaitEvery(f.ctx, 10*time.Millisecond, time.Minute, func() error {
			_, err := f.Clientset.AppsV1().Deployments(namespace).Get(f.ctx, workload, metav1.GetOptions{})
			return err
		}))
	}
	return time.Since(started)
}

// tally sorts the requests that the API server has logged.
type tally struct{ all, writes, statuses, events, watches int }

func (f *fleet) count(t *tally) {
	for _, request := range must(f.audit.Next()) {
		t.all++
		switch {
		case request.Verb == "watch":
			t.watches++
		case !request.Writes():
		case request.Resource == crds.Resource+"/status" && request.Code == http.StatusOK:
			t.statuses++
		case request.Resource == "events":
			t.events++
		default:
			t.writes++
		}
	}
}
