// Package health says how a cluster is doing, as a pure function of what was observed.
package health

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/crds/reason"
	"sketchlog.io/operator/reconcile/internal/observe"
)

// State is a cluster's phase, with its reason. The zero State says nothing.
type State struct {
	Phase           crds.Phase
	Reason, Message string
	// RequeueAfter is how soon the state may change with no event to say so; 0 for never.
	RequeueAfter time.Duration
}

// Because returns the state for a reason of package reason.
func Because(why, format string, args ...any) State {
	return State{Phase: reason.Explain(why).Phase, Reason: why, Message: fmt.Sprintf(format, args...)}
}

// Until returns the state, to be looked at again after this time at the latest. A time of 0 changes nothing.
func (s State) Until(after time.Duration) State {
	if after != 0 && (s.RequeueAfter == 0 || after < s.RequeueAfter) {
		s.RequeueAfter = after
	}
	return s
}

// NeedsEdit reports whether changes are held until the user edits the spec.
func (s State) NeedsEdit() bool { return s.Reason == reason.Paused || s.Reason == reason.WouldLoseData }

// Worst returns the first state that is an Error, or else Pending, or else Ready, with the soonest RequeueAfter of them all.
func Worst(states ...State) (worst State) {
	phases := []crds.Phase{crds.PhaseReady, crds.PhasePending, crds.PhaseError}
	for _, state := range states {
		if slices.Index(phases, state.Phase) > slices.Index(phases, worst.Phase) {
			worst, state = state, worst
		}
		worst = worst.Until(state.RequeueAfter)
	}
	return worst
}

// Findings are what a plan has to say in the status. The state of the pods is added to them.
type Findings struct {
	// Troubles say why writes are held, or what else keeps the cluster from being Ready.
	Troubles []State
	Warnings []string
	Record   Record
	// HasSpec is set if one is in force, and only then do the rollouts count. HasStore says if that one has a store.
	HasSpec, HasStore bool
	// ImpliedToken is the token of a cluster that is published, and names none.
	ImpliedToken *crds.SecretRef

	timer State
}

// LookAgainAfter is for findings that may change with no event to say so.
func (f *Findings) LookAgainAfter(wait time.Duration) { f.timer = f.timer.Until(wait) }

// Record is the part of the status that later reconciles rely on.
type Record struct {
	Accepted    crds.Accepted
	Claim       string
	StorageUsed crds.StorageKind
}

// RecordOf returns that of a status.
func RecordOf(status crds.Status) Record {
	return Record{Accepted: status.Accepted, Claim: status.Claim, StorageUsed: status.StorageUsed}
}

// LastFindings returns what the status keeps if a reconcile has no findings of its own.
func LastFindings(cluster *observe.Cluster) Findings {
	last := Findings{Record: RecordOf(cluster.Status)}
	if cluster.HasCurrentStatus() {
		last.Warnings = cluster.Status.Warnings
		last.Troubles = []State{HeldIn(cluster.Status)}
	}
	return last
}

// Held returns the trouble that needs an edit. If both a pause and a loss do, that is the loss.
func (f Findings) Held() (held State) {
	for _, trouble := range f.Troubles {
		if trouble.Reason == reason.WouldLoseData {
			return trouble
		}
		if trouble.NeedsEdit() && held.Reason == "" {
			held = trouble
		}
	}
	return held
}

// HeldIn returns the hold that a status reports, or the zero State.
func HeldIn(status crds.Status) State {
	held := meta.FindStatusCondition(status.Conditions, crds.ConditionHeld)
	if held == nil {
		return State{}
	}
	return Because(held.Reason, "%s", held.Message)
}

// afterPods are the troubles that count for less than what the pods have to say, in order.
var afterPods = []string{reason.ClaimTerminating, reason.RollingOut, reason.MissingAPI}

// Overall returns the cluster's state, for the status and for a preview alike.
func (f Findings) Overall(pods State) State {
	states := slices.DeleteFunc(slices.Clone(f.Troubles), func(s State) bool { return slices.Contains(afterPods, s.Reason) })
	states = append(states, pods, f.timer)
	for _, why := range afterPods {
		states = append(states, slices.DeleteFunc(slices.Clone(f.Troubles), func(s State) bool { return s.Reason != why })...)
	}
	return Worst(states...)
}
