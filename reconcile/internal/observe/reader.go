package observe

import (
	"context"
	"fmt"
	"slices"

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
		_, err := clusterSource(r.Client, namespace, scope.Selector).each(ctx, r.Client.RequestTimeout, func(object metav1.Object) {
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

// Snapshot returns a cluster with its children and claims. It asks the API server only for what the cache lacks.
func (r Reader) Snapshot(ctx context.Context, cluster *Cluster, skipCache bool) (Snapshot, error) {
	snapshot := Empty(cluster).withRows(r.Cache.rowsInUse(cluster.Key))
	var missed, missedOptional Reading
	var known bool
	for i, child := range snapshot.Children {
		switch snapshot.Children[i], known = r.Cache.child(cluster.Key, child); {
		case known && !skipCache:
		case child.Row.Optional:
			missedOptional.Children = append(missedOptional.Children, child.ID)
		default:
			missed.Children = append(missed.Children, child.ID)
		}
	}
	snapshot.unready, _ = r.Cache.unreadyPods(cluster.Key)
	snapshot.Claims, known, snapshot.ClaimsErr = r.Cache.claimsOf(cluster.Key)
	slices.SortFunc(snapshot.Claims, byOrdinal)
	missed.Claims = skipCache || !known
	snapshot, err := r.Read(ctx, snapshot, missed)
	if err == nil && snapshot.ByRole(render.RoleService).Fetched {
		snapshot, err = r.readSurplusShards(ctx, snapshot)
	}
	if err != nil {
		return snapshot, err
	}
	// Ask about an optional child only if there is a sign of one.
	missedOptional.Children = slices.DeleteFunc(missedOptional.Children, func(id kube.ID) bool {
		return !snapshot.InInventory(id.Kind) && snapshot.Child(id).Current == nil
	})
	return r.Read(ctx, snapshot, missedOptional)
}

// readSurplusShards finds, with no cache, the Services of shards that a cluster had before.
func (r Reader) readSurplusShards(ctx context.Context, snapshot Snapshot) (_ Snapshot, err error) {
	for more := snapshot.ByRole(render.RoleRouter).Current != nil; more && len(snapshot.Children) < len(table); {
		snapshot = snapshot.withRows(len(snapshot.Children) + 1)
		next := snapshot.Children[len(snapshot.Children)-1].ID
		if snapshot, err = r.Read(ctx, snapshot, Reading{Children: []kube.ID{next}}); err != nil {
			return snapshot, err
		}
		more = snapshot.Child(next).Current != nil
	}
	return snapshot, nil
}

// Reading names what to take from the API server, and not from the cache.
type Reading struct {
	Children     []kube.ID
	Pods, Claims bool
}

// Read returns a copy of the snapshot with those parts read in full. It reads nothing twice.
func (r Reader) Read(ctx context.Context, snapshot Snapshot, reading Reading) (_ Snapshot, err error) {
	for _, id := range reading.Children {
		if child := snapshot.Child(id); !child.Fetched {
			if child, err = r.fetch(ctx, child); err != nil {
				return Snapshot{}, fmt.Errorf("%s: %w", id, err)
			}
			snapshot = snapshot.With(child)
		}
	}
	// Pods come before claims, so that no pod is listed whose claim had not been made yet.
	if reading.Pods && !snapshot.PodsListed {
		snapshot.Pods, snapshot.unready, err = r.listPods(ctx, snapshot.Cluster.Key)
		if snapshot.PodsListed = err == nil; err != nil && !kube.IsMissingRight(err) {
			return Snapshot{}, fmt.Errorf("listing pods: %w", err)
		}
	}
	if reading.Claims && !snapshot.claimsListed {
		snapshot.Claims, snapshot.ClaimsErr = r.listClaims(ctx, snapshot.Cluster.Key)
		if snapshot.claimsListed = true; snapshot.ClaimsErr != nil && !apierrors.IsForbidden(snapshot.ClaimsErr) {
			return Snapshot{}, fmt.Errorf("listing claims: %w", snapshot.ClaimsErr)
		}
	}
	return snapshot, nil
}

func (r Reader) fetch(ctx context.Context, cached Child) (_ Child, err error) {
	child := Child{Row: cached.Row, ID: cached.ID, Fetched: true}
	switch child.Live, err = r.Client.Get(ctx, child.ID.Ref()); {
	case err == nil:
		child.Current, err = SummarizeUnstructured(child.Live)
	case child.Row.Optional && (kube.IsMissingAPI(err) || kube.IsMissingRight(err)):
		child.Unavailable, err = err, nil
	case apierrors.IsNotFound(err):
		err = nil
	}
	r.Cache.RememberChild(child.ID, child.Current)
	return child, err
}

func (r Reader) listClaims(ctx context.Context, cluster Key) (claims []*Claim, err error) {
	_, err = claimSource(r.Client, cluster.Namespace).each(ctx, r.Client.RequestTimeout, func(object metav1.Object) {
		if key, claim := newClaim(object.(*corev1.PersistentVolumeClaim)); key == cluster {
			claims = append(claims, claim)
		}
	})
	if err == nil && r.Cache != nil {
		r.Cache.of(cluster.Namespace).claims.wake()
	}
	slices.SortFunc(claims, byOrdinal)
	return claims, err
}

func byOrdinal(a, b *Claim) int { return int(a.Ordinal - b.Ordinal) }

// UnreadyPods returns a cluster's pods that are not ready.
func (r Reader) UnreadyPods(ctx context.Context, cluster Key) ([]*UnreadyPod, error) {
	if pods, known := r.Cache.unreadyPods(cluster); known {
		return pods, nil
	}
	_, pods, err := r.listPods(ctx, cluster)
	return pods, err
}

func (r Reader) listPods(ctx context.Context, cluster Key) (all []Pod, unready []*UnreadyPod, err error) {
	_, err = podSource(r.Client, cluster.Namespace, cluster.Name).each(ctx, r.Client.RequestTimeout, func(object metav1.Object) {
		pod := object.(*corev1.Pod)
		all = append(all, newPod(pod))
		if summary := newUnreadyPod(pod); summary != nil {
			unready = append(unready, summary)
		}
	})
	return all, unready, err
}
