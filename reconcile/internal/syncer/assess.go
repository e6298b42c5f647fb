package syncer

import (
	"context"
	"fmt"
	"time"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

// We do not watch Events. We list a pod's once it has been unready for longer than a normal start,
// again whenever the pod changes, and otherwise less and less often.
const (
	normalStart       = 10 * time.Second
	shortestEventPoll = 250 * time.Millisecond
	longestEventPoll  = time.Minute
)

// podEvents caches the last diagnosis of a pod by its Events.
type podEvents struct {
	pod     *observe.UnreadyPod
	expires time.Time
}

type podEventsByRole struct{ servers, store podEvents }

// assess returns the cluster's state: the worst of the findings and of the two rollouts.
func (s *Syncer) assess(ctx context.Context, observed observe.Snapshot, findings health.Findings, cached *podEventsByRole) (health.State, error) {
	var servers, store health.State
	isExplained := findings.Blocked.Phase == crds.PhaseError || findings.Unsafe.Phase == crds.PhaseError
	if findings.InForce && !isExplained {
		var err error
		if findings.HasStore {
			store, err = s.rollout(ctx, observed, render.RoleStore, &cached.store)
		}
		if err != nil {
			return health.State{}, err
		}
		servers, err = s.rollout(ctx, observed, render.RoleServers, &cached.servers)
		if err != nil {
			return health.State{}, err
		}
	}
	state := health.Overall(observed, findings, servers, store, time.Now())
	if observe.LeavesReads(state.Reason) != observed.Cluster.ServesOnlyReads() { // the Service follows the new status
		state.RequeueAfter = health.Sooner(state.RequeueAfter, time.Millisecond)
	}
	return state, nil
}

// rollout returns the state of one workload. Its RequeueAfter includes when to read a pod's Events again.
func (s *Syncer) rollout(ctx context.Context, observed observe.Snapshot, role render.Role, cached *podEvents) (_ health.State, err error) {
	workload := observed.ByRole(role)
	if !workload.Active() { // a gate has said why
		return health.Pending(health.RollingOut, "%s: waiting until it can be made", workload.ID), nil
	}
	r := health.Rollout{ID: workload.ID, Role: role, Workload: *workload.Current.Workload, Now: time.Now()}
	if health.Complete(&r.Workload) {
		return r.State(), nil
	}
	r.Pods, err = s.UnreadyPods(ctx, observed.Cluster.Key)
	if err != nil {
		return health.State{}, fmt.Errorf("%s: %w", r.ID, err)
	}
	pod := r.UndiagnosedPod()
	if pod == nil {
		return r.State(), nil
	}
	*cached, err = s.readPodEvents(ctx, r.ID.Namespace, pod, *cached, r.Now)
	if err != nil {
		return health.State{}, fmt.Errorf("%s: %w", r.ID, err)
	}
	r.Pods = append(r.Pods, cached.pod)
	return health.Worst(r.State(), health.State{RequeueAfter: cached.expires.Sub(r.Now)}), nil
}

func (s *Syncer) readPodEvents(ctx context.Context, namespace string, pod *observe.UnreadyPod, cached podEvents, now time.Time) (podEvents, error) {
	waited := now.Sub(pod.Since)
	// The Service refuses reads that a database could answer until we know its fault.
	isUrgent := pod.UsesDatabase && pod.WasReady
	if waited < normalStart && !isUrgent {
		return podEvents{pod, pod.Since.Add(normalStart)}, nil
	}
	if cached.pod != nil && cached.pod.ResourceVersion == pod.ResourceVersion && now.Before(cached.expires) {
		return cached, nil
	}
	diagnosed, err := s.DiagnoseByEvents(ctx, namespace, pod)
	if err != nil {
		return podEvents{}, err
	}
	return podEvents{diagnosed, now.Add(min(max(waited/2, shortestEventPoll), longestEventPoll))}, nil
}
