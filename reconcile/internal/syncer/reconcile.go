package syncer

import (
	"cmp"
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/informers"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/plan"
	"sketchlog.io/operator/reconcile/internal/target"
)

// attempt is one try at one cluster. After a failure it has as much as was known by then.
type attempt struct {
	*Syncer
	history *History
	cluster *observe.Cluster
	// cached is the cache's overview, or nil if that must not be trusted.
	cached *observe.Overview
	// versions are those in the cache at the start, and then those of our writes. With no cache they are nil.
	versions informers.Versions

	seen     *observe.Overview
	findings health.Findings
	state    health.State
}

// reconcile is the road: observe, decide, apply, report.
func (a *attempt) reconcile(ctx context.Context) error {
	// Most reconciles are about pods, and have only the status to bring up to date.
	if !a.isInSync() {
		snapshot, err := a.Reader.Snapshot(ctx, a.cluster, a.cached)
		if err != nil {
			return err
		}
		a.seen = &snapshot.Overview
		a.history.known = informers.Versions{a.cluster.ID(): a.cluster.ResourceVersion}
		for id, live := range snapshot.Live {
			a.history.known[id] = live.GetResourceVersion()
		}
		a.watchOptionalKinds(snapshot.Overview)

		dryRun := func(item plan.Item) plan.Item { return a.Applier.DryRun(ctx, item) }
		decision := plan.Decide(plan.Inputs{Snapshot: snapshot, Conflicts: a.history.conflicts, Now: time.Now(), DryRun: dryRun})
		if apierrors.IsConflict(decision.Failure()) { // what we read is out of date
			return decision.Failure()
		}

		err = cmp.Or(a.apply(ctx, decision), decision.Failure())
		if err != nil {
			return err
		}
	}

	pods, err := a.judgePods(ctx)
	if err != nil {
		return err
	}
	a.state = a.findings.Overall(pods)
	if target.LeavesReads(a.state.Reason) != target.LeavesReads(a.cluster.Reason()) { // the Service follows the new status
		a.state = a.state.Until(atOnce)
	}
	return a.report(ctx)
}

func (a *attempt) isInSync() bool {
	if a.cached == nil {
		return false
	}
	findings, isInSync := plan.InSync(*a.cached)
	if isInSync {
		a.seen = a.cached
		a.findings = findings
	}
	return isInSync
}

func (a *attempt) watchOptionalKinds(seen observe.Overview) {
	for _, child := range seen.Children {
		if a.Cache != nil && child.Optional && (child.Exists || child.Unreadable != nil) {
			a.Cache.Watch(a.cluster.Key, child.Kind)
		}
	}
}

// apply carries out a decision, and leaves the attempt with what is true afterwards.
func (a *attempt) apply(ctx context.Context, d plan.Decision) error {
	a.findings = d.Findings
	if len(d.InForce.Due)+len(d.InForce.ClaimUpdates) == 0 && !d.Upgrade.Acts() {
		return nil
	}
	before := *a.seen
	if err := a.prepareToWrite(ctx); err != nil {
		a.findings.Record = health.RecordOf(a.cluster.Status) // a spec that was not recorded is not in force
		return err
	}
	done, err := a.Applier.Apply(ctx, before, d)
	if err != nil && before.IsNew() { // nor is one that never ran
		a.findings.Record = health.Record{}
	}
	a.recordWrites(ctx, before, d, done)

	a.seen.Children = slices.Clone(a.seen.Children)
	for _, item := range slices.Concat(done.Items, done.ClaimUpdates) {
		after := observe.Object{Child: item.Child, ID: item.ID}
		if item.Result != nil {
			after = observe.SummarizeLive(item.Result)
			a.wrote(item.ID, after.ResourceVersion)
		}
		a.seen.Set(after)
	}
	a.watchOptionalKinds(*a.seen)

	if len(done.Warnings) > 0 { // what refused the claim's update may allow it later
		a.findings.LookAgainAfter(time.Minute)
	}
	// The findings are from before the writes, which may have ended a hold, or changed what is true of the claim.
	claimChanged := len(done.ClaimUpdates) > 0 && a.seen.Claim.ResourceVersion != before.Claim.ResourceVersion
	if claimChanged || len(done.Items) > 0 && d.InForce.HoldsAnything() {
		a.findings.LookAgainAfter(atOnce)
	}
	a.findings.Warnings = append(a.findings.Warnings, done.Warnings...)
	return err
}

// prepareToWrite makes sure that the cluster is still as we read it. The watch may tell us that its
// children were deleted before it tells us that the cluster was, and those must not be repaired.
func (a *attempt) prepareToWrite(ctx context.Context) error {
	isFirstWrite := a.cached != nil && a.history.lastWrite.IsZero() && a.cluster.Status.Phase == ""
	switch {
	case !a.cluster.IsStored(), a.seen.IsNew() && isFirstWrite:
		return nil
	case !a.seen.IsNew() && a.findings.Record.Accepted != a.cluster.Status.Accepted:
		// The record goes first. If it lagged behind the children, holding the next edit would undo this one.
		return a.patchStatus(ctx, recordPatch(a.cluster.Status, a.findings.Record))
	}
	fresh, err := a.Reader.Cluster(ctx, a.cluster.ID(), a.Selector)
	// A claim that we have not heard of may be a lost one.
	if err == nil && (!a.cluster.Same(fresh) || health.RecordOf(fresh.Status) != health.RecordOf(a.cluster.Status)) {
		return errStale
	}
	return err
}

func (a *attempt) wrote(id kube.ID, version string) {
	if a.history.known == nil {
		a.history.known = informers.Versions{}
	}
	a.history.known[id] = version
	if a.versions != nil {
		a.versions[id] = version
	}
}
