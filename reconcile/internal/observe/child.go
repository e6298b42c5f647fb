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
	"sketchlog.io/operator/reconcile/internal/earlier"
	"sketchlog.io/operator/reconcile/internal/fields"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/render"
)

// Labels and annotations that tie an object to its cluster.
const (
	ClusterLabel   = "sketchlog-cluster"
	instanceLabel  = "app.kubernetes.io/instance"
	componentLabel = "app.kubernetes.io/component"
	managedByLabel = "app.kubernetes.io/managed-by"
	workloadLabel  = "sketchlog.io/workload"
	// HashAnnotation holds the hash of the object as we last applied it.
	HashAnnotation = "sketchlog.io/applied-hash"
)

var (
	table        = render.Children()
	leftoverRows = earlier.Signs()
	watchedRows  = slices.Concat(table, leftoverRows, []render.Child{claimRow})
)

// clusterOf returns the cluster that would give an object this name.
func clusterOf(id kube.ID) (Key, bool) {
	if id.Kind == kube.Claim {
		cluster, _, found := render.ParseClaimName(id.Name)
		return Key{Namespace: id.Namespace, Name: cluster}, found
	}
	for _, row := range watchedRows {
		cluster, found := strings.CutSuffix(id.Name, row.Suffix)
		if found && row.Kind == id.Kind {
			return Key{Namespace: id.Namespace, Name: cluster}, true
		}
	}
	return Key{}, false
}

// Summary is what the cache keeps of an object that has one of a cluster's names. It may be someone else's.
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
	Inventory       []string         // the kinds in [render.InventoryAnnotation]
	StorageUsed     crds.StorageKind // the value of StorageUsedAnnotation
	ManagedByPython bool
	NeedsUpgrade    bool      // by package earlier
	AwaitsAddress   bool      // for a Service of type LoadBalancer
	Workload        *Workload // for a Deployment
	Claim           *Claim    // for a PersistentVolumeClaim
}

// Summarize takes an object that the dynamic client returned. It returns nil for nil.
func Summarize(object *unstructured.Unstructured) (*Summary, error) {
	if object == nil {
		return nil, nil
	}
	var typed metav1.Object = &metav1.PartialObjectMetadata{}
	switch object.GetKind() {
	case kube.Service:
		typed = &corev1.Service{}
	case kube.Deployment:
		typed = &appsv1.Deployment{}
	case kube.Claim:
		typed = &corev1.PersistentVolumeClaim{}
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed); err != nil {
		return nil, err
	}
	cluster, _ := clusterOf(kube.ID{Kind: object.GetKind(), Name: object.GetName()})
	return summarize(cluster.Name, typed), nil
}

// summarize takes an object as [kube.Client.Collection] gives it.
func summarize(cluster string, object metav1.Object) *Summary {
	summary := &Summary{UID: object.GetUID(), ResourceVersion: object.GetResourceVersion(), Deleting: object.GetDeletionTimestamp() != nil}
	_, isClaim := object.(*corev1.PersistentVolumeClaim)
	if !isClaim {
		summary.Owner, summary.Foreign = ownership(cluster, object)
	}
	if summary.Foreign != "" {
		return summary
	}

	ours := fields.Ours(object.GetManagedFields())
	var record string
	if ours.FieldsV1 != nil {
		// The owner's UID is all that differs between clusters. Without it, they share one interned copy.
		record = strings.Replace(ours.FieldsV1.GetRawString(), string(summary.Owner), "", 1)
	}
	summary.OwnedFields = unique.Make(record)
	summary.AppliedHash = object.GetAnnotations()[HashAnnotation]
	summary.Inventory = render.Inventory(object)
	summary.StorageUsed = crds.StorageKind(object.GetAnnotations()[StorageUsedAnnotation])
	summary.ManagedByPython = fields.ManagedByPython(object.GetManagedFields())
	summary.NeedsUpgrade = earlier.NeedsUpgrade(object)
	switch object := object.(type) {
	case *corev1.Service:
		summary.AwaitsAddress = object.Spec.Type == corev1.ServiceTypeLoadBalancer && len(object.Status.LoadBalancer.Ingress) == 0
	case *appsv1.Deployment:
		summary.Workload = newWorkload(cluster, object, ours.Time)
	case *corev1.PersistentVolumeClaim:
		summary.Claim = newClaim(object)
	}
	return summary
}

// ownership returns the cluster that controls an object of ours, or why the object is not ours.
func ownership(cluster string, object metav1.Object) (_ types.UID, foreign string) {
	labels := object.GetLabels()
	owner := metav1.GetControllerOfNoCopy(object)
	switch {
	case owner != nil && owner.Kind == crds.Kind && owner.Name == cluster && strings.HasPrefix(owner.APIVersion, crds.Group+"/"):
		return owner.UID, ""
	case owner != nil:
		return "", "it is controlled by " + owner.Kind + " " + owner.Name
	case labels[ClusterLabel] != cluster || labels[managedByLabel] != kube.FieldManager:
		return "", "it has neither this cluster as its owner nor the operator's labels"
	}
	return "", ""
}
