// Package apply carries out a decision on the API server, or has it dry-run one write.
package apply

import (
	"cmp"
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"sketchlog.io/operator/reconcile/diff"
	"sketchlog.io/operator/reconcile/internal/earlier"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/plan"
	"sketchlog.io/operator/render"
)

// Applier writes to the API server.
type Applier struct{ Client *kube.Client }

// Done is as much of a decision as has been carried out.
type Done struct {
	// Items and ClaimUpdates have as their Result what the API server returned, or nil after a deletion. A ConfigMap's has no data.
	Items, ClaimUpdates []plan.Item
	// Warnings are about the claim's updates that were refused.
	Warnings []string
}

// RolledBackError is a refusal that came after some children were created, and deleted again.
type RolledBackError struct{ error }

func (e RolledBackError) Unwrap() error { return e.error }

// Apply returns what it has done, even with an error.
func (a Applier) Apply(ctx context.Context, seen observe.Overview, d plan.Decision) (done Done, err error) {
	if d.Upgrade.ServiceSelector != nil {
		service := seen.Child(render.RoleService).ID
		_, err = a.Client.Merge(ctx, service.Ref(), map[string]any{"spec": map[string]any{"selector": d.Upgrade.ServiceSelector}})
		if err != nil {
			return done, service.Wrap(err)
		}
	}
	if seen.IsNew() {
		done.Items, err = a.createAll(ctx, d.InForce.Due)
	} else {
		done.Items, err = a.writeEach(ctx, d.InForce.Due)
	}
	if err == nil {
		done.ClaimUpdates, done.Warnings, err = updateClaim(ctx, d.InForce, a.writeClaim)
	}
	if err == nil {
		err = a.finishStep(ctx, seen.Cluster, d.Upgrade)
	}
	return done, err
}

// writeEach returns the first failure. One child that is refused does not keep the others broken, except that the
// workloads, and the claim that lets the store start, need what their pods do. After a failure, nothing is pruned or newly published.
func (a Applier) writeEach(ctx context.Context, items []plan.Item) (done []plan.Item, failure error) {
	podsLackSomething := false
	for _, item := range items {
		startsPods := item.IsWorkload() || item.Kind == kube.Claim
		needsAll := item.Action == diff.Deleted || item.Role == render.RolePublisher && item.Action == diff.Created
		if startsPods && podsLackSomething || needsAll && failure != nil {
			continue
		}
		written, err := a.write(ctx, item)
		switch {
		case err == nil:
			done = append(done, written)
		case apierrors.IsConflict(err): // the plan is out of date
			return done, item.ID.Wrap(err)
		default:
			failure = cmp.Or(failure, item.ID.Wrap(err))
			podsLackSomething = podsLackSomething || !item.Optional && item.Role != render.RoleService
		}
	}
	return done, failure
}

// createAll is for a new cluster. If a child is refused, it deletes those that it has made, but never
// the claim. Dry runs cannot rule that out: a quota may have room for each object, but not for all.
func (a Applier) createAll(ctx context.Context, items []plan.Item) (done []plan.Item, cause error) {
	for _, item := range items {
		written, err := a.write(ctx, item)
		if err != nil {
			cause = item.ID.Wrap(err)
			break
		}
		done = append(done, written)
	}
	nameTaken := apierrors.IsConflict(cause)
	if cause == nil || len(done) == 0 || kube.IsTransient(cause) && !nameTaken {
		return done, cause
	}
	for _, item := range done {
		if item.Kind != kube.Claim {
			cause = errors.Join(cause, a.Client.Delete(ctx, item.ID.Ref(), deleteOptions(item.Result.GetUID())))
		}
	}
	if nameTaken {
		return nil, cause
	}
	return nil, RolledBackError{cause}
}

func (a Applier) write(ctx context.Context, item plan.Item) (_ plan.Item, err error) {
	if item.Action == diff.Deleted {
		options := deleteOptions(item.UID)
		options.Preconditions.ResourceVersion = &item.ResourceVersion
		return item, a.Client.Delete(ctx, item.ID.Ref(), options)
	}
	// Without a Result, it needs a dry run only if other managers' fields are in its way.
	if item.Result == nil {
		item, err = withTakeover(item)
		if err == nil && item.TakenOver == nil {
			item.Result, err = a.send(ctx, item)
			if !apierrors.IsInvalid(err) || item.Live == nil {
				return item, err
			}
		}
		item = a.DryRun(ctx, item)
	}
	if item.Failure != nil {
		return item, item.Failure
	}
	if item.Role == render.RolePublisher {
		item.Result, err = a.sendPublisher(ctx, item)
		return item, err
	}
	item.Result, err = a.send(ctx, item)
	return item, err
}

// send makes the item's takeover, if it has one, and then its server-side apply.
func (a Applier) send(ctx context.Context, item plan.Item) (_ *unstructured.Unstructured, err error) {
	live := item.Live
	if item.TakenOver != nil {
		patch := map[string]any{"metadata": map[string]any{
			"resourceVersion": live.GetResourceVersion(),
			"managedFields":   item.TakenOver.GetManagedFields(),
			"annotations":     map[string]any{observe.HashAnnotation: nil}, // so that it is out of sync, should we stop here
		}}
		if classOf(item.TakenOver) != classOf(live) {
			patch["spec"] = map[string]any{"ingressClassName": classOf(item.TakenOver)}
		}
		live, err = a.Client.Merge(ctx, item.ID.Ref(), patch)
		if err != nil {
			return nil, err
		}
	}
	guarded := withPreconditions(item.Desired, live)
	if item.Kind == kube.ConfigMap { // its data is large, and nothing reads it back
		return a.Client.ApplyTersely(ctx, item.ID.Ref(), guarded)
	}
	return a.Client.Apply(ctx, item.ID.Ref(), guarded, false)
}

// withPreconditions makes an apply fail unless the object still has live's UID and resourceVersion or, if live is nil, is still absent.
func withPreconditions(desired, live *unstructured.Unstructured) *unstructured.Unstructured {
	guarded := desired.DeepCopy()
	guarded.SetResourceVersion("1") // a stale version is ignored for a missing object, and a conflict for any other
	if live != nil {
		guarded.SetResourceVersion(live.GetResourceVersion())
		guarded.SetUID(live.GetUID())
	}
	return guarded
}

func deleteOptions(uid types.UID) metav1.DeleteOptions {
	return metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &uid}, PropagationPolicy: new(metav1.DeletePropagationBackground)}
}

// finishStep does the part of an upgrade's step that follows the children's writes.
func (a Applier) finishStep(ctx context.Context, cluster *observe.Cluster, step earlier.Step) error {
	for _, stop := range step.StopPods {
		id := kube.ID{Kind: kube.Pod, Namespace: cluster.Namespace, Name: stop.Pod.Name}
		options := deleteOptions(stop.Pod.UID)
		options.GracePeriodSeconds = &stop.GraceSeconds
		if err := a.Client.Delete(ctx, id.Ref(), options); err != nil {
			return id.Wrap(err)
		}
	}
	for _, object := range step.Apply {
		if cluster.IsStored() {
			object.SetOwnerReferences([]metav1.OwnerReference{cluster.OwnerReference()})
		}
		if _, err := a.Client.Apply(ctx, kube.IDOf(object).Ref(), object, false); err != nil {
			return kube.IDOf(object).Wrap(err)
		}
	}
	for _, object := range step.Delete {
		if err := a.Client.Delete(ctx, kube.IDOf(object).Ref(), deleteOptions(object.GetUID())); err != nil {
			return kube.IDOf(object).Wrap(err)
		}
	}
	mark := map[string]any{"metadata": map[string]any{"annotations": map[string]any{earlier.TakenInAnnotation: "true"}}}
	for _, name := range step.MarkClaims {
		id := kube.ID{Kind: kube.Claim, Namespace: cluster.Namespace, Name: name}
		if _, err := a.Client.Merge(ctx, id.Ref(), mark); err != nil {
			return id.Wrap(err)
		}
	}
	return nil
}
