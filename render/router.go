package render

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render/internal/podpatch"
)

const (
	// Changing this restarts the routers of every cluster that does not name an image.
	defaultRouterImage = "docker.io/library/haproxy:3.0.31"
	routerReplicas     = 2
)

var defaultRouterResources = crds.Resources{
	Requests: corev1.ResourceList{"cpu": resource.MustParse("50m"), "memory": resource.MustParse("32Mi")},
	Limits:   corev1.ResourceList{"memory": resource.MustParse("128Mi")},
}

// placementFields say where a cluster's pods can run.
var placementFields = []string{"imagePullSecrets", "nodeSelector", "priorityClassName", "tolerations"}

// router is the HAProxy in front of a sharded cluster.
type router struct {
	Replicas   int32
	Image      string
	PullPolicy corev1.PullPolicy
	Resources  amounts
	// Placement has the placementFields of podTemplate.
	Placement map[string]any
	Shards    []shard
}

type shard struct {
	Name string
	// Service and Host are the DNS names of the shard's Service and of its pod, without the cluster's domain.
	Service, Host string
	Pod           string // namespace/name, as the server gives it in its answers
}

func newRouter(v *values) *router {
	sharding := v.Spec.Sharding
	r := &router{Image: cmp.Or(sharding.RouterImage, defaultRouterImage), Resources: amountsOr(sharding.RouterResources, defaultRouterResources), Placement: map[string]any{}}
	r.PullPolicy = podpatch.PullPolicy(r.Image)
	pod, _ := v.Spec.PodTemplate["spec"].(map[string]any)
	for _, field := range placementFields {
		if value := pod[field]; value != nil {
			r.Placement[field] = value
		}
	}
	podpatch.DropDirectives(r.Placement)
	for ordinal := range v.Counts.Routed {
		name, pod := fmt.Sprint("shard-", ordinal), v.podName(int(ordinal))
		r.Replicas = routerReplicas // with no shards, no router either
		r.Shards = append(r.Shards, shard{Name: name, Service: v.Cluster + "-" + name + "." + v.Namespace, Host: v.host(pod), Pod: v.Namespace + "/" + pod})
	}
	return r
}
