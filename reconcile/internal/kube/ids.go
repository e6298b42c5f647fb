// Package kube is the connection to the API server: where it is, who we are, and the few verbs
// that the operator uses.
package kube

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/earlier"
	"sketchlog.io/operator/render"
)

// FieldManager is our name in managedFields.
const FieldManager = "sketchlog-operator"

// The kinds that some code treats specially. [render.Children] has those of all children.
const (
	Cluster    = crds.Kind
	Deployment = "Deployment"
	Service    = "Service"
	Pod        = "Pod"
	Claim      = "PersistentVolumeClaim"
	Event      = "Event"
)

// Resources says where the API server keeps each kind that the operator uses.
var Resources = func() map[string]schema.GroupVersionResource {
	resources := map[string]schema.GroupVersionResource{
		Cluster: {Group: crds.Group, Version: crds.Version, Resource: crds.Resource},
		Pod:     corev1.SchemeGroupVersion.WithResource("pods"),
		Claim:   corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims"),
		Event:   corev1.SchemeGroupVersion.WithResource("events"),
	}
	for _, child := range append(render.Children(), earlier.Signs()...) {
		resources[child.Kind] = child.Resource
	}
	return resources
}()

// ID names an object or, with no Name, all the objects of a kind.
type ID struct {
	Kind, Namespace, Name string
}

func (id ID) String() string { return id.Kind + " " + id.Namespace + "/" + id.Name }

// Ref returns the object's address.
func (id ID) Ref() Ref {
	return Ref{Resource: Resources[id.Kind], Namespace: id.Namespace, Name: id.Name}
}

// Ref is the address of any object or collection.
type Ref struct {
	Resource        schema.GroupVersionResource
	Namespace, Name string
	Subresource     []string
}
