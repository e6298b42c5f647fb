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
func CreateFailure(ctx context.Context, client *kube.Client, namespace string, uid types.UID, since time.Time) (*Complaint, error) {
	event, err := latestEvent(ctx, client, namespace, fields.Set{"involvedObject.uid": string(uid), "reason": "FailedCreate"}, since)
	if event == nil {
		return nil, err
	}
	return &Complaint{Message: event.Message, Time: event.LastTimestamp.Time}, nil
}

// Explain returns a silent pod with the reason that the kubelet's Events give, or as it is if they give none.
func Explain(ctx context.Context, client *kube.Client, namespace string, pod *Trouble) (*Trouble, error) {
	// Until a pod runs, any later Event means that it has got past a failure.
	about := fields.Set{"involvedObject.uid": string(pod.Silence.UID)}
	if pod.Silence.Running {
		about["reason"] = "Unhealthy"
	}
	event, err := latestEvent(ctx, client, namespace, about, pod.Silence.Since)
	if event == nil || event.Type != corev1.EventTypeWarning {
		return pod, err
	}
	explained := *pod
	explained.Reason, explained.Message, explained.Silence = diagnoseEvent(event), event.Reason+": "+event.Message, nil
	return &explained, nil
}

// diagnoseEvent gives a volume's missing source the reason that a variable's has.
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

func latestEvent(ctx context.Context, client *kube.Client, namespace string, about fields.Set, since time.Time) (*corev1.Event, error) {
	ctx, cancel := context.WithTimeout(ctx, client.RequestTimeout)
	defer cancel()
	events, err := client.Core.Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: about.String()})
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
