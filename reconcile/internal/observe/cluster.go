// Package observe reduces what is in Kubernetes to the facts that a reconcile needs. It is pure:
// package informers fills an [Overview], and package read a [Snapshot].
package observe

import (
	"cmp"
	"unique"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/kube"
)

// Key names a cluster.
type Key = types.NamespacedName

// Cluster is a SketchLogCluster, valid or not.
type Cluster struct {
	Key
	UID             types.UID
	ResourceVersion string
	Generation      int64
	Deleting        bool
	Status          crds.Status

	spec unique.Handle[string] // JSON; interned, so equal specs take memory once
}

// NewCluster never fails: what is wrong with an object shows when it is decoded.
func NewCluster(object *unstructured.Unstructured) *Cluster {
	c := &Cluster{
		Key:             Key{Namespace: object.GetNamespace(), Name: object.GetName()},
		UID:             object.GetUID(),
		ResourceVersion: object.GetResourceVersion(),
		Generation:      object.GetGeneration(),
		Deleting:        object.GetDeletionTimestamp() != nil,
	}
	c.setSpec(object.Object["spec"])
	status, _ := object.Object["status"].(map[string]any)
	if runtime.DefaultUnstructuredConverter.FromUnstructured(status, &c.Status) != nil {
		c.Status = crds.Status{} // ours will replace it
	}
	if c.Status.Accepted.Spec == c.Spec() {
		c.Status.Accepted.Spec = c.Spec() // so that the two share their memory
	}
	return c
}

// WithSpec returns a copy that has another, valid spec.
func (c Cluster) WithSpec(spec crds.Spec) *Cluster {
	c.setSpec(spec)
	return &c
}

// Spec returns the spec as JSON.
func (c *Cluster) Spec() string { return c.spec.Value() }

func (c *Cluster) setSpec(spec any) {
	data, _ := json.Marshal(spec) // cannot fail: it was decoded from JSON
	c.spec = unique.Make(string(data))
}

// Decode returns the cluster with a spec that is given as JSON, and its defaults, or what is wrong with it.
func (c *Cluster) Decode(specJSON string) (*crds.SketchLogCluster, error) {
	var spec any
	if err := json.Unmarshal([]byte(specJSON), &spec); err != nil {
		return nil, err
	}
	return crds.Decode(map[string]any{"metadata": map[string]any{"namespace": c.Namespace, "name": c.Name}, "spec": spec})
}

// ID names the cluster's own object.
func (c *Cluster) ID() kube.ID {
	return kube.ID{Kind: kube.Cluster, Namespace: c.Namespace, Name: c.Name}
}

// IsStored is false for a cluster that was only passed to us.
func (c *Cluster) IsStored() bool { return c.UID != "" }

// Reason returns the one that the status gives.
func (c *Cluster) Reason() string {
	return cmp.Or(meta.FindStatusCondition(c.Status.Conditions, "Ready"), &metav1.Condition{}).Reason
}

// HasCurrentStatus reports whether the status is about the current spec.
func (c *Cluster) HasCurrentStatus() bool {
	return c.IsStored() && c.Status.ObservedGeneration == c.Generation
}

// Same reports whether other is the same object, with the same spec and deletion state.
func (c *Cluster) Same(other *Cluster) bool {
	return other != nil && c.UID == other.UID && c.Generation == other.Generation && c.Deleting == other.Deleting
}

// OwnerReference makes the cluster the controller of a child.
func (c *Cluster) OwnerReference() metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: crds.APIVersion, Kind: crds.Kind, Name: c.Name, UID: c.UID,
		Controller: new(true), BlockOwnerDeletion: new(true),
	}
}
