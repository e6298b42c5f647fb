package earlier

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"sketchlog.io/operator/crds"
)

// takeInAnnotation is the user's word that a claim which no pod mounts should be read too.
const takeInAnnotation = "sketchlog.io/take-in"

const upgradedBefore = "it has been upgraded before, and its store lacks what the old pods have saved since. " +
	"To keep their streams, back them up with the earlier release's command, and restore that into a new cluster. To go on with the store's, set spec.keepData to false"

// obstacle returns what the user must see to first, or "".
func (f Found) obstacle(spec crds.Spec) string {
	kind := spec.StorageKind()
	for _, pod := range where(f.oldServers(), isServing) {
		old := storageOf(pod.Spec)
		switch {
		case old == kind || !spec.KeepsData():
		case old == "":
			return "its servers have their streams only in memory, where they cannot be listed. " +
				"To go on without them, set spec.keepData to false, or delete the servers' workload"
		default:
			return fmt.Sprintf("its streams are in a %s, and the spec asks for other storage. Change the spec back, or set spec.keepData to false", old)
		}
	}
	unnamed := slices.IndexFunc(spec.Patches, func(patch crds.Patch) bool { return patch.Kind == "Deployment" && patch.Name == "" })
	if unnamed >= 0 && len(f.named("Deployment", "-router")) > 0 {
		return fmt.Sprintf("spec.patches[%d] was for the routers, and would now reach the servers. Take it out, or give it the name %s-sketchlog", unnamed, f.Cluster)
	}
	if kind != crds.StorageVolume {
		return ""
	}
	return f.obstacleInClaims(spec)
}

func (f Found) obstacleInClaims(spec crds.Spec) string {
	isTakenIn := func(claim corev1.PersistentVolumeClaim) bool { return claim.Annotations[TakenInAnnotation] != "" }
	if len(f.statefulSet()) > 0 && slices.ContainsFunc(f.Claims, isTakenIn) && spec.KeepsData() {
		return upgradedBefore
	}
	var needed int32
	for _, claim := range f.unreadClaims() {
		ordinal := ordinalOf(claim.Name)
		// A shard's file says itself whether it still counts.
		isUnmounted := f.oldReplicas() > 0 && ordinal >= f.oldReplicas() && claim.Labels[shardsLabel] == ""
		switch {
		case claim.DeletionTimestamp != nil && spec.Backup == nil && spec.KeepsData() && !isUnmounted:
			return "someone has deleted " + claim.Name + ", which goes with its pod. Take a backup with the earlier release's command, then set spec.keepData to false"
		case isUnmounted && claim.Annotations[takeInAnnotation] != "true":
			return "no pod mounts " + claim.Name + ", so its streams are not in the answers. Delete it or, to add them, annotate it with " + takeInAnnotation + "=true"
		case claim.Labels[shardsLabel] == "":
			needed = max(needed, ordinal+1)
		}
		needed = max(needed, 1)
	}
	if slices.ContainsFunc(f.podsOf("statefulset"), func(pod corev1.Pod) bool { return storageOf(pod.Spec) == crds.StorageVolume }) {
		needed = max(needed, f.oldReplicas())
	}
	for ordinal := range needed {
		name := f.claimName(ordinal)
		if !f.hasClaim(name) && spec.Backup == nil {
			return name + " is missing, and there is no backup. Create it from a snapshot or for its retained volume, or to go on without its streams, as an empty claim"
		}
	}
	return ""
}
