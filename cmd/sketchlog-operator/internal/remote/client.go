// Package remote reaches a running cluster with the caller's own credentials: its objects through
// the API server, and its store through a server's pod.
package remote

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"sketchlog.io/operator/crds"
)

// Clusters is the resource of SketchLogClusters.
var Clusters = schema.GroupVersionResource{Group: crds.Group, Version: crds.Version, Resource: crds.Resource}

// Client only reads from Kubernetes.
type Client struct {
	// Namespace is where it looks, or empty for everywhere.
	Namespace string

	config  *rest.Config
	objects dynamic.Interface
}

// NewClient sends no request.
func NewClient(config *rest.Config, namespace string) (*Client, error) {
	reads := rest.CopyConfig(config) // an exec must have no time limit
	reads.Timeout = 30 * time.Second
	reads.QPS = -1
	objects, err := dynamic.NewForConfig(reads)
	return &Client{Namespace: namespace, config: config, objects: objects}, err
}

// Cluster takes only the right to get that one cluster.
func (c *Client) Cluster(ctx context.Context, name string) (*unstructured.Unstructured, error) {
	return c.objects.Resource(Clusters).Namespace(c.Namespace).Get(ctx, name, metav1.GetOptions{})
}

// List reads page by page.
func (c *Client) List(
	ctx context.Context, resource schema.GroupVersionResource, options metav1.ListOptions,
) ([]*unstructured.Unstructured, error) {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.objects.Resource(resource).Namespace(c.Namespace).List(ctx, options)
	})
	var objects []*unstructured.Unstructured
	err := pages.EachListItem(ctx, options, func(item runtime.Object) error {
		object := item.(*unstructured.Unstructured)
		object.SetManagedFields(nil) // half of its size
		objects = append(objects, object)
		return nil
	})
	return objects, err
}

// As gives an object from the API server its Go type.
func As[T any](object *unstructured.Unstructured) (value T) {
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &value) // the API server has checked the types
	return value
}

// AllAs is [As] for a list.
func AllAs[T any](objects []*unstructured.Unstructured) (values []T) {
	for _, object := range objects {
		values = append(values, As[T](object))
	}
	return values
}

// StatusOf returns a cluster's status, even if its spec is invalid.
func StatusOf(cluster *unstructured.Unstructured) crds.Status {
	return As[struct {
		Status crds.Status `json:"status"`
	}](cluster).Status
}
