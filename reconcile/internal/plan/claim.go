package plan

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/crds/reason"
	"sketchlog.io/operator/reconcile/diff"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
)

// VolumeWarning starts each warning about a claim that differs from the spec.
const VolumeWarning = "spec.storage.volume: "

// lostClaimPoll is how often a lost claim is looked for, in case the watch has fallen behind.
const lostClaimPoll = 10 * time.Second

// ClaimUpdate is for a claim that exists. Each is made or refused by itself.
type ClaimUpdate struct {
	// Either Size is set, or Metadata is the object whose labels and annotations the claim is to get.
	Size     *resource.Quantity
	Metadata *unstructured.Unstructured
}

// claimItem only ever creates.
func (c comparison) claimItem() Item {
	claim := c.Seen.Claim
	item := Item{Object: claim, Desired: c.Target.Desired(claim.ID), Action: diff.Unchanged}
	isAnEarlierClusters := claim.Deleting && !c.Seen.HadClaim()
	if item.Wanted() && (!claim.Exists && !c.claimIsLost() || isAnEarlierClusters) {
		item.Action = diff.Created
	}
	return item
}

func (c comparison) claimUpdates() (updates []ClaimUpdate) {
	claim := c.Seen.Claim
	desired := c.Target.Desired(claim.ID)
	if desired == nil || !claim.IsActive() {
		return nil
	}
	size := c.Target.Spec.Volume().Size
	if claim.Volume.Bound && claim.Volume.Requested < size.Value() { // it cannot grow until it has a volume
		updates = append(updates, ClaimUpdate{Size: size})
	}
	delete(desired.Object, "spec")
	if !claim.Matches(desired) {
		updates = append(updates, ClaimUpdate{Metadata: desired})
	}
	return updates
}

// claimIsLost reports a claim in whose place a new one would bring the cluster back empty.
func (c comparison) claimIsLost() bool {
	return !c.Seen.Claim.Exists && c.Seen.HadClaim() && c.Target.Spec.KeepsData() && c.storageInForce().CopyURL == ""
}

// claimOnRecord returns the value for status.claim.
func (c comparison) claimOnRecord() string {
	claim := c.Seen.Claim
	isGivenUp := c.Target.HasSpec() && !c.Target.Wants(claim)
	isInUse := c.Target.Wants(claim) && claim.IsActive() && claim.Volume.Bound
	if isInUse || c.Seen.HadClaim() && !isGivenUp {
		return claim.ID.Name
	}
	return ""
}

// claimDanger is the state of a cluster whose claim is gone, or goes with the store's next restart.
func (c comparison) claimDanger() health.State {
	claim := c.Seen.Claim
	var cure string
	switch {
	case c.Target.Wants(claim) && c.claimIsLost():
		return health.Because(reason.ClaimLost, "%s is gone, and there is no backup of it. To get its streams back, create a claim of that name, "+
			"from a snapshot or for its retained volume. %s", claim.ID, health.HowToStartAnew(c.Seen.Cluster)).Until(lostClaimPoll)
	case !c.Target.Wants(claim) || !claim.Deleting || !c.Seen.HadClaim():
		return health.State{}
	case c.storageInForce().CopyURL == "":
		cure = "its streams will be lost as soon as the store's pod stops, so take a backup first"
	case c.Seen.Store().MountsClaim && c.Seen.Store().IsComplete(): // a store whose copy is stale is not ready
		cure = "delete the store's pod too, which then restores itself from the bucket"
	default:
		cure = "the copy in the bucket may lack events, and the claim is removed as soon as the store's pod stops, " +
			"so keep that pod running until it is ready again"
	}
	return health.Because(reason.ClaimTerminating, "someone has deleted %s; %s", DescribeClaim(claim), cure)
}

// claimWarnings says how the claims differ from what the target asks for.
func (c comparison) claimWarnings() (warnings []string) {
	claim := c.Seen.Claim
	danger := c.claimDanger()
	switch {
	case danger.Reason == reason.ClaimTerminating:
		warnings = append(warnings, "spec.storage: "+danger.Message)
	case !claim.IsActive() || !c.Target.HasSpec():
	case c.Target.Wants(claim):
		warnings = c.volumeWarnings()
	default:
		warnings = append(warnings, "spec.storage: no pod mounts "+DescribeClaim(claim)+", so any streams there are missing from query results; "+
			"use storage.volume, or delete the claim if they are not needed")
	}
	var spent []string
	for _, leftover := range c.Seen.Leftovers {
		if leftover.Kind == kube.Claim && !leftover.NeedsUpgrade {
			spent = append(spent, leftover.ID.Name)
		}
	}
	if spent != nil {
		warnings = append(warnings, "spec.storage: the store has taken in the streams of "+strings.Join(spent, ", ")+", which can be deleted")
	}
	return warnings
}

// restoreWarnings is for a spec.restoreFrom that has come too late.
func (c comparison) restoreWarnings() []string {
	source := c.Target.RestoreSource
	if source == "" || !c.Seen.HasUsed(crds.StorageVolume) || c.Seen.LastFill().Source == source {
		return nil
	}
	return []string{"spec.restoreFrom: restores nothing, since the cluster has data of its own, on its claim or in its folder of the bucket; " +
		"to get earlier streams, use sketchlog-operator backup --at"}
}

func (c comparison) volumeWarnings() (warnings []string) {
	warn := func(format string, args ...any) {
		warnings = append(warnings, VolumeWarning+DescribeClaim(c.Seen.Claim)+" "+fmt.Sprintf(format, args...))
	}
	have := c.Seen.Claim.Volume
	want := c.Target.Spec.Volume()
	size := want.Size.Value()
	switch {
	case have.Requested > size:
		warn("keeps its size, since a claim cannot shrink to %s", want.Size)
	case have.Requested < size && !have.Bound:
		warn("cannot grow to %s until bound to a volume", want.Size)
	case have.Requested == size && have.Bound && have.Capacity < size:
		warn("should grow to %s, but the storage driver has not finished; if this lasts, see kubectl describe pvc", want.Size)
	}
	if want.StorageClassName != nil && *want.StorageClassName != have.Class {
		warn("keeps its storage class")
	}
	return warnings
}

// DescribeClaim names a claim with its size.
func DescribeClaim(claim observe.Object) string {
	return fmt.Sprintf("%s (%s)", claim.ID.Name, resource.NewQuantity(claim.Volume.Requested, resource.BinarySI))
}
