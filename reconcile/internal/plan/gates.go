package plan

import (
	"slices"
	"strings"
	"time"

	"sketchlog.io/operator/reconcile/internal/guard"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
)

// hold is what a gate returns: the steps that must wait, and why. The zero hold lets all through.
type hold struct {
	steps []Step
	why   health.State
	// rejectsEdit says that if the target is an edit, all of it must wait, and the last one stays in force.
	rejectsEdit bool
}

func invalid(p Plan) hold {
	if p.Target.Invalid == nil {
		return hold{}
	}
	return hold{p.Steps, health.Failed(health.InvalidSpec, "%v", p.Target.Invalid), true}
}

func nameTaken(p Plan) hold {
	for _, step := range p.Steps {
		if step.Wanted() && step.Foreign() {
			return hold{p.Steps, health.Failed(health.NameTaken, "%s already exists and is not ours: %s", step.ID, step.Current.Foreign), true}
		}
	}
	return hold{}
}

func refused(p Plan) hold {
	steps := p.Where(func(step Step) bool { return step.Failure != nil })
	if len(steps) == 0 {
		return hold{}
	}
	return hold{steps, health.Failed(health.Refused, "%v", steps[0].Failure), true}
}

// terminating holds a creation until the object of the same name is gone.
func terminating(p Plan) hold {
	steps := p.Where(Step.AwaitsDeletion)
	if len(steps) == 0 {
		return hold{}
	}
	return hold{steps: steps, why: health.Pending(health.WaitingForDeletion, "waiting for the deletion of %s to finish", list(steps))}
}

func paused(p Plan) hold {
	steps := p.Where(Step.Changes)
	if !p.Target.Spec.Paused || len(steps) == 0 {
		return hold{}
	}
	return hold{steps, health.Pending(health.Paused, "paused, with changes held back to %s", list(steps)), true}
}

// protectEvents holds the steps that package guard will not allow.
func protectEvents(judged []judgement) (h hold) {
	for _, j := range slices.Backward(where(judged, func(j judgement) bool { return len(j.Held) > 0 })) {
		why := health.Pending(health.WouldLoseData, "%s: %s", j.step.ID, j.WhyHeld(j.step.UndoesEdit()))
		if j.Held[0] == guard.OtherShardsStopping {
			why.Reason, why.RequeueAfter = health.WaitingForDeletion, time.Second
		} else if j.Held[0].Strands() {
			why.Reason = health.WouldStrandStreams
		}
		h = hold{append(h.steps, j.step), why, true}
	}
	return h
}

// awaitRestore leaves the StatefulSet alone while Velero fills a pod's volume. Velero restores the pods
// first, and a StatefulSet whose template differs in any way would replace them, with their files half written.
func awaitRestore(p Plan) hold {
	steps := p.Where(func(step Step) bool { return step.ID.Kind == kube.StatefulSet && step.Changes() })
	pods := where(p.Observed.PodsOf(first(steps).ID), func(pod observe.Pod) bool { return pod.Restoring && !pod.Stopping })
	if len(steps) == 0 || len(pods) == 0 {
		return hold{}
	}
	why := health.Pending(health.Restoring, "waiting for Velero to fill the volume of %s", pods[0].ID)
	why.RequeueAfter = 2 * time.Second
	return hold{steps: steps, why: why}
}

// awaitRollout keeps what old pods may need until the new ones are up and no other gate holds.
func awaitRollout(p Plan, others []hold) hold {
	steps := p.Where(func(step Step) bool { return step.Prunes() && step.Row.PruneAfterRollout })
	if p.rollingOut() || slices.ContainsFunc(others, func(other hold) bool { return other.why.Phase != "" }) {
		return hold{steps: steps}
	}
	stray := p.StrayPods()
	if len(stray) == 0 {
		return hold{}
	}
	why := health.Pending(health.WaitingForDeletion, "waiting for %s, which has no owner, to be collected", stray[0].ID)
	why.RequeueAfter = time.Second
	return hold{steps: where(steps, func(step Step) bool { return !step.Temporary }), why: why}
}

// rollingOut reports whether a wanted workload is not yet up, or is about to change.
func (p Plan) rollingOut() bool {
	return slices.ContainsFunc(p.Steps, func(step Step) bool {
		createdEmpty := step.Action == Created && p.Target.Servers.Replicas == 0
		return step.Wanted() && step.Row.IsWorkload() && !createdEmpty && (step.Changes() || step.Foreign() || !health.Complete(step.Current.Workload))
	})
}

func list(steps []Step) string {
	names := make([]string, len(steps))
	for i, step := range steps {
		names[i] = step.ID.String()
	}
	return strings.Join(names, ", ")
}
