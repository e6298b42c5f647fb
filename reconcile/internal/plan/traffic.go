package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/reconcile/internal/guard"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/target"
	"sketchlog.io/operator/render"
)

// This file keeps clients on servers that work, and outsiders away from servers that lack auth.

// oldServers returns the workload that still answers clients while sharding is being added or removed.
func (p Plan) oldServers() (_ Step, found bool) {
	steps := p.Where(func(step Step) bool {
		return step.Row.RunsServers && step.Changes() && step.Active() && step.Current.Workload.Ready > 0 &&
			(render.ServersOf(step.Live, 0).Topology == render.Sharded) != p.shards()
	})
	return first(steps), len(steps) > 0
}

func (p Plan) shards() bool { return p.Target.Servers.Topology == render.Sharded }

// awaitRouter keeps a StatefulSet's own pods from becoming shards until a router runs, so that a bad
// routerImage leaves them as they are. Only with a durable server can it wait until the router is ready:
// any other must restart before a router takes it for a shard.
func awaitRouter(p Plan) hold {
	old, found := p.oldServers()
	routerRuns := slices.ContainsFunc(p.Observed.PodsOf(p.Observed.ByRole(render.RoleRouter).ID), func(pod observe.Pod) bool {
		return pod.Ready || pod.Running && !p.inForce.Servers.Durable
	})
	if found && old.Wanted() && p.Target.Servers.Shards > 0 && p.Observed.PodsListed && !routerRuns {
		return hold{steps: []Step{old}}
	}
	return hold{}
}

// awaitLaunchers keeps the headless Service as it is until every shard is durable. The others
// have no way to tell the routers that they are stopping but to drop out of it.
func awaitLaunchers(p Plan) hold {
	isStock := func(pod observe.Pod) bool { return !render.IsDurable(pod.Template.Spec) }
	if !p.shards() || !p.Target.Servers.Durable || !slices.ContainsFunc(p.Observed.PodsOf(p.Servers().ID), isStock) {
		return hold{}
	}
	return hold{steps: p.Where(func(step Step) bool { return step.Row.Role == render.RolePeers && step.Action == Configured })}
}

// SelectorOfOldServers returns what the Service must select until the old servers may go, or nil
// if it can have its own selector.
func (p Plan) SelectorOfOldServers() map[string]string {
	old, found := p.oldServers()
	if !found {
		return nil
	}
	isHeld := slices.ContainsFunc(p.Verdicts(old), func(v guard.Verdict) bool { return len(v.Held) > 0 })
	router := p.Observed.ByRole(render.RoleRouter)
	switch stays := old.Action == Deleted && (p.rollingOut() || isHeld) || len(awaitRouter(p).steps) > 0; {
	case stays && p.shards():
		return identifyingLabels(old.Live)
	case stays && router.Active():
		return identifyingLabels(router.Live)
	}
	return nil
}

// identifyingLabels select a workload's pods. The selector of the servers' Deployment would match the shards too.
func identifyingLabels(workload *unstructured.Unstructured) map[string]string {
	selector, _, _ := unstructured.NestedStringMap(workload.Object, "spec", "selector", "matchLabels")
	if kind, found := Pod(workload).Labels[observe.WorkloadLabel]; found {
		selector[observe.WorkloadLabel] = kind
	}
	return selector
}

// AwaitsAuth reports a step that would let outsiders reach a server that still runs without auth.
func (p Plan) AwaitsAuth(step Step) bool {
	isExposed := func(service *unstructured.Unstructured) bool {
		return service != nil && service.Object["spec"].(map[string]any)["type"] != string(corev1.ServiceTypeClusterIP)
	}
	opens := step.Row.Role == render.RolePublisher && step.Current == nil || step.Row.Role == render.RoleService && isExposed(step.Desired) && !isExposed(step.Live)
	return step.Writes() && opens && p.Target.AwaitsAuth(p.Observed)
}

// publishAfterAuth gives no reason, as the rollout has its own.
func publishAfterAuth(p Plan) hold {
	return hold{steps: p.Where(func(step Step) bool { return step.Row.Role == render.RolePublisher && p.AwaitsAuth(step) })}
}

// interimService returns the step to take for as long as the Service cannot be as the target has it.
// It is not simply held, so that it is still repaired, and does not select the new servers too.
func (p Plan) interimService(step Step) (_ Step, needed bool) {
	selector, closed := p.SelectorOfOldServers(), p.AwaitsAuth(step)
	if selector == nil && !closed {
		return step, false
	}
	interim := step.Desired.DeepCopy()
	if selector != nil {
		_ = unstructured.SetNestedStringMap(interim.Object, selector, "spec", "selector") // the path crosses only mappings
	}
	if closed {
		set(interim, string(corev1.ServiceTypeClusterIP), "spec", "type")
		DropExternalFields(interim)
	}
	return p.step(step.Child, target.Stamped(interim, p.Observed.Cluster)), true
}

// DropExternalFields takes out of a Service of type ClusterIP what only the other types may have. It leaves any other object alone.
func DropExternalFields(object *unstructured.Unstructured) {
	spec, _ := object.Object["spec"].(map[string]any)
	if spec["type"] != string(corev1.ServiceTypeClusterIP) {
		return
	}
	for _, field := range []string{"externalTrafficPolicy", "healthCheckNodePort", "allocateLoadBalancerNodePorts", "loadBalancerClass", "loadBalancerSourceRanges"} {
		delete(spec, field)
	}
	ports, _ := spec["ports"].([]any)
	for _, port := range ports {
		delete(port.(map[string]any), "nodePort")
	}
}
