package apply

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/reconcile/internal/earlier"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

// BeginStep does the part of an upgrade's step that comes before the children's writes.
func (a Applier) BeginStep(ctx context.Context, observed observe.Snapshot, step earlier.Step) error {
	if step.ServiceSelector == nil {
		return nil
	}
	service := observed.ByRole(render.RoleService).ID
	_, err := a.Client.Merge(ctx, service.Ref(), map[string]any{"spec": map[string]any{"selector": step.ServiceSelector}}, false)
	return about(service, err)
}

// EndStep does the rest of it.
func (a Applier) EndStep(ctx context.Context, cluster *observe.Cluster, step earlier.Step) error {
	idOf := func(kind, name string) kube.ID { return kube.ID{Kind: kind, Namespace: cluster.Namespace, Name: name} }
	for _, stop := range step.StopPods {
		id := idOf(kube.Pod, stop.Pod.Name)
		options := metav1.DeleteOptions{GracePeriodSeconds: &stop.GraceSeconds, Preconditions: &metav1.Preconditions{UID: &stop.Pod.UID}}
		if err := a.Client.Delete(ctx, id.Ref(), options); err != nil {
			return about(id, err)
		}
	}
	for _, object := range step.Apply {
		id := idOf(object.GetKind(), object.GetName())
		if cluster.UID != "" {
			object.SetOwnerReferences([]metav1.OwnerReference{cluster.OwnerReference()})
		}
		if _, err := a.Client.Apply(ctx, id.Ref(), object, false); err != nil {
			return about(id, err)
		}
	}
	for _, object := range step.Delete {
		id := idOf(object.GetKind(), object.GetName())
		options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: new(object.GetUID())}, PropagationPolicy: new(metav1.DeletePropagationBackground)}
		if err := a.Client.Delete(ctx, id.Ref(), options); err != nil {
			return about(id, err)
		}
	}
	mark := map[string]any{"metadata": map[string]any{"annotations": map[string]any{earlier.TakenInAnnotation: "true"}}}
	for _, name := range step.MarkClaims {
		id := idOf(kube.Claim, name)
		if _, err := a.Client.Merge(ctx, id.Ref(), mark, false); err != nil {
			return about(id, err)
		}
	}
	return nil
}

func about(id kube.ID, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", id, err)
}
