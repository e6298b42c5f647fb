package observe

import (
	"fmt"
	"hash/maphash"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/reconcile/internal/fields"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/render"
)

// Snapshot is a cluster and its children at one moment.
type Snapshot struct {
	Cluster *Cluster
	// Children has an entry for each row of [render.Children], whether or not the object exists.
	// Of the shards' Services it has only as many as exist, or may be wanted.
	Children []Child
	// Claims are in the order of their pods. ClaimsErr is set instead if we may not list them.
	Claims    []*Claim
	ClaimsErr error
	// Pods are the servers and routers. They are listed only before a write, and PodsListed says so.
	Pods       []Pod
	PodsListed bool

	claimsListed bool // they are from the API server, not the cache
	unready      []*UnreadyPod
}

// Child is one of a cluster's child names, and the object that has it.
type Child struct {
	Row *render.Child
	ID  kube.ID
	// Current is nil if no object has the name.
	Current *Summary
	// Fetched is set if the API server was asked, not the cache. Only then is Live the whole object.
	Fetched bool
	Live    *unstructured.Unstructured
	// Unavailable is the 403 or 404 for an optional kind. Whether the object exists is then unknown.
	Unavailable error
}

// Empty returns the snapshot of a cluster that has no children.
func Empty(cluster *Cluster) Snapshot {
	return Snapshot{Cluster: cluster}.withRows(firstShard + cluster.mostShards())
}

// withRows returns a copy that has entries for at least so many rows of the table.
func (s Snapshot) withRows(count int) Snapshot {
	s.Children = slices.Grow(slices.Clip(s.Children), max(0, count-len(s.Children)))
	for i := len(s.Children); i < min(count, len(table)); i++ {
		s.Children = append(s.Children, Child{Row: &table[i], ID: kube.ID{Kind: table[i].Kind, Namespace: s.Cluster.Namespace, Name: table[i].Name(s.Cluster.Name)}})
	}
	return s
}

// Foreign reports whether someone else's object has the name.
func (c Child) Foreign() bool { return c.Current != nil && c.Current.Foreign != "" }

// Active reports whether the object exists, is ours, and is not being deleted.
func (c Child) Active() bool { return c.Current != nil && !c.Foreign() && !c.Current.Deleting }

// HasHashOf reports whether we last applied this very object. Someone may have edited it since.
func (c Child) HasHashOf(desired *unstructured.Unstructured) bool {
	return c.Current != nil && desired != nil && c.Current.AppliedHash == desired.GetAnnotations()[HashAnnotation]
}

// InSync reports whether we last applied this very object to a child, and nobody has changed a field of it since.
func (s Snapshot) InSync(child Child, desired *unstructured.Unstructured) bool {
	return child.HasHashOf(desired) && child.Current.Owner == s.Cluster.UID && !child.Current.ManagedByPython &&
		fields.Owns(child.Current.OwnedFields.Value(), desired.Object)
}

// Child returns the entry for one of the cluster's child names.
func (s Snapshot) Child(id kube.ID) Child { return s.Children[s.index(id)] }

// InInventory reports whether the cluster's children record that it has one of this optional kind.
func (s Snapshot) InInventory(kind string) bool {
	return slices.ContainsFunc(s.Children, func(child Child) bool {
		return child.Current != nil && slices.Contains(child.Current.Inventory, kind)
	})
}

// ByRole returns the entry of a role that only one child has.
func (s Snapshot) ByRole(role render.Role) Child {
	return s.Children[slices.IndexFunc(s.Children, func(child Child) bool { return child.Row.Role == role })]
}

// StatefulSet returns the entry for the servers' StatefulSet.
func (s Snapshot) StatefulSet() Child {
	return s.Children[slices.IndexFunc(s.Children, func(child Child) bool { return child.ID.Kind == kube.StatefulSet })]
}

// PodsOf returns the listed pods of a workload, whether or not that still exists.
func (s Snapshot) PodsOf(workload kube.ID) []Pod {
	return slices.DeleteFunc(slices.Clone(s.Pods), func(pod Pod) bool { return pod.Workload != workload })
}

// Unlisted returns how many of a workload's pods are not among Pods. We may have no right to list
// them, and those of the Python operator lack the label by which we do.
func (s Snapshot) Unlisted(workload Child) int {
	if !workload.Active() {
		return 0
	}
	return max(0, int(workload.Current.Workload.Pods)-len(s.PodsOf(workload.ID)))
}

// MayHaveOrphans reports whether the cache knows of a pod that [Snapshot.Orphans] would return.
func (s Snapshot) MayHaveOrphans() bool {
	return slices.ContainsFunc(s.unready, func(pod *UnreadyPod) bool { return pod.Workload == kube.ID{} })
}

// Orphans returns the listed pods that a StatefulSet has left behind, as it does when it is replaced.
func (s Snapshot) Orphans() []Pod {
	return slices.DeleteFunc(s.PodsOf(s.StatefulSet().ID), func(pod Pod) bool { return !pod.Orphan || pod.Stopping })
}

// With returns a copy in which one child is replaced.
func (s Snapshot) With(child Child) Snapshot {
	s.Children = slices.Clone(s.Children)
	s.Children[s.index(child.ID)] = child
	return s
}

func (s Snapshot) index(id kube.ID) int {
	return slices.IndexFunc(s.Children, func(child Child) bool { return child.ID == id })
}

// IsEmpty reports whether no object has any of the child names.
func (s Snapshot) IsEmpty() bool {
	return !slices.ContainsFunc(s.Children, func(child Child) bool { return child.Current != nil })
}

var seed = maphash.MakeSeed()

// Fingerprint changes whenever the spec, a child, a pod or a claim changes in a way that could call for a write.
func (s Snapshot) Fingerprint() uint64 {
	var hash maphash.Hash
	hash.SetSeed(seed)
	fmt.Fprintln(&hash, s.Cluster.UID, s.Cluster.Generation, s.Cluster.Status.Accepted.Move)
	for _, child := range s.Children {
		if child.Unavailable != nil {
			hash.WriteString(child.ID.Kind)
		}
		if c := child.Current; c != nil {
			fmt.Fprintln(&hash, child.ID.Name, c.UID, c.Deleting, c.Foreign, c.Owner, c.AppliedHash, c.ManagedByPython)
			if !child.Foreign() {
				hash.WriteString(c.OwnedFields.Value())
			}
			if w := c.Workload; w != nil {
				fmt.Fprintln(&hash, w.Observed, w.Wanted, w.Pods, w.Updated, w.Ready)
			}
		}
	}
	var pods uint64 // a sum, because they come in any order
	for _, pod := range s.unready {
		pods += maphash.String(seed, fmt.Sprint(pod.UID, pod.Workload, pod.Running, pod.Reason, pod.ServerStarted, pod.StopBy.IsZero()))
	}
	fmt.Fprintln(&hash, pods, s.ClaimsErr != nil)
	for _, claim := range s.Claims {
		fmt.Fprintln(&hash, *claim)
	}
	return hash.Sum64()
}
