package observe

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"sketchlog.io/operator/reconcile/internal/earlier"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/render"
)

// NeedsUpgrade reports a sign that package earlier has something to do.
func (s Snapshot) NeedsUpgrade() bool {
	all := append([]Child{s.ByRole(render.RoleServers), s.Claim}, s.Leftovers...)
	return slices.ContainsFunc(all, func(child Child) bool { return child.Current != nil && child.Current.NeedsUpgrade })
}

// SpentClaims returns the claims that nothing uses, since the store has taken in their streams.
func (s Snapshot) SpentClaims() (names []string) {
	for _, child := range s.Leftovers {
		if child.ID.Kind == kube.Claim && !child.Current.NeedsUpgrade {
			names = append(names, child.ID.Name)
		}
	}
	return names
}

// leftovers returns the cluster's objects under names that only an earlier release gives.
func (r Reader) leftovers(ctx context.Context, cluster *Cluster, skipCache bool) (found []Child, err error) {
	for i := range leftoverRows {
		sign, known := r.Cache.child(cluster.Key, childOf(cluster, &leftoverRows[i]))
		if !known || skipCache {
			sign, err = r.fetch(ctx, sign)
		}
		if err != nil {
			return nil, err
		}
		if sign.Current != nil && !sign.Foreign() {
			summary := *sign.Current
			summary.NeedsUpgrade = true
			sign.Current = &summary
			found = append(found, sign)
		}
	}

	claims, known := r.cachedClaims(cluster)
	if !known || skipCache {
		claims, err = r.listOtherClaims(ctx, cluster)
	}
	if err != nil && !kube.IsMissingRight(err) {
		return nil, fmt.Errorf("listing claims: %w", err)
	}
	slices.SortFunc(claims, func(a, b Child) int { return strings.Compare(a.ID.Name, b.ID.Name) })
	return append(found, claims...), nil
}

func (r Reader) cachedClaims(cluster *Cluster) (claims []Child, known bool) {
	names, known := r.Cache.claimNames(cluster.Key)
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return !earlier.IsClaim(name) }) {
		claim, _ := r.Cache.child(cluster.Key, claimNamed(cluster, name))
		if claim.Current == nil {
			return nil, false
		}
		claims = append(claims, claim)
	}
	return claims, known
}

// listOtherClaims leaves out those of stores, of which a namespace may have thousands.
func (r Reader) listOtherClaims(ctx context.Context, cluster *Cluster) (claims []Child, err error) {
	source := childSource(r.Client, cluster.Namespace, claimRow)
	source.selector = componentLabel + "!=store"
	_, err = source.each(ctx, r.Client.RequestTimeout, func(object metav1.Object) {
		claim := claimNamed(cluster, object.GetName())
		owner, _ := clusterOf(claim.ID)
		if owner == cluster.Key && earlier.IsClaim(claim.ID.Name) {
			claim.Current = summarize(cluster.Name, object)
			claims = append(claims, claim)
		}
	})
	return claims, err
}

// FindEarlier asks the API server for all that an upgrade goes by.
func (r Reader) FindEarlier(ctx context.Context, cluster *Cluster) (earlier.Found, error) {
	found := earlier.Found{Cluster: cluster.Name}
	ours := metav1.ListOptions{LabelSelector: labels.Set{managedByLabel: kube.FieldManager, ClusterLabel: cluster.Name}.String()}
	for _, kind := range earlier.Kinds {
		list, err := r.Client.List(ctx, kube.ID{Kind: kind, Namespace: cluster.Namespace}.Ref(), ours)
		isOptional := slices.ContainsFunc(table, func(row render.Child) bool { return row.Kind == kind && row.Optional })
		if isOptional && (kube.IsMissingAPI(err) || kube.IsMissingRight(err)) {
			continue
		}
		if err != nil {
			return found, fmt.Errorf("listing %s: %w", kind, err)
		}
		for i := range list.Items {
			_, foreign := ownership(cluster.Name, &list.Items[i])
			if foreign == "" {
				found.Objects = append(found.Objects, &list.Items[i])
			}
		}
	}

	pods, err := r.listPods(ctx, cluster.Namespace, ourPods(cluster.Name))
	if err != nil {
		return found, fmt.Errorf("listing pods: %w", err)
	}
	for _, pod := range pods {
		found.Pods = append(found.Pods, *pod)
	}
	_, err = childSource(r.Client, cluster.Namespace, claimRow).each(ctx, r.Client.RequestTimeout, func(object metav1.Object) {
		owner, _ := clusterOf(claimNamed(cluster, object.GetName()).ID)
		if owner == cluster.Key {
			found.Claims = append(found.Claims, *object.(*corev1.PersistentVolumeClaim))
		}
	})
	if err != nil {
		return found, fmt.Errorf("listing claims: %w", err)
	}
	return found, nil
}
