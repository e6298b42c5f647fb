package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	appsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
)

// Collection can read the objects of one kind, and cannot write them.
type Collection struct {
	List  func(context.Context, metav1.ListOptions) (runtime.Object, error)
	Watch func(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// readers speak protobuf, which costs far less to read than JSON. Only a Collection leads to them.
type readers struct {
	metadata metadata.Interface
	apps     appsv1.AppsV1Interface
	core     corev1.CoreV1Interface
}

// Collection gives clusters as unstructured objects, and as their Go type the kinds whose status
// matters. Of any other kind it gives only the metadata.
func (c *Client) Collection(kind, namespace string) Collection {
	switch kind {
	case Cluster:
		return collectionOf(c.Dynamic.Resource(Resources[kind]).Namespace(namespace))
	case Deployment:
		return collectionOf(c.readers.apps.Deployments(namespace))
	case Service:
		return collectionOf(c.readers.core.Services(namespace))
	case Pod:
		return collectionOf(c.readers.core.Pods(namespace))
	case Claim:
		return collectionOf(c.readers.core.PersistentVolumeClaims(namespace))
	case Event:
		return collectionOf(c.readers.core.Events(namespace))
	}
	return collectionOf(c.readers.metadata.Resource(Resources[kind]).Namespace(namespace))
}

type listWatcher[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func collectionOf[L runtime.Object](client listWatcher[L]) Collection {
	list := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.List(ctx, options)
	}
	return Collection{List: list, Watch: client.Watch}
}
