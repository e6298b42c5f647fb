package syncer

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/plan"
	"sketchlog.io/operator/reconcile/internal/target"
)

// decide returns the plan for the cluster's spec, and what to do now. If the spec is an edit that is
// held back or refused, that is what the last accepted spec calls for. It writes nothing, and Preview shares it.
func (s *Syncer) decide(ctx context.Context, observed observe.Snapshot, conflicts plan.Conflicts, preview bool) (p plan.Plan, d plan.Decision, err error) {
	wanted := target.Render(observed.Cluster)
	observed, err = s.Read(ctx, observed, plan.ToRead(observed, wanted))
	switch {
	case err != nil:
		return p, d, err
	case observed.NeedsUpgrade():
		return s.decideUpgrade(ctx, observed, wanted, conflicts, preview)
	}
	return s.decideOn(ctx, observed, wanted, conflicts, preview)
}

func (s *Syncer) decideOn(ctx context.Context, observed observe.Snapshot, wanted *target.Target, conflicts plan.Conflicts, preview bool) (p plan.Plan, d plan.Decision, err error) {
	inForce := target.InForce(observed, wanted)
	try := func(to *target.Target) (plan.Plan, plan.Decision) {
		p := s.dryRun(ctx, plan.New(observed, to, inForce), preview)
		return p, p.Decide(conflicts, time.Now())
	}
	p, d = try(wanted)
	if d.Rejected {
		_, instead := try(inForce)
		d = instead.InsteadOf(d, p)
	}
	if apierrors.IsConflict(d.Failure) { // what we read is out of date
		return p, d, d.Failure
	}
	return p, d, nil
}

// dryRun has the API server try all of an edit, and any write of a workload that may have pods,
// whose result the gates need. It also starts the watches of the optional kinds that the plan has.
func (s *Syncer) dryRun(ctx context.Context, p plan.Plan, preview bool) plan.Plan {
	tryAll := preview || p.IsEdit && !isPlainCreation(p)
	for i, step := range p.Steps {
		if step.Wanted() && step.Row.Optional {
			s.Cache.Watch(step.ID)
		}
		if preview && step.Unavailable != nil { // the operator has rights that a reader of diffs lacks
			p.Steps[i].Failure = nil
		}
		mayHavePods := step.Row.IsWorkload() && (step.Active() || len(p.Observed.PodsOf(step.Row.Role)) > 0)
		if !step.Writes() || !tryAll && !mayHavePods {
			continue
		}
		step = s.applier().Try(ctx, step)
		switch err := errors.Unwrap(step.Failure); {
		case preview && kube.IsMissingRight(err):
			step.Failure, step.Unchecked = nil, "no right to write it"
		case preview && apierrors.IsNotFound(err) && step.Live == nil:
			step.Failure, step.Unchecked = nil, "namespace "+step.ID.Namespace+" does not exist"
		case p.Target.Spec.Paused && err != nil && !kube.IsTransient(err):
			step.Failure, step.Unchecked = nil, "it would refuse this once the pause ends: "+err.Error()
		}
		p.Steps[i] = step
	}
	return p
}

// isPlainCreation reports a new cluster that has nothing which only the API server can judge, and
// was not refused before. Skipping its dry runs halves its requests.
func isPlainCreation(p plan.Plan) bool {
	optional := p.Where(func(step plan.Step) bool { return step.Wanted() && step.Row.Optional })
	return plan.IsNew(p.Observed) && len(p.Target.Spec.PodTemplate)+len(p.Target.Spec.Patches)+len(optional) == 0 && p.Observed.Cluster.Status.Phase != crds.PhaseError
}
