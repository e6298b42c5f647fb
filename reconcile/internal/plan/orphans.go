package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/target"
)

// Replacing a StatefulSet leaves its pods without an owner until the new one adopts them. If the
// spec changes to a Deployment in that moment, nothing would ever stop those pods.

// StrayPods are orphans that the target has no StatefulSet to adopt.
func (p Plan) StrayPods() []observe.Pod {
	if !p.Target.HasSpec() || p.Target.Wants(p.Observed.StatefulSet()) {
		return nil
	}
	return p.Observed.Orphans()
}

// collectStrayPods plans a StatefulSet with no replicas, which adopts the pods and stops them. It
// needs no right to delete pods. The next plan prunes it.
func (p Plan) collectStrayPods(child observe.Child) Step {
	cluster, spec := p.Observed.Cluster, p.Target.Spec
	spec.Replicas = new(int32(0))
	object, err := child.Row.Render(&crds.SketchLogCluster{ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: cluster.Name}, Spec: spec})
	if err != nil {
		return Step{Child: child, Action: Unchanged, Failure: err}
	}
	return Step{Child: child, Action: Created, Desired: target.Stamped(object, cluster), Temporary: true, Unchecked: "it is not needed yet"}
}

// orphansWithoutVolume are those that a step's StatefulSet must not adopt, for the reason in [Step.KeepsPods].
func (p Plan) orphansWithoutVolume(step Step) []observe.Pod {
	if step.ID.Kind != kube.StatefulSet || !step.Writes() {
		return nil
	}
	claims := specOf(step.Desired).Claims
	return where(p.Observed.Orphans(), func(pod observe.Pod) bool {
		return len(claims) > 0 && !slices.ContainsFunc(pod.Template.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == claims[0].Name })
	})
}
