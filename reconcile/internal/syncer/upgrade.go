package syncer

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/reconcile/internal/earlier"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/plan"
	"sketchlog.io/operator/reconcile/internal/target"
	"sketchlog.io/operator/render"
)

// decideUpgrade is decide for a cluster that has something of an earlier release. A preview shows where all the steps lead.
func (s *Syncer) decideUpgrade(ctx context.Context, observed observe.Snapshot, wanted *target.Target, conflicts plan.Conflicts, preview bool) (plan.Plan, plan.Decision, error) {
	untouched := plan.Plan{Observed: observed, Target: target.Target{Spec: wanted.Spec}}
	found, err := s.FindEarlier(ctx, observed.Cluster)
	if err != nil {
		return untouched, plan.Decision{}, err
	}
	wait := func(why health.State) (plan.Plan, plan.Decision, error) {
		return untouched, plan.LeaveAlone(observed, why, found.Rest()), nil
	}
	if wanted.Invalid != nil {
		return wait(health.Failed(health.InvalidSpec, "%v", wanted.Invalid))
	}
	during := target.Render(observed.Cluster) // anew, since the step changes its objects
	step := found.Next(during.Spec, childrenOf(during, observed), time.Now())
	switch {
	case step.Obstacle != "":
		return wait(health.Pending(health.EarlierRelease, "%s", step.Obstacle))
	case step.Doing != "" && wanted.Spec.Paused:
		return wait(health.Pending(health.Paused, "paused, which holds back the upgrade from an earlier release"))
	case preview:
		p, d, err := s.decideOn(ctx, observed, wanted, nil, true)
		d.Retired = found.Retired()
		d.Forecast = found.Forecast(wanted.Spec)
		return p, d, err
	}
	p, d, err := s.decideOn(ctx, observed, during, conflicts, false)
	return p, d.During(step, found.Rest()), err
}

func childrenOf(t *target.Target, observed observe.Snapshot) earlier.Children {
	object := func(role render.Role) *unstructured.Unstructured { return t.Objects[observed.ByRole(role).ID] }
	return earlier.Children{
		Settings: object(render.RoleSettings),
		Scripts:  object(render.RoleScripts),
		Service:  object(render.RoleService),
		Servers:  object(render.RoleServers),
		Store:    object(render.RoleStore),
	}
}
