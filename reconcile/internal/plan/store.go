package plan

import (
	"slices"
	"time"

	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

// This file has the gates that keep the store's Deployment waiting.

// awaitClaim keeps a new store from being made before its claim.
func awaitClaim(p Plan) hold {
	claim, store := p.claimStep(), p.byRole(render.RoleStore)
	if store.Action == Created && (claim.AwaitsDeletion() || claim.Failure != nil) {
		return hold{steps: []Step{store}}
	}
	return hold{}
}

// awaitServer keeps a serving store until a server has started with the new image and token. The old
// store stops before the new one starts, so a missing Secret or a bad image would end all service.
func awaitServer(p Plan) hold {
	store := p.byRole(render.RoleStore)
	if store.Action != Configured || replicasOf(store.Desired) == 0 {
		return hold{}
	}
	before, after := observe.PodTemplate(store.Live).Spec, observe.PodTemplate(store.Result).Spec
	if observe.Image(before) == observe.Image(after) && observe.Token(before) == observe.Token(after) {
		return hold{}
	}
	isServing := func(pod observe.Pod) bool { return pod.Started && !pod.Stopping }
	if !slices.ContainsFunc(p.Observed.PodsOf(render.RoleStore), isServing) {
		return hold{}
	}
	for _, server := range p.Observed.PodsOf(render.RoleServers) {
		if isServing(server) && p.isNewServer(server) {
			return hold{}
		}
	}
	why := health.Pending(health.RollingOut, "%s: waiting until a server has started with the new image and token", store.ID)
	return hold{steps: []Step{store}, why: why, awaitsPods: true}
}

// isNewServer reports whether a pod has the image and token that the target gives the servers.
func (p Plan) isNewServer(pod observe.Pod) bool {
	servers := p.byRole(render.RoleServers)
	wanted := observe.PodTemplate(servers.Desired).Spec
	if observe.Token(pod.Template.Spec) != observe.Token(wanted) {
		return false
	}
	if observe.Image(pod.Template.Spec) == observe.Image(wanted) {
		return true
	}
	// A webhook may have rewritten the image, so also ask the Deployment.
	if servers.Changes() || !servers.Active() {
		return false
	}
	workload := servers.Current.Workload
	return workload.Observed && workload.Updated > 0 && (workload.Updated == workload.Pods || pod.Revision == workload.Revision)
}

// awaitRestore leaves the store's Deployment alone while Velero fills the volume. Velero restores the pod
// first, and a Deployment whose template differs in any way would replace it, with its files half written.
func awaitRestore(p Plan) hold {
	store := p.byRole(render.RoleStore)
	for _, pod := range p.Observed.PodsOf(render.RoleStore) {
		if store.Changes() && pod.Restoring && !pod.Stopping {
			why := health.Pending(health.Restoring, "waiting for Velero to fill the volume of %s", pod.ID)
			why.RequeueAfter = 2 * time.Second
			return hold{steps: []Step{store}, why: why}
		}
	}
	return hold{}
}
