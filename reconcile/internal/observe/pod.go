package observe

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/render"
)

// Pod is a server or a router, as listed before a write.
type Pod struct {
	ID kube.ID
	// Workload is the one that runs the pod or, for an Orphan, the StatefulSet that would adopt it.
	Workload kube.ID
	Ordinal  int32 // in a StatefulSet
	// Template has the pod's own labels, annotations and spec.
	Template corev1.PodTemplateSpec

	Orphan, Stopping, Unschedulable bool
	// ServerStarted is set if the server's container is running and has passed its startup probe.
	// Only then can it hold events. What other containers do makes no difference.
	ServerStarted bool
	// Running is set if every container is running.
	Running bool
	Ready   bool
	// Failing is set if the pod's status says why it does not run.
	Failing bool
	// Restoring is set while Velero is still filling the pod's volume.
	Restoring bool
	// NeedsShards is the number of shards that its file has, if the launcher stopped because the cluster has another.
	NeedsShards int32
	// StopBy is when a terminating pod should be gone, and zero for any other.
	StopBy time.Time
}

func newPod(pod *corev1.Pod) Pod {
	ordinal, _ := strconv.ParseInt(pod.Labels[appsv1.PodIndexLabel], 10, 32)
	reason, message := diagnose(pod.Status)
	return Pod{
		Failing: reason != "", NeedsShards: shardsNamed(reason, message), StopBy: cmp.Or(pod.DeletionTimestamp, &metav1.Time{}).Time,
		ID: kube.ID{Kind: kube.Pod, Namespace: pod.Namespace, Name: pod.Name}, Workload: workloadOf(pod), Ordinal: int32(ordinal),
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations}, Spec: pod.Spec},
		Orphan:   metav1.GetControllerOfNoCopy(pod) == nil, Stopping: pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed,
		ServerStarted: serverStarted(pod.Status), Restoring: isRestoring(pod),
		Ready:   slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }),
		Running: allRunning(pod.Status), Unschedulable: reason == Unschedulable || reason == ClaimUnbound,
	}
}

// shardsNamed reads the end of the message in the launcher's layout.py.
func shardsNamed(reason, message string) int32 {
	if _, number, found := strings.Cut(message, "set spec.replicas to "); found && reason == WrongShard {
		shards, _ := strconv.ParseInt(number, 10, 32)
		return int32(shards)
	}
	return 0
}

// workloadOf returns the zero ID for a pod that no workload runs or would adopt.
func workloadOf(pod *corev1.Pod) kube.ID {
	owner := metav1.GetControllerOfNoCopy(pod)
	set, hasOrdinal := strings.CutSuffix(pod.Name, "-"+pod.Labels[appsv1.PodIndexLabel])
	switch {
	case owner != nil && owner.Kind != kube.StatefulSet: // a ReplicaSet, which is named after its Deployment
		return kube.ID{Kind: kube.Deployment, Namespace: pod.Namespace, Name: strings.TrimSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])}
	case owner != nil:
		return kube.ID{Kind: kube.StatefulSet, Namespace: pod.Namespace, Name: owner.Name}
	case hasOrdinal && pod.Labels[WorkloadLabel] == "statefulset":
		return kube.ID{Kind: kube.StatefulSet, Namespace: pod.Namespace, Name: set}
	}
	return kube.ID{}
}

func serverStarted(status corev1.PodStatus) bool {
	return slices.ContainsFunc(status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.Name == render.ServerContainer && c.State.Running != nil && (c.Started == nil || *c.Started)
	})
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

func allRunning(status corev1.PodStatus) bool {
	return status.Phase == corev1.PodRunning && !slices.ContainsFunc(status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Running == nil })
}
