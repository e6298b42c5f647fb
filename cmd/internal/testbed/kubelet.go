package testbed

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// servePod reports a pod as ready once its claims are bound and the Secrets that it mounts exist.
// An image with the tag "missing" cannot be pulled, and one with "held" is left for a test to report on.
func (n node) servePod(ctx context.Context, pod *corev1.Pod) {
	container := pod.Spec.Containers[0]
	isGated := len(pod.Spec.SchedulingGates) > 0
	if pod.Status.Phase != corev1.PodPending || pod.DeletionTimestamp != nil || isGated || strings.HasSuffix(container.Image, ":held") {
		return
	}
	if why := n.whyUnschedulable(pod); why != "" && !isScheduled(pod) {
		n.reportUnschedulable(ctx, pod, why)
		return
	}

	status := corev1.ContainerStatus{Name: container.Name, Image: container.Image, Started: new(false)}
	ready := corev1.ConditionFalse
	unmountable := n.whyUnmountable(pod)
	switch {
	case unmountable != "":
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
	case strings.HasSuffix(container.Image, ":missing"):
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: fmt.Sprintf("Back-off pulling image %q", container.Image)}
	case slices.Contains(container.Command, "measure"):
		status.State.Terminated = &corev1.ContainerStateTerminated{Message: measurementFor(pod)}
		pod.Status.Phase = corev1.PodRunning
	default:
		status.State.Running = &corev1.ContainerStateRunning{}
		status.Started, status.Ready = new(true), true
		pod.Status.Phase, ready = corev1.PodRunning, corev1.ConditionTrue
	}
	if isWaitingFor(pod, status.State.Waiting) {
		return
	}

	now := metav1.Now()
	if unmountable != "" {
		n.warn(ctx, pod, "FailedMount", unmountable)
	}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{status}
	pod.Status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: now},
		{Type: corev1.PodReady, Status: ready, LastTransitionTime: now},
	}
	_, _ = n.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
}

// measurementFor has each claim of an earlier release hold 100 MiB.
func measurementFor(pod *corev1.Pod) string {
	const fileBytes = 100 << 20
	capacity := resource.MustParse(pod.Annotations["sketchlog.io/capacity"])
	return fmt.Sprintf(`{"fileBytes": %d, "freeBytes": %d}`, fileBytes, capacity.Value()-fileBytes)
}

func (n node) reportUnschedulable(ctx context.Context, pod *corev1.Pod, why string) {
	conditions := []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: why}}
	if !slices.Equal(conditions, pod.Status.Conditions) {
		pod.Status.Conditions = conditions
		_, _ = n.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	}
}

// whyUnmountable has the kubelet's words for a volume whose Secret is missing, or else nothing.
func (n node) whyUnmountable(pod *corev1.Pod) string {
	for _, volume := range pod.Spec.Volumes {
		if volume.Secret == nil {
			continue
		}
		if _, err := n.secrets.Secrets(pod.Namespace).Get(volume.Secret.SecretName); err != nil {
			return fmt.Sprintf("MountVolume.SetUp failed for volume %q : secret %q not found", volume.Name, volume.Secret.SecretName)
		}
	}
	return ""
}

func (n node) warn(ctx context.Context, pod *corev1.Pod, reason, message string) {
	_, _ = n.client.CoreV1().Events(pod.Namespace).Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: pod.Name},
		InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Type:           corev1.EventTypeWarning, Reason: reason, Message: message, LastTimestamp: metav1.Now(),
	}, metav1.CreateOptions{})
}

func isScheduled(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning || slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionTrue
	})
}

func isWaitingFor(pod *corev1.Pod, what *corev1.ContainerStateWaiting) bool {
	return what != nil && slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
		return status.State.Waiting != nil && *status.State.Waiting == *what
	})
}
