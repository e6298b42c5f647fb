package observe

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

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
	kube.Collection
	kind, selector string
	// optional marks a kind that some clusters can do without, so its API or the right to it may be missing.
	optional bool
	pageSize int64 // 0 for the default
}

func newSource(client *kube.Client, kind, namespace, selector string) source {
	return source{Collection: client.Collection(kind, namespace), kind: kind, selector: selector}
}

// childSource has no selector, because an object has a cluster's name whatever its labels.
func childSource(client *kube.Client, namespace string, row render.Child) source {
	s := newSource(client, row.Kind, namespace, "")
	s.optional = row.Optional || row.Kind == kube.Claim
	switch row.Kind {
	case kube.Claim:
		s.pageSize = claimPageSize
	case kube.Service, kube.Deployment:
	default:
		s.pageSize = metadataPageSize
	}
	return s
}

// each visits every object, a page at a time, and returns the version of the list.
func (s source) each(ctx context.Context, timeout time.Duration, visit func(metav1.Object)) (string, error) {
	// No resourceVersion: with one, older servers ignore the limit and send everything at once.
	options := metav1.ListOptions{LabelSelector: s.selector, Limit: cmp.Or(s.pageSize, defaultPageSize)}
	for {
		pageCtx, cancel := context.WithTimeout(ctx, timeout)
		page, err := s.List(pageCtx, options)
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
