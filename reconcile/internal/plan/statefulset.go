package plan

import (
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"sketchlog.io/operator/reconcile/internal/fields"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

// Some fields of a StatefulSet cannot change. An update keeps them as they are, and a change to our
// rendering of them replaces the StatefulSet: it is deleted without its pods, and a new one adopts them.

// needsReplacement reports a change to the claim templates that matters.
func needsReplacement(live, desired *unstructured.Unstructured) bool {
	before, after := specOf(live), specOf(desired)
	return !slices.EqualFunc(renderedClaims(live), after.Claims, func(have, want corev1.PersistentVolumeClaim) bool {
		// Existing claims grow in place, so the size matters only once new ones are to be made.
		sameSize := after.Replicas <= before.Replicas || equality.Semantic.DeepEqual(have.Spec.Resources, want.Spec.Resources)
		sameShards := after.Replicas == 0 || want.Labels[render.ShardsKey] == have.Labels[render.ShardsKey]
		sameLabels := want.Annotations[render.CommonLabelsAnnotation] == have.Annotations[render.CommonLabelsAnnotation]
		return have.Name == want.Name && sameSize && sameShards && sameLabels &&
			equality.Semantic.DeepEqual(have.Spec.StorageClassName, want.Spec.StorageClassName)
	})
}

// renderedClaims returns the claim templates as we gave them, before any webhook changed them.
func renderedClaims(live *unstructured.Unstructured) (claims []corev1.PersistentVolumeClaim) {
	if json.Unmarshal([]byte(live.GetAnnotations()[observe.ClaimTemplatesAnnotation]), &claims) != nil {
		return specOf(live).Claims
	}
	return claims
}

// statefulSetToApply adds to a step's rendering what must last from one StatefulSet to the next.
func statefulSetToApply(step Step, observed observe.Snapshot) *unstructured.Unstructured {
	desired, claims := step.Desired.DeepCopy(), specOf(step.Desired).Claims
	var carried map[string]string
	switch step.Action {
	case Configured:
		for _, field := range []string{"volumeClaimTemplates", "serviceName", "podManagementPolicy", "selector"} {
			if value, found, _ := unstructured.NestedFieldNoCopy(step.Live.Object, "spec", field); found {
				set(desired, value, "spec", field)
			}
		}
		claims, carried = renderedClaims(step.Live), carriedOver(step.Live)
	case Replaced:
		carried = carriedOver(step.Live)
		for key, value := range Pod(step.Live).Annotations {
			if owners := ownersOfPodAnnotation(step.Live, key); len(owners) > 0 && !slices.Contains(owners, kube.FieldManager) {
				carried[key] = value
			}
		}
	case Created: // perhaps the second half of a replacement
		carried = map[string]string{}
		if peers := observed.ByRole(render.RolePeers).Live; peers != nil {
			_ = json.Unmarshal([]byte(peers.GetAnnotations()[observe.CarriedOverAnnotation]), &carried) // most have none
		}
		// If someone else deleted the StatefulSet, there is no note. Of a pod's own annotations, we know only this one to come from its template.
		const restartedAt = "kubectl.kubernetes.io/restartedAt"
		for _, pod := range observed.Orphans() {
			if at := pod.Template.Annotations[restartedAt]; at > carried[restartedAt] {
				carried[restartedAt] = at
			}
		}
	}

	// Without the pod annotations that others added, such as a rollout restart's, the pods would restart.
	rendered := Pod(desired).Annotations
	maps.DeleteFunc(carried, func(key, _ string) bool { _, ours := rendered[key]; return ours })
	for key, value := range carried {
		set(desired, value, "spec", "template", "metadata", "annotations", key)
	}
	if len(carried) > 0 {
		annotate(desired, observe.CarriedOverAnnotation, carried)
	}
	if len(claims) > 0 {
		annotate(desired, observe.ClaimTemplatesAnnotation, claims)
	}
	return desired
}

// carriedOver returns the pod annotations that an earlier replacement carried over, as they are now.
func carriedOver(live *unstructured.Unstructured) map[string]string {
	var recorded map[string]string
	_ = json.Unmarshal([]byte(live.GetAnnotations()[observe.CarriedOverAnnotation]), &recorded) // most have none
	carried := map[string]string{}
	for key, value := range Pod(live).Annotations {
		// The first release recorded them by giving them a second manager.
		if _, found := recorded[key]; found || slices.Contains(ownersOfPodAnnotation(live, key), kube.FieldManager+"-carried-over") {
			carried[key] = value
		}
	}
	return carried
}

func ownersOfPodAnnotation(workload *unstructured.Unstructured, key string) []string {
	part := &unstructured.Unstructured{Object: map[string]any{}}
	set(part, "", "spec", "template", "metadata", "annotations", key)
	return fields.Owners(workload.GetManagedFields(), part.Object)
}

func annotate(object *unstructured.Unstructured, key string, value any) {
	data, _ := json.Marshal(value) // cannot fail for these types
	set(object, string(data), "metadata", "annotations", key)
}

func set(object *unstructured.Unstructured, value any, path ...string) {
	_ = unstructured.SetNestedField(object.Object, value, path...) // fails only if the path crosses a scalar
}

// KeepsPods reports whether a replaced StatefulSet hands its pods to its successor. It cannot when
// a volume is added: the successor would try to add it to the running pods, and fail for ever.
func (s Step) KeepsPods() bool {
	return len(specOf(s.Live).Claims) > 0 || len(specOf(s.Desired).Claims) == 0
}

// Pod returns the pod template of a workload.
func Pod(workload *unstructured.Unstructured) corev1.PodTemplateSpec {
	return specOf(workload).Template
}

// workloadSpec is what a Deployment's and a StatefulSet's spec have that matters here.
type workloadSpec struct {
	Replicas int32                          `json:"replicas"`
	Template corev1.PodTemplateSpec         `json:"template"`
	Claims   []corev1.PersistentVolumeClaim `json:"volumeClaimTemplates"`
}

func specOf(workload *unstructured.Unstructured) (spec workloadSpec) {
	object, _ := workload.Object["spec"].(map[string]any)
	// Both the server and render have checked these types already.
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object, &spec)
	return spec
}
