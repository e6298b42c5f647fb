package syncer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/fields"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/plan"
	"sketchlog.io/operator/render"
)

// decide renders the cluster and gives the plan its actions. It returns no spec if a person must
// act first; the intent then says why.
func (p *pass) decide(ctx context.Context) (*crds.Spec, error) {
	p.memory.intent = intent{}
	intent := &p.memory.intent

	var rendered render.Result
	cluster, err := p.cluster.Decode()
	if err == nil {
		rendered, err = render.Render(cluster)
	}
	if err != nil {
		intent.obstacle = health.Failed(health.InvalidSpec, "%v", err)
		return nil, nil
	}
	intent.warnings, intent.workload = rendered.Warnings, kube.Deployment
	if cluster.Spec.Stateful() {
		intent.workload = kube.StatefulSet
	}

	err = p.plan.Decide(ctx, p.cluster, rendered.Objects)
	if taken, ok := errors.AsType[*plan.NameTakenError](err); ok {
		intent.obstacle = health.Failed(health.NameTaken, "%v", taken)
		return nil, nil
	}
	return &cluster.Spec, err
}

// converge writes the children that differ from their rendering.
func (p *pass) converge(ctx context.Context) error {
	p.memory.settled = 0
	spec, err := p.decide(ctx)
	if err != nil {
		return err
	}
	if spec == nil {
		p.memory.settled = p.fingerprint()
		return nil
	}

	intent := &p.memory.intent
	if !spec.Paused {
		if err := p.apply(ctx, len(spec.PodTemplate) > 0); err != nil {
			return err
		}
	} else if held := p.plan.Where(func(step *plan.Step) bool { return step.Action != plan.Unchanged }); len(held) > 0 {
		intent.obstacle = health.Pending(health.Paused, "paused, with changes held back to %s", list(held))
	}
	if going := p.plan.Where((*plan.Step).AwaitsDeletion); len(going) > 0 {
		intent.obstacle = health.Pending(health.WaitingForDeletion, "waiting for the deletion of %s to finish", list(going))
	}
	if spec.Paused || intent.obstacle.Phase == "" && len(p.plan.Leftovers()) == 0 {
		p.memory.settled = p.fingerprint()
	}
	return nil
}

func (p *pass) apply(ctx context.Context, customPod bool) error {
	repair := health.SpecApplied(p.cluster)
	if repair {
		p.holdBack()
	} else {
		p.memory.fights = nil
	}
	if len(p.plan.Where((*plan.Step).Writes)) == 0 {
		return nil
	}
	if brandNew := p.plan.IsFresh() && p.cluster.Status.Phase == "" && len(p.memory.untold) == 0 && !p.distrust; !brandNew {
		if err := p.confirm(ctx); err != nil {
			return err
		}
	}
	done, err := p.plan.Apply(ctx, customPod || p.cluster.Status.Phase == crds.PhaseError)
	p.announce(done, repair)
	for _, step := range done {
		if warning := step.ClaimsWarning(); warning != "" {
			p.claimsWarning = warning
			p.event(ctx, corev1.EventTypeWarning, "ClaimsKept", warning)
		}
		if repair {
			p.countRepair(ctx, step)
		}
	}
	return err
}

// confirm asks the server whether the cluster is still as we think. The deletion of its children
// can reach us before its own does, and must not be repaired.
func (p *pass) confirm(ctx context.Context) error {
	if p.cluster.UID == "" {
		return nil
	}
	fresh, err := observe.GetCluster(ctx, p.Client, p.cluster.Key, p.Selector)
	if err == nil && !p.cluster.Same(fresh) {
		return errStale
	}
	return err
}

// holdBack takes out of the plan the repairs that a fight with another writer must wait for.
func (p *pass) holdBack() {
	for _, step := range p.plan.Where((*plan.Step).Writes) {
		fight := p.memory.fightOver(step.ID)
		if step.Live != nil {
			// Noted now, because the repair wipes out the rival's record.
			fight.rival = cmp.Or(fields.LastRival(step.Live.GetManagedFields()), fight.rival)
		}
		if wait := fight.wait(time.Now()); wait > 0 {
			step.Action = plan.Unchanged
			obstacle := health.Pending(health.FieldConflict, "%s: %s", step.ID, fight)
			obstacle.Recheck = sooner(p.memory.intent.obstacle.Recheck, wait)
			p.memory.intent.obstacle = obstacle
		}
	}
}

func (p *pass) countRepair(ctx context.Context, step *plan.Step) {
	p.Metrics.Repaired(string(step.ID.Kind))
	fight := p.memory.fightOver(step.ID)
	if fight.count(time.Now()); fight.repairs%warnEvery == freeRepairs {
		p.event(ctx, corev1.EventTypeWarning, health.FieldConflict, fmt.Sprintf("%s: %s", step.ID, fight))
	}
}

func list(steps []*plan.Step) string {
	names := make([]string, len(steps))
	for i, step := range steps {
		names[i] = step.ID.String()
	}
	return strings.Join(names, ", ")
}
