package plan

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/earlier"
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
	// Upgrade is the step that an earlier release's cluster takes along with the writes.
	Upgrade earlier.Step
	// A preview has what the whole upgrade will delete, and what else it will do.
	Retired  []*unstructured.Unstructured
	Forecast []string
	// Settles is set if afterwards there is nothing to do until something changes.
	Settles bool
}

// Decide passes the plan through the gates. Of several reasons to wait, the first is reported.
func (p Plan) Decide(conflicts Conflicts, now time.Time) (d Decision) {
	holds := []hold{
		invalid(p), nameTaken(p), refused(p), terminating(p), paused(p), keepData(p),
		awaitClaim(p), awaitVelero(p), closeBeforeNoToken(p), awaitServer(p), awaitLastCaller(p),
	}
	if !p.IsEdit { // a new spec never waits for a backoff
		holds = append(holds, conflicts.backOff(p, now))
	}
	waiting := map[kube.ID]bool{}
	for _, hold := range holds {
		d.note(hold, p.IsEdit)
		for _, step := range hold.steps {
			waiting[step.ID] = true
		}
	}
	publishing := publishAfterToken(p)
	d.note(publishing, p.IsEdit)
	for _, step := range p.Steps {
		d.Failure = cmp.Or(d.Failure, step.Failure)
	}
	d.Findings.Unsafe = p.claimDanger()
	if d.Rejected {
		if d.Findings.Held.Phase != "" {
			d.HeldBack = idsOf(p.Where(Step.Changes))
		}
		return d
	}

	for _, step := range p.Where(func(step Step) bool { return step.Changes() && !waiting[step.ID] }) {
		if p.AwaitsToken(step) {
			step = p.untilToken(step)
		}
		if step.Writes() {
			d.Writes = append(d.Writes, step)
		} else if step.Prunes() {
			d.Prunes = append(d.Prunes, step)
		}
	}
	slices.SortStableFunc(d.Writes, func(a, b Step) int { return turnOf(a) - turnOf(b) })
	if d.Findings.Held.Phase == "" && !p.Target.Spec.Paused && d.Findings.Blocked.Phase != crds.PhaseError {
		d.Claims = claimChanges(p.Observed, p.Target)
	}
	p.describe(&d.Findings)

	// A write can end the wait of another step, and leave no trace that would wake us.
	endsAWait := len(d.Writes)+len(d.Prunes) > 0 && len(waiting)+len(publishing.steps) > 0
	mustLookAgain := health.Worst(d.Findings.Blocked, d.Findings.Unsafe, d.Findings.Missing).RequeueAfter > 0
	d.Settles = !endsAWait && !mustLookAgain
	return d
}

func (d *Decision) note(h hold, isEdit bool) {
	if h.awaitsPods {
		d.Findings.Waiting = health.Worst(d.Findings.Waiting, h.why)
		return
	}
	d.Findings.Blocked = health.Worst(d.Findings.Blocked, h.why)
	d.Rejected = d.Rejected || isEdit && h.rejectsEdit
	if h.why.NeedsEdit() { // if both a pause and a loss apply, this names the loss
		d.Findings.Held = h.why
		d.HeldBack = append(d.HeldBack, idsOf(h.steps)...)
	}
}

// describe adds what the status says while the plan's target is in force.
func (p Plan) describe(findings *health.Findings) {
	var unreachable []string
	findings.Missing, unreachable = p.missingAPIs()
	findings.Warnings = slices.Concat(p.Target.Warnings, p.claimWarnings(), p.spentClaims(), unreachable)
	findings.InForce = p.Target.HasSpec()
	findings.HasStore = p.byRole(render.RoleStore).Wanted()
	findings.Accepted = p.Target.Record()
	findings.Claim = p.claimOnRecord()
	findings.StorageUsed = p.storageUsed()
	findings.ImpliedToken = p.Target.ImpliedToken()
}

// storageUsed returns the value for status.storageUsed.
func (p Plan) storageUsed() crds.StorageKind {
	if !p.Target.HasSpec() {
		return p.Observed.Cluster.Status.StorageUsed
	}
	kind := p.Target.Spec.StorageKind()
	if !p.Observed.HasUsed(kind) {
		return ""
	}
	return kind
}

// turnOf orders the writes, so that no pod starts before all that it needs is there.
// The claim comes as late as it can, because it is never taken back.
func turnOf(step Step) int {
	switch {
	case step.IsClaim():
		return 1
	case step.Row.Role == render.RoleStore:
		return 2
	case step.Row.Role == render.RoleServers:
		return 3
	}
	return 0
}

// InsteadOf returns the decision for the target in force, with the reasons why an edit was rejected.
func (d Decision) InsteadOf(edit Decision, edited Plan) Decision {
	d.Findings.Blocked = health.Worst(edit.Findings.Blocked, d.Findings.Blocked)
	d.Findings.Held = cmp.Or(edit.Findings.Held, d.Findings.Held)
	if !d.Findings.InForce {
		d.Findings.Unsafe = edit.Findings.Unsafe
	}
	d.Failure = cmp.Or(edit.Failure, d.Failure)
	d.Rejected = true
	d.Settles = d.Settles && health.Worst(d.Findings.Blocked, d.Findings.Unsafe).RequeueAfter == 0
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

func idsOf(steps []Step) (ids []kube.ID) {
	for _, step := range steps {
		ids = append(ids, step.ID)
	}
	return ids
}
