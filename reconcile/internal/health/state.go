// Package health says how a cluster is doing, as a pure function of what was observed.
package health

import (
	"fmt"
	"time"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/observe"
)

// Reasons, beside those that package observe has for pods. docs/status.md explains each.
const (
	Available          = "Available"
	RollingOut         = "RollingOut"
	PodTerminating     = "PodTerminating"
	RolloutPaused      = "RolloutPaused"
	Paused             = "Paused"
	WouldLoseData      = "WouldLoseData"
	WaitingForDeletion = "WaitingForDeletion"
	Upgrading          = "Upgrading"
	Restoring          = "Restoring"
	ClaimTerminating   = "ClaimTerminating"
	MissingAPI         = "MissingAPI"
	FieldConflict      = "FieldConflict"
	PodsRefused        = "PodsRefused"
	RolloutTimedOut    = "RolloutTimedOut"
	InvalidSpec        = "InvalidSpec"
	NameTaken          = "NameTaken"
	Refused            = "Refused"
	APIError           = "APIError"
	ClaimLost          = observe.ClaimLost
	EarlierRelease     = observe.EarlierRelease
	InternalError      = observe.InternalError
)

// State is a cluster's phase, with its reason. The zero State says nothing.
type State struct {
	Phase           crds.Phase
	Reason, Message string
	// RequeueAfter is how soon the state may change with no event to say so; 0 for never.
	RequeueAfter time.Duration
}

// Pending returns a state that time will change.
func Pending(reason, format string, args ...any) State {
	return State{Phase: crds.PhasePending, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Failed returns a state that needs a person.
func Failed(reason, format string, args ...any) State {
	return State{Phase: crds.PhaseError, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// NeedsEdit reports whether changes are held back until the user edits the spec.
func (s State) NeedsEdit() bool {
	return s.Reason == Paused || s.Reason == WouldLoseData
}

// Worst returns the first state that is an Error, or else Pending, or else Ready, with the soonest
// RequeueAfter of them all.
func Worst(states ...State) (worst State) {
	rank := map[crds.Phase]int{crds.PhaseReady: 1, crds.PhasePending: 2, crds.PhaseError: 3}
	var after time.Duration
	for _, state := range states {
		if after = Sooner(after, state.RequeueAfter); rank[state.Phase] > rank[worst.Phase] {
			worst = state
		}
	}
	worst.RequeueAfter = after
	return worst
}

// Sooner returns the shorter of two waits, where 0 means never.
func Sooner(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
