package syncer

import (
	"context"
	"fmt"
	"time"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

// We do not watch Events. We list a pod's once it has been unready for longer than a normal start,
// again whenever the pod changes, and otherwise less and less often.
const (
	normalStart      = 10 * time.Second
	longestEventPoll = time.Minute
)

// podEvents caches the last diagnosis of a pod by its Events.
type podEvents struct {
	pod     *observe.UnreadyPod
	expires time.Time
}

// assess returns the cluster's state: the worst of the findings and of each rollout.
func (s *Syncer) assess(ctx context.Context, observed observe.Snapshot, findings health.Findings, cached podEvents) (health.State, podEvents, error) {
	state := findings.Blocked
	for _, id := range findings.Workloads {
		if state.Phase == crds.PhaseError {
			break
		}
		workload := observed.Child(id)
		if !workload.Active() {
			// Either a gate has said why already, or we have just deleted it to replace it.
			state = health.Worst(state, health.Pending(health.WaitingForDeletion, "waiting for the deletion of %s to finish", id))
			continue
		}
		rollout, poll, err := s.rollout(ctx, observed.Cluster, workload, &cached)
		if err != nil {
			return state, cached, fmt.Errorf("%s: %w", id, err)
		}
		of := rollout.State()
		// A move says more than the rollouts that it is made of. The mover is unready for as long as it works.
		if isRoutine := of.Reason == health.RollingOut || of.Reason == observe.PodNotReady && workload.Row.Role == render.RoleMover; isRoutine && findings.Resharding.Phase != "" {
			of = health.State{RequeueAfter: of.RequeueAfter}
		}
		state = health.Worst(state, of, health.State{RequeueAfter: poll})
	}
	return health.Worst(state, findings.Unsafe, findings.Resharding, findings.Missing), cached, nil
}

// rollout gathers what is known about a workload's pods, and says when to read their Events again.
func (s *Syncer) rollout(ctx context.Context, cluster *observe.Cluster, child observe.Child, cached *podEvents) (r health.Rollout, poll time.Duration, err error) {
	r = health.Rollout{ID: child.ID, Workload: *child.Current.Workload, Now: time.Now()}
	workload := &r.Workload
	if health.Complete(workload) {
		return r, 0, nil
	}
	if r.Pods, err = s.UnreadyPods(ctx, cluster.Key); err != nil {
		return r, 0, err
	}
	if pod := r.UndiagnosedPod(); pod != nil {
		if *cached, err = s.readPodEvents(ctx, cluster.Namespace, pod, *cached, r.Now); err != nil {
			return r, 0, err
		}
		r.Pods, poll = append(r.Pods, cached.pod), cached.expires.Sub(r.Now)
	}
	if child.ID.Kind == kube.StatefulSet && workload.Observed && workload.Pods < workload.Wanted {
		workload.PodRefused, err = s.CreateFailure(ctx, cluster.Namespace, child.Current.UID, health.CurrentSince(cluster.Status, workload))
		if workload.PodRefused == nil {
			poll = 2 * time.Second // the Event may be on its way
		}
	}
	return r, poll, err
}

func (s *Syncer) readPodEvents(ctx context.Context, namespace string, pod *observe.UnreadyPod, cached podEvents, now time.Time) (podEvents, error) {
	waited := now.Sub(pod.Since)
	if waited < normalStart {
		return podEvents{pod, pod.Since.Add(normalStart)}, nil
	}
	if cached.pod != nil && cached.pod.ResourceVersion == pod.ResourceVersion && now.Before(cached.expires) {
		return cached, nil
	}
	diagnosed, err := s.DiagnoseByEvents(ctx, namespace, pod)
	if err != nil {
		return podEvents{}, err
	}
	return podEvents{diagnosed, now.Add(min(waited/2, longestEventPoll))}, nil
}
