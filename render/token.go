package render

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/crds"
)

// defaultToken guards a published cluster whose spec names no token.
func defaultToken(cluster string) *crds.SecretRef {
	return &crds.SecretRef{Name: cluster + "-token", Key: "token"}
}

// isPublished reports whether any of the objects lets in clients from outside Kubernetes.
func isPublished(all []rendered) bool { return slices.ContainsFunc(all, publishes) }

func publishes(child rendered) bool {
	switch {
	case child.Role == RolePublisher:
		return true
	case child.Kind == "Service":
		return IsExposed(child.object)
	case child.IsWorkload() && child.object != child.unpatched:
		pod := PodTemplate(child.object).Spec
		return pod.HostNetwork || slices.ContainsFunc(allContainers(pod), hasHostPort)
	}
	return false
}

// IsExposed reports whether a Service, which may be nil, lets in clients from outside Kubernetes.
func IsExposed(service *unstructured.Unstructured) bool {
	if service == nil {
		return false
	}
	spec := service.Object["spec"]
	serviceType := valueAt(spec, "type")
	return serviceType == "NodePort" || serviceType == "LoadBalancer" || len(listAt(spec, "externalIPs")) > 0
}

func hasHostPort(container corev1.Container) bool {
	return slices.ContainsFunc(container.Ports, func(port corev1.ContainerPort) bool { return port.HostPort != 0 })
}

func allContainers(pod corev1.PodSpec) []corev1.Container {
	return slices.Concat(pod.InitContainers, pod.Containers)
}
