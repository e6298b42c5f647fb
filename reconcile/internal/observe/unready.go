package observe

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"sketchlog.io/operator/render"
)

// Why a pod is not running. They become reasons in the status.
const (
	ImagePullFailed  = "ImagePullFailed"
	CrashLoop        = "CrashLoop"
	SecretMissing    = "SecretMissing"
	ContainerFailed  = "ContainerFailed"
	Unschedulable    = "Unschedulable"
	ClaimUnbound     = "ClaimUnbound"
	PodNotReady      = "PodNotReady"
	BackupStale      = "BackupStale"
	StoreUnreachable = "StoreUnreachable"

	DatabaseUnreachable  = "DatabaseUnreachable"
	DatabaseLoginRefused = "DatabaseLoginRefused"
	DatabaseReadOnly     = "DatabaseReadOnly"
	DatabaseFull         = "DatabaseFull"
	DatabaseTaken        = "DatabaseTaken"
	DatabaseEmpty        = "DatabaseEmpty"
	DatabaseUnusable     = "DatabaseUnusable"

	// The launcher gives these itself, at the start of its termination message.
	DatabaseDamaged   = "DatabaseDamaged"
	UnsupportedImage  = "UnsupportedImage"
	TokenEmpty        = "TokenEmpty"
	TokenInvalid      = "TokenInvalid"
	CannotSave        = "CannotSave"
	BackupUnreachable = "BackupUnreachable"
	BackupDamaged     = "BackupDamaged"
	BackupMissing     = "BackupMissing"
	BackupConflict    = "BackupConflict"
	ClaimLost         = "ClaimLost"
	EarlierRelease    = "EarlierRelease"
	InternalError     = "InternalError"
)

var launcherReasons = []string{
	DatabaseDamaged, UnsupportedImage, TokenEmpty, TokenInvalid, CannotSave, ClaimLost,
	BackupUnreachable, BackupDamaged, BackupMissing, BackupConflict, EarlierRelease, InternalError,
}

// probeFailures is more than the time from the first failed probe until a pod is unready.
const probeFailures = 5 * time.Second

// UnreadyPod is a server or a store that is not ready, or is stopping. The cache keeps no other pods.
type UnreadyPod struct {
	Name     string
	Role     render.Role
	Revision string // to match with Workload.Revision
	// Reason is empty if the pod's status gives none. A failed mount and a failed probe both look
	// like a normal start there; [Reader.DiagnoseByEvents] tells them apart.
	Reason, Message string

	UID             types.UID
	ResourceVersion string
	Running         bool
	UsesDatabase    bool
	Started         bool      // as in [Pod]
	WasReady        bool      // since its container started
	Since           time.Time // when it became unready; zero if the kubelet has not said
	// StopBy is when a terminating pod should be gone, and zero for any other.
	StopBy time.Time
}

func unreadyAmong(pods []*corev1.Pod) (found []*UnreadyPod) {
	for _, pod := range pods {
		unready := newUnreadyPod(pod)
		if unready != nil {
			found = append(found, unready)
		}
	}
	return found
}

func newUnreadyPod(pod *corev1.Pod) *UnreadyPod {
	unready := &UnreadyPod{
		Name:            pod.Name,
		Role:            roleOf(pod),
		Revision:        revisionOf(pod),
		UID:             pod.UID,
		ResourceVersion: pod.ResourceVersion,
		UsesDatabase:    render.UsesDatabase(pod.Spec),
		Running:         pod.Status.Phase == corev1.PodRunning,
		Started:         hasStarted(mainContainer(pod.Status)),
	}
	if unready.Role == "" {
		return nil
	}
	if pod.DeletionTimestamp != nil {
		unready.StopBy = pod.DeletionTimestamp.Time
		unready.Message = "look at its node"
		if len(pod.Finalizers) > 0 {
			unready.Message = "it has the finalizers " + strings.Join(pod.Finalizers, ", ")
		}
		return unready
	}
	unready.Reason, unready.Message = diagnose(pod.Status)
	if unready.Reason != "" {
		return unready
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type != corev1.PodReady {
			continue
		}
		if condition.Status == corev1.ConditionTrue {
			return nil
		}
		unready.Since = condition.LastTransitionTime.Time
	}
	running := mainContainer(pod.Status).State.Running
	unready.WasReady = unready.Started && !running.StartedAt.IsZero() && unready.Since.Sub(running.StartedAt.Time) > probeFailures
	return unready
}

func diagnose(status corev1.PodStatus) (reason, message string) {
	for _, container := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		if reason, cause := diagnoseContainer(container); reason != "" {
			return reason, "container " + container.Name + ": " + cause
		}
	}
	for _, condition := range status.Conditions {
		if condition.Type != corev1.PodScheduled || condition.Status != corev1.ConditionFalse {
			continue
		}
		if text := strings.ToLower(condition.Message); strings.Contains(text, "persistentvolumeclaim") || strings.Contains(text, "persistent volume") {
			return ClaimUnbound, condition.Message
		}
		return Unschedulable, condition.Message
	}
	return "", ""
}

func diagnoseContainer(container corev1.ContainerStatus) (reason, cause string) {
	var waiting corev1.ContainerStateWaiting
	if container.State.Waiting != nil {
		waiting = *container.State.Waiting
	}
	cause = waiting.Reason + ": " + waiting.Message
	switch waiting.Reason {
	case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError", "RegistryUnavailable":
		return ImagePullFailed, cause
	case "CreateContainerConfigError":
		if strings.HasPrefix(waiting.Message, `secret "`) || strings.Contains(waiting.Message, " in Secret ") {
			return SecretMissing, cause
		}
		return ContainerFailed, cause
	case "CreateContainerError", "RunContainerError":
		return ContainerFailed, cause
	}

	// A crash loop also passes through running and terminated, and the status should not flap with it.
	exit := lastExit(container)
	started := container.Started != nil && *container.Started
	// A container with no startup probe counts as started while it tries again, but is not ready.
	if exit != nil && (!started || !isMain(container.Name) && !container.Ready) {
		if reason, cause, _ := strings.Cut(exit.Message, ": "); slices.Contains(launcherReasons, reason) {
			return reason, cause
		}
	}
	failsToStart := exit != nil && exit.ExitCode != 0 && container.RestartCount > 1 && !started && !container.Ready
	switch {
	case waiting.Reason != "CrashLoopBackOff" && !failsToStart:
		return "", ""
	case exit == nil:
		return CrashLoop, cause
	}
	return CrashLoop, strings.TrimSpace(fmt.Sprintf("CrashLoopBackOff: it keeps exiting with code %d (%s) %s", exit.ExitCode, exit.Reason, exit.Message))
}
