// Package plan decides what to write so that a cluster's objects match its spec. It writes nothing itself.
//
// compare.go gives each object an action, gates.go holds some of them, and this file runs both.
package plan

import (
	"cmp"
	"slices"
	"time"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/diff"
	"sketchlog.io/operator/reconcile/internal/earlier"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/target"
	"sketchlog.io/operator/render"
)

// Inputs are all that a decision rests on.
type Inputs struct {
	Snapshot  observe.Snapshot
	Conflicts Conflicts
	Now       time.Time
	// DryRun returns an item with its Result or its Failure.
	DryRun func(Item) Item
	// IsPreview has every write dry-run, and shows where an upgrade leads in the place of its next step.
	IsPreview bool
}

// Decision is what to do about a cluster now.
type Decision struct {
	// Asked is the plan for the cluster's spec. InForce is the one to carry out: the same or,
	// if the spec is an edit that is rejected, that for the last accepted spec.
	Asked, InForce Plan
	// Upgrade is the step that an earlier release's cluster takes along with it.
	Upgrade  earlier.Step
	Findings health.Findings
}

// Plan is what would make a snapshot match a target, and how much of it the gates let through.
type Plan struct {
	comparison
	// IsEdit is set if the target is not yet in force. An edit is made whole or, if it IsRejected, not at all.
	IsEdit, IsRejected bool
	// Items has one for each child and for the claim, in the order in which they are printed.
	Items []Item
	// Due are those to carry out now, in order. ClaimUpdates follow them.
	Due          []Item
	ClaimUpdates []ClaimUpdate

	in    Inputs
	holds []health.State
}

// Decide is the one way to a write.
func Decide(in Inputs) (d Decision) {
	seen := in.Snapshot.Overview
	asked := target.Asked(seen)
	step, obstacle := in.prepareUpgrade(asked) // which changes the rendered objects
	if obstacle.Reason != "" {
		return in.leaveAlone(obstacle)
	}
	accepted, isEdit := target.Accepted(seen, asked)

	d.Asked = in.plan(comparison{seen, asked, accepted}, isEdit)
	d.InForce = d.Asked
	var rejection []health.State
	if d.Asked.IsRejected {
		d.InForce = in.plan(comparison{seen, accepted, accepted}, false)
		rejection = append(slices.Clone(d.Asked.holds), d.Asked.claimDanger())
	}
	d.Findings = d.InForce.findings(slices.Concat(rejection, d.InForce.holds))
	d.takeUpgradeStep(step, in.Snapshot.Earlier)
	return d
}

func (in Inputs) plan(c comparison, isEdit bool) Plan {
	p := Plan{comparison: c, IsEdit: isEdit, Items: c.items(), in: in}
	for i, item := range p.Items {
		p.Items[i].Live = in.Snapshot.Live[item.ID]
		if item.Writes() && p.needsDryRun(item) {
			p.Items[i] = p.dryRun(p.Items[i])
		}
	}

	due := p.Where(Item.Changes)
	for _, gate := range gates {
		hold := gate(p)
		p.holds = append(p.holds, hold.why)
		p.IsRejected = p.IsRejected || isEdit && hold.rejectsEdit
		due = hold.filter(due)
	}
	if p.IsRejected {
		return p
	}
	p.Due = slices.SortedStableFunc(slices.Values(due), func(a, b Item) int { return cmp.Compare(turnOf(a), turnOf(b)) })
	needsPerson := func(why health.State) bool { return why.NeedsEdit() || why.Phase == crds.PhaseError }
	if !c.Target.Spec.Paused && !slices.ContainsFunc(p.holds, needsPerson) {
		p.ClaimUpdates = c.claimUpdates()
	}
	return p
}

// needsDryRun is true for all of an edit, for a workload that may have pods, whose Result the gates need, and for a publisher, whose class may be a default.
func (p Plan) needsDryRun(item Item) bool {
	// Only the API server can judge these. Without them, a new cluster that was not refused before saves half its requests.
	extras := len(p.Target.Spec.PodTemplate) + len(p.Target.Spec.Patches) + len(p.Where(func(i Item) bool { return i.Optional && i.Wanted() }))
	isPlainCreation := p.Seen.IsNew() && extras == 0 && p.Seen.Cluster.Status.Phase != crds.PhaseError
	mayHavePods := item.IsWorkload() && (item.IsActive() || len(p.Seen.PodsOf(item.Role)) > 0)
	return p.in.IsPreview || p.IsEdit && !isPlainCreation || mayHavePods || item.Role == render.RolePublisher
}

func (p Plan) dryRun(item Item) Item {
	item = p.in.DryRun(item)
	if p.Target.Spec.Paused && item.Failure != nil && !kube.IsTransient(item.Failure) {
		item.Unchecked = "it would refuse this once the pause ends: " + item.Failure.Error()
		item.Failure = nil
	}
	return item
}

// turnOf lets no pod start before all that it needs is there. The claim comes as late as it can, because it is never taken back.
func turnOf(item Item) int {
	last := []render.Role{render.RoleClaim, render.RoleStore, render.RoleServers}
	if item.Action == diff.Deleted {
		return len(last)
	}
	return slices.Index(last, item.Role)
}

// Failure returns that of the first dry run that failed.
func (d Decision) Failure() (err error) {
	for _, item := range slices.Concat(d.Asked.Items, d.InForce.Items) {
		err = cmp.Or(err, item.ID.Wrap(item.Failure))
	}
	return err
}

// HoldsAnything reports whether a gate has given a reason.
func (p Plan) HoldsAnything() bool { return health.Worst(p.holds...).Reason != "" }

// Where returns the items that satisfy a condition.
func (p Plan) Where(condition func(Item) bool) []Item { return where(p.Items, condition) }

// Item returns the one that has a role.
func (p Plan) Item(role render.Role) Item {
	return p.Items[slices.IndexFunc(p.Items, func(item Item) bool { return item.Role == role })]
}

func where[T any](all []T, condition func(T) bool) (found []T) {
	for _, one := range all {
		if condition(one) {
			found = append(found, one)
		}
	}
	return found
}
