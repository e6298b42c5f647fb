package observe

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render"
)

// StorageUsedAnnotation repeats status.storageUsed on the ConfigMap, because a restore of the namespace brings back no status.
const StorageUsedAnnotation = "sketchlog.io/storage-used"

// HasUsed reports whether the cluster has served from storage of this kind, so that finding it blank means a loss.
func (s Snapshot) HasUsed(kind crds.StorageKind) bool {
	if s.hasNoted(kind) {
		return true
	}
	switch kind {
	case crds.StorageVolume:
		store := s.ByRole(render.RoleStore)
		isBound := s.Claim.Active() && s.Claim.Current.Claim.Bound
		if !isBound || !hasOnlyNewPods(store) || !store.Current.Workload.MountsClaim {
			return false
		}
		// A store whose first upload fails is never ready, but it takes writes.
		return store.Current.Workload.Available > 0 || slices.ContainsFunc(s.unready, isServingStore)
	case crds.StorageDatabase:
		servers := s.ByRole(render.RoleServers)
		// During an upgrade, servers are ready before there are tables.
		return hasOnlyNewPods(servers) && !servers.Current.NeedsUpgrade && servers.Current.Workload.UsesDatabase && servers.Current.Workload.Available > 0
	}
	return false
}

// hasNoted does not count the ConfigMap of an earlier cluster of this name, which is about to be collected.
func (s Snapshot) hasNoted(kind crds.StorageKind) bool {
	if s.Cluster.Status.StorageUsed == kind {
		return true
	}
	settings := s.ByRole(render.RoleSettings)
	if !settings.Active() || settings.Current.StorageUsed != kind {
		return false
	}
	return settings.Current.Owner == "" || settings.Current.Owner == s.Cluster.UID
}

// hasOnlyNewPods matters because a pod of an earlier template may have had other storage.
func hasOnlyNewPods(workload Child) bool {
	if !workload.Active() {
		return false
	}
	w := workload.Current.Workload
	return w.Observed && w.Updated == w.Pods
}

func isServingStore(pod *UnreadyPod) bool {
	return pod.Role == render.RoleStore && pod.Started && pod.StopBy.IsZero()
}

// HasReadyServer goes by the count of the servers' Deployment.
func (s Snapshot) HasReadyServer() bool {
	servers := s.ByRole(render.RoleServers)
	return servers.Active() && servers.Current.Workload.Ready > 0
}

// ServesOnlyReads reports that the status names a fault for which the servers are unready, though they can still answer reads.
func (c *Cluster) ServesOnlyReads() bool {
	ready := meta.FindStatusCondition(c.Status.Conditions, "Ready")
	return ready != nil && LeavesReads(ready.Reason)
}

// LeavesReads reports whether a reason is such a fault.
func LeavesReads(reason string) bool { return reason == DatabaseFull || reason == DatabaseReadOnly }
