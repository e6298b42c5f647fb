package observe

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"sketchlog.io/operator/reconcile/internal/kube"
)

// CreateFailure returns the latest reason since a time why a StatefulSet could not make a pod, or
// nil. Events are the only place where it says so.
func (r Reader) CreateFailure(ctx context.Context, namespace string, uid types.UID, since time.Time) (*Failure, error) {
	event, err := r.latestEvent(ctx, namespace, fields.Set{"involvedObject.uid": string(uid), "reason": "FailedCreate"}, since)
	if event == nil {
		return nil, err
	}
	return &Failure{Message: event.Message, Time: event.LastTimestamp.Time}, nil
}

// DiagnoseByEvents returns the pod with the reason that the kubelet's Events give, or as it is if they give none.
func (r Reader) DiagnoseByEvents(ctx context.Context, namespace string, pod *UnreadyPod) (*UnreadyPod, error) {
	// Until a pod runs, any later Event means that it has got past a failure.
	about := fields.Set{"involvedObject.uid": string(pod.UID)}
	if pod.Running {
		about["reason"] = "Unhealthy"
	}
	event, err := r.latestEvent(ctx, namespace, about, pod.Since)
	if event == nil || event.Type != corev1.EventTypeWarning {
		return pod, err
	}
	explained := *pod
	explained.Reason, explained.Message = diagnoseEvent(event), event.Reason+": "+event.Message
	_, status, _ := strings.Cut(event.Message, "Readiness probe failed: HTTP probe failed with statuscode: ")
	if why, known := launcherStatuses[status]; known && pod.Durable {
		explained.Reason, explained.Message = why.reason, why.message
	}
	return &explained, nil
}

// launcherStatuses are those with which the launcher fails a readiness probe. The kubelet reports no more than the number.
var launcherStatuses = map[string]struct{ reason, message string }{
	"507": {CannotSave, "its volume is full, so it refuses writes"},
	"500": {CannotSave, "its volume is read-only or failing, so it refuses writes"},
	"502": {BackupStale, "its changes are not reaching the bucket; the log of its container backup says why"},
	"403": {BackupStale, "its changes are not reaching the bucket, which refuses its credentials"},
	"409": {BackupConflict, "its copy in the bucket has changes that did not come from its claim, so it has stopped copying"},
}

// diagnoseEvent reports a Secret or ConfigMap that a volume lacks as it would one that a variable lacks.
func diagnoseEvent(event *corev1.Event) string {
	lacks := func(kind, key string) bool {
		return strings.Contains(event.Message, kind+` "`) && strings.Contains(event.Message, `" not found`) ||
			strings.Contains(event.Message, "references non-existent "+key)
	}
	switch {
	case event.Reason != "FailedMount":
	case lacks("secret", "secret key"):
		return SecretMissing
	case lacks("configmap", "config key"):
		return ContainerFailed
	}
	return PodNotReady
}

func (r Reader) latestEvent(ctx context.Context, namespace string, about fields.Set, since time.Time) (*corev1.Event, error) {
	ctx, cancel := context.WithTimeout(ctx, r.Client.RequestTimeout)
	defer cancel()
	events, err := r.Client.Core.Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: about.String()})
	if err != nil {
		return nil, kube.Wrap(err)
	}
	var latest *corev1.Event
	for _, event := range events.Items {
		if at := event.LastTimestamp.Time; !at.Before(since) {
			latest, since = &event, at
		}
	}
	return latest, nil
}
