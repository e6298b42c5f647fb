package observe

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"sketchlog.io/operator/reconcile/internal/kube"
)

func clusterSource(client *kube.Client, scope Scope) source {
	return newSource(kube.Cluster, scope.Selector, client.Dynamic.Resource(kube.Cluster.Resource()).Namespace(scope.Namespace))
}

// podSource selects the pods of one cluster or, with no name, of all.
func podSource(client *kube.Client, namespace, cluster string) source {
	selector := labels.Set{managedByLabel: kube.FieldManager}
	if cluster != "" {
		selector[ClusterLabel] = cluster
	}
	return newSource(kube.Pod, selector.String(), client.Core.Pods(namespace))
}

// ListClusters asks the server for the clusters of a scope.
func ListClusters(ctx context.Context, client *kube.Client, scope Scope) (clusters []*Cluster, err error) {
	_, err = clusterSource(client, scope).each(ctx, client.RequestTimeout, func(object metav1.Object) {
		clusters = append(clusters, NewCluster(object.(*unstructured.Unstructured)))
	})
	return clusters, err
}

// GetCluster asks the server for one cluster. It is nil if there is none, or if the selector leaves it out.
func GetCluster(ctx context.Context, client *kube.Client, key Key, selector labels.Selector) (*Cluster, error) {
	id := kube.ID{Kind: kube.Cluster, Namespace: key.Namespace, Name: key.Name}
	object, err := client.Find(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", id, err)
	}
	if object == nil || !selector.Matches(labels.Set(object.GetLabels())) {
		return nil, nil
	}
	cluster := NewCluster(object)
	cluster.Scaled = !appliesReplicas(object)
	return cluster, nil
}

// appliesReplicas reports whether some file set the replicas, so that leaving them out resets them.
func appliesReplicas(cluster *unstructured.Unstructured) bool {
	var lastApplied struct{ Spec struct{ Replicas any } }
	if json.Unmarshal([]byte(cluster.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &lastApplied) == nil {
		return lastApplied.Spec.Replicas != nil
	}
	return slices.ContainsFunc(cluster.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		var held struct {
			Spec map[string]any `json:"f:spec"`
		}
		return entry.Subresource == "" && entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.GetRawBytes(), &held) == nil && held.Spec["f:replicas"] != nil
	})
}

// Troubles returns a cluster's pods that are not ready, from the cache if it knows.
func Troubles(ctx context.Context, client *kube.Client, cache *Cache, cluster Key) (troubles []*Trouble, err error) {
	if cache != nil && cache.pods.whyBlind() == nil {
		return cache.pods.values(cluster), nil
	}
	_, err = podSource(client, cluster.Namespace, cluster.Name).each(ctx, client.RequestTimeout, func(object metav1.Object) {
		if trouble := newTrouble(object.(*corev1.Pod)); trouble != nil {
			troubles = append(troubles, trouble)
		}
	})
	return troubles, err
}

// StrayPod asks the server for a pod that a StatefulSet of this name would adopt, and returns its name or "".
func StrayPod(ctx context.Context, client *kube.Client, cluster Key, set string) (name string, err error) {
	_, err = podSource(client, cluster.Namespace, cluster.Name).each(ctx, client.RequestTimeout, func(pod metav1.Object) {
		ordinal, named := strings.CutPrefix(pod.GetName(), set+"-")
		isMember := named && ordinal == pod.GetLabels()[appsv1.PodIndexLabel] && pod.GetLabels()["sketchlog.io/workload"] == "statefulset"
		if isMember && metav1.GetControllerOfNoCopy(pod) == nil && pod.GetDeletionTimestamp() == nil {
			name = pod.GetName()
		}
	})
	return name, err
}
