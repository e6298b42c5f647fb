package plan

import (
	"strings"
	"time"

	"sketchlog.io/operator/reconcile/internal/guard"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/render"
)

// hold is what a gate returns: the steps that must wait, and why. The zero hold lets all through.
type hold struct {
	steps []Step
	why   health.State
	// rejectsEdit says that if the target is an edit, all of it must wait, and the last one stays in force.
	rejectsEdit bool
	// awaitsPods marks a wait that a rollout ends, and whose failure would say more.
	awaitsPods bool
}

func rejection(steps []Step, why health.State) hold {
	return hold{steps: steps, why: why, rejectsEdit: true}
}

func invalid(p Plan) hold {
	if p.Target.Invalid == nil {
		return hold{}
	}
	return rejection(p.Steps, health.Failed(health.InvalidSpec, "%v", p.Target.Invalid))
}

func nameTaken(p Plan) hold {
	for _, step := range p.Steps {
		if step.Wanted() && step.Foreign() {
			return rejection(p.Steps, health.Failed(health.NameTaken, "%s already exists and is not ours: %s", step.ID, step.Current.Foreign))
		}
	}
	return hold{}
}

func refused(p Plan) hold {
	steps := p.Where(func(step Step) bool { return step.Failure != nil })
	if len(steps) == 0 {
		return hold{}
	}
	return rejection(steps, health.Failed(health.Refused, "%v", steps[0].Failure))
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
	return rejection(steps, health.Pending(health.Paused, "paused, with changes held back to %s", list(steps)))
}

// unreadyServersRetry is how often the Python operator's unready pods are looked at. The watch does not see them.
const unreadyServersRetry = 10 * time.Second

// keepData holds the write of a workload that would lose streams.
func keepData(p Plan) hold {
	if !p.Target.HasSpec() || !p.Target.Spec.KeepsData() {
		return hold{}
	}
	change := p.Change()
	why := func(step Step, losses []string, cause guard.Cause) health.State {
		return health.Pending(health.WouldLoseData, "%s: %s", step.ID, guard.WhyHeld(losses, cause))
	}

	servers := p.byRole(render.RoleServers)
	losses := change.Losses(render.RoleServers)
	if len(losses) > 0 {
		takeover := why(servers, losses, guard.Takeover)
		if servers.Current.Workload.Ready == 0 {
			takeover.RequeueAfter = unreadyServersRetry
		}
		return rejection(p.Where(Step.Changes), takeover)
	}

	store := p.byRole(render.RoleStore)
	losses = change.Losses(render.RoleStore)
	if len(losses) == 0 {
		return hold{}
	}
	editsStore := p.edits(store)
	cause := guard.NewRendering
	switch {
	case store.UndoesEdit():
		cause = guard.HandEdit
	case editsStore && change.From.Kind != change.To.Kind:
		cause = guard.OtherStorage
	case editsStore, change.From.BackupURL != change.To.BackupURL:
		cause = guard.SpecEdit
	}
	return hold{steps: []Step{store}, why: why(store, losses, cause), rejectsEdit: editsStore}
}

// edits reports whether the target renders a child otherwise than the one in force does.
func (p Plan) edits(step Step) bool {
	return p.IsEdit && appliedHash(step.Desired) != appliedHash(p.inForce.Fit(p.Observed).Objects[step.ID])
}

func list(steps []Step) string {
	names := make([]string, len(steps))
	for i, step := range steps {
		names[i] = step.ID.String()
	}
	return strings.Join(names, ", ")
}
