package reshard

import (
	"slices"
	"time"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/target"
	"sketchlog.io/operator/render"
)

// advance returns the move at its next step if the current one is done, and the zero Move after the last.
func advance(observed observe.Snapshot, wanted, current *target.Target, now time.Time) crds.Move {
	move, objects := current.Move(), current.Fit(observed).Objects
	isApplied := func(child observe.Child) bool {
		if !current.Wants(child) {
			return !child.Active()
		}
		return child.Active() && observed.InSync(child, objects[child.ID])
	}
	isUp := func(child observe.Child) bool { return isApplied(child) && health.Complete(child.Current.Workload) }
	servers, router, mover := observed.StatefulSet(), observed.ByRole(render.RoleRouter), observed.ByRole(render.RoleMover)
	claimsAreLabelled := observed.ClaimsErr == nil && !slices.ContainsFunc(observed.Claims, func(claim *observe.Claim) bool {
		return !claim.Terminating && claim.ShardsLabel != current.ShardsLabelOf(claim)
	})
	losesAClaim := slices.ContainsFunc(observed.Claims, func(claim *observe.Claim) bool { return claim.Terminating && current.Mounts(claim) })
	clientsAreRouted := isApplied(observed.ByRole(render.RoleService))

	switch move.Step {
	case crds.StepStarting:
		if goalOf(current) != move.To { // cancelled before any mover was told to move
			move.Step = crds.StepFinishing
		} else if isUp(servers) && isUp(mover) && claimsAreLabelled && !losesAClaim {
			move.Step = crds.StepMoving
		}
	case crds.StepMoving:
		if isUp(mover) {
			move.Step = crds.StepSwitching
		}
	case crds.StepSwitching:
		// A router that is stopping may still send a request to a shard that is about to go.
		stillRuns := func(pod observe.Pod) bool { return pod.Running && now.Before(pod.StopBy) }
		if isUp(router) && !slices.ContainsFunc(observed.PodsOf(router.ID), stillRuns) {
			move.Step = crds.StepFinishing
		}
	case crds.StepFinishing:
		// Adding routers to one server moves no stream, so it can be taken back at any time.
		takenBack := max(move.From, move.To) == 1 && wanted.Servers.Replicas == 1 && wanted.Servers.Shards != goalOf(current)
		if takenBack || isApplied(servers) && isApplied(mover) && claimsAreLabelled && clientsAreRouted {
			return crds.Move{}
		}
	}
	return move
}

// isStuck reports a pod that cannot be made, or cannot start, or a server that is not ready.
func isStuck(observed observe.Snapshot) bool {
	return slices.ContainsFunc(observed.Pods, func(pod observe.Pod) bool { return pod.Failing }) ||
		slices.ContainsFunc(observed.Children, func(child observe.Child) bool {
			if !child.Row.IsWorkload() || !child.Active() {
				return false
			}
			workload := child.Current.Workload
			return workload.PodRefused != nil || child.Row.RunsServers && workload.Observed && !health.Complete(workload)
		})
}
