package observe

import (
	"k8s.io/apimachinery/pkg/api/meta"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render"
)

// StorageUsedAnnotation repeats status.storageUsed on the ConfigMap, because a restore of the namespace brings back no status.
const StorageUsedAnnotation = "sketchlog.io/storage-used"

// HasUsed reports whether the cluster has been available on storage of this kind, so that finding it blank means a loss.
func (s Snapshot) HasUsed(kind crds.StorageKind) bool {
	if s.Cluster.Status.StorageUsed == kind || s.notedOnConfigMap(kind) {
		return true
	}
	switch kind {
	case crds.StorageVolume:
		store := s.ByRole(render.RoleStore)
		isBound := s.Claim.Active() && s.Claim.Current.Claim.Bound
		return isBound && isAvailable(store) && store.Current.Workload.MountsClaim
	case crds.StorageDatabase:
		servers := s.ByRole(render.RoleServers)
		return isAvailable(servers) && servers.Current.Workload.UsesDatabase
	}
	return false
}

// notedOnConfigMap does not count that of an earlier cluster of this name, which is about to be collected.
func (s Snapshot) notedOnConfigMap(kind crds.StorageKind) bool {
	settings := s.ByRole(render.RoleSettings)
	if !settings.Active() || settings.Current.StorageUsed != kind {
		return false
	}
	return settings.Current.Owner == "" || settings.Current.Owner == s.Cluster.UID
}

// isAvailable waits until no pod of an earlier template is left, since that may have had other storage.
func isAvailable(workload Child) bool {
	if !workload.Active() {
		return false
	}
	w := workload.Current.Workload
	return w.Observed && w.Updated == w.Pods && w.Available > 0
}

// ServesOnlyReads reports that the status names a fault for which the servers are unready, though they can still answer reads.
func (c *Cluster) ServesOnlyReads() bool {
	ready := meta.FindStatusCondition(c.Status.Conditions, "Ready")
	return ready != nil && LeavesReads(ready.Reason)
}

// LeavesReads reports whether a reason is such a fault.
func LeavesReads(reason string) bool { return reason == DatabaseFull || reason == DatabaseReadOnly }
