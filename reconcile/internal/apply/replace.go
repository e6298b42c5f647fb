package apply

import (
	"context"
	"errors"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/plan"
)

// replace deletes a StatefulSet and creates its successor. If we stop in between, or the garbage
// collector is slow, a later plan creates it, from the note that we leave on the headless Service.
func (a Applier) replace(ctx context.Context, step plan.Step) (*observe.Summary, error) {
	if err := a.leaveNote(ctx, step); err != nil {
		return nil, err
	}
	policy := metav1.DeletePropagationBackground
	if step.KeepsPods() {
		policy = metav1.DeletePropagationOrphan
	}
	old, err := a.delete(ctx, step.ID, *step.Current, policy)
	if err != nil {
		return nil, err
	}
	limit := 5 * time.Second
	if a.Cache == nil {
		limit = time.Minute // a one-off run has no later plan
	}
	gone := func(ctx context.Context) (bool, error) {
		found, err := a.Client.Find(ctx, step.ID)
		return found == nil, err
	}
	switch err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, limit, true, gone); {
	case err == nil:
		return a.apply(ctx, plan.Step{Child: observe.Child{ID: step.ID}, Desired: step.Desired})
	case a.Cache == nil:
		return nil, errors.Join(errors.New("is being replaced, but the old one has not gone yet; run again to finish"), err)
	}
	return old, nil
}

func (a Applier) leaveNote(ctx context.Context, step plan.Step) error {
	name, _, _ := unstructured.NestedString(step.Desired.Object, "spec", "serviceName")
	id, note := kube.ID{Kind: kube.Service, Namespace: step.ID.Namespace, Name: name}, step.Desired.GetAnnotations()[observe.CarriedOverAnnotation]
	peers, err := a.Client.Find(ctx, id)
	if peers != nil && peers.GetAnnotations()[observe.CarriedOverAnnotation] != note {
		_, err = a.Client.Merge(ctx, id.Ref(), map[string]any{"metadata": map[string]any{"annotations": map[string]any{observe.CarriedOverAnnotation: note}}}, false)
	}
	return err
}

// tryReplacement dry-runs the creation of a successor while the old StatefulSet still exists.
func (a Applier) tryReplacement(ctx context.Context, step plan.Step) (*unstructured.Unstructured, error) {
	// Only under a free name does the server return the result.
	trial := step.Desired.DeepCopy()
	trial.SetName(step.ID.Name[:len(step.ID.Name)-3] + "try")
	result, err := a.Client.Create(ctx, step.ID.Ref(), trial, true)
	if err == nil || kube.IsTransient(err) && !apierrors.IsAlreadyExists(err) {
		return result, err
	}
	// The made-up name may be the cause. Under the real one, AlreadyExists and the quota on the number of
	// StatefulSets are checked after validation and webhooks, so either means that it is acceptable.
	_, err = a.Client.Create(ctx, step.ID.Ref(), step.Desired, true)
	if apierrors.IsAlreadyExists(err) || apierrors.IsForbidden(err) && strings.Contains(err.Error(), "requested: count/statefulsets.apps=1,") {
		err = nil
	}
	return step.Desired, err
}
