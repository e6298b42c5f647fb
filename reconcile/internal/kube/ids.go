// Package kube is the connection to the API server: where it is, who we are, and the few verbs
// that the operator uses.
package kube

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"sketchlog.io/operator/crds"
)

// FieldManager is our name in managedFields.
const FieldManager = "sketchlog-operator"

// Kind is a kind of object that the operator handles.
type Kind string

// The kinds.
const (
	Cluster     Kind = crds.Kind
	ConfigMap   Kind = "ConfigMap"
	Deployment  Kind = "Deployment"
	StatefulSet Kind = "StatefulSet"
	Service     Kind = "Service"
	Pod         Kind = "Pod"
	Event       Kind = "Event"
)

// IsWorkload reports whether objects of this kind run pods.
func (k Kind) IsWorkload() bool { return k == Deployment || k == StatefulSet }

// Resource returns where the API server keeps this kind.
func (k Kind) Resource() schema.GroupVersionResource {
	resource := schema.GroupVersionResource{Version: "v1", Resource: strings.ToLower(string(k)) + "s"}
	switch {
	case k == Cluster:
		resource.Group, resource.Version = crds.Group, crds.Version
	case k.IsWorkload():
		resource.Group = "apps"
	}
	return resource
}

// ID names an object or, with no Name, all the objects of a kind.
type ID struct {
	Kind            Kind
	Namespace, Name string
}

func (id ID) String() string { return string(id.Kind) + " " + id.Namespace + "/" + id.Name }

// Ref returns the object's address.
func (id ID) Ref() Ref {
	return Ref{Resource: id.Kind.Resource(), Namespace: id.Namespace, Name: id.Name}
}

// Ref is the address of any object or collection.
type Ref struct {
	Resource        schema.GroupVersionResource
	Namespace, Name string
	Subresource     []string
}
