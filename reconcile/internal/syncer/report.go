package syncer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

// We do not watch the Events of failures. We list a pod's once it has been unready for longer than a normal start,
// again whenever the pod changes, and otherwise less and less often.
const (
	normalStart       = 10 * time.Second
	shortestEventPoll = 250 * time.Millisecond
	longestEventPoll  = time.Minute
)

// diagnosis is a pod with what its Events said.
type diagnosis struct {
	pod     observe.Pod
	expires time.Time
}

// judgePods returns the state of the rollouts. Its RequeueAfter includes when to read a pod's Events again.
func (a *attempt) judgePods(ctx context.Context) (health.State, error) {
	var again health.State
	now := time.Now()
	for _, role := range []render.Role{render.RoleStore, render.RoleServers} {
		rollout := health.RolloutOf(*a.seen, role)
		pod := rollout.WorstPod()
		if pod.Name == "" || pod.Reason != "" || rollout.Workload().IsComplete() {
			continue
		}
		found, err := a.diagnose(ctx, pod, now)
		if err != nil {
			return again, rollout.ID.Wrap(err)
		}
		a.seen.Pods[slices.IndexFunc(a.seen.Pods, func(other observe.Pod) bool { return other.Name == pod.Name })] = found.pod
		again = again.Until(found.expires.Sub(now))
	}
	return health.OfPods(*a.seen, a.findings, now).Until(again.RequeueAfter), nil
}

func (a *attempt) diagnose(ctx context.Context, pod observe.Pod, now time.Time) (diagnosis, error) {
	waited := now.Sub(pod.Since)
	isUrgent := pod.UsesDatabase && pod.WasReady // until we know its fault, the Service refuses reads that it could answer
	last := a.history.diagnoses[pod.Role]
	switch {
	case waited < normalStart && !isUrgent:
		return diagnosis{pod, pod.Since.Add(normalStart)}, nil
	case last.pod.ResourceVersion == pod.ResourceVersion && now.Before(last.expires):
		return last, nil
	}
	diagnosed, err := a.Reader.Diagnose(ctx, a.cluster.Namespace, pod)
	if err != nil {
		return diagnosis{}, err
	}
	if a.history.diagnoses == nil {
		a.history.diagnoses = map[render.Role]diagnosis{}
	}
	a.history.diagnoses[pod.Role] = diagnosis{diagnosed, now.Add(min(max(waited/2, shortestEventPoll), longestEventPoll))}
	return a.history.diagnoses[pod.Role], nil
}

// report writes the status if it has changed, or a heartbeat is due. It brings the state's RequeueAfter forward to the next.
func (a *attempt) report(ctx context.Context) error {
	if !a.cluster.IsStored() {
		return nil
	}
	now := time.Now()
	before := a.cluster
	status := health.Status(before, a.seen, a.state, a.findings, now)
	status.Warnings = append(slices.DeleteFunc(slices.Clone(status.Warnings), observe.IsNotice), a.notices()...)
	status.WarningCount = int32(len(status.Warnings))
	isDue := a.Cache == nil || a.history.lastWrite.After(a.history.lastStatus) || a.Heartbeat > 0 && !now.Before(a.nextHeartbeat())
	if isDue || !equality.Semantic.DeepEqual(status, before.Status) {
		status.LastReconcileTime = metav1.NewTime(now)
		patch, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&status) // cannot fail for this type
		patch["warnings"] = status.Warnings
		patch["warningCount"] = orNull(status.WarningCount)
		delete(patch, "accepted")
		maps.Copy(patch, recordPatch(before.Status, a.findings.Record))
		if err := a.patchStatus(ctx, patch); err != nil {
			return err
		}
		a.history.lastStatus = now
		a.recordStatus(ctx, before, status)
		if status.Phase == crds.PhaseReady && before.Status.Phase != crds.PhaseReady {
			kube.Logger(ctx).Info("ready", "message", status.Message)
		}
	}
	if a.Heartbeat > 0 {
		a.state = a.state.Until(max(time.Until(a.nextHeartbeat()), atOnce))
	}
	return nil
}

// notices returns the warnings that the servers give. While we cannot hear them, those in the status stand.
func (a *attempt) notices() (warnings []string) {
	if a.Cache != nil && a.seen != nil {
		said, isKnown := a.Cache.Notices(a.cluster.Key)
		if isKnown {
			for _, warning := range a.seen.WarningsFrom(said) {
				warnings = append(warnings, health.OneLine(warning))
			}
			return warnings
		}
	}
	return slices.DeleteFunc(slices.Clone(a.cluster.Status.Warnings), func(warning string) bool { return !observe.IsNotice(warning) })
}

// recordPatch is a merge patch, in which a null removes a field. It leaves an accepted spec that has
// not changed as it is, with any fields that an earlier release gave it.
func recordPatch(before crds.Status, after health.Record) map[string]any {
	patch := map[string]any{"claim": orNull(after.Claim), "storageUsed": orNull(after.StorageUsed)}
	if after.Accepted != before.Accepted {
		patch["accepted"] = orNull(after.Accepted)
	}
	return patch
}

func orNull[T comparable](value T) any {
	if value == *new(T) {
		return nil
	}
	return value
}

// patchStatus fails unless the cluster is as we read it.
func (a *attempt) patchStatus(ctx context.Context, status map[string]any) error {
	id := a.cluster.ID()
	patch := map[string]any{"metadata": map[string]any{"resourceVersion": a.cluster.ResourceVersion}, "status": status}
	written, err := a.Reader.Client.Merge(ctx, id.Ref("status"), patch)
	if apierrors.IsNotFound(err) {
		return errStale
	}
	if err != nil {
		return fmt.Errorf("%s: status: %w", id, err)
	}
	a.cluster = observe.NewCluster(written)
	a.wrote(id, a.cluster.ResourceVersion)
	return nil
}

// nextHeartbeat counts from the operator's start at the earliest, so that a restart writes nothing.
func (a *attempt) nextHeartbeat() time.Time {
	last := slices.MaxFunc([]time.Time{a.Started, a.history.lastStatus}, time.Time.Compare)
	return health.NextHeartbeat(a.cluster.Key, last, a.Heartbeat)
}
