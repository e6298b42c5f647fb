// Package status gathers and prints what the status command shows. It reports the operator's own
// verdict, beside the objects as they are now.
package status

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render"
)

// Query picks clusters. An empty field matches all.
type Query struct{ Namespace, Name string }

func (q Query) String() string {
	text := "in any namespace"
	if q.Namespace != "" {
		text = "in the namespace " + q.Namespace
	}
	if q.Name != "" {
		text = fmt.Sprintf("named %q %s", q.Name, text)
	}
	return text
}

// Read returns the clusters of a query. If only some of their objects cannot be read, it returns
// both the clusters and an error.
func Read(ctx context.Context, config *rest.Config, query Query) ([]Cluster, error) {
	config.QPS, config.Timeout = -1, 30*time.Second
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	r := &reader{client: client, query: query, listed: map[string]map[owner][]*unstructured.Unstructured{}, errs: map[string]error{}}

	var options metav1.ListOptions
	if query.Name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", query.Name).String()
	}
	clusters := []Cluster{}
	err = r.each(ctx, schema.GroupVersionResource{Group: crds.Group, Version: crds.Version, Resource: crds.Resource}, options, func(object *unstructured.Unstructured) {
		clusters = append(clusters, describe(object, func(kind listedKind) ([]*unstructured.Unstructured, bool) {
			return r.objectsOf(ctx, kind, owner{object.GetNamespace(), object.GetName()})
		}))
	})
	switch {
	case apierrors.IsNotFound(err):
		return nil, errors.New("the SketchLogCluster CRD is not installed")
	case err != nil:
		return nil, err
	case len(clusters) == 0 && query.Name != "":
		return nil, fmt.Errorf("no SketchLogCluster %s", query)
	}
	if query.Name != "" { // asking every store of a fleet would take too long
		for i := range clusters {
			addUsage(ctx, config, &clusters[i])
		}
	}
	for _, resource := range slices.Sorted(maps.Keys(r.errs)) {
		err = errors.Join(err, fmt.Errorf("cannot show %s: %w", resource, r.errs[resource]))
	}
	return clusters, err
}

// listedKind is a kind of object, with the labels that mark ours, and the one that names their cluster.
// Claims have neither, because they go by name.
type listedKind struct {
	resource     schema.GroupVersionResource
	ours         labels.Set
	clusterLabel string
}

type owner struct{ namespace, name string }

// reader lists each kind once, when the first cluster needs it.
type reader struct {
	client dynamic.Interface
	query  Query
	listed map[string]map[owner][]*unstructured.Unstructured
	errs   map[string]error
}

func (r *reader) objectsOf(ctx context.Context, kind listedKind, cluster owner) (_ []*unstructured.Unstructured, known bool) {
	name := kind.resource.Resource
	if r.listed[name] == nil {
		r.listed[name] = map[owner][]*unstructured.Unstructured{}
		selector := maps.Clone(kind.ours)
		if r.query.Name != "" && kind.clusterLabel != "" {
			selector[kind.clusterLabel] = cluster.name
		}
		err := r.each(ctx, kind.resource, metav1.ListOptions{LabelSelector: selector.String()}, func(object *unstructured.Unstructured) {
			object.SetManagedFields(nil) // half of its size
			key := owner{object.GetNamespace(), object.GetLabels()[kind.clusterLabel]}
			if kind.clusterLabel == "" {
				key.name, _, _ = render.ParseClaimName(object.GetName())
			}
			r.listed[name][key] = append(r.listed[name][key], object)
		})
		if err != nil && !apierrors.IsNotFound(err) { // with no such API there is no such object
			r.errs[name] = err
		}
	}
	return r.listed[name][cluster], r.errs[name] == nil
}

func (r *reader) each(ctx context.Context, resource schema.GroupVersionResource, options metav1.ListOptions, visit func(*unstructured.Unstructured)) error {
	list := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return r.client.Resource(resource).Namespace(r.query.Namespace).List(ctx, options)
	}
	return pager.New(list).EachListItem(ctx, options, func(object runtime.Object) error {
		visit(object.(*unstructured.Unstructured))
		return nil
	})
}
