package plan

import (
	"fmt"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

// VolumeWarningPrefix starts each warning about claims that differ from the spec.
const VolumeWarningPrefix = "spec.storage.volume: "

// ClaimChange is one patch of a claim. It either raises its size, or sets its labels and annotations.
type ClaimChange struct {
	Claim *observe.Claim
	// Size is nil for a change of labels.
	Size *resource.Quantity
	// Labels are all that we set on the claim, and CommonLabels records those of them that come from the spec.
	Labels       labels.Set
	CommonLabels string
	// ShardsLabel is the value that [render.ShardsKey] is to have, or "" for none.
	ShardsLabel string
	// Annotations are all that we set on the claim.
	Annotations map[string]string
}

// Annotates reports whether the claim's annotations change.
func (c ClaimChange) Annotates() bool {
	return c.Size == nil && !maps.Equal(c.Annotations, c.Claim.CommonAnnotations)
}

func (p Plan) claimsWhere(condition func(*observe.Claim) bool) []*observe.Claim {
	return where(p.Observed.Claims, func(claim *observe.Claim) bool { return !claim.Terminating && condition(claim) })
}

func (p Plan) claimChanges() (changes []ClaimChange) {
	if !p.Target.Spec.HasVolume() || len(p.Observed.Claims) == 0 {
		return nil
	}
	size, common := p.Target.Spec.Storage.Volume.Size, specOf(p.Target.Objects[p.Servers().ID]).Claims[0].Annotations[render.CommonLabelsAnnotation]
	for _, claim := range p.claimsWhere(func(*observe.Claim) bool { return true }) {
		if claim.Bound && claim.Requested < size.Value() { // a claim cannot grow until it has a volume
			changes = append(changes, ClaimChange{Claim: claim, Size: size})
		}
		// A claim that was made by hand gets the StatefulSet's labels.
		adopt, want := !claim.Labelled && p.Target.Mounts(claim), labels.Merge(observe.ParseLabels(common), nil)
		if adopt {
			maps.Copy(want, observe.ClaimLabels(p.Observed.Cluster.Name))
		}
		change := ClaimChange{Claim: claim, Labels: want, CommonLabels: common, ShardsLabel: p.Target.ShardsLabelOf(claim), Annotations: render.ClaimAnnotations(p.Target.Spec)}
		for _, key := range claim.OtherAnnotations { // such a value may be all that keeps a tool from pruning the claim
			delete(change.Annotations, key)
		}
		if adopt || claim.CommonLabels != common || claim.LabelsEdited || change.ShardsLabel != claim.ShardsLabel || change.Annotates() {
			changes = append(changes, change)
		}
	}
	return changes
}

// WarningFor returns the warning for changes of one sort that the API server has refused.
func WarningFor(refused []ClaimChange, cause error) string {
	switch first := refused[0]; {
	case first.Size == nil && !first.Claim.Labelled:
		return VolumeWarningPrefix + "claims that were made by hand cannot be given the operator's labels: " + health.OneLine(cause.Error())
	case first.Size == nil && first.ShardsLabel != first.Claim.ShardsLabel:
		return VolumeWarningPrefix + "claims cannot be labelled with their number of shards: " + health.OneLine(cause.Error())
	case first.Annotates() && first.CommonLabels == first.Claim.CommonLabels:
		return cannotAnnotate(cause)
	case first.Size == nil:
		return cannotLabel(cause)
	}
	var claims []*observe.Claim
	for _, change := range refused {
		claims = append(claims, change.Claim)
	}
	return fmt.Sprintf("%s%s cannot grow to %s: %v", VolumeWarningPrefix, ListClaims(claims), refused[0].Size, health.OneLine(cause.Error()))
}

func cannotLabel(cause error) string {
	return "spec.commonLabels: existing claims keep their labels: " + health.OneLine(cause.Error())
}

func cannotAnnotate(cause error) string {
	return "spec.commonAnnotations: they do not reach the claims: " + health.OneLine(cause.Error())
}

// terminatingClaims is the state of servers whose next restart would lose their streams.
func (p Plan) terminatingClaims() health.State {
	claims := where(p.Observed.Claims, func(claim *observe.Claim) bool { return claim.Terminating && p.Target.Mounts(claim) })
	if len(claims) == 0 {
		return health.State{}
	}
	next := "its streams will be lost as soon as its pod stops, so take a backup first"
	switch set := p.Observed.StatefulSet(); {
	case p.Target.Servers.Backup == "":
	case set.Active() && health.Complete(set.Current.Workload): // a pod whose copy is stale is not ready
		next = "delete its pod too, which then restores itself from the bucket"
	default:
		next = "the copy in the bucket may lack events, and the claim is removed as soon as its pod stops, so keep that pod running until it is ready again"
	}
	return health.Pending(health.ClaimTerminating, "someone has deleted %s; %s", ListClaims(claims), next)
}

// claimWarnings says how the claims differ from what the target asks for.
func (p Plan) claimWarnings() (warnings []string) {
	warn := func(claims []*observe.Claim, format string, args ...any) {
		if len(claims) > 0 {
			warnings = append(warnings, fmt.Sprintf(format, append([]any{ListClaims(claims)}, args...)...))
		}
	}
	if unsafe := p.terminatingClaims(); unsafe.Phase != "" {
		warnings = append(warnings, "spec.storage: "+unsafe.Message)
	}
	isRetired := func(c *observe.Claim) bool { return p.Target.ShardsLabelOf(c) == render.Retired }
	warn(p.claimsWhere(func(c *observe.Claim) bool { return !p.Target.Mounts(c) && !isRetired(c) }),
		"spec.storage: no pod mounts %s, so the streams there are missing from query results; change the spec so that a pod mounts each claim, or delete the claims if their streams are not needed")
	warn(p.claimsWhere(isRetired), "spec.storage: these claims of retired shards hold no streams once the cluster is Ready, and can be deleted: %s")
	spec := p.Target.Spec
	if !spec.HasVolume() {
		return warnings
	}

	size, class := spec.Storage.Volume.Size, spec.Storage.Volume.StorageClassName
	if cause, set := p.Observed.ClaimsErr, p.Observed.StatefulSet(); cause != nil {
		if len(spec.CommonLabels) > 0 {
			warnings = append(warnings, cannotLabel(cause))
		}
		if len(spec.CommonAnnotations) > 0 {
			warnings = append(warnings, cannotAnnotate(cause))
		}
		if set.Active() && set.Current.Workload.ClaimSize != 0 && set.Current.Workload.ClaimSize != size.Value() {
			warnings = append(warnings, fmt.Sprintf("%sexisting claims keep their size, because the operator cannot see them: %v", VolumeWarningPrefix, cause))
		}
	}
	warn(p.claimsWhere(func(c *observe.Claim) bool { return !c.Bound && c.Requested < size.Value() }),
		VolumeWarningPrefix+"%s cannot grow to %s until bound to a volume", size)
	warn(p.claimsWhere(func(c *observe.Claim) bool {
		return c.Bound && c.Requested >= size.Value() && c.Capacity < size.Value()
	}),
		VolumeWarningPrefix+"%s should grow to %s, but the storage driver has not finished; if this lasts, see kubectl describe pvc", size)
	warn(p.claimsWhere(func(c *observe.Claim) bool { return c.Requested > size.Value() }),
		VolumeWarningPrefix+"existing claims keep their size, since a claim cannot shrink to %[2]s: %[1]s", size)
	warn(p.claimsWhere(func(c *observe.Claim) bool { return class != nil && c.Class != *class }),
		VolumeWarningPrefix+"existing claims keep their storage class: %s")
	return warnings
}

// ListClaims names claims with their sizes.
func ListClaims(claims []*observe.Claim) string {
	names := make([]string, len(claims))
	for i, claim := range claims {
		names[i] = fmt.Sprintf("%s (%s)", claim.Name, resource.NewQuantity(claim.Requested, resource.BinarySI))
	}
	return strings.Join(names, ", ")
}
