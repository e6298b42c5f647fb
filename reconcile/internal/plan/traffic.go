package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/target"
	"sketchlog.io/operator/render"
)

// This file keeps clients on servers that work, and away from servers that lack auth.

// oldServers returns the workload that still answers clients while sharding is being added or removed.
func (p Plan) oldServers() (old Step, sharded bool) {
	for _, step := range p.Where(func(step Step) bool { return step.Row.RunsServers && step.Changes() && step.Active() }) {
		sharded = render.ServersOf(step.Live, 0).Topology == render.Sharded
		if step.Current.Workload.Ready > 0 && sharded != (p.Target.Servers.Topology == render.Sharded) {
			return step, sharded
		}
	}
	return Step{}, false
}

// awaitRouter keeps a StatefulSet from becoming shards until a router runs, so that a bad
// routerImage leaves its pods as they are. It cannot wait for more: a router needs a shard to get ready.
func awaitRouter(p Plan) hold {
	old, sharded := p.oldServers()
	routers := p.Observed.PodsOf(p.Observed.ByRole(render.RoleRouter).ID)
	if !old.Wanted() || sharded || !p.Observed.PodsListed || p.Target.Servers.Replicas == 0 || slices.ContainsFunc(routers, func(pod observe.Pod) bool { return pod.Running }) {
		return hold{}
	}
	return hold{steps: []Step{old}}
}

// selectorOfOldServers returns what the Service must select until the new servers are up, or nil
// if it can have its own selector.
func (p Plan) selectorOfOldServers() map[string]string {
	old, sharded := p.oldServers()
	router := p.Observed.ByRole(render.RoleRouter)
	switch beside := old.Action == Deleted && p.rollingOut(); {
	case beside && sharded && router.Active():
		return identifyingLabels(router.Live)
	case beside && !sharded, len(awaitRouter(p).steps) > 0:
		return identifyingLabels(old.Live)
	}
	return nil
}

// KeepsOldServers reports that the Service gets its own selector only once the new servers are up.
func (p Plan) KeepsOldServers() bool { return p.selectorOfOldServers() != nil }

// identifyingLabels select a workload's pods. The selector of the servers' Deployment would match the shards too.
func identifyingLabels(workload *unstructured.Unstructured) map[string]string {
	selector, _, _ := unstructured.NestedStringMap(workload.Object, "spec", "selector", "matchLabels")
	if kind, found := Pod(workload).Labels[observe.WorkloadLabel]; found {
		selector[observe.WorkloadLabel] = kind
	}
	return selector
}

func (p Plan) withSelector(service Step, selector map[string]string) Step {
	interim := service.Desired.DeepCopy()
	_ = unstructured.SetNestedStringMap(interim.Object, selector, "spec", "selector") // the path crosses only mappings
	return p.step(service.Child, target.Stamped(interim, p.Observed.Cluster))
}

// AwaitsAuth reports a step that waits until no server without auth is left.
func (p Plan) AwaitsAuth(step Step) bool {
	return step.Writes() && p.Target.AwaitsAuth(p.Observed, step.Child)
}

// publishAfterAuth gives no reason, as the rollout has its own.
func publishAfterAuth(p Plan) hold { return hold{steps: p.Where(p.AwaitsAuth)} }
