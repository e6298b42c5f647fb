package observe

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/render"
)

// Pod is a server or a store, as listed before a write.
type Pod struct {
	ID       kube.ID
	Role     render.Role
	Revision string // to match with Workload.Revision
	// Template has the pod's own labels, annotations and spec.
	Template corev1.PodTemplateSpec

	Stopping bool
	// Started is set if our container is running, and has passed its startup probe. What others do makes no difference.
	Started bool
	// HasRun is also set if it may have done so before it exited.
	HasRun bool
	// Restoring is set while Velero is still filling the pod's volume.
	Restoring bool
}

func newPod(pod *corev1.Pod) Pod {
	container := mainContainer(pod.Status)
	return Pod{
		ID:        kube.ID{Kind: kube.Pod, Namespace: pod.Namespace, Name: pod.Name},
		Role:      roleOf(pod),
		Revision:  revisionOf(pod),
		Template:  corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations}, Spec: pod.Spec},
		Stopping:  pod.DeletionTimestamp != nil,
		Started:   hasStarted(container),
		HasRun:    hasStarted(container) || mayHaveStarted(lastExit(container)),
		Restoring: isRestoring(pod),
	}
}

// roleOf returns "" for a pod that has ended, or is neither a server nor a store.
func roleOf(pod *corev1.Pod) render.Role {
	switch {
	case pod.Status.Phase == corev1.PodFailed, pod.Status.Phase == corev1.PodSucceeded:
		return ""
	case pod.Labels[workloadLabel] == string(render.RoleStore): // it has no owner while Velero restores it
		return render.RoleStore
	case pod.Labels[ClusterLabel] != "" && revisionOf(pod) != "":
		return render.RoleServers
	}
	return ""
}

// revisionOf returns the name of the pod's ReplicaSet, or "".
func revisionOf(pod *corev1.Pod) string {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || owner.Kind != "ReplicaSet" {
		return ""
	}
	return owner.Name
}

// mainContainer falls back on the first, in case someone has renamed ours.
func mainContainer(status corev1.PodStatus) corev1.ContainerStatus {
	containers := status.ContainerStatuses
	if len(containers) == 0 {
		return corev1.ContainerStatus{}
	}
	i := slices.IndexFunc(containers, func(container corev1.ContainerStatus) bool { return isMain(container.Name) })
	return containers[max(0, i)]
}

func hasStarted(container corev1.ContainerStatus) bool {
	return container.State.Running != nil && (container.Started == nil || *container.Started)
}

// lastExit returns nil for a container that has never exited.
func lastExit(container corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	if container.State.Terminated != nil {
		return container.State.Terminated
	}
	return container.LastTerminationState.Terminated
}

// mayHaveStarted is false for an exit that the image causes, since every earlier run had the same image.
func mayHaveStarted(exit *corev1.ContainerStateTerminated) bool {
	if exit == nil || exit.Reason == "StartError" || exit.Reason == "ContainerCannotRun" {
		return false
	}
	return !strings.HasPrefix(exit.Message, UnsupportedImage+": ")
}

// isRestoring looks for the init container that Velero adds, which ends once the files are in place.
func isRestoring(pod *corev1.Pod) bool {
	const name = "restore-wait"
	hasEnded := func(c corev1.ContainerStatus) bool {
		return c.Name == name && c.State.Terminated != nil && c.State.Terminated.ExitCode == 0
	}
	return pod.Status.Phase == corev1.PodPending && slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == name }) &&
		!slices.ContainsFunc(pod.Status.InitContainerStatuses, hasEnded)
}
