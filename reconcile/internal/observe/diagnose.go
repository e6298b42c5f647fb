package observe

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/crds/reason"
	"sketchlog.io/operator/render"
)

// diagnose returns the reason for which a pod does not run, as far as its status says.
func diagnose(status corev1.PodStatus) (why, message string) {
	for _, container := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		why, message = diagnoseContainer(container)
		if why != "" {
			return why, "container " + container.Name + ": " + message
		}
	}
	for _, condition := range status.Conditions {
		text := strings.ToLower(condition.Message)
		switch {
		case condition.Type != corev1.PodScheduled || condition.Status != corev1.ConditionFalse:
		case strings.Contains(text, "persistentvolumeclaim") || strings.Contains(text, "persistent volume"):
			return reason.ClaimUnbound, condition.Message
		default:
			return reason.Unschedulable, condition.Message
		}
	}
	return "", ""
}

func diagnoseContainer(container corev1.ContainerStatus) (why, message string) {
	waiting := ptr.Deref(container.State.Waiting, corev1.ContainerStateWaiting{})
	message = waiting.Reason + ": " + waiting.Message
	switch waiting.Reason {
	case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError", "RegistryUnavailable":
		return reason.ImagePullFailed, message
	case "CreateContainerConfigError", "CreateContainerError", "RunContainerError":
		if strings.HasPrefix(waiting.Message, `secret "`) || strings.Contains(waiting.Message, " in Secret ") {
			return reason.SecretMissing, message
		}
		return reason.ContainerFailed, message
	}

	// A crash loop also passes through running and terminated, and the status should not flap with it.
	exit := ptr.Deref(lastExit(container), corev1.ContainerStateTerminated{})
	started := ptr.Deref(container.Started, false)
	// A container with no startup probe counts as started while it tries again, but is not ready.
	isDown := !started || !isMain(container.Name) && !container.Ready
	given, cause, _ := strings.Cut(exit.Message, ": ") // the launcher's last words start with a reason
	switch {
	case isDown && (reason.Explain(given).Phase == crds.PhaseError || given == reason.EarlierRelease):
		return given, cause
	case waiting.Reason == "CrashLoopBackOff" && lastExit(container) == nil:
		return reason.CrashLoop, message
	case waiting.Reason == "CrashLoopBackOff", exit.ExitCode != 0 && container.RestartCount > 1 && !started && !container.Ready:
		message = fmt.Sprintf("CrashLoopBackOff: it keeps exiting with code %d (%s) %s", exit.ExitCode, exit.Reason, exit.Message)
		return reason.CrashLoop, strings.TrimSpace(message)
	}
	return "", ""
}

// DiagnosedBy returns the pod with the reason that a warning of the kubelet gives.
func (p Pod) DiagnosedBy(event *corev1.Event) Pod {
	statuses := serverStatuses
	if p.Role == render.RoleStore {
		statuses = storeStatuses
	} else if p.UsesDatabase {
		statuses = databaseStatuses
	}
	_, status, _ := strings.Cut(event.Message, "Readiness probe failed: HTTP probe failed with statuscode: ")
	meaning, isKnown := statuses[status]
	lacks := func(kind, key string) bool {
		isMissing := strings.Contains(event.Message, kind+` "`) && strings.Contains(event.Message, `" not found`)
		return event.Reason == "FailedMount" && (isMissing || strings.Contains(event.Message, "references non-existent "+key))
	}

	p.Reason = reason.PodNotReady
	p.Message = event.Reason + ": " + event.Message
	switch {
	case isKnown:
		p.Reason = meaning.reason
		p.Message = meaning.message
	case lacks("secret", "secret key"):
		p.Reason = reason.SecretMissing
	case lacks("configmap", "config key"):
		p.Reason = reason.ContainerFailed
	}
	return p
}

// probeStatuses are those with which the launcher fails a readiness probe. The kubelet reports no more than the number.
type probeStatuses map[string]struct{ reason, message string }

var serverStatuses = probeStatuses{
	"424": {reason.StoreUnreachable, "it cannot reach the store; check DNS, network policies and the store's Service"},
	"401": {reason.StoreUnreachable, "the store refuses its token, which is an old one; see why the servers' rollout has not finished"},
}

var storeStatuses = probeStatuses{
	"507": {reason.CannotSave, "its volume is full, so it refuses writes"},
	"500": {reason.CannotSave, "its volume is read-only or failing, so it refuses writes"},
	"502": {reason.BackupStale, "its changes are not reaching the bucket; the log of its container backup says why"},
	"403": {reason.BackupStale, "the bucket refuses its credentials, which need ListBucket, GetObject, PutObject and DeleteObject"},
	"401": {reason.BackupStale, "it has no credentials for the bucket; the Secret needs the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"},
	"422": {reason.BackupDamaged, "its copy in the bucket does not restore; the log of its container backup says why"},
	"425": {reason.BackupStarting, "its copy in the bucket is being uploaded and proven"},
	"409": {reason.BackupConflict, "its copy in the bucket has changes that did not come from its claim, so it has stopped copying"},
}

var databaseStatuses = probeStatuses{
	"424": {reason.DatabaseUnreachable, "it cannot reach the database, or gets no commit through; its log says why"},
	"401": {reason.DatabaseLoginRefused, "the database refuses its user or password"},
	"423": {reason.DatabaseReadOnly, "the database is read-only, or a standby"},
	"507": {reason.DatabaseFull, "the database's disk is full, so it refuses writes that need more room"},
	"409": {reason.DatabaseTaken, "the database belongs to another cluster, which its log names"},
	"410": {reason.DatabaseEmpty, "the database lacks its tables, though this cluster has had streams in one"},
	"400": {reason.DatabaseUnusable, "the Secret has no valid PostgreSQL URI; its log says why"},
	"403": {reason.DatabaseUnusable, "its user may not make or use tables in the database"},
	"404": {reason.DatabaseUnusable, "the database that the URI names does not exist"},
	"412": {reason.DatabaseUnusable, "the database runs with fsync off, so a power cut would lose accepted events"},
	"426": {reason.DatabaseUnusable, "it cannot trust the database's certificate; check the URI's host and spec.storage.database.caSecretRef"},
	"500": {reason.DatabaseUnusable, "the database reports damage"},
	"501": {reason.DatabaseUnusable, "a newer operator has made the database's tables; upgrade this one"},
}
