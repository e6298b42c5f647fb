package launcher

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"sketchlog.io/operator/render"
)

// Choose returns the pod that is most likely to answer, or nil if no server of this release runs.
// An unready one will do, since the store's data matters most when something is wrong.
func Choose(pods []corev1.Pod) *corev1.Pod {
	var best *corev1.Pod
	for i := range pods {
		pod := &pods[i]
		if canAnswer(pod) && (best == nil || fitness(pod) > fitness(best)) {
			best = pod
		}
	}
	return best
}

func canAnswer(pod *corev1.Pod) bool {
	return render.RunsLauncher(pod.Spec) && slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.Name == render.ServerContainer && c.State.Running != nil
	})
}

func fitness(pod *corev1.Pod) int {
	switch {
	case pod.DeletionTimestamp != nil:
		return 0
	case !IsReady(pod):
		return 1
	}
	return 2
}

// IsReady reports the pod's condition Ready.
func IsReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
