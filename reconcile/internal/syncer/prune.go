package syncer

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

// prune deletes the children that the spec no longer has, and returns ready once it has.
func (p *pass) prune(ctx context.Context, ready health.Verdict) (health.Verdict, error) {
	if err := p.confirm(ctx); err != nil {
		return ready, err
	}
	if p.memory.intent.workload == kube.Deployment {
		if verdict, err := p.collectStrays(ctx); err != nil || verdict.Phase != "" {
			return verdict, err
		}
	}
	if err := p.plan.Prune(ctx); err != nil {
		return ready, err
	}
	p.announce(p.plan.Leftovers(), false)
	return ready, nil
}

// collectStrays deals with pods that a replacement orphaned just before the spec stopped wanting a
// StatefulSet. We may not delete pods, so an empty StatefulSet adopts them and goes with them.
func (p *pass) collectStrays(ctx context.Context) (verdict health.Verdict, err error) {
	set := p.plan.Workload(kube.StatefulSet)
	stray, err := observe.StrayPod(ctx, p.Client, p.cluster.Key, set.ID.Name)
	if err != nil {
		return verdict, fmt.Errorf("%s: %w", set.ID, err)
	}
	if stray == "" {
		return verdict, nil
	}
	verdict = health.Pending(health.WaitingForDeletion, "waiting for Pod %s/%s, which has no owner, to be collected", set.ID.Namespace, stray)
	verdict.Recheck = time.Second
	if set.Child != nil {
		return verdict, nil
	}
	empty, err := render.Render(&crds.SketchLogCluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: p.cluster.Namespace, Name: p.cluster.Name},
		Spec:       crds.Spec{Replicas: new(int32(0)), Storage: &crds.Storage{Volume: &crds.Volume{}}},
	})
	if err != nil {
		return verdict, err
	}
	return verdict, p.plan.CreateLeftover(ctx, p.cluster, set, empty.Objects[1])
}
