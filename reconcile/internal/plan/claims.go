package plan

import (
	"fmt"
	"time"

	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/render"
)

// This file decides whether the claim is made, and says when it is in danger.

// lostClaimRetry is how often a lost claim is looked for, in case the watch has fallen behind.
const lostClaimRetry = 10 * time.Second

// planClaim only ever creates. [ClaimChange] is for a claim that exists.
func (p Plan) planClaim() Step {
	claim := p.Observed.Claim
	step := Step{Child: claim, Desired: p.Target.Objects[claim.ID], Action: Unchanged}
	switch {
	case !step.Wanted(), claim.Active(), p.claimIsLost():
	case claim.Unavailable != nil:
		if !p.Observed.ByRole(render.RoleStore).Active() {
			step.Failure = fmt.Errorf("%s: %w", claim.ID, claim.Unavailable)
		}
	case claim.Current == nil, !p.Observed.UsedClaim():
		step.Action = Created
	}
	return step
}

// claimIsLost reports a claim in whose place a new one would bring the cluster back empty.
// Only the bucket that the store has used can have a copy.
func (p Plan) claimIsLost() bool {
	claim := p.Observed.Claim
	isGone := claim.Current == nil && claim.Unavailable == nil && p.Observed.UsedClaim()
	return isGone && p.Target.Spec.KeepsData() && p.storageInForce().BackupURL == ""
}

// claimOnRecord returns the value for status.claim.
func (p Plan) claimOnRecord() string {
	claim := p.Observed.Claim
	if p.Target.HasSpec() && !p.Target.Wants(claim) {
		return ""
	}
	isInUse := p.Target.Wants(claim) && claim.Active() && claim.Current.Claim.Bound
	if isInUse || p.Observed.UsedClaim() {
		return claim.ID.Name
	}
	return ""
}

// claimDanger is the state of a cluster whose claim is gone, or goes with the store's next restart.
func (p Plan) claimDanger() health.State {
	claim := p.Observed.Claim
	switch {
	case !p.Target.Wants(claim):
	case p.claimIsLost():
		lost := health.Failed(health.ClaimLost, "%s is gone, and there is no backup of it. To get its streams back, create a claim of that name, "+
			"from a snapshot or for its retained volume. %s", claim.ID, health.HowToStartAnew(p.Observed.Cluster))
		lost.RequeueAfter = lostClaimRetry
		return lost
	case claim.Current != nil && claim.Current.Deleting && p.Observed.UsedClaim():
		return health.Pending(health.ClaimTerminating, "someone has deleted %s; %s", DescribeClaim(claim), p.cureForDeletedClaim())
	}
	return health.State{}
}

func (p Plan) cureForDeletedClaim() string {
	store := p.Observed.ByRole(render.RoleStore)
	switch {
	case p.storageInForce().BackupURL == "":
		return "its streams will be lost as soon as the store's pod stops, so take a backup first"
	case store.Active() && health.Complete(store.Current.Workload): // a store whose copy is stale is not ready
		return "delete the store's pod too, which then restores itself from the bucket"
	}
	return "the copy in the bucket may lack events, and the claim is removed as soon as the store's pod stops, so keep that pod running until it is ready again"
}
