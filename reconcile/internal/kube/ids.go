// Package kube is the connection to the API server: where it is, who we are, and the few verbs
// that the operator uses.
package kube

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render"
)

// FieldManager is our name in managedFields.
const FieldManager = "sketchlog-operator"

// The kinds that some code treats specially. [render.Children] has those of all children.
const (
	Cluster     = crds.Kind
	ConfigMap   = "ConfigMap"
	Deployment  = "Deployment"
	StatefulSet = "StatefulSet"
	Service     = "Service"
	Ingress     = "Ingress"
	Secret      = "Secret"
	Pod         = "Pod"
	Claim       = "PersistentVolumeClaim"
	Event       = "Event"
	Quota       = "ResourceQuota"
)

var resources = func() map[string]schema.GroupVersionResource {
	byKind := map[string]schema.GroupVersionResource{
		Cluster:     {Group: crds.Group, Version: crds.Version, Resource: crds.Resource},
		StatefulSet: appsv1.SchemeGroupVersion.WithResource("statefulsets"),
		Pod:         corev1.SchemeGroupVersion.WithResource("pods"),
		Event:       corev1.SchemeGroupVersion.WithResource("events"),
		Quota:       corev1.SchemeGroupVersion.WithResource("resourcequotas"),
		Secret:      corev1.SchemeGroupVersion.WithResource("secrets"),
		Claim:       render.Claim.Resource,
	}
	for _, child := range render.Children() {
		byKind[child.Kind] = child.Resource
	}
	return byKind
}()

// ID names an object or, with no Name, all the objects of a kind.
type ID struct {
	Kind, Namespace, Name string
}

// IDOf names an object.
func IDOf(object *unstructured.Unstructured) ID {
	return ID{Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName()}
}

func (id ID) String() string { return id.Kind + " " + id.Namespace + "/" + id.Name }

// Wrap starts an error with the object that it is about, and leaves nil alone.
func (id ID) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", id, err)
}

// Ref returns the object's address.
func (id ID) Ref(subresource ...string) Ref {
	return Ref{Resource: resources[id.Kind], Namespace: id.Namespace, Name: id.Name, Subresource: subresource}
}

// Ref is the address of any object or collection.
type Ref struct {
	Resource        schema.GroupVersionResource
	Namespace, Name string
	Subresource     []string
}
