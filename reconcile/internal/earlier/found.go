package earlier

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/render"
)

// Found is what a cluster has, as read from the API server.
type Found struct {
	Cluster string
	// Objects are those of [Kinds] that have the cluster's labels, in that order.
	Objects []*unstructured.Unstructured
	Claims  []corev1.PersistentVolumeClaim
	Pods    []corev1.Pod
}

// Retired returns the objects that an upgrade deletes.
func (f Found) Retired() []*unstructured.Unstructured {
	return where(f.Objects, func(object *unstructured.Unstructured) bool {
		suffix := strings.TrimPrefix(object.GetName(), f.Cluster)
		return object.GetKind() == "StatefulSet" && suffix == "-sketchlog" || retiredSuffix.MatchString(suffix)
	})
}

// named returns the objects of a kind whose names have one of these suffixes.
func (f Found) named(kind string, suffixes ...string) []*unstructured.Unstructured {
	return where(f.Objects, func(object *unstructured.Unstructured) bool {
		return object.GetKind() == kind && slices.Contains(suffixes, strings.TrimPrefix(object.GetName(), f.Cluster))
	})
}

func (f Found) statefulSet() []*unstructured.Unstructured {
	return f.named("StatefulSet", "-sketchlog")
}

// oldReplicas is 0 once the StatefulSet is being deleted.
func (f Found) oldReplicas() int32 {
	for _, object := range f.statefulSet() {
		replicas, _, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
		if object.GetDeletionTimestamp() == nil {
			return int32(replicas)
		}
	}
	return 0
}

// serviceSelector is nil if the clients' Service is missing.
func (f Found) serviceSelector() (selector map[string]string) {
	for _, service := range f.named("Service", "-sketchlog") {
		selector, _, _ = unstructured.NestedStringMap(service.Object, "spec", "selector")
	}
	return selector
}

func isReader(object *unstructured.Unstructured) bool {
	return object.GetLabels()["app.kubernetes.io/component"] == "reader"
}

// podsOf leaves out those that have ended.
func (f Found) podsOf(workloads ...string) []corev1.Pod {
	return where(f.Pods, func(pod corev1.Pod) bool {
		hasEnded := pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
		return !hasEnded && slices.Contains(workloads, pod.Labels[workloadLabel])
	})
}

func (f Found) oldServers() []corev1.Pod { return f.podsOf("statefulset", "deployment") }

func (f Found) newServers() []corev1.Pod { return where(f.podsOf(string(render.RoleServers)), staysOn) }

func (f Found) readerPodsOf(claim string) []corev1.Pod {
	return where(f.podsOf("reader"), func(pod corev1.Pod) bool {
		return staysOn(pod) && pod.Labels[ordinalLabel] == fmt.Sprint(ordinalOf(claim))
	})
}

func (f Found) unreadClaims() []corev1.PersistentVolumeClaim {
	return where(f.Claims, func(claim corev1.PersistentVolumeClaim) bool { return NeedsUpgrade(&claim) })
}

func (f Found) claimName(ordinal int32) string {
	return fmt.Sprintf("data-%s-sketchlog-%d", f.Cluster, ordinal)
}

func (f Found) hasClaim(name string) bool {
	return slices.ContainsFunc(f.Claims, func(claim corev1.PersistentVolumeClaim) bool { return claim.Name == name })
}

func staysOn(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil }

// isServing is also true of a pod that is not ready.
func isServing(pod corev1.Pod) bool {
	return staysOn(pod) && slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		isOurs := c.Name == render.ServerContainer || c.Name == render.StoreContainer
		return isOurs && c.State.Running != nil && (c.Started == nil || *c.Started)
	})
}

func isReady(pod corev1.Pod) bool {
	return staysOn(pod) && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// whyWaiting returns what the scheduler, the kubelet or the launcher has said about the first pod of which one has.
func whyWaiting(pods []corev1.Pod) string {
	for _, pod := range pods {
		var causes []string
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodScheduled {
				causes = append(causes, condition.Message)
			}
		}
		for _, container := range pod.Status.ContainerStatuses {
			if container.LastTerminationState.Terminated != nil {
				causes = append(causes, container.LastTerminationState.Terminated.Message)
			} else if container.State.Waiting != nil {
				causes = append(causes, container.State.Waiting.Message)
			}
		}
		cause := strings.Join(causes, "")
		if cause != "" && !isReady(pod) {
			return "; Pod " + pod.Name + ": " + cause
		}
	}
	return ""
}

func firstOf(pods []corev1.Pod) string {
	if len(pods) == 0 {
		return ""
	}
	return ", such as Pod " + pods[0].Name
}

func where[T any](all []T, condition func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(one T) bool { return !condition(one) })
}
