package reconcile

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/guard"
	"sketchlog.io/operator/reconcile/internal/plan"
	"sketchlog.io/operator/reconcile/internal/reshard"
	"sketchlog.io/operator/render"
)

// This file has the "!" lines of a diff. Package guard has those about pods and their events.

// effectsOf returns what a step does beyond changing fields. A step that updates needs its Result.
func effectsOf(p plan.Plan, step plan.Step) (restarts int32, lines []string) {
	say := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	switch servers := p.Servers().ID; {
	case step.Temporary:
		say("temporary: once %s has rolled out, it adopts and stops %s with no owner, and is deleted", servers, guard.Pods(int32(len(p.StrayPods()))))
	case step.Action == plan.Deleted && step.Row.PruneAfterRollout:
		say("deleted once %s has rolled out", servers)
	case step.Action == plan.Deleted && step.Row.Role == render.RoleNetworkPolicy:
		say("it no longer limits who can reach the servers")
	case step.Row.Role == render.RolePublisher && p.AwaitsAuth(step):
		say("created once no old pod is left, because the old pods ask for no token")
	case step.Action == plan.Replaced && step.KeepsPods():
		say("the StatefulSet is replaced, because its claim template cannot change; the new one takes over its pods")
	case step.Action == plan.Replaced:
		say("the StatefulSet is replaced, because its claim template cannot change; its pods all stop together")
	case step.Row.Role == render.RoleSettings && step.Writes():
		lines = restoreChange(restoreSource(step.Live), restoreSource(step.Desired), step.Live == nil)
	case step.Action == plan.Configured && step.Row.Role == render.RoleService:
		lines = addressesLost(serviceSpec(step.Live), serviceSpec(step.Result))
		if p.AwaitsAuth(step) {
			say("it stays a ClusterIP until no old pod is left, because the old pods ask for no token")
		}
		if p.SelectorOfOldServers() != nil {
			say("clients stay on the old servers until the new ones are up")
		}
	}
	if step.Wanted() && step.Row.RunsServers {
		lines = append(lines, moveLines(p.Observed.Cluster.Status.Accepted.Move, p.Target.Move())...)
	}
	for _, verdict := range p.Verdicts(step) {
		restarts, lines = restarts+verdict.Restarted, append(lines, verdict.Consequences()...)
	}
	if step.Action == plan.Configured && step.Current.Owner == "" && step.Current.AppliedHash == "" {
		say("adopted in place; deleting the cluster will delete it")
	}
	return restarts, lines
}

func moveLines(underWay, move crds.Move) (lines []string) {
	switch {
	case move.Step == "":
		return nil
	case underWay.Step != "" && move.To == underWay.From:
		return []string{"cancels the resharding " + reshard.Describe(underWay) + "; any streams that have moved go back"}
	case underWay.Step != "" && move.To != underWay.To:
		lines = append(lines, "waits until the resharding "+reshard.Describe(underWay)+" has ended")
		move.From = underWay.To
	case move.From == move.To:
		return []string{"uses the number of shards that the saved streams were written with; no stream moves"}
	}
	if max(move.From, move.To) == 1 {
		return append(lines, "reshards "+reshard.Describe(move)+"; no stream moves")
	}
	return append(lines, "reshards "+reshard.Describe(move)+" while the servers run; requests for a stream that moves will wait, usually for a few seconds")
}

// restoreSource reads spec.restoreFrom back from the servers' ConfigMap.
func restoreSource(settings *unstructured.Unstructured) string {
	if settings == nil {
		return ""
	}
	data, _, _ := unstructured.NestedStringMap(settings.Object, "data")
	if time := data["SKETCHLOG_RESTORE_TIME"]; time != "" {
		return data["SKETCHLOG_RESTORE_URL"] + ", as it was at " + time
	}
	return data["SKETCHLOG_RESTORE_URL"]
}

func restoreChange(before, after string, isNew bool) []string {
	switch {
	case before == after:
		return nil
	case after == "":
		return []string{"no stream changes; an empty claim will be filled only from this cluster's own copy"}
	case isNew:
		return []string{"empty claims will be filled from " + after}
	}
	return []string{"no stream changes; only a server that has never had data will be filled from " + after}
}

func addressesLost(before, after corev1.ServiceSpec) (lines []string) {
	if before.Type == corev1.ServiceTypeLoadBalancer && after.Type != before.Type {
		lines = append(lines, "the load balancer and its address go away")
	}
	for _, port := range before.Ports {
		if port.NodePort != 0 && after.Type == corev1.ServiceTypeClusterIP {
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
