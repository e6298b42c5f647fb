// Package status gathers and prints what the status command shows. It reports the operator's own
// verdict, beside the objects as they are now.
package status

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"sketchlog.io/operator/cmd/sketchlog-operator/internal/remote"
	"sketchlog.io/operator/render"
)

var (
	podResource   = corev1.SchemeGroupVersion.WithResource("pods")
	claimResource = corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims")
)

// reader lists each resource once, when the first cluster needs it.
type reader struct {
	client *remote.Client
	// name is that of the cluster that was asked for, or empty for all.
	name string
	// known has each resource that has been listed, and whether that worked.
	known   map[schema.GroupVersionResource]bool
	objects map[owned][]*unstructured.Unstructured
	errs    []error
}

// owned stands for one cluster's objects of one resource.
type owned struct {
	resource           schema.GroupVersionResource
	namespace, cluster string
}

// Read returns the clusters that have the name, or all if it is empty. If only some of their objects
// cannot be read, it returns both the clusters and an error.
func Read(ctx context.Context, client *remote.Client, name string) ([]Cluster, error) {
	var options metav1.ListOptions
	if name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", name).String()
	}
	stored, err := client.List(ctx, remote.Clusters, options)
	if apierrors.IsNotFound(err) {
		return nil, errors.New("the SketchLogCluster CRD is not installed")
	}
	if err != nil {
		return nil, err
	}
	r := &reader{
		client:  client,
		name:    name,
		known:   map[schema.GroupVersionResource]bool{},
		objects: map[owned][]*unstructured.Unstructured{},
	}
	clusters := []Cluster{}
	for _, cluster := range stored {
		clusters = append(clusters, r.describe(ctx, cluster))
	}
	return clusters, errors.Join(r.errs...)
}

func (r *reader) objectsOf(ctx context.Context, cluster metav1.Object, resource schema.GroupVersionResource) []*unstructured.Unstructured {
	_, listed := r.known[resource]
	if !listed {
		r.list(ctx, resource)
	}
	return r.objects[owned{resource, cluster.GetNamespace(), cluster.GetName()}]
}

func (r *reader) list(ctx context.Context, resource schema.GroupVersionResource) {
	clusterLabel := "sketchlog-cluster"
	if resource == podResource {
		clusterLabel = "app.kubernetes.io/instance" // the store's pod lacks the other
	}
	selector := labels.Set{"app.kubernetes.io/managed-by": "sketchlog-operator"}
	if r.name != "" {
		selector[clusterLabel] = r.name
	}
	if resource == claimResource {
		selector = nil // a claim goes by its name, since the user may have made it
	}
	objects, err := r.client.List(ctx, resource, metav1.ListOptions{LabelSelector: selector.String()})
	r.known[resource] = err == nil || apierrors.IsNotFound(err) // with no such API there is no such object
	if !r.known[resource] {
		r.errs = append(r.errs, fmt.Errorf("cannot show %s: %w", resource.Resource, err))
	}
	for _, object := range objects {
		key := owned{resource, object.GetNamespace(), object.GetLabels()[clusterLabel]}
		if resource == claimResource {
			key.cluster, _, _ = render.ParseClaimName(object.GetName())
		}
		r.objects[key] = append(r.objects[key], object)
	}
}
