package plan

import (
	"time"

	"sketchlog.io/operator/reconcile/internal/earlier"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

// No watch sees an earlier release's pods, so an upgrade looks for itself: often while clients wait.
const (
	upgradePoll  = time.Second
	tryPoll      = 5 * time.Second
	obstaclePoll = 10 * time.Second
)

// LeaveAlone returns the decision for a cluster whose upgrade must wait.
func LeaveAlone(observed observe.Snapshot, why health.State, rest earlier.Step) Decision {
	why.RequeueAfter = obstaclePoll
	findings := health.LastFindings(observed.Cluster)
	findings.Blocked = why
	findings.Held = health.State{}
	if why.NeedsEdit() {
		findings.Held = why
	}
	return Decision{Findings: findings, Upgrade: rest}
}

// During returns the decision with a step of an upgrade. Whatever blocks a write also holds the step back, and leaves only rest.
func (d Decision) During(step, rest earlier.Step) Decision {
	isBlocked := d.Findings.Blocked.Phase != ""
	d.Upgrade = step
	if isBlocked {
		d.Upgrade = rest
	}
	if step.Doing == "" {
		return d
	}
	d.Settles = false
	keep := func(condition func(Step) bool) {
		d.Writes = where(d.Writes, condition)
		d.Prunes = where(d.Prunes, condition)
	}
	if isBlocked {
		// An edit that is rejected has left only the steps of the spec in force, which know nothing of the upgrade.
		keep(func(s Step) bool { return s.closes() && !d.Rejected })
		d.Claims = nil
		d.Findings.Blocked.RequeueAfter = obstaclePoll
		return d
	}
	d.Findings.Blocked = health.Pending(health.Upgrading, "%s", step.Doing)
	d.Findings.Blocked.RequeueAfter = upgradePoll
	if step.OnlyPods {
		d.Findings.Blocked.RequeueAfter = tryPoll
		keep(func(s Step) bool { return s.closes() || !s.Row.Optional && s.Row.Role != render.RoleService })
	}
	return d
}

// closes reports a step that takes away a way in for outsiders.
func (s Step) closes() bool {
	if s.Row.Role == render.RoleService {
		return render.IsExposed(s.Live) && !render.IsExposed(s.Desired)
	}
	return s.Row.Role == render.RolePublisher && s.Prunes()
}
