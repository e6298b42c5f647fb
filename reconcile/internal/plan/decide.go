package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

// Decision is the part of a plan to carry out now.
type Decision struct {
	// Writes, Prunes and Claims are carried out in that order.
	Writes, Prunes []Step
	Claims         []ClaimChange
	Findings       health.Findings
	// Rejected is set for an edit that is held back or refused. Nothing of it is carried out.
	Rejected bool
	// HeldBack are the children whose steps wait for the user to change the spec.
	HeldBack []kube.ID
	// Failure is that of a dry run. It is worth trying again.
	Failure error
	// Settles is set if afterwards there is nothing to do until something changes.
	Settles bool
}

// Decide passes the plan through the gates. Of several reasons to wait, the first is reported.
func (p Plan) Decide(conflicts Conflicts, now time.Time) (d Decision) {
	judged := p.judge()
	protection := protectEvents(judged)
	holds := []hold{invalid(p), nameTaken(p), refused(p), terminating(p), paused(p), protection, publishAfterAuth(p), awaitRouter(p), awaitLaunchers(p), awaitRestore(p)}
	if !p.IsEdit { // a new spec never waits for a backoff
		holds = append(holds, conflicts.backOff(p, now))
	}
	holds = append(holds, awaitRollout(p, holds))

	waiting := map[kube.ID]bool{}
	for _, hold := range holds {
		d.Findings.Blocked = health.Worst(d.Findings.Blocked, hold.why)
		d.Rejected = d.Rejected || p.IsEdit && hold.rejectsEdit
		for _, step := range hold.steps {
			waiting[step.ID] = true
		}
		if hold.why.NeedsEdit() { // if both a pause and a loss apply, this names the loss
			d.Findings.Held = hold.why
			d.HeldBack = append(d.HeldBack, idsOf(hold.steps)...)
		}
	}
	d.Failure = first(p.Where(func(step Step) bool { return step.Failure != nil })).Failure
	if d.Rejected {
		if d.Findings.Held.Phase != "" {
			d.HeldBack = idsOf(p.Where(Step.Changes))
		}
		return d
	}

	for _, step := range p.Where(func(step Step) bool { return step.Changes() && !waiting[step.ID] }) {
		if step.Row.Role == render.RoleService {
			step, waiting[step.ID] = p.interimService(step)
		}
		if step.Writes() {
			d.Writes = append(d.Writes, p.withPodsToStop(step, judged))
		} else if step.Prunes() {
			d.Prunes = append(d.Prunes, step)
		}
	}
	slices.SortStableFunc(d.Writes, func(a, b Step) int { return turnOf(a) - turnOf(b) })
	if d.Findings.Held.Phase == "" && !p.Target.Spec.Paused && d.Findings.Blocked.Phase != crds.PhaseError {
		d.Claims = p.claimChanges()
	}

	var unreachable []string
	d.Findings.Missing, unreachable = p.missingAPIs()
	d.Findings.Unsafe = p.terminatingClaims()
	d.Findings.Workloads = idsOf(p.Where(func(step Step) bool { return step.Wanted() && step.Row.IsWorkload() }))
	d.Findings.Warnings = slices.Concat(p.Target.Warnings, p.claimWarnings(), unreachable)
	d.Findings.Accepted = p.Target.Record(p.inForce, p.Observed.Cluster.Status.Accepted)
	// A write can end the wait of another step, and leave no trace that would wake us.
	endsAWait := len(d.Writes) > 0 && slices.Contains(slices.Collect(maps.Values(waiting)), true)
	d.Settles = d.Findings.Blocked.RequeueAfter == 0 && d.Findings.Missing.Phase == "" && !endsAWait && p.Target.Move().Step == ""
	return d
}

// turnOf orders the writes. The routers' configuration must name no Service that is missing, and no
// pod may start before all that it needs is there.
func turnOf(step Step) int {
	switch {
	case step.Row.Role == render.RoleShard:
		return 0
	case !step.Row.IsWorkload():
		return 1
	}
	return 2
}

// InsteadOf returns the decision for the target in force, with the reasons why an edit was rejected.
func (d Decision) InsteadOf(edit Decision, edited Plan) Decision {
	d.Findings.Blocked = health.Worst(edit.Findings.Blocked, d.Findings.Blocked)
	d.Findings.Held, d.Failure = cmp.Or(edit.Findings.Held, d.Findings.Held), cmp.Or(edit.Failure, d.Failure)
	d.Rejected, d.Settles = true, d.Settles && edit.Findings.Blocked.RequeueAfter == 0
	// A child that the edit leaves alone is repaired as ever, and so is not held back.
	d.HeldBack = where(edit.HeldBack, func(id kube.ID) bool {
		return !slices.ContainsFunc(d.Writes, func(step Step) bool {
			return step.ID == id && appliedHash(step.Desired) == appliedHash(edited.Target.Objects[id])
		})
	})
	return d
}

func appliedHash(object *unstructured.Unstructured) string {
	if object == nil {
		return ""
	}
	return object.GetAnnotations()[observe.HashAnnotation]
}

func (p Plan) withPodsToStop(step Step, judged []judgement) Step {
	step.StopPods = map[string]int64{}
	for _, pod := range p.orphansWithoutVolume(step) {
		step.StopPods[pod.ID.Name], _ = render.TimesToStop(pod.Template.Spec, p.runningMaxStreams())
	}
	for _, pod := range first(where(judged, func(j judgement) bool { return j.step.ID == step.ID })).StopFirst {
		if pod.Name != "" {
			step.StopPods[pod.Name] = pod.SaveSeconds
		}
	}
	return step
}

func idsOf(steps []Step) (ids []kube.ID) {
	for _, step := range steps {
		ids = append(ids, step.ID)
	}
	return ids
}
