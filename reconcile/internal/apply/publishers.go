package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/keymutex"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"sketchlog.io/operator/reconcile/internal/fields"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/plan"
	"sketchlog.io/operator/render"
)

// routeLocks keep two clusters that come at once from both finding a route free.
var routeLocks = keymutex.NewHashed(1024)

// sendPublisher takes an item that has been dry-run.
func (a Applier) sendPublisher(ctx context.Context, item plan.Item) (*unstructured.Unstructured, error) {
	routes := render.RoutesOf(item.Result)
	if len(routes) > 0 {
		key := routes[0].Host
		routeLocks.LockKey(key)
		defer routeLocks.UnlockKey(key) //nolint:errcheck // it is always nil
	}
	if err := a.checkRoutesAreFree(ctx, item); err != nil {
		return nil, err
	}
	return a.send(ctx, item)
}

// checkRoutesAreFree fails if another cluster's publisher has a route that the item would gain.
// Two that overlap already are left so, and the cluster that came first is never refused.
func (a Applier) checkRoutesAreFree(ctx context.Context, item plan.Item) error {
	var own []render.Route
	if item.Live != nil {
		own = render.RoutesOf(item.Live)
	}
	routes := slices.DeleteFunc(render.RoutesOf(item.Result), func(route render.Route) bool { return slices.Contains(own, route) })
	selectors := sets.New[string]()
	for _, route := range routes {
		selectors.Insert(route.HostLabel(), render.WithoutHostLabels)
	}
	for _, selector := range sets.List(selectors) {
		options := metav1.ListOptions{LabelSelector: selector}
		others, err := a.Client.List(ctx, kube.ID{Kind: item.Kind}.Ref(), options)
		if kube.IsMissingRight(err) { // a Role reaches one namespace
			others, err = a.Client.List(ctx, item.ID.Ref(), options)
		}
		if err != nil {
			return err
		}
		for _, other := range others.Items {
			theirs := render.RoutesOf(&other)
			isTheirs := func(route render.Route) bool { return slices.ContainsFunc(theirs, route.Overlaps) }
			i := slices.IndexFunc(routes, isTheirs)
			if i >= 0 && kube.IDOf(&other) != item.ID && !slices.ContainsFunc(own, isTheirs) {
				return fmt.Errorf("%s already takes the requests for %s%s, and only one of the two would get them; give this cluster a host of its own",
					kube.IDOf(&other), cmp.Or(routes[i].Host, "*"), routes[i].Path)
			}
		}
	}
	return nil
}

var classPath = fieldpath.MakePathOrDie("spec", "ingressClassName")

func classOf(ingress *unstructured.Unstructured) string {
	class, _, _ := unstructured.NestedString(ingress.Object, "spec", "ingressClassName")
	return class
}

// withDefaultClass gives an Ingress whose class we stop rendering the one that a new Ingress would get. Kubernetes does so only at creation.
func (a Applier) withDefaultClass(ctx context.Context, item plan.Item) (plan.Item, error) {
	if item.Kind != kube.Ingress || item.Live == nil || classOf(item.Desired) != "" || !fields.OwnsPath(base(item), classPath) {
		return item, nil
	}
	// It has no rules, since a controller's webhook may refuse a second Ingress with ours.
	trial := item.Desired.DeepCopy()
	trial.SetName(item.ID.Name + "-new")
	backend := map[string]any{"service": map[string]any{"name": item.ID.Name, "port": map[string]any{"name": "http"}}}
	trial.Object["spec"] = map[string]any{"defaultBackend": backend}
	created, err := a.Client.TryCreate(ctx, item.ID.Ref(), trial)
	if err != nil {
		return item, fmt.Errorf("finding the default class: %w", err)
	}
	if classOf(created) != "" {
		// The takeover's patch sets it, so that no apply of ours owns it.
		item.TakenOver = fields.Release(base(item), classPath)
		err = unstructured.SetNestedField(item.TakenOver.Object, classOf(created), "spec", "ingressClassName")
	}
	return item, err
}
