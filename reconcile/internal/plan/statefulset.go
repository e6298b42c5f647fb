package plan

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"sketchlog.io/operator/reconcile/internal/fields"
	"sketchlog.io/operator/reconcile/internal/kube"
)

// ClaimsWarningPrefix starts the warning of [Step.ClaimsWarning].
const ClaimsWarningPrefix = "spec.storage.volume: "

// claimTemplatesDiffer reports a change that a StatefulSet accepts only by being replaced.
func claimTemplatesDiffer(live, desired *unstructured.Unstructured) bool {
	return !slices.EqualFunc(specOf(live).Claims, specOf(desired).Claims, func(a, b corev1.PersistentVolumeClaim) bool {
		return a.Name == b.Name && equality.Semantic.DeepEqual(a.Spec.Resources, b.Spec.Resources) &&
			equality.Semantic.DeepEqual(a.Spec.StorageClassName, b.Spec.StorageClassName)
	})
}

// replace waits a little for the garbage collector, so that the pods are not left without an owner
// for longer than need be. If that is not enough, a later plan creates the successor.
func (p *Plan) replace(ctx context.Context, step *Step) error {
	policy := metav1.DeletePropagationBackground
	if step.KeepsPods() {
		policy = metav1.DeletePropagationOrphan
	}
	if err := p.delete(ctx, step, policy); err != nil {
		return err
	}
	gone := func(ctx context.Context) (bool, error) {
		old, err := p.client.Find(ctx, step.ID)
		return old == nil, err
	}
	if wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 5*time.Second, true, gone) != nil {
		return nil
	}
	successor := &Step{ID: step.ID, Action: Created, Desired: step.successor()}
	err := p.write(ctx, successor)
	step.Child = successor.Child
	if foreign := step.foreignAnnotations(); err == nil && len(foreign) > 0 {
		// Shared with another manager, they outlast our next apply, which does not have them.
		shared := &unstructured.Unstructured{Object: withPodAnnotations(foreign)}
		shared.SetGroupVersionKind(step.Desired.GroupVersionKind())
		shared.SetUID(successor.Child.UID)
		if _, err := p.client.ApplyAs(ctx, kube.FieldManager+"-carried-over", step.ID.Ref(), shared, false); err != nil {
			return fmt.Errorf("%s: %w", step.ID, err)
		}
	}
	return err
}

// successor is Desired with the pod annotations that others added, such as that of a rollout
// restart. Without them the new StatefulSet would restart the pods.
func (s *Step) successor() *unstructured.Unstructured {
	successor := s.Desired.DeepCopy()
	for key, value := range s.foreignAnnotations() {
		_ = unstructured.SetNestedField(successor.Object, value, "spec", "template", "metadata", "annotations", key) // render made this path
	}
	return successor
}

func (s *Step) foreignAnnotations() map[string]any {
	foreign, rendered := map[string]any{}, Pod(s.Desired).Annotations
	for key, value := range Pod(s.Live).Annotations {
		if _, ours := rendered[key]; !ours && fields.OthersHold(s.Live.GetManagedFields(), withPodAnnotations(map[string]any{key: value})) {
			foreign[key] = value
		}
	}
	return foreign
}

func withPodAnnotations(annotations map[string]any) map[string]any {
	return map[string]any{"spec": map[string]any{"template": map[string]any{"metadata": map[string]any{"annotations": annotations}}}}
}

// KeepsPods reports whether a replaced StatefulSet hands its pods to its successor. It cannot when
// a volume is added: the successor would try to add it to the running pods, and fail for ever.
func (s *Step) KeepsPods() bool {
	return len(specOf(s.Live).Claims) > 0 || len(specOf(s.Desired).Claims) == 0
}

// ClaimsWarning says what a replacement does not do, if there is anything.
func (s *Step) ClaimsWarning() string {
	if s.Action != Replaced {
		return ""
	}
	before, after := specOf(s.Live).Claims, specOf(s.Desired).Claims
	if len(before) == 0 || len(after) == 0 {
		return ""
	}
	warning, size := ClaimsWarningPrefix+"existing claims keep their size and class; ", after[0].Spec.Resources.Requests.Storage()
	if size.Cmp(*before[0].Spec.Resources.Requests.Storage()) <= 0 {
		return warning + "to change one, delete it, with its data, and then its pod"
	}
	return warning + fmt.Sprintf(`to grow one, run: kubectl -n %s patch pvc %s-%s-0 -p '{"spec":{"resources":{"requests":{"storage":"%s"}}}}'`,
		s.ID.Namespace, after[0].Name, s.ID.Name, size)
}
