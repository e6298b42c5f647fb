package plan

import (
	"fmt"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/reconcile/internal/fields"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/target"
)

// VolumeWarningPrefix starts each warning about a claim that differs from the spec.
const VolumeWarningPrefix = "spec.storage.volume: "

// ClaimChange is one update of a claim that exists. Each is made or refused by itself.
type ClaimChange struct {
	// Either Size is set, or metadata is the claim whose labels and annotations it is to get.
	Size     *resource.Quantity
	metadata *unstructured.Unstructured
}

// claimChanges needs a target that is fitted to the snapshot.
func claimChanges(observed observe.Snapshot, to target.Target) (changes []ClaimChange) {
	claim := observed.Claim
	desired := to.Objects[claim.ID]
	if desired == nil || !claim.Active() {
		return nil
	}
	size := to.Spec.Volume().Size
	if claim.Current.Claim.Bound && claim.Current.Claim.Requested < size.Value() { // it cannot grow until it has a volume
		changes = append(changes, ClaimChange{Size: size})
	}
	metadata := map[string]any{"metadata": desired.Object["metadata"]}
	if !claim.HasHashOf(desired) || !fields.Owns(claim.Current.OwnedFields.Value(), metadata) {
		changes = append(changes, ClaimChange{metadata: desired})
	}
	return changes
}

// Step returns the apply that makes the change. It repeats all else that we own, which would otherwise be removed.
func (c ClaimChange) Step(claim observe.Child) Step {
	desired := fields.LastApplied(claim.Live)
	if c.Size != nil {
		_ = unstructured.SetNestedField(desired.Object, c.Size.String(), "spec", "resources", "requests", "storage") // the path crosses only mappings
	} else {
		desired.SetLabels(c.metadata.GetLabels())
		desired.SetAnnotations(c.metadata.GetAnnotations())
	}
	return Step{Child: claim, Action: Configured, Desired: desired}
}

// Verb says what the change does to a claim.
func (c ClaimChange) Verb(claim observe.Child) string {
	if c.Size != nil {
		return "resized"
	}
	labels := c.metadata.GetLabels()
	hasLabels := maps.Equal(fields.LastApplied(claim.Live).GetLabels(), labels)
	if hasLabels {
		return "annotated"
	}
	return "labelled"
}

// Warning says that the API server has refused the change.
func (c ClaimChange) Warning(claim observe.Child, cause error) string {
	why := health.OneLine(cause.Error())
	if c.Size != nil {
		return fmt.Sprintf("%s%s cannot grow to %s: %s", VolumeWarningPrefix, DescribeClaim(claim), c.Size, why)
	}
	return fmt.Sprintf("%s%s cannot be %s: %s", VolumeWarningPrefix, claim.ID.Name, c.Verb(claim), why)
}

// claimWarnings says how the claim differs from what the target asks for.
func (p Plan) claimWarnings() (warnings []string) {
	claim := p.Observed.Claim
	wanted := p.Target.Wants(claim)
	danger := p.claimDanger()
	switch {
	case danger.Reason == health.ClaimTerminating:
		return []string{"spec.storage: " + danger.Message}
	case wanted && claim.Unavailable != nil:
		return []string{fmt.Sprintf("%sthe operator cannot see the claim, so it can neither change it nor tell if it is lost: %v", VolumeWarningPrefix, claim.Unavailable)}
	case !claim.Active() || !p.Target.HasSpec():
		return nil
	case !wanted:
		return []string{"spec.storage: no pod mounts " + DescribeClaim(claim) + ", so any streams there are missing from query results; " +
			"use storage.volume, or delete the claim if they are not needed"}
	}

	warn := func(format string, args ...any) {
		warnings = append(warnings, VolumeWarningPrefix+DescribeClaim(claim)+" "+fmt.Sprintf(format, args...))
	}
	have, want := claim.Current.Claim, p.Target.Spec.Volume()
	switch size := want.Size.Value(); {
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

func (p Plan) spentClaims() []string {
	spent := p.Observed.SpentClaims()
	if len(spent) == 0 {
		return nil
	}
	return []string{"spec.storage: the store has taken in the streams of " + strings.Join(spent, ", ") + ", which can be deleted"}
}

// DescribeClaim names a claim with its size, if that is known.
func DescribeClaim(claim observe.Child) string {
	if claim.Current == nil {
		return claim.ID.Name
	}
	return fmt.Sprintf("%s (%s)", claim.ID.Name, resource.NewQuantity(claim.Current.Claim.Requested, resource.BinarySI))
}
