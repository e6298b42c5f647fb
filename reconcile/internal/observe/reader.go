package observe

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/render"
)

// Reader answers from the cache where it can, and otherwise asks the API server.
type Reader struct {
	Client *kube.Client
	Cache  *Cache // may be nil
}

// ListClusters asks the server for the clusters of a scope.
func (r Reader) ListClusters(ctx context.Context, scope Scope) ([]*Cluster, error) {
	var clusters []*Cluster
	for _, namespace := range scope.Namespaces {
		_, err := newSource(r.Client, kube.Cluster, namespace, scope.Selector).each(ctx, r.Client.RequestTimeout, func(object metav1.Object) {
			clusters = append(clusters, NewCluster(object.(*unstructured.Unstructured)))
		})
		if err != nil {
			return nil, err
		}
	}
	return clusters, nil
}

// GetCluster asks the server for one cluster. It is nil if there is none, or if the selector leaves it out.
func (r Reader) GetCluster(ctx context.Context, id kube.ID, selector labels.Selector) (*Cluster, error) {
	object, err := r.Client.Find(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", id, err)
	}
	if object == nil || !selector.Matches(labels.Set(object.GetLabels())) {
		return nil, nil
	}
	return NewCluster(object), nil
}

// Snapshot returns a cluster with its children and claim. It asks the API server only for what the cache lacks.
func (r Reader) Snapshot(ctx context.Context, cluster *Cluster, skipCache bool) (Snapshot, error) {
	snapshot := Empty(cluster)
	var missed, missedOptional []kube.ID
	fromCache := func(child Child) Child {
		child, known := r.Cache.child(cluster.Key, child)
		switch {
		case known && !skipCache:
		case child.Row.Optional:
			missedOptional = append(missedOptional, child.ID)
		default:
			missed = append(missed, child.ID)
		}
		return child
	}
	for i, child := range snapshot.Children {
		snapshot.Children[i] = fromCache(child)
	}
	snapshot.Claim = fromCache(snapshot.Claim)
	snapshot.unready, _ = r.Cache.unreadyPods(cluster.Key)

	snapshot, err := r.Read(ctx, snapshot, Reading{Objects: missed})
	if err != nil {
		return Snapshot{}, err
	}
	snapshot.Leftovers, err = r.leftovers(ctx, cluster, skipCache)
	if err != nil {
		return Snapshot{}, err
	}
	// Ask about an optional child only if there is a sign of one.
	missedOptional = slices.DeleteFunc(missedOptional, func(id kube.ID) bool {
		return !snapshot.InInventory(id.Kind) && snapshot.Child(id).Current == nil
	})
	return r.Read(ctx, snapshot, Reading{Objects: missedOptional})
}

// Reading names what to take from the API server, and not from the cache.
type Reading struct {
	Objects []kube.ID // children, or the claim
	Pods    bool
}

// Read returns a copy of the snapshot with those parts read in full. It reads nothing twice.
func (r Reader) Read(ctx context.Context, snapshot Snapshot, reading Reading) (Snapshot, error) {
	for _, id := range reading.Objects {
		if snapshot.Child(id).Fetched {
			continue
		}
		child, err := r.fetch(ctx, snapshot.Child(id))
		if err != nil {
			return Snapshot{}, err
		}
		snapshot = snapshot.With(child)
	}
	if !reading.Pods || snapshot.PodsListed {
		return snapshot, nil
	}
	listed, err := r.withPods(ctx, snapshot)
	if kube.IsMissingRight(err) {
		return snapshot, nil
	}
	if err != nil {
		return Snapshot{}, fmt.Errorf("listing pods: %w", err)
	}
	return listed, nil
}

func (r Reader) fetch(ctx context.Context, cached Child) (_ Child, err error) {
	child := Child{Row: cached.Row, ID: cached.ID, Fetched: true}
	isClaim := child.ID.Kind == kube.Claim
	if isClaim {
		child.Live, err = r.findClaim(ctx, child.ID)
	} else {
		child.Live, err = r.Client.Get(ctx, child.ID.Ref())
	}
	switch {
	case err == nil:
		child.Current, err = Summarize(child.Live)
	case child.Row.Optional && kube.IsMissingAPI(err), (child.Row.Optional || isClaim) && kube.IsMissingRight(err):
		child.Unavailable = err
		return child, nil
	case apierrors.IsNotFound(err):
		return child, nil
	}
	if err != nil {
		return child, fmt.Errorf("%s: %w", child.ID, err)
	}
	r.Cache.RememberChild(child.ID, child.Current)
	return child, nil
}

// findClaim lists by name, which needs no right beyond that of the watch. It returns nil if there is no such claim.
func (r Reader) findClaim(ctx context.Context, id kube.ID) (*unstructured.Unstructured, error) {
	found, err := r.Client.List(ctx, id.Ref(), metav1.ListOptions{FieldSelector: "metadata.name=" + id.Name})
	if err != nil {
		return nil, err
	}
	r.Cache.foundClaims(id.Namespace)
	if len(found.Items) == 0 {
		return nil, nil
	}
	return &found.Items[0], nil
}

func (r Reader) withPods(ctx context.Context, snapshot Snapshot) (Snapshot, error) {
	cluster := snapshot.Cluster.Key
	pods, err := r.listPods(ctx, cluster.Namespace, ourPods(cluster.Name))
	if err != nil {
		return snapshot, err
	}
	snapshot.unready = unreadyAmong(pods)

	// The Python operator's pods have only the label of their Deployment's selector.
	servers := snapshot.ByRole(render.RoleServers)
	listed := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return roleOf(pod) != render.RoleServers || pod.DeletionTimestamp != nil })
	if servers.Active() && int(servers.Current.Workload.Pods) > len(listed) {
		selected, err := r.listPods(ctx, cluster.Namespace, labels.Set{ClusterLabel: cluster.Name})
		if err != nil {
			return snapshot, err
		}
		pods = append(pods, selected...)
		slices.SortFunc(pods, func(a, b *corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
		pods = slices.CompactFunc(pods, func(a, b *corev1.Pod) bool { return a.Name == b.Name })
	}

	snapshot.PodsListed = true
	for _, pod := range pods {
		snapshot.Pods = append(snapshot.Pods, newPod(pod))
	}
	return snapshot, nil
}

// UnreadyPods returns a cluster's pods that are not ready.
func (r Reader) UnreadyPods(ctx context.Context, cluster Key) ([]*UnreadyPod, error) {
	cached, known := r.Cache.unreadyPods(cluster)
	if known {
		return cached, nil
	}
	pods, err := r.listPods(ctx, cluster.Namespace, ourPods(cluster.Name))
	return unreadyAmong(pods), err
}

func ourPods(cluster string) labels.Set {
	return labels.Set{managedByLabel: kube.FieldManager, instanceLabel: cluster}
}

func (r Reader) listPods(ctx context.Context, namespace string, selector labels.Set) (pods []*corev1.Pod, err error) {
	_, err = newSource(r.Client, kube.Pod, namespace, selector.String()).each(ctx, r.Client.RequestTimeout, func(object metav1.Object) {
		pods = append(pods, object.(*corev1.Pod))
	})
	return pods, err
}
