// Package read asks the API server. Nothing here comes from a cache.
package read

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"sketchlog.io/operator/reconcile/internal/earlier"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

// Reader has the requests that only read.
type Reader struct{ Client *kube.Client }

// Clusters returns those of some namespaces, or with "" of all, whose labels match.
func (r Reader) Clusters(ctx context.Context, namespaces []string, selector string) (clusters []*observe.Cluster, err error) {
	add := func(object metav1.Object) {
		clusters = append(clusters, observe.NewCluster(object.(*unstructured.Unstructured)))
	}
	for _, namespace := range namespaces {
		_, err = r.Client.Each(ctx, kube.ID{Kind: kube.Cluster, Namespace: namespace}, metav1.ListOptions{LabelSelector: selector}, add)
		if err != nil {
			return nil, fmt.Errorf("listing sketchlogclusters: %w", err)
		}
	}
	return clusters, nil
}

// Cluster returns nil if there is none, or if the selector leaves it out.
func (r Reader) Cluster(ctx context.Context, id kube.ID, selector labels.Selector) (*observe.Cluster, error) {
	object, err := r.Client.Get(ctx, id.Ref())
	if apierrors.IsNotFound(err) || err == nil && !selector.Matches(labels.Set(object.GetLabels())) {
		return nil, nil
	}
	if err != nil {
		return nil, id.Wrap(err)
	}
	return observe.NewCluster(object), nil
}

// Snapshot reads all that a cluster has. The cache's overview, which may be nil, spares the questions about
// what is hardly ever there: a new cluster's children, whose creation fails if the name is taken, and leftovers.
func (r Reader) Snapshot(ctx context.Context, cluster *observe.Cluster, cached *observe.Overview) (s observe.Snapshot, err error) {
	s.Overview = observe.NewOverview(cluster, nil, nil)
	s.Live = map[kube.ID]*unstructured.Unstructured{}
	isNew := cached != nil && cached.IsNew()
	mayHaveLeftovers := cached == nil || len(cached.Leftovers) > 0
	decoded, _ := cluster.Decode(cluster.Spec()) // an invalid spec asks for nothing
	for i, row := range observe.Rows {
		mayExist := !isNew
		switch {
		case earlier.IsSign(row):
			mayExist = mayHaveLeftovers
		case row.Optional: // its API may be missing, so one that is wanted is always asked about
			mayExist = decoded != nil && row.IsWanted(decoded.Spec) || s.InInventory(row.Kind) || cached != nil && cached.Children[i].Exists
		}
		if !mayExist {
			continue
		}
		if err := r.addObject(ctx, &s, &observe.Rows[i]); err != nil {
			return s, err
		}
	}

	// By a list, which needs no right beyond that of the watch. A namespace may have thousands of stores' claims.
	err = r.addClaims(ctx, &s, metav1.ListOptions{FieldSelector: "metadata.name=" + s.Claim.ID.Name})
	if err == nil && mayHaveLeftovers {
		err = r.addClaims(ctx, &s, metav1.ListOptions{LabelSelector: "app.kubernetes.io/component!=store"})
	}
	// With a claim, a new cluster may be one that is being restored, whose pod is there already.
	if err == nil && (!isNew || s.Claim.Exists) {
		err = r.addPods(ctx, &s)
	}
	if err == nil && s.NeedsUpgrade() {
		s.Earlier, err = r.earlier(ctx, cluster)
	}
	return s, err
}

func (r Reader) addObject(ctx context.Context, s *observe.Snapshot, row *render.Child) error {
	id := kube.ID{Kind: row.Kind, Namespace: s.Cluster.Namespace, Name: row.Name(s.Cluster.Name)}
	live, err := r.Client.Get(ctx, id.Ref())
	switch {
	case err == nil:
		s.Live[id] = live
		s.Set(observe.SummarizeLive(live))
	case row.Optional && (kube.IsMissingAPI(err) || kube.IsMissingRight(err)):
		s.Set(observe.Object{Child: row, ID: id, Unreadable: err})
	case !apierrors.IsNotFound(err):
		return id.Wrap(err)
	}
	return nil
}

func (r Reader) addClaims(ctx context.Context, s *observe.Snapshot, options metav1.ListOptions) error {
	list, err := r.Client.List(ctx, s.Claim.ID.Ref(), options)
	if err != nil {
		return fmt.Errorf("listing claims: %w", err)
	}
	for _, live := range list.Items {
		id := kube.IDOf(&live)
		_, cluster := observe.RowOf(id)
		if cluster == s.Cluster.Name && s.Live[id] == nil {
			s.Live[id] = &live
			s.Set(observe.SummarizeLive(&live))
		}
	}
	return nil
}

// addPods lists twice, because the Python operator's servers have only the label of their Deployment's selector.
func (r Reader) addPods(ctx context.Context, s *observe.Snapshot) error {
	var summaries []observe.Pod
	s.LivePods = map[string]*corev1.Pod{}
	for _, selector := range []labels.Set{ourPods(s.Cluster), {observe.ClusterLabel: s.Cluster.Name}} {
		pods, err := list[corev1.Pod](ctx, r, kube.Pod, s.Cluster, selector)
		if err != nil {
			return err
		}
		for _, pod := range pods {
			if s.LivePods[pod.Name] == nil {
				s.LivePods[pod.Name] = &pod
				summaries = append(summaries, observe.SummarizePod(s.Cluster.Name, &pod))
			}
		}
	}
	s.SetPods(summaries)
	return nil
}

// earlier reads the pods after their workloads, so that none can come unseen.
func (r Reader) earlier(ctx context.Context, cluster *observe.Cluster) (found earlier.Found, err error) {
	found.Cluster = cluster.Name
	ours := labels.Set{observe.ManagedByLabel: kube.FieldManager, observe.ClusterLabel: cluster.Name}
	for _, kind := range earlier.Kinds {
		objects, err := r.Client.List(ctx, kube.ID{Kind: kind, Namespace: cluster.Namespace}.Ref(), metav1.ListOptions{LabelSelector: ours.String()})
		isOptional := slices.ContainsFunc(observe.Rows, func(row render.Child) bool { return row.Kind == kind && row.Optional })
		if isOptional && (kube.IsMissingAPI(err) || kube.IsMissingRight(err)) {
			continue
		}
		if err != nil {
			return found, fmt.Errorf("listing the kind %s: %w", kind, err)
		}
		for _, object := range objects.Items {
			_, whyForeign := observe.Ownership(cluster.Name, &object)
			if whyForeign == "" {
				found.Objects = append(found.Objects, &object)
			}
		}
	}
	found.Pods, err = list[corev1.Pod](ctx, r, kube.Pod, cluster, ourPods(cluster))
	if err != nil {
		return found, err
	}
	claims, err := list[corev1.PersistentVolumeClaim](ctx, r, kube.Claim, cluster, nil)
	found.Claims = slices.DeleteFunc(claims, func(claim corev1.PersistentVolumeClaim) bool {
		owner, _, _ := render.ParseClaimName(claim.Name)
		return owner != cluster.Name
	})
	return found, err
}

// Diagnose returns an unready pod with the reason that the kubelet's Events give, or as it is if they give none.
func (r Reader) Diagnose(ctx context.Context, namespace string, pod observe.Pod) (observe.Pod, error) {
	// Until a pod runs, any later Event means that it has got past a failure.
	about := fields.Set{"involvedObject.uid": string(pod.UID)}
	if pod.Running {
		about["reason"] = "Unhealthy"
	}
	latest := &corev1.Event{LastTimestamp: metav1.NewTime(pod.Since)}
	if pod.WasReady {
		latest.LastTimestamp.Time = pod.Since.Add(-observe.ProbeFailures)
	}
	of := kube.ID{Kind: kube.Event, Namespace: namespace}
	_, err := r.Client.Each(ctx, of, metav1.ListOptions{FieldSelector: about.String()}, func(object metav1.Object) {
		event := object.(*corev1.Event)
		if !event.LastTimestamp.Before(&latest.LastTimestamp) {
			latest = event
		}
	})
	if latest.Type != corev1.EventTypeWarning {
		return pod, err
	}
	return pod.DiagnosedBy(latest), err
}

func ourPods(cluster *observe.Cluster) labels.Set {
	return labels.Set{observe.ManagedByLabel: kube.FieldManager, observe.InstanceLabel: cluster.Name}
}

func list[T any](ctx context.Context, r Reader, kind string, cluster *observe.Cluster, selector labels.Set) (all []T, err error) {
	of := kube.ID{Kind: kind, Namespace: cluster.Namespace}
	_, err = r.Client.Each(ctx, of, metav1.ListOptions{LabelSelector: selector.String()}, func(object metav1.Object) {
		all = append(all, *any(object).(*T))
	})
	if err != nil {
		return nil, fmt.Errorf("listing the kind %s: %w", kind, err)
	}
	return all, nil
}
