package syncer

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/crds/reason"
	"sketchlog.io/operator/reconcile/diff"
	"sketchlog.io/operator/reconcile/internal/apply"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/plan"
	"sketchlog.io/operator/render"
)

const normal, warning = corev1.EventTypeNormal, corev1.EventTypeWarning

// recordWrites sends one Event for what was written and one for what was deleted, and counts the repairs.
func (a *attempt) recordWrites(ctx context.Context, before observe.Overview, d plan.Decision, done apply.Done) {
	specIsOld := d.Asked.IsRejected || !d.Asked.IsEdit && before.Cluster.HasCurrentStatus() && d.Upgrade.Doing == ""
	if !specIsOld || a.history.conflicts == nil {
		a.history.conflicts = plan.Conflicts{}
	}
	if specIsOld {
		a.countRepairs(ctx, before, d.InForce.Due, done.Items)
	}

	title := "Created"
	var written, deleted []string
	for _, item := range slices.Concat(done.Items, done.ClaimUpdates) {
		a.history.lastWrite = time.Now()
		if item.Action == diff.Deleted {
			deleted = append(deleted, item.ID.String()+" "+item.Action)
			continue
		}
		written = append(written, item.ID.String()+" "+item.Action)
		if specIsOld && isRepair(before, item) {
			title = "Repaired"
		} else if item.Action != diff.Created && title == "Created" {
			title = "Updated"
		}
		if item.Kind == kube.Claim && item.Action == diff.Created && before.HadClaim() {
			a.emit(ctx, warning, "ClaimReplaced", item.ID.String()+" was gone, and an empty one has taken its place")
		}
	}
	if written != nil {
		a.emit(ctx, normal, title, strings.Join(written, ", "))
	}
	if deleted != nil {
		a.emit(ctx, normal, "Pruned", strings.Join(deleted, ", "))
	}
}

func (a *attempt) countRepairs(ctx context.Context, before observe.Overview, due, done []plan.Item) {
	for _, item := range due {
		a.history.conflicts.Suspect(item)
	}
	for _, item := range done {
		if isRepair(before, item) {
			a.Metrics.Repaired(item.Kind)
		}
		fight := a.history.conflicts.Repaired(item.ID, time.Now())
		if fight.Reason != "" {
			a.emit(ctx, warning, fight.Reason, fight.Message)
		}
	}
}

// isRepair reports whether a write under an old spec put back what someone edited or deleted.
// Other such writes come from a newer operator's rendering, or had been held.
func isRepair(before observe.Overview, item plan.Item) bool {
	mayHaveAwaitedToken := item.Role == render.RolePublisher && before.Cluster.Status.Phase != crds.PhaseReady
	if item.Action == diff.Created {
		return !item.Optional || before.InInventory(item.Kind) && !mayHaveAwaitedToken
	}
	return item.Action == diff.Configured && (item.Hash == "" || item.UndoesEdit())
}

// recordStatus sends an Event for what a new status says, and the last one did not.
func (a *attempt) recordStatus(ctx context.Context, before *observe.Cluster, status crds.Status) {
	for _, text := range status.Warnings {
		switch {
		case slices.Contains(before.Status.Warnings, text):
		case strings.HasPrefix(text, plan.VolumeWarning):
			a.emit(ctx, warning, "ClaimsKept", text)
		default:
			a.emit(ctx, warning, "NeedsAttention", text)
		}
	}
	if status.LastFill != before.Status.LastFill {
		a.emit(ctx, normal, status.LastFill.Reason, status.LastFill.Message)
	}
	held := health.HeldIn(status)
	if held.Reason != "" && (held.Reason != health.HeldIn(before.Status).Reason || !before.HasCurrentStatus()) {
		a.emit(ctx, warning, held.Reason, held.Message)
	}
	why := a.state.Reason
	needsPerson := status.Phase == crds.PhaseError || why == reason.EarlierRelease
	switch {
	case why == before.Reason() && before.HasCurrentStatus():
	case needsPerson:
		a.emit(ctx, warning, why, status.Message)
	case why == reason.Upgrading && before.Reason() != reason.Upgrading:
		a.emit(ctx, normal, why, status.Message)
	case before.Reason() == reason.Upgrading && why != reason.Upgrading && why != reason.Paused:
		a.emit(ctx, normal, "Upgraded", "nothing of the earlier release runs any more")
	}
}

// emit logs an event and records it on the cluster. It sends at once, not through client-go's
// queue, so that a one-off run loses none and a former leader sends none.
func (a *attempt) emit(ctx context.Context, kind, title, message string) {
	level := slog.LevelInfo
	if kind == warning {
		level = slog.LevelWarn
	}
	kube.Logger(ctx).Log(ctx, level, message, "reason", title)
	if !a.cluster.IsStored() {
		return
	}
	now := metav1.Now()
	event, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&corev1.Event{ // cannot fail for this type
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: kube.Event},
		ObjectMeta: metav1.ObjectMeta{GenerateName: a.cluster.Name + "."},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: crds.APIVersion, Kind: crds.Kind, Namespace: a.cluster.Namespace, Name: a.cluster.Name, UID: a.cluster.UID,
		},
		Type: kind, Reason: title, Message: health.OneLine(message),
		Source:         corev1.EventSource{Component: kube.FieldManager},
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	})
	events := kube.ID{Kind: kube.Event, Namespace: a.cluster.Namespace}
	_, err := a.Reader.Client.Create(ctx, events.Ref(), &unstructured.Unstructured{Object: event})
	if err != nil && ctx.Err() == nil {
		kube.Logger(ctx).Warn("cannot record an Event", "error", err)
	}
}
