package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	podresources "k8s.io/component-helpers/resource"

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
	growth := growthOf(render.PodTemplate(item.Live).Spec, render.PodTemplate(item.Result).Spec)
	if len(growth) == 0 {
		return item
	}
	quotas, err := a.Client.List(ctx, kube.ID{Kind: kube.Quota, Namespace: item.ID.Namespace}.Ref(), metav1.ListOptions{})
	switch {
	case kube.IsMissingRight(err):
		item.Unchecked = "no right to list the quotas that its new pod must fit"
	case err != nil:
		item.Failure = err
	default:
		item.Failure = exceeded(quotas.Items, growth)
	}
	return item
}

// growthOf returns what the new pod takes more of, by the names that a quota has for it.
func growthOf(before, after corev1.PodSpec) corev1.ResourceList {
	old := chargeOf(before)
	growth := chargeOf(after)
	for name, amount := range growth {
		amount.Sub(old[name])
		growth[name] = amount
		if amount.Sign() <= 0 {
			delete(growth, name)
		}
	}
	return growth
}

func chargeOf(spec corev1.PodSpec) corev1.ResourceList {
	pod := &corev1.Pod{Spec: spec}
	charge := corev1.ResourceList{}
	for name, amount := range podresources.PodRequests(pod, podresources.PodResourcesOptions{}) {
		charge[name] = amount.DeepCopy()
		charge["requests."+name] = amount.DeepCopy()
	}
	for name, amount := range podresources.PodLimits(pod, podresources.PodResourcesOptions{}) {
		charge["limits."+name] = amount.DeepCopy()
	}
	return charge
}

func exceeded(quotas []unstructured.Unstructured, growth corev1.ResourceList) error {
	for _, object := range quotas {
		var quota corev1.ResourceQuota
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &quota); err != nil {
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(growth)) {
			left, isLimited := quota.Status.Hard[name]
			left.Sub(quota.Status.Used[name])
			more := growth[name]
			if isLimited && countsEveryStore(quota.Spec) && more.Cmp(left) > 0 {
				return fmt.Errorf("its new pod needs %s more of %s, and the ResourceQuota %s has %s left, so the store keeps running as it is. "+
					"Raise the quota, make room first, or lower spec.storage.resources or spec.backup.resources", &more, name, quota.Name, &left)
			}
		}
	}
	return nil
}

func countsEveryStore(quota corev1.ResourceQuotaSpec) bool {
	isNarrow := func(scope corev1.ResourceQuotaScope) bool {
		return scope != corev1.ResourceQuotaScopeNotTerminating && scope != corev1.ResourceQuotaScopeNotBestEffort
	}
	return quota.ScopeSelector == nil && !slices.ContainsFunc(quota.Scopes, isNarrow)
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
