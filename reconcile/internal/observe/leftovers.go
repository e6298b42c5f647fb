package observe

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/reconcile/internal/earlier"
	"sketchlog.io/operator/reconcile/internal/kube"
)

// leftovers returns the cluster's objects under names that only an earlier release gives. Of a claim it knows only the name.
func (r Reader) leftovers(ctx context.Context, cluster *Cluster, skipCache bool) (found []Child, err error) {
	for i := range leftoverRows {
		workload, known := r.Cache.child(cluster.Key, childOf(cluster, &leftoverRows[i]))
		if !known || skipCache {
			workload, err = r.fetch(ctx, workload)
		}
		if err != nil {
			return nil, err
		}
		if workload.Current != nil && !workload.Foreign() {
			found = append(found, workload)
		}
	}

	claims, known := r.Cache.claimNames(cluster.Key)
	if !known || skipCache {
		claims, err = r.listOtherClaims(ctx, cluster.Key)
	}
	if err != nil && !kube.IsMissingRight(err) {
		return nil, fmt.Errorf("listing claims: %w", err)
	}
	slices.Sort(claims)
	for _, name := range claims {
		if earlier.IsClaim(name) {
			found = append(found, claimNamed(cluster, name))
		}
	}
	return found, nil
}

// listOtherClaims leaves out those of stores, of which a namespace may have thousands.
func (r Reader) listOtherClaims(ctx context.Context, cluster Key) (names []string, err error) {
	claims := childSource(r.Client, cluster.Namespace, claimRow)
	claims.selector = componentLabel + "!=store"
	_, err = claims.each(ctx, r.Client.RequestTimeout, func(claim metav1.Object) {
		owner, _ := clusterOf(kube.ID{Kind: kube.Claim, Namespace: cluster.Namespace, Name: claim.GetName()})
		if owner == cluster {
			names = append(names, claim.GetName())
		}
	})
	return names, err
}
