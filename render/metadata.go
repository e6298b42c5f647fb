package render

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"sketchlog.io/operator/crds"
)

// The annotations in which the operator keeps its books.
const (
	// CommonLabelsAnnotation and CommonAnnotationsAnnotation say what of a claim's metadata came from the spec.
	CommonLabelsAnnotation      = "sketchlog.io/common-labels"
	CommonAnnotationsAnnotation = "sketchlog.io/common-annotations"
	// AwaitsRestoreAnnotation marks a claim that took the place of a lost one, until the store has restored itself onto it.
	AwaitsRestoreAnnotation = "sketchlog.io/awaits-restore"
	// StorageUsedAnnotation repeats status.storageUsed on the ConfigMap, because a restore of the namespace brings back no status.
	StorageUsedAnnotation = "sketchlog.io/storage-used"
	// InventoryAnnotation has [Situation.Inventory], so that nobody need ask the API server about the other
	// optional kinds. It is on the ConfigMap and on the Service, and so outlasts the loss of one.
	InventoryAnnotation = "sketchlog.io/optional-children"
)

// Inventory returns the kinds in an object's [InventoryAnnotation].
func Inventory(object metav1.Object) []string {
	return strings.FieldsFunc(object.GetAnnotations()[InventoryAnnotation], func(r rune) bool { return r == ',' })
}

// reserved reports a label or annotation that the operator or a workload's controller relies on.
func reserved(key string) bool {
	return strings.HasPrefix(key, "sketchlog.io/") || slices.Contains([]string{
		"sketchlog-cluster", "pod-template-hash", "deployment.kubernetes.io/revision",
		"app.kubernetes.io/managed-by", "app.kubernetes.io/name", "app.kubernetes.io/instance", "app.kubernetes.io/component",
	}, key)
}

func withoutReserved(metadata map[string]string) map[string]string {
	kept := maps.Clone(metadata)
	maps.DeleteFunc(kept, func(key, _ string) bool { return reserved(key) })
	return kept
}

// addMetadata gives a child the spec's common labels and annotations, and the operator's books.
// The labels go on to its pods. What a template or a patch has set wins.
func addMetadata(child rendered, spec crds.Spec, situation Situation) {
	object := child.object.Object
	commonLabels := withoutReserved(spec.CommonLabels)
	commonAnnotations := withoutReserved(spec.CommonAnnotations)
	books := map[string]string{}
	switch child.Role {
	case RoleServers, RoleStore:
		addMissing(valueAt(object, "spec", "template").(fields), "labels", commonLabels)
	case RoleSettings, RoleService:
		books[InventoryAnnotation] = strings.Join(situation.Inventory, ",")
		if child.Role == RoleSettings && situation.ExpectsData {
			books[StorageUsedAnnotation] = string(spec.StorageKind())
		}
	case RolePublisher:
		for _, route := range RoutesOf(child.object) {
			addMissing(object, "labels", map[string]string{route.HostLabel(): "true", hasHostLabels: "true"})
		}
	case RoleClaim:
		// Another's value may be all that keeps a tool from pruning the claim.
		for _, key := range situation.ClaimsOwnAnnotations {
			delete(commonAnnotations, key)
		}
		books[CommonLabelsAnnotation] = labels.Set(commonLabels).String()
		books[CommonAnnotationsAnnotation] = strings.Join(slices.Sorted(maps.Keys(commonAnnotations)), ",")
		if situation.ClaimAwaitsRestore {
			books[AwaitsRestoreAnnotation] = "true"
		}
	}
	maps.DeleteFunc(books, func(_, value string) bool { return value == "" })
	addMissing(object, "labels", commonLabels)
	addMissing(object, "annotations", commonAnnotations)
	addMissing(object, "annotations", books)
}

func addMissing(object fields, field string, values map[string]string) {
	for key, value := range values {
		if valueAt(object, "metadata", field, key) == nil {
			_ = unstructured.SetNestedField(object, value, "metadata", field, key) // the schema allows only mappings there
		}
	}
}
