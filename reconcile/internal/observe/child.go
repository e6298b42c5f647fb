package observe

import (
	"slices"
	"strings"
	"unique"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/fields"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/render"
)

// Labels and annotations that tie an object to its cluster.
const (
	ClusterLabel   = "sketchlog-cluster"
	instanceLabel  = "app.kubernetes.io/instance"
	WorkloadLabel  = "sketchlog.io/workload"
	managedByLabel = "app.kubernetes.io/managed-by"
	// HashAnnotation holds the hash of the object as we last applied it.
	HashAnnotation = "sketchlog.io/applied-hash"
	// ClaimTemplatesAnnotation holds a StatefulSet's claim templates as we rendered them at its creation.
	ClaimTemplatesAnnotation = "sketchlog.io/claim-templates"
	// CarriedOverAnnotation holds the pod annotations of others that a replacement of the StatefulSet keeps.
	CarriedOverAnnotation = "sketchlog.io/carried-over"
	// GossipAnnotation marks the ConfigMap and StatefulSet of a mesh whose pods have our gossip settings.
	GossipAnnotation = "sketchlog.io/gossip"
)

var (
	table = render.Children()
	// firstShard is the row of shard 0's Service. Those of the other shards follow, to the end of the table.
	firstShard = slices.IndexFunc(table, func(row render.Child) bool { return row.Role == render.RoleShard })
)

// rowOf returns the index of the row whose children have such a name, or -1.
func rowOf(kind, name string) int {
	return slices.IndexFunc(table, func(row render.Child) bool { return row.Kind == kind && strings.HasSuffix(name, row.Suffix) })
}

// clusterOf returns the cluster that would give a child this name.
func clusterOf(id kube.ID) (Key, bool) {
	row := rowOf(id.Kind, id.Name)
	if row < 0 {
		return Key{}, false
	}
	return Key{Namespace: id.Namespace, Name: strings.TrimSuffix(id.Name, table[row].Suffix)}, true
}

// Summary is what the cache keeps of an object that has a child's name. It may be someone else's.
type Summary struct {
	UID             types.UID
	ResourceVersion string
	Deleting        bool
	// Foreign says why the object is not ours, and is empty if it is.
	Foreign string
	// Owner is the SketchLogCluster that controls the object, if one does.
	Owner types.UID
	// AppliedHash is the value of HashAnnotation.
	AppliedHash string
	// OwnedFields is our entry in managedFields.
	OwnedFields     unique.Handle[string]
	Inventory       []string // the kinds in [render.InventoryAnnotation]
	ManagedByPython bool
	TunedGossip     bool      // it has the GossipAnnotation
	AwaitsAddress   bool      // for a Service of type LoadBalancer
	Workload        *Workload // for a Deployment or StatefulSet
}

// SummarizeUnstructured takes an object that the dynamic client returned. It returns nil for nil.
func SummarizeUnstructured(object *unstructured.Unstructured) (*Summary, error) {
	if object == nil {
		return nil, nil
	}
	kind := object.GetKind()
	var typed metav1.Object = &metav1.PartialObjectMetadata{}
	switch kind {
	case kube.Service:
		typed = &corev1.Service{}
	case kube.Deployment:
		typed = &appsv1.Deployment{}
	case kube.StatefulSet:
		typed = &appsv1.StatefulSet{}
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed); err != nil {
		return nil, err
	}
	return Summarize(kind, typed), nil
}

// Summarize takes a Service, Deployment or StatefulSet as its Go type, or the metadata of any other kind.
// That is how both the watches and [kube.Client.ApplyChild] return them.
func Summarize(kind string, object metav1.Object) *Summary {
	cluster, _ := clusterOf(kube.ID{Kind: kind, Name: object.GetName()})
	return summarize(cluster.Name, object)
}

func summarize(cluster string, object metav1.Object) *Summary {
	child := &Summary{ResourceVersion: object.GetResourceVersion()}
	child.UID, child.Deleting = object.GetUID(), object.GetDeletionTimestamp() != nil

	labels := object.GetLabels()
	switch owner := metav1.GetControllerOfNoCopy(object); {
	case owner != nil && owner.Kind == crds.Kind && owner.Name == cluster && strings.HasPrefix(owner.APIVersion, crds.Group+"/"):
		child.Owner = owner.UID
	case owner != nil:
		child.Foreign = "it is controlled by " + owner.Kind + " " + owner.Name
		return child
	case labels[ClusterLabel] != cluster || labels[managedByLabel] != kube.FieldManager:
		child.Foreign = "it has neither this cluster as its owner nor the operator's labels"
		return child
	}

	ours, record := fields.Ours(object.GetManagedFields()), ""
	if ours.FieldsV1 != nil {
		// The owner's UID is all that differs between clusters. Without it, they share one interned copy.
		record = strings.Replace(ours.FieldsV1.GetRawString(), string(child.Owner), "", 1)
	}
	child.OwnedFields = unique.Make(record)
	child.AppliedHash = object.GetAnnotations()[HashAnnotation]
	child.Inventory = render.Inventory(object)
	child.TunedGossip = object.GetAnnotations()[GossipAnnotation] != ""
	child.ManagedByPython = fields.ManagedByPython(object.GetManagedFields())
	if service, ok := object.(*corev1.Service); ok {
		child.AwaitsAddress = service.Spec.Type == corev1.ServiceTypeLoadBalancer && len(service.Status.LoadBalancer.Ingress) == 0
	}
	if child.Workload = newWorkload(object); child.Workload != nil && ours.Time != nil {
		child.Workload.Applied = ours.Time.Time
	}
	return child
}
