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
	Children []Child
	// Claim is no child: it has no owner, and whatever has its name is used.
	Claim Child
	// Leftovers are the objects under names that only an earlier release gives.
	Leftovers []Child
	// Pods are the servers and the store. They are listed only before a write, and PodsListed says so.
	Pods       []Pod
	PodsListed bool

	unready []*UnreadyPod
}

// Child is one of a cluster's names, and the object that has it.
type Child struct {
	Row *render.Child
	ID  kube.ID
	// Current is nil if no object has the name.
	Current *Summary
	// Fetched is set if the API server was asked, not the cache. Only then is Live the whole object.
	Fetched bool
	Live    *unstructured.Unstructured
	// Unavailable is the 403 or 404 for an optional kind, or for claims. Whether the object exists is then unknown.
	Unavailable error
}

// Empty returns the snapshot of a cluster that has no children.
func Empty(cluster *Cluster) Snapshot {
	s := Snapshot{Cluster: cluster, Claim: claimNamed(cluster, render.ClaimName(cluster.Name))}
	for i := range table {
		s.Children = append(s.Children, childOf(cluster, &table[i]))
	}
	return s
}

func childOf(cluster *Cluster, row *render.Child) Child {
	return Child{Row: row, ID: kube.ID{Kind: row.Kind, Namespace: cluster.Namespace, Name: row.Name(cluster.Name)}}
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

// Child returns the entry for one of the cluster's child names, or for its claim.
func (s Snapshot) Child(id kube.ID) Child {
	if id == s.Claim.ID {
		return s.Claim
	}
	return s.Children[s.index(id)]
}

// With returns a copy in which one child, or the claim, is replaced.
func (s Snapshot) With(child Child) Snapshot {
	if child.ID == s.Claim.ID {
		s.Claim = child
		return s
	}
	s.Children = slices.Clone(s.Children)
	s.Children[s.index(child.ID)] = child
	return s
}

func (s Snapshot) index(id kube.ID) int {
	return slices.IndexFunc(s.Children, func(child Child) bool { return child.ID == id })
}

// ByRole returns the entry of a role that only one child has.
func (s Snapshot) ByRole(role render.Role) Child {
	return s.Children[slices.IndexFunc(s.Children, func(child Child) bool { return child.Row.Role == role })]
}

// IsEmpty reports whether no object has any of the child names.
func (s Snapshot) IsEmpty() bool {
	return !slices.ContainsFunc(s.Children, func(child Child) bool { return child.Current != nil })
}

// InInventory reports whether the cluster's children record that it has one of this optional kind.
func (s Snapshot) InInventory(kind string) bool {
	return slices.ContainsFunc(s.Children, func(child Child) bool {
		return child.Current != nil && slices.Contains(child.Current.Inventory, kind)
	})
}

// PodsOf returns the listed pods of the servers or of the store, whether or not their Deployment exists.
func (s Snapshot) PodsOf(role render.Role) []Pod {
	return slices.DeleteFunc(slices.Clone(s.Pods), func(pod Pod) bool { return pod.Role != role })
}

// Unlisted returns how many of a workload's pods are not among Pods. We may have no right to list them.
func (s Snapshot) Unlisted(workload Child) int {
	if !workload.Active() || s.PodsListed {
		return 0
	}
	return int(workload.Current.Workload.Pods)
}

var seed = maphash.MakeSeed()

// Fingerprint changes whenever the spec, a child, a pod or the claim changes in a way that could call for a write.
func (s Snapshot) Fingerprint() uint64 {
	var hash maphash.Hash
	hash.SetSeed(seed)
	fmt.Fprintln(&hash, s.Cluster.UID, s.Cluster.Generation, s.Cluster.ServesOnlyReads())
	for _, child := range s.Children {
		child.writeTo(&hash)
	}
	s.Claim.writeTo(&hash)
	for _, leftover := range s.Leftovers {
		fmt.Fprintln(&hash, leftover.ID, leftover.Current.NeedsUpgrade)
	}
	var pods uint64 // a sum, because they come in any order
	for _, pod := range s.unready {
		pods += maphash.String(seed, fmt.Sprint(pod.UID, pod.Running, pod.Reason, pod.Started, pod.StopBy.IsZero()))
	}
	fmt.Fprintln(&hash, pods)
	return hash.Sum64()
}

func (c Child) writeTo(hash *maphash.Hash) {
	if c.Unavailable != nil {
		hash.WriteString(c.ID.Kind)
	}
	object := c.Current
	if object == nil {
		return
	}
	fmt.Fprintln(hash, c.ID.Name, object.UID, object.Deleting, object.Foreign, object.Owner, object.AppliedHash, object.ManagedByPython, object.NeedsUpgrade)
	if !c.Foreign() {
		hash.WriteString(object.OwnedFields.Value())
	}
	if w := object.Workload; w != nil {
		fmt.Fprintln(hash, w.Observed, w.Wanted, w.Pods, w.Updated, w.Ready, w.Available, w.Revision, w.OverQuota())
	}
	if object.Claim != nil {
		fmt.Fprintln(hash, *object.Claim)
	}
}
