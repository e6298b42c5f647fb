package target

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

// fitClaim returns the rendered claim with no owner. Its hash covers only its labels and annotations,
// because a claim that exists keeps its spec.
func (t Target) fitClaim(observed observe.Snapshot) *unstructured.Unstructured {
	claim := withOwnMetadata(t.Objects[observed.Claim.ID])
	annotations := render.ClaimAnnotations(t.Spec)
	if observed.Claim.Current != nil {
		// Another's value may be all that keeps a tool from pruning the claim.
		for _, key := range observed.Claim.Current.Claim.OtherAnnotations {
			delete(annotations, key)
			unstructured.RemoveNestedField(claim.Object, "metadata", "annotations", key)
		}
	}
	unstructured.RemoveNestedField(claim.Object, "metadata", "annotations", render.CommonAnnotationsAnnotation)
	if len(annotations) > 0 {
		annotate(claim, render.CommonAnnotationsAnnotation, strings.Join(slices.Sorted(maps.Keys(annotations)), ","))
	}
	hasBucket := t.BackupURL != "" || observed.DeployedBackupURL() != ""
	if hasBucket && isUnfilled(observed) {
		annotate(claim, observe.UnfilledAnnotation, "true")
	}
	annotate(claim, observe.HashAnnotation, hashOf([]any{claim.GetLabels(), withoutEmpty(claim.GetAnnotations())}))
	return claim
}

// isUnfilled reports whether the bucket has the only copy of the streams.
func isUnfilled(observed observe.Snapshot) bool {
	if observed.Claim.Current == nil {
		return observed.UsedClaim()
	}
	claim := observed.Claim.Current.Claim
	store := observed.ByRole(render.RoleStore)
	isFilled := claim.Bound && store.Active() && store.Current.Workload.Ready > 0
	return claim.Unfilled && !isFilled
}

func withoutEmpty(annotations map[string]string) map[string]string {
	if len(annotations) == 0 {
		return nil
	}
	return annotations
}
