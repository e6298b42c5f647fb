package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	podresources "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/plan"
	"sketchlog.io/operator/render"
)

// The old store stops before its successor is asked for, so a refusal of that pod ends all service.
// A dry run of the Deployment does not show one. This file looks ahead.

// withQuotaCheck fails a write of the store whose pod would exceed a quota, even once the old one has gone.
func (a Applier) withQuotaCheck(ctx context.Context, item plan.Item) plan.Item {
	if !item.StopsStoreFirst() {
		return item
	}
	quotas, err := a.Client.List(ctx, kube.ID{Kind: kube.Quota, Namespace: item.ID.Namespace}.Ref(), metav1.ListOptions{})
	switch {
	case kube.IsMissingRight(err):
		item.Unchecked = "no right to list the quotas that its new pod must fit"
	case err != nil:
		item.Failure = err
	default:
		item.Failure = exceeded(quotas.Items, render.PodTemplate(item.Live).Spec, render.PodTemplate(item.Result).Spec)
	}
	return item
}

func exceeded(quotas []unstructured.Unstructured, before, after corev1.PodSpec) error {
	for _, object := range quotas {
		var quota corev1.ResourceQuota
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &quota); err != nil {
			return err
		}
		freed := chargeOf(before, quota.Spec)
		needed := chargeOf(after, quota.Spec)
		for _, name := range slices.Sorted(maps.Keys(needed)) {
			room, isLimited := quota.Status.Hard[name]
			room.Sub(quota.Status.Used[name])
			room.Add(freed[name])
			amount := needed[name]
			if isLimited && amount.Cmp(room) > 0 {
				return fmt.Errorf("its new pod needs %s of %s, and the ResourceQuota %s has room for %s, so the store keeps running as it is. "+
					"Raise the quota, make room first, or lower spec.storage.resources or spec.backup.resources", &amount, name, quota.Name, &room)
			}
		}
	}
	return nil
}

// chargeOf returns what a store's pod takes of a quota, by the names that the quota has for it.
func chargeOf(spec corev1.PodSpec, quota corev1.ResourceQuotaSpec) corev1.ResourceList {
	scopes := ptr.Deref(quota.ScopeSelector, corev1.ScopeSelector{}).MatchExpressions
	for _, name := range quota.Scopes {
		scopes = append(scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: name, Operator: corev1.ScopeSelectorOpExists})
	}
	for _, scope := range scopes {
		if !isInScope(spec, scope) {
			return nil
		}
	}
	pod := &corev1.Pod{Spec: spec}
	charge := corev1.ResourceList{"pods": resource.MustParse("1"), "count/pods": resource.MustParse("1")}
	for name, amount := range podresources.PodRequests(pod, podresources.PodResourcesOptions{}) {
		charge[name] = amount
		charge["requests."+name] = amount
	}
	for name, amount := range podresources.PodLimits(pod, podresources.PodResourcesOptions{}) {
		charge["limits."+name] = amount
	}
	return charge
}

// isInScope is for a store, which has resources and no deadline.
func isInScope(spec corev1.PodSpec, scope corev1.ScopedResourceSelectorRequirement) bool {
	if scope.ScopeName != corev1.ResourceQuotaScopePriorityClass {
		return scope.ScopeName == corev1.ResourceQuotaScopeNotTerminating || scope.ScopeName == corev1.ResourceQuotaScopeNotBestEffort
	}
	switch scope.Operator {
	case corev1.ScopeSelectorOpIn:
		return slices.Contains(scope.Values, spec.PriorityClassName)
	case corev1.ScopeSelectorOpNotIn:
		return !slices.Contains(scope.Values, spec.PriorityClassName)
	case corev1.ScopeSelectorOpExists:
		return spec.PriorityClassName != ""
	}
	return spec.PriorityClassName == ""
}

// DryRunPod fills in an item's PodRefusal. That takes the right to create pods, which a user may have, and the operator has not.
func (a Applier) DryRunPod(ctx context.Context, item plan.Item) plan.Item {
	if item.Failure != nil || !item.StopsStoreFirst() {
		return item
	}
	template, _, _ := unstructured.NestedMap(item.Result.Object, "spec", "template")
	pod := &unstructured.Unstructured{Object: template}
	pod.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kube.Pod))
	pod.SetName(item.ID.Name + "-new")
	_, err := a.Client.TryCreate(ctx, kube.ID{Kind: kube.Pod, Namespace: item.ID.Namespace}.Ref(), pod)
	// A quota still counts the old pod here.
	isRefused := err != nil && !kube.IsTransient(err) && !kube.IsMissingRight(err) && !strings.Contains(err.Error(), "exceeded quota")
	if isRefused {
		item.PodRefusal = err
	}
	return item
}
