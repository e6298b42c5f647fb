package testbed

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// node stands in for the scheduler, the kubelet and a storage driver, and runs nothing. It ignores
// a write that fails: a conflict means that the object changed, and so comes round again.
type node struct {
	client  kubernetes.Interface
	pods    corelisters.PodLister
	claims  corelisters.PersistentVolumeClaimLister
	secrets corelisters.SecretLister
}

// runNode looks at all of a namespace whenever one of its pods, claims or Secrets changes.
func runNode(ctx context.Context, client kubernetes.Interface) {
	// Long watches: the goroutines of a renewal would look like a leak to the model test.
	factory := informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithTweakListOptions(func(options *metav1.ListOptions) {
		options.TimeoutSeconds = new(int64(24 * 60 * 60))
	}))
	core := factory.Core().V1()
	n := node{client, core.Pods().Lister(), core.PersistentVolumeClaims().Lister(), core.Secrets().Lister()}

	namespaces := workqueue.NewTyped[string]()
	changed := func(object any) {
		if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
			namespaces.Add(name.Namespace)
		}
	}
	handler := cache.ResourceEventHandlerFuncs{AddFunc: changed, DeleteFunc: changed, UpdateFunc: func(_, object any) { changed(object) }}
	for _, informer := range []cache.SharedIndexInformer{core.Pods().Informer(), core.PersistentVolumeClaims().Informer(), core.Secrets().Informer()} {
		_, _ = informer.AddEventHandler(handler) // it fails only once the informer has stopped
	}
	factory.Start(ctx.Done())
	context.AfterFunc(ctx, namespaces.ShutDown)

	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			for {
				namespace, stopped := namespaces.Get()
				if stopped {
					return
				}
				n.serve(ctx, namespace)
				namespaces.Done(namespace)
			}
		})
	}
	workers.Wait()
}

func (n node) serve(ctx context.Context, namespace string) {
	claims, _ := n.claims.PersistentVolumeClaims(namespace).List(labels.Everything()) // a cache cannot fail
	for _, claim := range claims {
		n.serveClaim(ctx, claim.DeepCopy())
	}
	pods, _ := n.pods.Pods(namespace).List(labels.Everything())
	for _, pod := range pods {
		n.servePod(ctx, pod.DeepCopy())
	}
}
