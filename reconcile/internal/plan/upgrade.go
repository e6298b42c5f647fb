package plan

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/crds/reason"
	"sketchlog.io/operator/reconcile/internal/earlier"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/target"
	"sketchlog.io/operator/render"
)

// The cache does not have all that an upgrade goes by, so that looks for itself: often while clients wait.
const (
	upgradePoll  = time.Second
	trialPoll    = 5 * time.Second
	obstaclePoll = 10 * time.Second
)

// prepareUpgrade changes the target's objects as the step needs them, or says why the cluster must be left untouched.
func (in Inputs) prepareUpgrade(asked target.Target) (step earlier.Step, obstacle health.State) {
	seen := in.Snapshot.Overview
	if !seen.NeedsUpgrade() {
		return step, obstacle
	}
	if !asked.HasSpec() {
		return step, health.Because(reason.InvalidSpec, "%v", asked.Invalid)
	}
	if in.IsPreview {
		asked = target.Asked(seen)
	}
	objects := map[render.Role]*unstructured.Unstructured{}
	for _, child := range seen.Children {
		objects[child.Role] = asked.Rendered(child.ID)
	}
	step = in.Snapshot.Earlier.Next(asked.Spec, objects, in.Now)
	switch {
	case step.Obstacle != "":
		obstacle = health.Because(reason.EarlierRelease, "%s", step.Obstacle)
	case step.Doing != "" && asked.Spec.Paused:
		obstacle = health.Because(reason.Paused, "paused, which holds back the upgrade from an earlier release")
	case in.IsPreview:
		step = earlier.Step{}
	}
	return step, obstacle
}

func (in Inputs) leaveAlone(obstacle health.State) Decision {
	findings := health.LastFindings(in.Snapshot.Cluster)
	findings.Troubles = []health.State{obstacle.Until(obstaclePoll)}
	return Decision{Findings: findings, Upgrade: in.Snapshot.Earlier.Rest()}
}

// takeUpgradeStep holds the step as long as a gate holds a write for anything but a rollout. What closes the cluster goes on.
func (d *Decision) takeUpgradeStep(step earlier.Step, found earlier.Found) {
	isHeld := slices.ContainsFunc(slices.Concat(d.Asked.holds, d.InForce.holds), func(why health.State) bool {
		return why.Reason != "" && why.Reason != reason.RollingOut
	})
	d.Upgrade = step
	if isHeld {
		d.Upgrade = found.Rest()
	}
	upgrading := health.Because(reason.Upgrading, "%s", step.Doing).Until(upgradePoll)
	switch {
	case step.Doing == "":
		return
	case isHeld:
		// The objects of the last accepted spec know nothing of the upgrade.
		d.InForce.Due = where(d.InForce.Due, func(item Item) bool { return item.closes() && !d.Asked.IsRejected })
		d.InForce.ClaimUpdates = nil
		d.Findings.LookAgainAfter(obstaclePoll)
		return
	case step.OnlyPods:
		d.InForce.Due = where(d.InForce.Due, func(item Item) bool { return item.closes() || !item.Optional && item.Role != render.RoleService })
		upgrading.RequeueAfter = trialPoll
	}
	d.Findings.Troubles = append(d.Findings.Troubles, upgrading)
}
