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

const (
	ready      = "Ready"
	maxMessage = 2000
)

// Findings are what a plan has to say in the status. The state of the pods is added to them.
type Findings struct {
	// InForce is set if a spec is, so that the workloads' rollouts count.
	InForce     bool
	Warnings    []string
	Accepted    crds.Accepted
	Claim       string
	StorageUsed crds.StorageKind
	// HasStore is set if that spec has one.
	HasStore bool
	// ImpliedToken is the token of a cluster that is published, and names none.
	ImpliedToken *crds.SecretRef

	// Each of the rest counts only if it has a phase. Blocked says why the children are not being
	// brought in line with the spec, and Held why they will not be until the user acts.
	Blocked, Held State
	// Waiting names a write that waits for pods. What the pods have to say comes first.
	Waiting State
	// Missing names the optional children whose API or right is missing.
	Missing State
	// Unsafe says that the claim is gone, or going.
	Unsafe State
}

// LastFindings returns what the status keeps if a reconcile fails before it has findings of its own.
func LastFindings(cluster *observe.Cluster) Findings {
	last := Findings{Accepted: cluster.Status.Accepted, Claim: cluster.Status.Claim, StorageUsed: cluster.Status.StorageUsed}
	if cluster.Observed() {
		last.Warnings = cluster.Status.Warnings
		last.Held = Held(cluster.Status)
	}
	return last
}

// Held returns the hold that a status reports, or the zero State.
func Held(status crds.Status) State {
	if held := meta.FindStatusCondition(status.Conditions, crds.ConditionHeld); held != nil {
		return Pending(held.Reason, "%s", held.Message)
	}
	return State{}
}

// Status returns the status for a state. Its lastReconcileTime is still the old one.
func Status(observed observe.Snapshot, state State, findings Findings, now time.Time) crds.Status {
	cluster := observed.Cluster
	status := crds.Status{
		Phase:              state.Phase,
		LastReconcileTime:  cluster.Status.LastReconcileTime,
		ObservedGeneration: cluster.Generation,
		Selector:           observe.ClusterLabel + "=" + cluster.Name,
		Warnings:           findings.Warnings,
		Claim:              findings.Claim,
		StorageUsed:        findings.StorageUsed,
		Accepted:           findings.Accepted,
	}
	if observed.Children == nil || !findings.InForce && observed.NeedsUpgrade() { // we cannot count the servers
		status.Replicas, status.ReadyReplicas = cluster.Status.Replicas, cluster.Status.ReadyReplicas
	}
	for _, child := range observed.Children {
		if child.Row.Role == render.RoleServers && child.Active() {
			status.Replicas = child.Current.Workload.Pods
			status.ReadyReplicas = child.Current.Workload.Ready
		}
		if child.Active() && child.Current.AwaitsAddress && state.Phase != crds.PhaseError && !state.NeedsEdit() {
			state.Message += "; " + child.ID.String() + " is a LoadBalancer that has no address yet"
		}
	}
	status.Message = OneLine(state.Message)

	add := func(kind string, value metav1.ConditionStatus, why State) {
		since := metav1.NewTime(now)
		if old := meta.FindStatusCondition(cluster.Status.Conditions, kind); old != nil && old.Status == value {
			since = old.LastTransitionTime
		}
		status.Conditions = append(status.Conditions, metav1.Condition{
			Type: kind, Status: value, Reason: why.Reason, Message: OneLine(why.Message),
			ObservedGeneration: cluster.Generation, LastTransitionTime: since,
		})
	}
	// These are the conditions that kstatus reads.
	switch state.Phase {
	case crds.PhaseReady:
		add(ready, metav1.ConditionTrue, state)
	case crds.PhasePending:
		add(ready, metav1.ConditionFalse, state)
		add("Reconciling", metav1.ConditionTrue, state)
	case crds.PhaseError:
		add(ready, metav1.ConditionFalse, state)
		add("Stalled", metav1.ConditionTrue, state)
	}
	if findings.Held.Phase != "" {
		add(crds.ConditionHeld, metav1.ConditionTrue, findings.Held)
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

// Reason returns the reason that a status gives.
func Reason(status crds.Status) string {
	if condition := meta.FindStatusCondition(status.Conditions, ready); condition != nil {
		return condition.Reason
	}
	return ""
}

// NextHeartbeat returns when a status that was fresh at last is due again. Each cluster has an
// offset of its own in the period, so that a fleet's heartbeats are spread out.
func NextHeartbeat(cluster observe.Key, last time.Time, period time.Duration) time.Time {
	hash := fnv.New64a()
	hash.Write([]byte(cluster.String()))
	offset := time.Duration(hash.Sum64() % uint64(period))
	return last.Add(period/2 - offset).Truncate(period).Add(period + offset)
}
