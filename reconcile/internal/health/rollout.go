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
	"sketchlog.io/operator/render"
)

// grace is how long after an edit a failure may still be about the spec before it. It allows for
// the server's times being cut to whole seconds.
const grace = 4 * time.Second

// Rollout is one workload, with the unready pods of its cluster.
type Rollout struct {
	ID       kube.ID
	Role     render.Role
	Workload observe.Workload
	Pods     []*observe.UnreadyPod
	Now      time.Time
}

// Complete reports whether every replica of the latest spec is available, and no other is left.
func Complete(w *observe.Workload) bool {
	if w.Wanted == 0 {
		return w.Pods == 0
	}
	return w.Observed && w.Pods == w.Wanted && w.Updated == w.Wanted && w.Available == w.Wanted
}

// State reports a failure only once it is sure to be about the latest spec. Until then, it is RollingOut.
func (r Rollout) State() State {
	w := r.Workload
	if Complete(&w) {
		return State{Phase: crds.PhaseReady, Reason: Available, Message: fmt.Sprintf("%d of %d replicas are available", w.Available, w.Wanted)}
	}
	// A store's successor cannot start until it has gone. Nothing waits for a server.
	stopping := r.firstPod(func(pod *observe.UnreadyPod) bool { return !pod.StopBy.IsZero() })
	if stopping == nil || r.Role != render.RoleStore {
		return r.progress()
	}
	left := stopping.StopBy.Add(grace).Sub(r.Now)
	if left <= 0 {
		return Pending(PodTerminating, "Pod %s/%s is stuck terminating; %s", r.ID.Namespace, stopping.Name, stopping.Message)
	}
	waiting := Pending(RollingOut, "%s: waiting for Pod %s/%s to stop", r.ID, r.ID.Namespace, stopping.Name)
	waiting.RequeueAfter = left
	return waiting
}

func (r Rollout) progress() State {
	w := r.Workload
	rolling := Pending(RollingOut, "%s: %d of %d replicas are updated, and %d available", r.ID, w.Updated, w.Wanted, w.Available)
	if !w.Observed && w.Edited && w.ReplicaSetRefused == nil {
		rolling.Message = fmt.Sprintf("%s: waiting for the rollout to start", r.ID)
		return rolling
	}

	graceLeft := min(w.Applied.Add(grace).Sub(r.Now), grace)
	graceOver := graceLeft <= 0 || !w.Edited
	pod := r.worstPod()
	severity := severityOf(pod)
	var state State
	var aboutLatestSpec bool
	switch {
	case w.ReplicaSetRefused != nil: // which also leaves the spec unobserved
		state = Failed(PodsRefused, "%s: %s", r.ID, w.ReplicaSetRefused.Message)
	case severity == failing:
		state = Failed(pod.Reason, "%s", r.describe(pod))
		aboutLatestSpec = w.Pods > 0 && w.Updated == w.Pods
	// An old ReplicaSet keeps reporting its failure until the pods of the new one are up.
	case w.PodRefused != nil && (!w.PodRefused.Time.Before(w.Applied) || w.Ready == w.Pods && w.Updated < w.Wanted):
		state = Failed(PodsRefused, "%s: %s", r.ID, w.PodRefused.Message)
	case w.Paused:
		return Pending(RolloutPaused, "%s: its rollout is paused; run kubectl -n %s rollout resume deployment/%s", r.ID, r.ID.Namespace, r.ID.Name)
	case severity == slow && w.TimedOut != nil:
		state = Failed(RolloutTimedOut, "%s: %s %s", r.ID, w.TimedOut.Message, r.describe(pod))
	case severity >= slow:
		return Pending(pod.Reason, "%s", r.describe(pod))
	case w.TimedOut != nil:
		state = Failed(RolloutTimedOut, "%s: %s", r.ID, w.TimedOut.Message)
	default:
		return r.waitingFor(rolling)
	}
	if aboutLatestSpec || graceOver {
		return state
	}
	rolling.RequeueAfter = graceLeft
	return rolling
}

// waitingFor names the first unready pod.
func (r Rollout) waitingFor(rolling State) State {
	pod := r.firstPod(func(pod *observe.UnreadyPod) bool { return pod.StopBy.IsZero() })
	if pod != nil {
		rolling.Message += fmt.Sprintf("; waiting for Pod %s/%s", r.ID.Namespace, pod.Name)
	}
	return rolling
}

// firstPod picks by name among the workload's pods that satisfy a condition. It returns nil if none does.
func (r Rollout) firstPod(condition func(*observe.UnreadyPod) bool) (first *observe.UnreadyPod) {
	for _, pod := range r.Pods {
		if pod.Role == r.Role && condition(pod) && (first == nil || pod.Name < first.Name) {
			first = pod
		}
	}
	return first
}

// worstPod picks among the pods of the latest spec, the same one each time.
func (r Rollout) worstPod() *observe.UnreadyPod {
	w := r.Workload
	current := slices.DeleteFunc(slices.Clone(r.Pods), func(pod *observe.UnreadyPod) bool {
		allUpdated := w.Updated == w.Pods
		return pod.Role != r.Role || !pod.StopBy.IsZero() || !allUpdated && w.Revision != "" && pod.Revision != w.Revision
	})
	if len(current) == 0 {
		return nil
	}
	// A pod that the kubelet has not reported on must not hide one whose Events would say more.
	unreported := func(pod *observe.UnreadyPod) int {
		if pod.Reason == "" && pod.Since.IsZero() {
			return 1
		}
		return 0
	}
	return slices.MinFunc(current, func(a, b *observe.UnreadyPod) int {
		return cmp.Or(cmp.Compare(severityOf(b), severityOf(a)), unreported(a)-unreported(b), strings.Compare(a.Name, b.Name))
	})
}

// UndiagnosedPod returns the pod whose Events could add to the state, or nil.
func (r Rollout) UndiagnosedPod() *observe.UnreadyPod {
	if pod := r.worstPod(); severityOf(pod) == undiagnosed && !pod.Since.IsZero() {
		return pod
	}
	return nil
}

func (r Rollout) describe(pod *observe.UnreadyPod) string {
	return fmt.Sprintf("Pod %s/%s: %s", r.ID.Namespace, pod.Name, pod.Message)
}

type severity int

const (
	none severity = iota
	undiagnosed
	slow    // it may yet get ready before the rollout's deadline
	waiting // an autoscaler or a provisioner may end it at any time
	failing
)

func severityOf(pod *observe.UnreadyPod) severity {
	switch {
	case pod == nil:
		return none
	case pod.Reason == "":
		return undiagnosed
	case pod.Reason == observe.PodNotReady:
		return slow
	case pod.Reason == observe.Unschedulable, pod.Reason == observe.ClaimUnbound:
		return waiting
	}
	return failing
}
