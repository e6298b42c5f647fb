// Package health says how a cluster is doing, as a pure function of what was observed.
package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
)

// Reasons, beside those that package observe has for pods. docs/status.md explains each.
const (
	Available          = "Available"
	RollingOut         = "RollingOut"
	Paused             = "Paused"
	WaitingForDeletion = "WaitingForDeletion"
	FieldConflict      = "FieldConflict"
	PodsRefused        = "PodsRefused"
	RolloutTimedOut    = "RolloutTimedOut"
	InvalidSpec        = "InvalidSpec"
	NameTaken          = "NameTaken"
	Refused            = "Refused"
	APIError           = "APIError"
	InternalError      = "InternalError"
)

// grace is how long after an edit a failure may still be about the spec before it. It allows for
// the server's times being cut to whole seconds.
const grace = 4 * time.Second

// Verdict is a cluster's state.
type Verdict struct {
	Phase           crds.Phase
	Reason, Message string
	// Recheck is how soon the verdict may change with no event to say so; 0 for never.
	Recheck time.Duration
}

// Pending returns a verdict that time will change.
func Pending(reason, format string, args ...any) Verdict {
	return Verdict{Phase: crds.PhasePending, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Failed returns a verdict that needs a person.
func Failed(reason, format string, args ...any) Verdict {
	return Verdict{Phase: crds.PhaseError, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Rollout is the evidence about one workload.
type Rollout struct {
	ID       kube.ID
	Workload observe.Workload
	Troubles []*observe.Trouble
	Now      time.Time
}

// Complete reports whether every replica of the latest spec is available, and no other is left.
func Complete(w *observe.Workload) bool {
	if w.Wanted == 0 {
		return w.Pods == 0
	}
	return w.Observed && w.Pods == w.Wanted && w.Updated == w.Wanted && w.Available == w.Wanted
}

// Judge never blames the latest spec for the failure of an earlier one, and so waits where the
// evidence could be about either.
func (r Rollout) Judge() Verdict {
	w := r.Workload
	if Complete(&w) {
		return Verdict{Phase: crds.PhaseReady, Reason: Available, Message: fmt.Sprintf("%d of %d replicas are available", w.Available, w.Wanted)}
	}
	rolling := Pending(RollingOut, "%s: %d of %d replicas are updated, and %d available", r.ID, w.Updated, w.Wanted, w.Available)
	if !w.Observed && w.Edited && w.CannotStart == nil {
		rolling.Message = fmt.Sprintf("%s: waiting for the rollout to start", r.ID)
		return rolling
	}

	doubt := min(w.Applied.Add(grace).Sub(r.Now), grace)
	settled := doubt <= 0 || !w.Edited
	trouble := r.worstTrouble()
	severity := severityOf(trouble)
	var verdict Verdict
	var certain bool
	switch {
	case w.CannotStart != nil: // which also leaves the spec unobserved
		verdict = Failed(PodsRefused, "%s: %s", r.ID, w.CannotStart.Message)
	case severity == failing:
		verdict = Failed(trouble.Reason, "%s", r.describe(trouble))
		certain = r.ID.Kind == kube.StatefulSet || w.Updated == w.Pods
	// An old ReplicaSet keeps complaining until the pods of the new one are up.
	case w.Refused != nil && (!w.Refused.Time.Before(w.Applied) || w.Ready == w.Pods && w.Updated < w.Wanted):
		verdict = Failed(PodsRefused, "%s: %s", r.ID, w.Refused.Message)
	case severity == slow && w.TimedOut != nil:
		verdict = Failed(RolloutTimedOut, "%s: %s %s", r.ID, w.TimedOut.Message, r.describe(trouble))
	case severity >= slow:
		return Pending(trouble.Reason, "%s", r.describe(trouble))
	case w.TimedOut != nil:
		verdict = Failed(RolloutTimedOut, "%s: %s", r.ID, w.TimedOut.Message)
	default:
		return rolling
	}
	if certain || settled {
		return verdict
	}
	rolling.Recheck = doubt
	return rolling
}

// worstTrouble picks among the pods of the latest spec, the same one each time.
func (r Rollout) worstTrouble() *observe.Trouble {
	w := r.Workload
	current := slices.DeleteFunc(slices.Clone(r.Troubles), func(t *observe.Trouble) bool {
		allUpdated := r.ID.Kind == kube.Deployment && w.Updated == w.Pods
		return t.Workload != r.ID.Kind || !allUpdated && w.Revision != "" && t.Revision != w.Revision
	})
	if len(current) == 0 {
		return nil
	}
	return slices.MinFunc(current, func(a, b *observe.Trouble) int {
		return cmp.Or(cmp.Compare(severityOf(b), severityOf(a)), strings.Compare(a.Pod, b.Pod))
	})
}

// SilentPod returns the pod whose Events could add to the verdict, or nil.
func (r Rollout) SilentPod() *observe.Trouble {
	if trouble := r.worstTrouble(); severityOf(trouble) == silent {
		return trouble
	}
	return nil
}

func (r Rollout) describe(t *observe.Trouble) string {
	return fmt.Sprintf("Pod %s/%s: %s", r.ID.Namespace, t.Pod, t.Message)
}

type severity int

const (
	none severity = iota
	silent
	slow    // it may yet get ready before the rollout's deadline
	waiting // an autoscaler or a provisioner may end it at any time
	failing
)

func severityOf(t *observe.Trouble) severity {
	switch {
	case t == nil:
		return none
	case t.Silence != nil:
		return silent
	case t.Reason == observe.PodNotReady:
		return slow
	case t.Reason == observe.Unschedulable, t.Reason == observe.ClaimUnbound:
		return waiting
	}
	return failing
}
