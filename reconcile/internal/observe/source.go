package observe

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/render"
)

// A page bounds how many whole objects are in memory at once.
const (
	defaultPageSize = 25
	// kubectl apply copies a large ConfigMap's data into its metadata, up to 256 KiB.
	metadataPageSize = 15
	// Claims are small, and every one of a namespace is listed.
	claimPageSize = 500
)

// source is one kind's list and watch, with a label selector.
type source struct {
	kind, selector string
	// optional marks a kind that most clusters can do without, so its API or the right to it may be missing.
	optional bool
	pageSize int64 // 0 for the default
	list     func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch    func(context.Context, metav1.ListOptions) (watch.Interface, error)
}

type listWatcher[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func from[L runtime.Object](s source, client listWatcher[L]) source {
	s.watch = client.Watch
	s.list = func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.List(ctx, options)
	}
	return s
}

func clusterSource(client *kube.Client, namespace, selector string) source {
	return from(source{kind: kube.Cluster, selector: selector}, client.Dynamic.Resource(kube.Resources[kube.Cluster]).Namespace(namespace))
}

// childSource reads only metadata, except of the kinds whose status we need.
func childSource(client *kube.Client, namespace string, row render.Child) source {
	s := source{kind: row.Kind, optional: row.Optional}
	switch row.Kind {
	case kube.Service:
		return from(s, client.Core.Services(namespace))
	case kube.Deployment:
		return from(s, client.Apps.Deployments(namespace))
	case kube.StatefulSet:
		return from(s, client.Apps.StatefulSets(namespace))
	}
	s.pageSize = metadataPageSize
	return from(s, client.Metadata.Resource(row.Resource).Namespace(namespace))
}

// podSource selects the pods of one cluster or, with no name, of all.
func podSource(client *kube.Client, namespace, cluster string) source {
	selector := labels.Set{managedByLabel: kube.FieldManager}
	if cluster != "" {
		selector[instanceLabel] = cluster
	}
	return from(source{kind: kube.Pod, selector: selector.String()}, client.Core.Pods(namespace))
}

// claimSource has no selector, because a StatefulSet mounts a claim by its name, whatever its labels.
func claimSource(client *kube.Client, namespace string) source {
	return from(source{kind: kube.Claim, optional: true, pageSize: claimPageSize}, client.Core.PersistentVolumeClaims(namespace))
}

// each visits every object, a page at a time, and returns the version of the list.
func (s source) each(ctx context.Context, timeout time.Duration, visit func(metav1.Object)) (string, error) {
	// No resourceVersion: with one, older servers ignore the limit and send everything at once.
	options := metav1.ListOptions{LabelSelector: s.selector, Limit: cmp.Or(s.pageSize, defaultPageSize)}
	for {
		pageCtx, cancel := context.WithTimeout(ctx, timeout)
		page, err := s.list(pageCtx, options)
		cancel()
		if err != nil {
			return "", kube.Wrap(err)
		}
		if err := meta.EachListItem(page, func(item runtime.Object) error { visit(item.(metav1.Object)); return nil }); err != nil {
			return "", err
		}
		list := page.(metav1.ListInterface)
		if options.Continue = list.GetContinue(); options.Continue == "" {
			return list.GetResourceVersion(), nil
		}
	}
}
