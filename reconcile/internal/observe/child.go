package observe

import (
	"strings"
	"unique"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/fields"
	"sketchlog.io/operator/reconcile/internal/kube"
)

// Labels and annotations that tie an object to its cluster.
const (
	ClusterLabel   = "sketchlog-cluster"
	managedByLabel = "app.kubernetes.io/managed-by"
	// HashAnnotation holds the hash of the object as we last applied it.
	HashAnnotation = "sketchlog.io/applied-hash"
)

// slots are all the objects that a cluster can have, by the end of their names.
var slots = [...]struct {
	kind   kube.Kind
	suffix string
}{
	{kube.ConfigMap, "-config"},
	{kube.Deployment, "-sketchlog"},
	{kube.StatefulSet, "-sketchlog"},
	{kube.Service, "-sketchlog"},
	{kube.Service, "-peers"},
}

// ChildIDs returns the name of every object that a cluster can have.
func ChildIDs(cluster Key) (ids [len(slots)]kube.ID) {
	for i, slot := range slots {
		ids[i] = kube.ID{Kind: slot.kind, Namespace: cluster.Namespace, Name: cluster.Name + slot.suffix}
	}
	return ids
}

// clusterOf returns the cluster that would give a child this name.
func clusterOf(id kube.ID) (Key, bool) {
	for _, slot := range slots {
		if name, found := strings.CutSuffix(id.Name, slot.suffix); found && slot.kind == id.Kind {
			return Key{Namespace: id.Namespace, Name: name}, true
		}
	}
	return Key{}, false
}

// Child is an object that has the name of a cluster's child. It may be a stranger's.
type Child struct {
	Standing
	ResourceVersion string
	Workload        *Workload // for a Deployment or StatefulSet
}

// Standing is all that decides whether a child needs a write.
type Standing struct {
	UID      types.UID
	Deleting bool
	// Stranger says why the object is not ours, and is empty if it is.
	Stranger string
	// Owner is the SketchLogCluster that controls the object, if one does.
	Owner types.UID
	// AppliedHash and HeldFields are what remains of our last apply.
	AppliedHash string
	HeldFields  unique.Handle[string]
	HasPython   bool
}

// NewChild summarises an object that the dynamic client returned, or returns nil for nil.
func NewChild(object *unstructured.Unstructured) (*Child, error) {
	if object == nil {
		return nil, nil
	}
	kind := kube.Kind(object.GetKind())
	var typed metav1.Object = &metav1.PartialObjectMetadata{}
	switch kind {
	case kube.Deployment:
		typed = &appsv1.Deployment{}
	case kube.StatefulSet:
		typed = &appsv1.StatefulSet{}
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed); err != nil {
		return nil, err
	}
	cluster, _ := clusterOf(kube.ID{Kind: kind, Name: object.GetName()})
	return newChild(cluster.Name, typed), nil
}

func newChild(cluster string, object metav1.Object) *Child {
	child := &Child{ResourceVersion: object.GetResourceVersion()}
	child.UID, child.Deleting = object.GetUID(), object.GetDeletionTimestamp() != nil

	labels := object.GetLabels()
	switch owner := metav1.GetControllerOfNoCopy(object); {
	case owner != nil && owner.Kind == crds.Kind && owner.Name == cluster && strings.HasPrefix(owner.APIVersion, crds.Group+"/"):
		child.Owner = owner.UID
	case owner != nil:
		child.Stranger = "it is controlled by " + owner.Kind + " " + owner.Name
		return child
	case labels[ClusterLabel] != cluster || labels[managedByLabel] != kube.FieldManager:
		child.Stranger = "it has neither this cluster as its owner nor the operator's labels"
		return child
	}

	ours, record := fields.Ours(object.GetManagedFields()), ""
	if ours.FieldsV1 != nil {
		// Without the owner's UID, one copy of the record serves a whole fleet.
		record = strings.Replace(ours.FieldsV1.GetRawString(), string(child.Owner), "", 1)
	}
	child.HeldFields = unique.Make(record)
	child.AppliedHash = object.GetAnnotations()[HashAnnotation]
	child.HasPython = fields.HasPython(object.GetManagedFields())
	if child.Workload = newWorkload(object); child.Workload != nil && ours.Time != nil {
		child.Workload.Applied = ours.Time.Time
	}
	return child
}
