package syncer

import (
	"context"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/plan"
)

// Preview is what Sync would do.
type Preview struct {
	// Steps are those that matter: one for each rendered object, then those that delete.
	Steps    []*plan.Step
	Workload *plan.Step
	Paused   bool
	Warnings []string
	// Refusal, if it has a phase, is why nothing would be written.
	Refusal health.Verdict
	// Failure, if it has a phase, is what is wrong with the pods as they are.
	Failure health.Verdict
}

// Preview follows Sync as far as the plan, and writes nothing.
func (s *Syncer) Preview(ctx context.Context, cluster *observe.Cluster) (preview Preview, err error) {
	p, ctx := s.newPass(ctx, cluster, &Memory{})
	err = p.retry(ctx, func() error {
		preview, err = p.preview(ctx)
		return err
	})
	return preview, err
}

func (p *pass) preview(ctx context.Context) (preview Preview, err error) {
	if p.plan, err = plan.Look(ctx, p.Client, nil, p.cluster.Key, true); err != nil {
		return preview, err
	}
	spec, err := p.decide(ctx)
	if err != nil {
		return preview, err
	}
	intent := p.memory.intent
	preview.Steps = p.plan.Where(func(step *plan.Step) bool { return step.Desired != nil })
	preview.Warnings, preview.Refusal = intent.warnings, intent.obstacle
	if spec == nil {
		return preview, nil
	}
	preview.Steps = append(preview.Steps, p.plan.Leftovers()...)
	preview.Workload, preview.Paused = p.plan.Workload(intent.workload), spec.Paused

	if err := p.plan.Preview(ctx, spec.Paused); kube.IsTransient(err) {
		return preview, err
	} else if err != nil {
		preview.Refusal = health.Failed(health.Refused, "%v", err)
		return preview, nil
	}
	verdict, err := p.judge(ctx)
	if verdict.Phase == crds.PhaseError {
		preview.Failure = verdict
	}
	if kube.IsMissingRight(err) {
		p.log.Warn("cannot tell whether the pods are failing", "error", err)
		return preview, nil
	}
	return preview, err
}
