package observe

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/crds/reason"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/render"
)

// ProbeFailures is more than the time from the first failed probe until a pod is unready.
const ProbeFailures = 5 * time.Second

// Pod is the summary of a server or a store.
type Pod struct {
	Setup
	Name, ResourceVersion string
	UID                   types.UID
	// Role is empty for a pod that has ended, or is neither.
	Role     render.Role
	Revision string // its ReplicaSet

	// Unwatched is set for a pod that the cache does not have, such as the Python operator's.
	Unwatched bool

	OnNode, Running bool
	// Started is set if our container runs, and has passed its startup probe. HasRun is also set if it may have before it exited.
	Started, HasRun bool
	// Restoring is set while Velero is still filling the pod's volume.
	Restoring bool
	// StopBy is when a terminating pod should be gone, and zero for any other.
	StopBy     time.Time
	Finalizers []string

	// Fill is nil unless a store's pod has said what filled its claim.
	Fill *crds.Fill

	Ready    bool
	WasReady bool      // since its container started
	Since    time.Time // when it became unready; zero if the kubelet has not said
	// Reason is empty if the pod's status gives none. A failed mount and a failed probe both look
	// like a normal start there; [Pod.DiagnosedBy] tells them apart.
	Reason, Message string
}

// IsStopping reports a pod that is being deleted.
func (p Pod) IsStopping() bool { return !p.StopBy.IsZero() }

// IsServing is also true of a pod that is not ready.
func (p Pod) IsServing() bool { return p.Started && !p.IsStopping() }

// SummarizePod takes a pod of the named cluster.
func SummarizePod(cluster string, pod *corev1.Pod) Pod {
	container := mainContainer(pod.Status)
	p := Pod{
		Setup:           SetupOf(cluster, corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}),
		Name:            pod.Name,
		ResourceVersion: pod.ResourceVersion,
		UID:             pod.UID,
		Unwatched:       pod.Labels[ManagedByLabel] != kube.FieldManager,
		OnNode:          pod.Spec.NodeName != "",
		Running:         pod.Status.Phase == corev1.PodRunning,
		Started:         container.State.Running != nil && ptr.Deref(container.Started, true),
		Restoring:       isRestoring(pod),
		StopBy:          ptr.Deref(pod.DeletionTimestamp, metav1.Time{}).Time,
		Finalizers:      pod.Finalizers,
		Fill:            fillIn(pod.Status),
	}
	p.HasRun = p.Started || mayHaveStarted(lastExit(container))
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner != nil && owner.Kind == "ReplicaSet" {
		p.Revision = owner.Name
	}
	switch {
	case pod.Status.Phase == corev1.PodFailed, pod.Status.Phase == corev1.PodSucceeded:
	case pod.Labels[workloadLabel] == string(render.RoleStore): // it has no owner while Velero restores it
		p.Role = render.RoleStore
	case pod.Labels[ClusterLabel] != "" && p.Revision != "":
		p.Role = render.RoleServers
	}

	p.Reason, p.Message = diagnose(pod.Status)
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			p.Ready = condition.Status == corev1.ConditionTrue && p.Reason == ""
			p.Since = condition.LastTransitionTime.Time
		}
	}
	if p.Started && !container.State.Running.StartedAt.IsZero() {
		p.WasReady = p.Since.Sub(container.State.Running.StartedAt.Time) > ProbeFailures
	}
	return p
}

// mainContainer falls back on the first, in case someone has renamed ours.
func mainContainer(status corev1.PodStatus) corev1.ContainerStatus {
	if len(status.ContainerStatuses) == 0 {
		return corev1.ContainerStatus{}
	}
	i := slices.IndexFunc(status.ContainerStatuses, func(container corev1.ContainerStatus) bool { return isMain(container.Name) })
	return status.ContainerStatuses[max(0, i)]
}

// lastExit returns nil for a container that has never exited.
func lastExit(container corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	return cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
}

// mayHaveStarted is false for an exit that the image causes, since every earlier run had the same image.
func mayHaveStarted(exit *corev1.ContainerStateTerminated) bool {
	if exit == nil || exit.Reason == "StartError" || exit.Reason == "ContainerCannotRun" {
		return false
	}
	return !strings.HasPrefix(exit.Message, reason.UnsupportedImage+": ")
}

// isRestoring looks for the init container that Velero adds, which ends once the files are in place.
func isRestoring(pod *corev1.Pod) bool {
	const name = "restore-wait"
	hasIt := slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == name })
	hasEnded := slices.ContainsFunc(pod.Status.InitContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.Name == name && c.State.Terminated != nil && c.State.Terminated.ExitCode == 0
	})
	return pod.Status.Phase == corev1.PodPending && hasIt && !hasEnded
}

// fillIn reads the last words of the container that prepares the claim.
func fillIn(status corev1.PodStatus) *crds.Fill {
	for _, container := range status.InitContainerStatuses {
		exit := container.State.Terminated
		var fill crds.Fill
		if container.Name == render.RestoreContainer && exit != nil && exit.ExitCode == 0 && json.Unmarshal([]byte(exit.Message), &fill) == nil {
			return &fill
		}
	}
	return nil
}
