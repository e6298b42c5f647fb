package observe

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/earlier"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/render"
)

// Overview has a summary of all that a cluster has. That is enough to tell that nothing must be written, and for the status.
type Overview struct {
	Cluster *Cluster
	// Children has an entry for each row of [render.Children], whether or not the object exists.
	Children []Object
	// Claim is no child: it has no owner, and whatever has its name is used.
	Claim Object
	// Leftovers are ours, under names that only an earlier release gives.
	Leftovers []Object
	// Pods are the servers and the store, by name.
	Pods []Pod
}

// Snapshot adds the whole objects, as the API server has just given them. Only it leads to a write.
type Snapshot struct {
	Overview
	Live     map[kube.ID]*unstructured.Unstructured
	LivePods map[string]*corev1.Pod
	// Earlier is empty unless the cluster needs an upgrade.
	Earlier earlier.Found
}

// NewOverview takes a cluster's objects and pods in any order.
func NewOverview(cluster *Cluster, objects []Object, pods []Pod) Overview {
	named := func(row *render.Child) Object {
		return Object{Child: row, ID: kube.ID{Kind: row.Kind, Namespace: cluster.Namespace, Name: row.Name(cluster.Name)}}
	}
	o := Overview{Cluster: cluster, Claim: named(&render.Claim)}
	for i := range children {
		o.Children = append(o.Children, named(&Rows[i]))
	}
	slices.SortFunc(objects, func(a, b Object) int { return strings.Compare(a.ID.String(), b.ID.String()) })
	for _, object := range objects {
		o.Set(object)
	}
	o.SetPods(pods)
	return o
}

// SetPods keeps the servers and the store among these.
func (o *Overview) SetPods(pods []Pod) {
	o.Pods = slices.DeleteFunc(pods, func(pod Pod) bool { return pod.Role == "" })
	slices.SortFunc(o.Pods, func(a, b Pod) int { return strings.Compare(a.Name, b.Name) })
}

// Set puts an object in its place.
func (o *Overview) Set(object Object) {
	i := slices.IndexFunc(o.Children, func(child Object) bool { return child.ID == object.ID })
	switch {
	case i >= 0:
		o.Children[i] = object
	case object.ID == o.Claim.ID:
		o.Claim = object
	case !object.IsForeign():
		o.Leftovers = append(o.Leftovers, object)
	}
}

// Child returns the entry of a role that only one child has.
func (o Overview) Child(role render.Role) Object {
	return o.Children[slices.IndexFunc(o.Children, func(child Object) bool { return child.Role == role })]
}

// Servers returns the rollout of the servers.
func (o Overview) Servers() Workload { return o.Child(render.RoleServers).Workload() }

// Store returns the rollout of the store.
func (o Overview) Store() Workload { return o.Child(render.RoleStore).Workload() }

// PodsOf returns the servers or the store's pods, whether or not their Deployment exists.
func (o Overview) PodsOf(role render.Role) []Pod {
	return slices.DeleteFunc(slices.Clone(o.Pods), func(pod Pod) bool { return pod.Role != role })
}

// LastFill returns what the store's pod says has filled the claim, or else what the status has on record.
func (o Overview) LastFill() crds.Fill {
	for _, pod := range o.PodsOf(render.RoleStore) {
		if pod.Fill != nil && !pod.IsStopping() {
			return *pod.Fill
		}
	}
	return o.Cluster.Status.LastFill
}

// IsEmpty reports whether no object has any of the child names.
func (o Overview) IsEmpty() bool {
	return !slices.ContainsFunc(o.Children, func(child Object) bool { return child.Exists })
}

// IsNew reports a cluster that has no children, and never had any.
func (o Overview) IsNew() bool {
	return o.IsEmpty() && o.Cluster.Status.Accepted.Spec == "" && o.Cluster.Status.Claim == ""
}

// InInventory reports whether the cluster's children record that it has one of this optional kind.
func (o Overview) InInventory(kind string) bool {
	return slices.ContainsFunc(o.Children, func(child Object) bool { return slices.Contains(child.Inventory, kind) })
}

// MayBeLeftOver reports an optional child that was made, and that we may no longer look for.
func (o Overview) MayBeLeftOver(child Object) bool {
	return kube.IsMissingRight(child.Unreadable) && o.InInventory(child.Kind)
}

// NeedsUpgrade reports a sign that package earlier has something to do.
func (o Overview) NeedsUpgrade() bool {
	all := append([]Object{o.Child(render.RoleServers), o.Claim}, o.Leftovers...)
	return slices.ContainsFunc(all, func(object Object) bool { return object.NeedsUpgrade })
}

// HasUsed reports whether the cluster has served from storage of this kind, so that finding it blank means a loss.
// It asks for new pods alone, because one of an earlier template may have had other storage.
func (o Overview) HasUsed(kind crds.StorageKind) bool {
	store := o.Store()
	servers := o.Servers()
	switch {
	case o.hasNoted(kind):
		return true
	case kind == crds.StorageVolume:
		// A store whose first upload fails is never ready, but it takes writes.
		serves := store.Available > 0 || slices.ContainsFunc(o.PodsOf(render.RoleStore), func(pod Pod) bool { return pod.IsServing() && !pod.Ready })
		return serves && store.hasOnlyNewPods() && store.MountsClaim && o.Claim.IsActive() && o.Claim.Volume.Bound
	case kind == crds.StorageDatabase:
		// During an upgrade, servers are ready before there are tables.
		return servers.Available > 0 && servers.hasOnlyNewPods() && servers.UsesDatabase && !o.Child(render.RoleServers).NeedsUpgrade
	}
	return false
}

// hasNoted does not count the ConfigMap of an earlier cluster of this name, which is about to be collected.
func (o Overview) hasNoted(kind crds.StorageKind) bool {
	settings := o.Child(render.RoleSettings)
	isThisClusters := settings.IsActive() && (settings.Owner == "" || settings.Owner == o.Cluster.UID)
	return o.Cluster.Status.StorageUsed == kind || isThisClusters && settings.StorageUsed == kind
}

// HadClaim reports whether the cluster has had a claim with a volume. That tells a lost claim from a new cluster.
func (o Overview) HadClaim() bool {
	// The status may be lost, or no operator may have run since the claim was bound. Then ask the store's Deployment.
	store := o.Child(render.RoleStore)
	statusIsLost := o.Cluster.Status.Accepted.Spec == ""
	switch {
	case o.Cluster.Status.Claim != "" || o.hasNoted(crds.StorageVolume):
		return true
	case o.Claim.Exists && !o.Claim.Volume.Bound, !store.Workload().MountsClaim:
		return false
	case store.Owner != o.Cluster.UID:
		// One with no owner was restored by a tool, or orphaned. Another cluster's is about to be collected.
		return store.Owner == "" && statusIsLost
	case !store.Workload().Edited: // every pod that it has had mounts the claim
		return store.Workload().RolledOut && store.Workload().Wanted > 0
	}
	// What it has rolled out may have been ephemeral, so it proves nothing. Believe a status that
	// names no claim, and with no status assume the worst.
	return statusIsLost
}
