package observe

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/render"
)

// UnfilledAnnotation marks a claim that took the place of a lost one, until the store has restored itself onto it.
const UnfilledAnnotation = "sketchlog.io/awaits-restore"

var claimRow = render.Child{Kind: kube.Claim, Resource: kube.Resources[kube.Claim]}

// Claim is what matters of a PersistentVolumeClaim.
type Claim struct {
	Class    string
	Bound    bool
	Unfilled bool // it has the UnfilledAnnotation
	// Requested and Capacity are in bytes. They differ while the volume grows.
	Requested, Capacity int64
	// OtherAnnotations are the keys that did not come from spec.commonAnnotations.
	OtherAnnotations []string
}

func newClaim(claim *corev1.PersistentVolumeClaim) *Claim {
	summary := &Claim{
		Bound:     claim.Status.Phase == corev1.ClaimBound,
		Unfilled:  claim.Annotations[UnfilledAnnotation] != "",
		Requested: claim.Spec.Resources.Requests.Storage().Value(),
		Capacity:  claim.Status.Capacity.Storage().Value(),
	}
	if claim.Spec.StorageClassName != nil {
		summary.Class = *claim.Spec.StorageClassName
	}
	common := strings.Split(claim.Annotations[render.CommonAnnotationsAnnotation], ",")
	for _, key := range slices.Sorted(maps.Keys(claim.Annotations)) {
		if !slices.Contains(common, key) && !strings.HasPrefix(key, "sketchlog.io/") {
			summary.OtherAnnotations = append(summary.OtherAnnotations, key)
		}
	}
	return summary
}

func claimNamed(cluster *Cluster, name string) Child {
	return Child{Row: &claimRow, ID: kube.ID{Kind: kube.Claim, Namespace: cluster.Namespace, Name: name}}
}

// MountsClaim reports whether a pod has a cluster's claim among its volumes.
func MountsClaim(pod corev1.PodSpec, cluster string) bool {
	return slices.ContainsFunc(pod.Volumes, func(volume corev1.Volume) bool {
		return volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ClaimName == render.ClaimName(cluster)
	})
}

// UsedClaim reports whether the cluster has had a claim with a volume. That tells a lost claim from a new cluster.
func (s Snapshot) UsedClaim() bool {
	if s.Cluster.Status.Claim != "" || s.hasNoted(crds.StorageVolume) {
		return true
	}
	// The status may be lost, or no operator may have run since the claim was bound. So ask the store's Deployment.
	store := s.ByRole(render.RoleStore)
	neverBound := s.Claim.Current != nil && !s.Claim.Current.Claim.Bound
	if neverBound || !store.Active() || !store.Current.Workload.MountsClaim {
		return false
	}
	workload := store.Current.Workload
	statusIsLost := s.Cluster.Status.Accepted.Spec == ""
	switch {
	case store.Current.Owner != s.Cluster.UID:
		// One with no owner is from a backup, or was orphaned. Another cluster's is about to be collected.
		return store.Current.Owner == "" && statusIsLost
	case !workload.Edited: // every pod that it has had mounts the claim
		return workload.RolledOut && workload.Wanted > 0
	}
	// What it has rolled out may have been ephemeral, so it proves nothing. Believe a status that
	// names no claim, and with no status assume the worst.
	return statusIsLost
}

// DeployedBackupURL returns where the store keeps its copy. It is empty unless the store's Deployment has been read.
func (s Snapshot) DeployedBackupURL() string {
	store := s.ByRole(render.RoleStore)
	if !store.Active() || store.Live == nil {
		return ""
	}
	return BackupURL(render.PodTemplate(store.Live).Spec)
}
