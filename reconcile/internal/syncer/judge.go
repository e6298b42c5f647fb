package syncer

import (
	"context"
	"fmt"
	"time"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/plan"
)

// judge weighs the pods against whatever keeps the children from matching the spec.
func (p *pass) judge(ctx context.Context) (health.Verdict, error) {
	obstacle := p.memory.intent.obstacle
	if obstacle.Phase == crds.PhaseError {
		return obstacle, nil
	}
	step := p.plan.Workload(p.memory.intent.workload)
	if step.Child == nil || step.Child.Deleting {
		return obstacle, nil
	}
	verdict, err := p.judgeRollout(ctx, step)
	recheck := sooner(verdict.Recheck, obstacle.Recheck)
	if obstacle.Phase != "" && verdict.Phase != crds.PhaseError {
		verdict = obstacle
	}
	verdict.Recheck = recheck
	return verdict, err
}

func (p *pass) judgeRollout(ctx context.Context, step *plan.Step) (verdict health.Verdict, err error) {
	rollout := health.Rollout{ID: step.ID, Workload: *step.Child.Workload, Now: time.Now()}
	workload := &rollout.Workload
	if health.Complete(workload) {
		p.memory.inquiry = nil
		return rollout.Judge(), nil
	}
	if rollout.Troubles, err = observe.Troubles(ctx, p.Client, p.Cache, p.cluster.Key); err != nil {
		return verdict, fmt.Errorf("%s: %w", step.ID, err)
	}
	var poll time.Duration
	if pod := rollout.SilentPod(); pod != nil {
		if pod, poll, err = p.explain(ctx, pod, rollout.Now); err != nil {
			return verdict, fmt.Errorf("%s: %w", step.ID, err)
		}
		rollout.Troubles = append(rollout.Troubles, pod)
	}
	if step.ID.Kind == kube.StatefulSet && workload.Observed && workload.Pods < workload.Wanted {
		if workload.Refused, err = observe.CreateFailure(ctx, p.Client, step.ID.Namespace, step.Child.UID, health.CurrentSince(p.cluster.Status, workload)); err != nil {
			return verdict, fmt.Errorf("%s: %w", step.ID, err)
		}
		if workload.Refused == nil {
			poll = 2 * time.Second // we do not watch Events, and this one may be on its way
		}
	}
	verdict = rollout.Judge()
	verdict.Recheck = sooner(verdict.Recheck, poll)
	return verdict, nil
}

// We do not watch Events. A silent pod's are read once it is slower than a normal start, again
// whenever it changes, and otherwise less and less often.
const (
	normalStart    = 10 * time.Second
	longestInquiry = time.Minute
)

type inquiry struct {
	podVersion string
	answer     *observe.Trouble
	expires    time.Time
}

// explain returns a silent pod with its reason, if it has one by now, and when to ask again.
func (p *pass) explain(ctx context.Context, pod *observe.Trouble, now time.Time) (*observe.Trouble, time.Duration, error) {
	waited := now.Sub(pod.Silence.Since)
	if waited < normalStart {
		return pod, normalStart - waited, nil
	}
	if last := p.memory.inquiry; last == nil || last.podVersion != pod.Silence.Version || !now.Before(last.expires) {
		answer, err := observe.Explain(ctx, p.Client, p.cluster.Namespace, pod)
		if err != nil {
			return nil, 0, err
		}
		p.memory.inquiry = &inquiry{podVersion: pod.Silence.Version, answer: answer, expires: now.Add(min(waited/2, longestInquiry))}
	}
	return p.memory.inquiry.answer, p.memory.inquiry.expires.Sub(now), nil
}
