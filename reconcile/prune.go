package reconcile

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/guard"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/plan"
	"sketchlog.io/operator/reconcile/internal/target"
	"sketchlog.io/operator/render"
)

// DiffPruned returns what deleting would do to each stored cluster that is not among keep, and
// writes nothing. It looks at those that match Config.Selector in a namespace, or with "" in all.
func (o *Operator) DiffPruned(ctx context.Context, namespace string, keep []*crds.SketchLogCluster) ([]Diff, error) {
	reader := observe.Reader{Client: o.client}
	stored, err := reader.ListClusters(ctx, observe.Scope{Namespaces: []string{namespace}, Selector: o.selector.String()})
	if apierrors.IsNotFound(err) { // with no CRD there are none
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("listing %s: %w", crds.Resource, err)
	}
	kept := map[observe.Key]bool{}
	for _, cluster := range keep {
		kept[o.keyOf(cluster)] = true
	}
	var diffs []Diff
	for _, cluster := range slices.DeleteFunc(stored, func(c *observe.Cluster) bool { return kept[c.Key] || c.Deleting }) {
		observed, err := reader.Snapshot(ctx, cluster, true)
		if err != nil {
			return nil, err
		}
		diffs = append(diffs, deletionDiff(observed))
	}
	return diffs, nil
}

func deletionDiff(observed observe.Snapshot) Diff {
	cluster := observed.Cluster
	own := ObjectDiff{Kind: crds.Kind, Name: cluster.Name, Action: string(plan.Deleted)}
	if decoded, err := cluster.Decode(cluster.Spec()); err == nil && decoded.Spec.KeepData {
		own.Consequences = append(own.Consequences, "keepData does not hold back a deletion")
	}
	if claims := slices.DeleteFunc(slices.Clone(observed.Claims), func(claim *observe.Claim) bool { return claim.Terminating }); len(claims) > 0 {
		own.Consequences = append(own.Consequences, "leaves "+plan.ListClaims(claims)+", whose streams only a cluster of this name would serve again; "+
			"to move them to another, back up before the deletion")
	}
	d := Diff{Namespace: cluster.Namespace, Name: cluster.Name, Deleted: true, Objects: []ObjectDiff{own}}
	for _, child := range observed.Children {
		object := ObjectDiff{Kind: child.ID.Kind, Name: child.ID.Name, Action: string(plan.Deleted)}
		if child.Active() && child.Current.Owner == cluster.UID {
			object.Consequences = effectsOfDeletion(observed, child)
			d.Objects = append(d.Objects, object)
		} else if kube.IsMissingRight(child.Unavailable) {
			object.Action, object.Unchecked = unknown, "no right to read it"
			d.Objects = append(d.Objects, object)
		}
	}
	return d
}

// effectsOfDeletion describes what goes with a child when Kubernetes collects it after its cluster, and what stays.
func effectsOfDeletion(observed observe.Snapshot, child observe.Child) (lines []string) {
	switch {
	case child.Row.Role == render.RoleService:
		lines = addressesLost(serviceSpec(child.Live), corev1.ServiceSpec{Type: corev1.ServiceTypeClusterIP})
	case child.Row.RunsServers:
		servers := render.ServersOf(child.Live, target.MaxStreamsIn(observed.ByRole(render.RoleSettings).Live))
		lines = guard.OfDeletion(servers, min(servers.Replicas, child.Current.Workload.Pods))
		if servers.Storage == render.Volume && observed.ClaimsErr != nil {
			lines = append(lines, "its claims stay, with their streams")
		}
	}
	return lines
}
