package syncer

import (
	"context"
	"log/slog"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/apply"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/plan"
)

type event struct{ kind, reason, message string }

// eventsFor returns one Event for the steps that wrote, and one for those that deleted.
func eventsFor(before observe.Snapshot, done applied, repair bool) (events []event) {
	reason := "Created"
	var written, deleted []string
	for _, step := range done.steps {
		if step.IsClaim() && before.UsedClaim() {
			events = append(events, event{corev1.EventTypeWarning, "ClaimReplaced", step.ID.String() + " was gone, and an empty one has taken its place"})
		}
		switch text := step.ID.String() + " " + string(step.Action); {
		case step.Action == plan.Deleted:
			deleted = append(deleted, text)
		case repair && isRepair(before, step):
			reason, written = "Repaired", append(written, text)
		case step.Action != plan.Created:
			reason, written = "Updated", append(written, text)
		default:
			written = append(written, text)
		}
	}
	for _, update := range done.claims {
		reason, written = "Updated", append(written, kube.Claim+" "+update.ID.Name+" "+update.Verb)
	}
	if written != nil {
		events = append(events, event{corev1.EventTypeNormal, reason, strings.Join(written, ", ")})
	}
	if deleted != nil {
		events = append(events, event{corev1.EventTypeNormal, "Pruned", strings.Join(deleted, ", ")})
	}
	return events
}

// isRepair reports whether a write under an unchanged spec put back what someone edited or deleted.
// Other such writes come from a newer operator's rendering, or are steps that had to wait.
func isRepair(before observe.Snapshot, step apply.Done) bool {
	if step.Current == nil {
		return !step.Row.Optional || before.InInventory(step.ID.Kind)
	}
	return step.Current.AppliedHash == "" || step.UndoesEdit()
}

// eventsForStatus returns the Events for what a new status says, and the last one did not.
func eventsForStatus(cluster *observe.Cluster, status crds.Status) (events []event) {
	for _, warning := range status.Warnings {
		if strings.HasPrefix(warning, plan.VolumeWarningPrefix) && !slices.Contains(cluster.Status.Warnings, warning) {
			events = append(events, event{corev1.EventTypeWarning, "ClaimsKept", warning})
		}
	}
	if held := health.Held(status); held.Phase != "" && (held.Reason != health.Held(cluster.Status).Reason || !cluster.Observed()) {
		events = append(events, event{corev1.EventTypeWarning, held.Reason, held.Message})
	}
	reason := health.Reason(status)
	wasUpgrading := health.Reason(cluster.Status) == health.Upgrading
	switch {
	case reason == health.Upgrading && !wasUpgrading:
		events = append(events, event{corev1.EventTypeNormal, health.Upgrading, status.Message})
	case wasUpgrading && status.Phase != crds.PhaseError && !slices.Contains([]string{health.Upgrading, health.EarlierRelease, health.Paused}, reason):
		events = append(events, event{corev1.EventTypeNormal, "Upgraded", "nothing of the earlier release runs any more"})
	}
	needsAPerson := status.Phase == crds.PhaseError || reason == health.EarlierRelease
	if needsAPerson && (reason != health.Reason(cluster.Status) || !cluster.Observed()) {
		events = append(events, event{corev1.EventTypeWarning, reason, status.Message})
	}
	return events
}

// emit logs an event and records it on the cluster. It sends at once, not through client-go's
// queue, so that a one-off run loses none and a former leader sends none.
func (s *Syncer) emit(ctx context.Context, cluster *observe.Cluster, e event) {
	level := slog.LevelInfo
	if e.kind == corev1.EventTypeWarning {
		level = slog.LevelWarn
	}
	logger(ctx).Log(ctx, level, e.message, "reason", e.reason)
	if cluster.UID == "" {
		return
	}

	now := metav1.Now()
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&corev1.Event{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: kube.Event},
		ObjectMeta: metav1.ObjectMeta{GenerateName: cluster.Name + "."},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: crds.APIVersion, Kind: crds.Kind, Namespace: cluster.Namespace, Name: cluster.Name, UID: cluster.UID,
		},
		Type: e.kind, Reason: e.reason, Message: health.OneLine(e.message),
		Source:         corev1.EventSource{Component: kube.FieldManager},
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	})
	if err == nil {
		events := kube.ID{Kind: kube.Event, Namespace: cluster.Namespace}
		_, err = s.Client.Create(ctx, events.Ref(), &unstructured.Unstructured{Object: object}, false)
	}
	if err != nil && ctx.Err() == nil {
		logger(ctx).Warn("cannot record an Event", "error", err)
	}
}
