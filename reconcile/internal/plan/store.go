package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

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

// awaitServer keeps a serving store until a server has started with what the two pods share. The old store
// stops before the new one starts, so a bad image, Secret, service account or node selector would end all service.
func awaitServer(p Plan) hold {
	store := p.byRole(render.RoleStore)
	if store.Action != Configured || replicasOf(store.Desired) == 0 {
		return hold{}
	}
	before, after := render.PodTemplate(store.Live), render.PodTemplate(store.Result)
	if equality.Semantic.DeepEqual(sharedPart(before), sharedPart(after)) {
		return hold{}
	}
	if !slices.ContainsFunc(p.Observed.PodsOf(render.RoleStore), isServing) || p.hasNewServer() {
		return hold{}
	}
	// The change may be the store's cure, and a quota may never have room for one more server.
	sameImageAndToken := observe.Image(before.Spec) == observe.Image(after.Spec) && observe.Token(before.Spec) == observe.Token(after.Spec)
	rollout := p.serversRollout()
	if sameImageAndToken && rollout != nil && rollout.OverQuota() {
		return hold{}
	}
	why := health.Pending(health.RollingOut, "%s: waiting until a server has started with the change", store.ID)
	return hold{steps: []Step{store}, why: why, awaitsPods: true}
}

// sharedPart leaves out of the store's pod what is its own, of which a server's start proves nothing.
func sharedPart(store corev1.PodTemplateSpec) corev1.PodTemplateSpec {
	var containers []corev1.Container
	for _, c := range store.Spec.Containers {
		containers = append(containers, corev1.Container{Image: c.Image, ImagePullPolicy: c.ImagePullPolicy, SecurityContext: c.SecurityContext})
	}
	store.Spec.Containers = containers
	store.Spec.InitContainers = nil
	return store
}

func isServing(pod observe.Pod) bool { return pod.Started && !pod.Stopping }

// hasNewServer asks the Deployment which pods are new, because a webhook may have rewritten them.
func (p Plan) hasNewServer() bool {
	rollout := p.serversRollout()
	if rollout == nil || rollout.Updated == 0 {
		return false
	}
	return slices.ContainsFunc(p.Observed.PodsOf(render.RoleServers), func(pod observe.Pod) bool {
		return isServing(pod) && (rollout.Updated == rollout.Pods || pod.Revision == rollout.Revision)
	})
}

// serversRollout is nil until the servers' Deployment reports on the pods that the target asks for.
func (p Plan) serversRollout() *observe.Workload {
	servers := p.byRole(render.RoleServers)
	if !servers.Active() || servers.Writes() && changesPods(servers) || !servers.Current.Workload.Observed {
		return nil
	}
	return servers.Current.Workload
}

// awaitLastCaller keeps a store from stopping for good while a server calls it. A stopping server still takes requests,
// and those that a database is to replace may never be.
func awaitLastCaller(p Plan) hold {
	steps := p.Where(func(step Step) bool {
		switch step.Row.Role {
		case render.RoleStore:
			return step.Prunes() || step.Action == Configured && replicasOf(step.Live) > 0 && replicasOf(step.Desired) == 0
		case render.RoleStoreService:
			return step.Prunes()
		}
		return false
	})
	callsStore := func(pod observe.Pod) bool { return !render.UsesDatabase(pod.Template.Spec) }
	if len(steps) == 0 || !slices.ContainsFunc(p.Observed.PodsOf(render.RoleServers), callsStore) {
		return hold{}
	}
	why := health.Pending(health.RollingOut, "%s: waiting until the last server that calls the store has stopped", list(steps))
	return hold{steps: steps, why: why, awaitsPods: true}
}

// awaitVelero leaves the store's Deployment alone while Velero fills the volume. Velero restores the pod
// first, and a Deployment whose template differs in any way would replace it, with its files half written.
func awaitVelero(p Plan) hold {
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
