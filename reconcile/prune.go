package reconcile

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/guard"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/plan"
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
	decoded, err := cluster.Decode(cluster.Spec())
	if err == nil && decoded.Spec.KeepsData() {
		own.Consequences = append(own.Consequences, "keepData does not hold back a deletion")
	}
	var claims []string
	for _, object := range append([]observe.Child{observed.Claim}, observed.Leftovers...) {
		if object.ID.Kind == kube.Claim && (object.Active() || object.ID != observed.Claim.ID) {
			claims = append(claims, plan.DescribeClaim(object))
		}
	}
	if len(claims) > 0 {
		own.Consequences = append(own.Consequences, "leaves "+strings.Join(claims, ", ")+", whose streams only a cluster of this name would serve again; "+
			"to move them to another, back up before the deletion")
	}
	d := Diff{Namespace: cluster.Namespace, Name: cluster.Name, Deleted: true, Objects: []ObjectDiff{own}}
	for _, child := range slices.Concat(observed.Children, observed.Leftovers) {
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
func effectsOfDeletion(observed observe.Snapshot, child observe.Child) []string {
	if child.Row.Role == render.RoleService {
		return addressesLost(serviceSpec(child.Live), corev1.ServiceSpec{Type: corev1.ServiceTypeClusterIP})
	}
	if !child.Row.IsWorkload() {
		return nil
	}
	workload := child.Current.Workload
	pod := render.PodTemplate(child.Live)
	holds := guard.Nothing
	switch {
	case child.Row.Role == render.RoleServers && observe.KeepsStreamsInMemory(pod):
		holds = guard.InMemory
	case child.Row.Role == render.RoleServers:
	case workload.MountsClaim && (observed.Claim.Active() || observed.Claim.Unavailable != nil):
		holds = guard.OnClaim
	case !workload.MountsClaim:
		holds = guard.OnEmptyDir
	}
	return guard.OfDeletion(min(workload.Wanted, workload.Pods), holds, observe.BackupURL(pod.Spec))
}
