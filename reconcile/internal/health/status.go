package health

import (
	"hash/fnv"
	"strconv"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

const maxMessage = 2000

// Status returns the status for a state. Its lastReconcileTime is still the old one. seen is nil if it could not be read.
func Status(cluster *observe.Cluster, seen *observe.Overview, state State, findings Findings, now time.Time) crds.Status {
	status := cluster.Status
	status.Phase = state.Phase
	status.ObservedGeneration = cluster.Generation
	status.Selector = observe.ClusterLabel + "=" + cluster.Name
	status.Warnings = findings.Warnings
	status.Accepted = findings.Record.Accepted
	status.Claim = findings.Record.Claim
	status.StorageUsed = findings.Record.StorageUsed
	if seen != nil {
		status.LastFill = seen.LastFill()
		service := seen.Child(render.RoleService)
		if service.IsActive() && service.AwaitsAddress && state.Phase != crds.PhaseError && !state.NeedsEdit() {
			state.Message += "; " + service.ID.String() + " is a LoadBalancer that has no address yet"
		}
		hasOnlyEarlierServers := !findings.HasSpec && seen.NeedsUpgrade() && !seen.Child(render.RoleServers).IsActive()
		if !hasOnlyEarlierServers { // those we cannot count
			status.Replicas = seen.Servers().Pods
			status.ReadyReplicas = seen.Servers().Ready
		}
	}
	status.Message = OneLine(state.Message)

	status.Conditions = nil
	add := func(kind string, value metav1.ConditionStatus, why State) {
		since := metav1.NewTime(now)
		if meta.IsStatusConditionPresentAndEqual(cluster.Status.Conditions, kind, value) {
			since = meta.FindStatusCondition(cluster.Status.Conditions, kind).LastTransitionTime
		}
		status.Conditions = append(status.Conditions, metav1.Condition{
			Type: kind, Status: value, Reason: why.Reason, Message: OneLine(why.Message),
			ObservedGeneration: cluster.Generation, LastTransitionTime: since,
		})
	}
	// These are the conditions that kstatus reads.
	switch state.Phase {
	case crds.PhaseReady:
		add("Ready", metav1.ConditionTrue, state)
	case crds.PhasePending:
		add("Ready", metav1.ConditionFalse, state)
		add("Reconciling", metav1.ConditionTrue, state)
	case crds.PhaseError:
		add("Ready", metav1.ConditionFalse, state)
		add("Stalled", metav1.ConditionTrue, state)
	}
	if findings.Held().Reason != "" {
		add(crds.ConditionHeld, metav1.ConditionTrue, findings.Held())
	}
	return status
}

// OneLine makes a message fit a status or an Event, and safe to print: others write parts of it.
func OneLine(message string) string {
	if len(message) > maxMessage {
		message = strings.ToValidUTF8(message[:maxMessage], "") + "…"
	}
	var line strings.Builder
	for _, r := range strings.ReplaceAll(message, "\n", "; ") {
		if unicode.IsPrint(r) {
			line.WriteRune(r)
		} else {
			line.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return line.String()
}

// NextHeartbeat returns when a status that was fresh at last is due again. Each cluster has an
// offset of its own in the period, so that a fleet's heartbeats are spread out.
func NextHeartbeat(cluster observe.Key, last time.Time, period time.Duration) time.Time {
	hash := fnv.New64a()
	hash.Write([]byte(cluster.String()))
	offset := time.Duration(hash.Sum64() % uint64(period))
	return last.Add(period/2 - offset).Truncate(period).Add(period + offset)
}
