package preview

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/diff"
	"sketchlog.io/operator/reconcile/internal/guard"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/plan"
	"sketchlog.io/operator/render"
)

// This file has the "!" lines of a diff. Package guard has those about pods and their events.

// effectsOf returns what an item does beyond changing fields.
func effectsOf(p plan.Plan, item plan.Item) (restarts int32, lines []string) {
	transition := p.Transition()
	switch {
	case item.Role == render.RoleServers:
		restarts = transition.Servers.Restarted()
		lines = append(transition.OfServers(), tokenEffects(item, p.Target.Token)...)
	case item.Role == render.RoleStore:
		restarts = transition.Store.Restarted()
		lines = transition.OfStore()
		if item.PodRefusal != nil {
			lines = []string{health.OneLine("stops the store, and then no request is answered, since its new pod is refused: " + item.PodRefusal.Error())}
		}
	case item.Role == render.RoleClaim && p.Seen.HadClaim():
		lines = []string{"the cluster has lost its claim, and this one is empty; only what a backup has copied comes back"}
	case item.Role == render.RoleNetworkPolicy && item.Action == diff.Deleted:
		lines = []string{"it no longer limits who can reach the servers"}
	case item.Role == render.RoleSettings:
		lines = append(restoreEffects(p), retentionEffects(p, item)...)
	case item.Role == render.RoleService && item.Action == diff.Configured:
		lines = addressesLost(item.Live, serviceSpec(item.Result).Type)
	}
	switch {
	case !p.AwaitsToken(item):
	case !item.Opens():
		lines = append(lines, "changed once no old pod is left, because the old pods ask for no token")
	case item.Role == render.RolePublisher:
		lines = append(lines, "created once no old pod is left, because the old pods ask for no token")
	default:
		lines = append(lines, "it stays a ClusterIP until no old pod is left, because the old pods ask for no token")
	}
	if item.Action == diff.Configured && item.Owner == "" && item.Hash == "" {
		lines = append(lines, "adopted in place; deleting the cluster will delete it")
	}
	return restarts, lines
}

func tokenEffects(servers plan.Item, token *crds.SecretRef) []string {
	had := servers.Workload().RequiresToken
	switch {
	case !servers.IsActive(), token == nil && !had, token != nil && had && *token == servers.Workload().Token:
		return nil
	case token == nil:
		return []string{"removes auth: anyone who can reach the servers can read, write and delete every stream"}
	}
	refusal := fmt.Sprintf("a client that does not send the token in key %s of Secret %s will be refused", token.Key, token.Name)
	if had {
		return []string{"changes auth: " + refusal}
	}
	return []string{"adds auth: " + refusal}
}

// retentionEffects takes the item of the ConfigMap, which has the value that is in force.
func retentionEffects(p plan.Plan, settings plan.Item) []string {
	days := p.Target.Spec.RetentionDays
	if settings.Live == nil && p.Seen.Claim.IsActive() {
		return []string{fmt.Sprintf("retentionDays is %d: a stream on the claim that has had no write for that long is deleted", days)}
	}
	if settings.Live == nil {
		return nil
	}
	text, _, _ := unstructured.NestedString(settings.Live.Object, "data", "SKETCHLOG_RETENTION_DAYS")
	before, err := strconv.ParseInt(text, 10, 64)
	switch {
	case err != nil: // an earlier release's
		return []string{fmt.Sprintf("retentionDays takes effect: a stream that is made from now on is deleted after %d days with no write", days)}
	case days < before:
		return []string{fmt.Sprintf("lowers retentionDays from %d to %d: a stream that has had no write for that long is deleted", before, days)}
	}
	return nil
}

func restoreEffects(p plan.Plan) []string {
	source := strings.Replace(p.Target.RestoreSource, " ", ", as it was at ", 1)
	switch {
	case p.Target.RestoreSource == p.Accepted.RestoreSource:
		return nil
	case source == "":
		return []string{"no stream changes; an empty claim will be filled only from this cluster's own copy"}
	case p.Seen.HasUsed(crds.StorageVolume):
		return []string{"restores nothing from " + source + ", since the cluster has data"}
	case p.Seen.Claim.IsActive():
		return []string{"restores nothing from " + source + " if the claim " + p.Seen.Claim.ID.Name + ", which exists, has data"}
	}
	return []string{"the new claim will be filled from " + source + ", unless an earlier cluster of this name began that way and has left its copy"}
}

func addressesLost(service *unstructured.Unstructured, newType corev1.ServiceType) (lines []string) {
	before := serviceSpec(service)
	if before.Type == corev1.ServiceTypeLoadBalancer && newType != before.Type {
		lines = append(lines, "the load balancer and its address go away")
	}
	for _, port := range before.Ports {
		if port.NodePort != 0 && newType == corev1.ServiceTypeClusterIP {
			lines = append(lines, fmt.Sprintf("node port %d (%s) goes away", port.NodePort, port.Name))
		}
	}
	return lines
}

func serviceSpec(service *unstructured.Unstructured) corev1.ServiceSpec {
	var typed corev1.Service
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(service.Object, &typed) // the server made it
	return typed.Spec
}

// OfDeletion says what Kubernetes would collect after a cluster, and what would stay.
func OfDeletion(snapshot observe.Snapshot) diff.Cluster {
	cluster := snapshot.Cluster
	own := diff.Object{Kind: crds.Kind, Name: cluster.Name, Action: diff.Deleted}
	decoded, err := cluster.Decode(cluster.Spec())
	if err == nil && decoded.Spec.KeepsData() {
		own.Consequences = append(own.Consequences, "keepData does not hold back a deletion")
	}
	var claims []string
	var objects []diff.Object
	for _, found := range slices.Concat(snapshot.Children, []observe.Object{snapshot.Claim}, snapshot.Leftovers) {
		object := diff.Object{Kind: found.Kind, Name: found.ID.Name, Action: diff.Deleted}
		switch {
		case kube.IsMissingRight(found.Unreadable):
			objects = append(objects, diff.Object{Kind: found.Kind, Name: found.ID.Name, Action: diff.Unknown, Unchecked: unreadable})
		case found.IsActive() && found.Kind == kube.Claim:
			claims = append(claims, plan.DescribeClaim(found))
		case found.IsActive() && found.Owner == cluster.UID:
			object.Consequences = effectsOfDeletion(snapshot, found)
			objects = append(objects, object)
		}
	}
	if claims != nil {
		own.Consequences = append(own.Consequences, "leaves "+strings.Join(claims, ", ")+
			", whose streams only a cluster of this name would serve again; to move them to another, back up before the deletion")
	}
	return diff.Cluster{Namespace: cluster.Namespace, Name: cluster.Name, Deleted: true, Objects: append([]diff.Object{own}, objects...)}
}

func effectsOfDeletion(snapshot observe.Snapshot, child observe.Object) []string {
	workload := child.Workload()
	holds := guard.Nowhere
	switch {
	case child.Role == render.RoleService:
		return addressesLost(snapshot.Live[child.ID], corev1.ServiceTypeClusterIP)
	case child.Role == render.RoleServers && workload.InMemory:
		holds = guard.InMemory
	case child.Role == render.RoleStore && !workload.MountsClaim:
		holds = guard.OnEmptyDir
	case child.Role == render.RoleStore && snapshot.Claim.IsActive():
		holds = guard.OnClaim
	}
	return guard.OfDeletion(min(workload.Wanted, workload.Pods), holds, workload.CopyURL)
}
