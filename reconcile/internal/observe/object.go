package observe

import (
	"maps"
	"slices"
	"strings"
	"unique"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/earlier"
	"sketchlog.io/operator/reconcile/internal/fields"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/render"
)

// The labels and the annotation that tie an object to its cluster.
const (
	ClusterLabel   = "sketchlog-cluster"
	InstanceLabel  = "app.kubernetes.io/instance"
	ManagedByLabel = "app.kubernetes.io/managed-by"
	workloadLabel  = "sketchlog.io/workload"
	// HashAnnotation holds the hash of the object as we last applied it.
	HashAnnotation = "sketchlog.io/applied-hash"
)

var children = render.Children()

// Rows are the names that we look for, beside those of claims.
var Rows = slices.Concat(children, earlier.Signs)

// Object is one of a cluster's names, with a summary of the object that has it. That may be someone else's.
type Object struct {
	*render.Child
	ID kube.ID
	// Unreadable is the 403 or 404 for an optional kind. Whether the object exists is then unknown.
	Unreadable error

	Exists, Deleting bool
	UID              types.UID
	ResourceVersion  string
	// WhyForeign is empty for an object of ours. The rest is filled in only for those.
	WhyForeign string

	Owner           types.UID // the SketchLogCluster that controls it, if one does
	Hash            string
	ownedFields     unique.Handle[string]
	Inventory       []string
	StorageUsed     crds.StorageKind
	ManagedByPython bool
	NeedsUpgrade    bool
	AwaitsAddress   bool      // a LoadBalancer that has none
	Deployment      *Workload // read it with [Object.Workload]; a pointer, since few objects have one
	Volume          Volume    // zero unless it is a claim
}

// Volume is what matters of a PersistentVolumeClaim.
type Volume struct {
	Class                string
	Bound, AwaitsRestore bool
	// Requested and Capacity are in bytes. They differ while the volume grows.
	Requested, Capacity int64
	// OwnAnnotations are the keys that did not come from us.
	OwnAnnotations []string
}

// Workload is zero unless the object is an active Deployment.
func (o Object) Workload() Workload { return ptr.Deref(o.Deployment, Workload{}) }

// IsForeign reports whether someone else's object has the name.
func (o Object) IsForeign() bool { return o.WhyForeign != "" }

// IsActive reports whether the object exists, is ours, and is not being deleted.
func (o Object) IsActive() bool { return o.Exists && !o.IsForeign() && !o.Deleting }

// HasHashOf reports whether we last applied this very object. Someone may have edited it since.
func (o Object) HasHashOf(desired *unstructured.Unstructured) bool {
	return desired != nil && o.Hash == desired.GetAnnotations()[HashAnnotation]
}

// Matches also reports that nobody has changed a field of it since.
func (o Object) Matches(desired *unstructured.Unstructured) bool {
	return o.HasHashOf(desired) && fields.Owns(o.ownedFields.Value(), desired.Object)
}

// RowOf returns the row and the cluster that would give an object this name. The row is nil if none would.
func RowOf(id kube.ID) (row *render.Child, cluster string) {
	cluster, _, isClaim := render.ParseClaimName(id.Name)
	if isClaim && id.Kind == kube.Claim {
		return &render.Claim, cluster
	}
	for i := range Rows {
		cluster, found := strings.CutSuffix(id.Name, Rows[i].Suffix)
		if found && Rows[i].Kind == id.Kind {
			return &Rows[i], cluster
		}
	}
	return nil, ""
}

// SummarizeLive is [Summarize] for an object that the dynamic client returned.
func SummarizeLive(live *unstructured.Unstructured) Object {
	var typed metav1.Object = &metav1.PartialObjectMetadata{}
	switch live.GetKind() {
	case kube.Service:
		typed = &corev1.Service{}
	case kube.Deployment:
		typed = &appsv1.Deployment{}
	case kube.Claim:
		typed = &corev1.PersistentVolumeClaim{}
	}
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, typed) // the API server has checked the types
	return Summarize(kube.IDOf(live), typed)
}

// Summarize takes an object that has a row, as [kube.Client.Each] gives it.
func Summarize(id kube.ID, object metav1.Object) Object {
	row, cluster := RowOf(id)
	o := Object{Child: row, ID: id, Exists: true, UID: object.GetUID(), ResourceVersion: object.GetResourceVersion()}
	o.Deleting = object.GetDeletionTimestamp() != nil
	if id.Kind != kube.Claim { // whatever has a claim's name is used
		o.Owner, o.WhyForeign = Ownership(cluster, object)
	}
	if o.IsForeign() {
		return o
	}

	ours := fields.Ours(object)
	// The owner's UID is all that differs between clusters. Without it, they share one interned copy.
	o.ownedFields = unique.Make(strings.Replace(fields.Text(ours), string(o.Owner), "", 1))
	o.Hash = object.GetAnnotations()[HashAnnotation]
	o.Inventory = render.Inventory(object)
	o.StorageUsed = crds.StorageKind(object.GetAnnotations()[render.StorageUsedAnnotation])
	o.ManagedByPython = fields.ManagedByPython(object)
	o.NeedsUpgrade = earlier.IsSign(*row) || earlier.NeedsUpgrade(object)
	switch object := object.(type) {
	case *corev1.Service:
		o.AwaitsAddress = object.Spec.Type == corev1.ServiceTypeLoadBalancer && len(object.Status.LoadBalancer.Ingress) == 0
	case *appsv1.Deployment:
		if !o.Deleting {
			o.Deployment = new(newWorkload(cluster, object, ptr.Deref(ours.Time, metav1.Time{}).Time))
		}
	case *corev1.PersistentVolumeClaim:
		o.Volume = newVolume(object)
	}
	return o
}

// Ownership returns the cluster that controls an object of ours, or why the object is not ours.
func Ownership(cluster string, object metav1.Object) (owner types.UID, whyForeign string) {
	labels := object.GetLabels()
	controller := metav1.GetControllerOfNoCopy(object)
	switch {
	case controller == nil && labels[ClusterLabel] == cluster && labels[ManagedByLabel] == kube.FieldManager:
		return "", ""
	case controller == nil:
		return "", "it has neither this cluster as its owner nor the operator's labels"
	case controller.Kind == crds.Kind && controller.Name == cluster && strings.HasPrefix(controller.APIVersion, crds.Group+"/"):
		return controller.UID, ""
	}
	return "", "it is controlled by " + controller.Kind + " " + controller.Name
}

func newVolume(claim *corev1.PersistentVolumeClaim) Volume {
	common := strings.Split(claim.Annotations[render.CommonAnnotationsAnnotation], ",")
	isOurs := func(key string) bool { return slices.Contains(common, key) || strings.HasPrefix(key, "sketchlog.io/") }
	return Volume{
		Class:          ptr.Deref(claim.Spec.StorageClassName, ""),
		Bound:          claim.Status.Phase == corev1.ClaimBound,
		AwaitsRestore:  claim.Annotations[render.AwaitsRestoreAnnotation] != "",
		Requested:      claim.Spec.Resources.Requests.Storage().Value(),
		Capacity:       claim.Status.Capacity.Storage().Value(),
		OwnAnnotations: slices.DeleteFunc(slices.Collect(maps.Keys(claim.Annotations)), isOurs),
	}
}
