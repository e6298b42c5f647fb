package observe

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/render"
)

// DiagnoseByEvents returns the pod with the reason that the kubelet's Events give, or as it is if they give none.
func (r Reader) DiagnoseByEvents(ctx context.Context, namespace string, pod *UnreadyPod) (*UnreadyPod, error) {
	// Until a pod runs, any later Event means that it has got past a failure.
	about := fields.Set{"involvedObject.uid": string(pod.UID)}
	if pod.Running {
		about["reason"] = "Unhealthy"
	}
	since := pod.Since
	if pod.WasReady {
		since = since.Add(-probeFailures)
	}
	event, err := r.latestEvent(ctx, namespace, about, since)
	if event == nil || event.Type != corev1.EventTypeWarning {
		return pod, err
	}
	return explain(*pod, event), nil
}

func explain(explained UnreadyPod, event *corev1.Event) *UnreadyPod {
	explained.Reason, explained.Message = diagnoseEvent(event), event.Reason+": "+event.Message
	_, status, _ := strings.Cut(event.Message, "Readiness probe failed: HTTP probe failed with statuscode: ")
	statuses := serverStatuses
	if explained.Role == render.RoleStore {
		statuses = storeStatuses
	} else if explained.UsesDatabase {
		statuses = databaseStatuses
	}
	why, known := statuses[status]
	if known {
		explained.Reason, explained.Message = why.reason, why.message
	}
	return &explained
}

// probeStatuses are those with which the launcher fails a readiness probe. The kubelet reports no more than the number.
type probeStatuses map[string]struct{ reason, message string }

var serverStatuses = probeStatuses{
	"424": {StoreUnreachable, "it cannot reach the store; check DNS, network policies and the store's Service"},
	"401": {StoreUnreachable, "the store refuses its token, which is an old one; see why the servers' rollout has not finished"},
}

var storeStatuses = probeStatuses{
	"507": {CannotSave, "its volume is full, so it refuses writes"},
	"500": {CannotSave, "its volume is read-only or failing, so it refuses writes"},
	"502": {BackupStale, "its changes are not reaching the bucket; the log of its container backup says why"},
	"403": {BackupStale, "its changes are not reaching the bucket, which refuses its credentials"},
	"409": {BackupConflict, "its copy in the bucket has changes that did not come from its claim, so it has stopped copying"},
}

var databaseStatuses = probeStatuses{
	"424": {DatabaseUnreachable, "it cannot reach the database, or gets no commit through; its log says why"},
	"401": {DatabaseLoginRefused, "the database refuses its user or password"},
	"423": {DatabaseReadOnly, "the database is read-only, or a standby"},
	"507": {DatabaseFull, "the database's disk is full, so it refuses writes that need more room"},
	"409": {DatabaseTaken, "the database belongs to another cluster, which its log names"},
	"410": {DatabaseEmpty, "the database lacks its tables, though this cluster has had streams in one"},
	"400": {DatabaseUnusable, "the Secret has no valid PostgreSQL URI; its log says why"},
	"403": {DatabaseUnusable, "its user may not make or use tables in the database"},
	"404": {DatabaseUnusable, "the database that the URI names does not exist"},
	"412": {DatabaseUnusable, "the database runs with fsync off, so a power cut would lose accepted events"},
	"426": {DatabaseUnusable, "it cannot trust the database's certificate; check the URI's host and spec.storage.database.caSecretRef"},
	"500": {DatabaseUnusable, "the database reports damage"},
	"501": {DatabaseUnusable, "a newer operator has made the database's tables; upgrade this one"},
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
	events, err := r.Client.Collection(kube.Event, namespace).List(ctx, metav1.ListOptions{FieldSelector: about.String()})
	if err != nil {
		return nil, kube.Wrap(err)
	}
	var latest *corev1.Event
	for _, event := range events.(*corev1.EventList).Items {
		if at := event.LastTimestamp.Time; !at.Before(since) {
			latest, since = &event, at
		}
	}
	return latest, nil
}
