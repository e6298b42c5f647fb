package render

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// A patch may change the Service's ports. This file keeps the Ingress and the HTTPRoute leading to one.

// followServicePort gives the HTTPRoute the number of the Service's port http, unless a patch has
// written the route's rules. An Ingress needs no such help, because it names the port.
func followServicePort(all []rendered) {
	port := valueAt(withRole(all, RoleService).object.Object, "spec", "ports", "http", "port")
	for _, child := range all {
		rules := valueAt(child.object.Object, "spec", "rules")
		if child.Kind == "HTTPRoute" && port != nil && reflect.DeepEqual(rules, valueAt(child.unpatched.Object, "spec", "rules")) {
			backends := valueAt(rules.([]any)[0], "backendRefs")
			backends.([]any)[0].(map[string]any)["port"] = port
		}
	}
}

func portWarnings(all []rendered) (found []string) {
	for _, child := range all {
		if child.Role != RolePublisher {
			continue
		}
		service := typed[corev1.Service](*withRole(all, RoleService))
		for _, used := range portsUsed(child, service.Name) {
			if !slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool { return used == port.Name || used == fmt.Sprint(port.Port) }) {
				found = append(found, fmt.Sprintf("spec.patches: the %s sends requests to port %s, which the Service does not have", child.Kind, used))
			}
		}
	}
	return found
}

// portsUsed returns the names or numbers of the ports of one Service to which a child sends requests.
func portsUsed(publisher rendered, service string) (ports []string) {
	if publisher.Kind == "HTTPRoute" {
		for _, rule := range typed[gatewayv1.HTTPRoute](publisher).Spec.Rules {
			for _, backend := range rule.BackendRefs {
				if string(backend.Name) == service && backend.Port != nil {
					ports = append(ports, fmt.Sprint(*backend.Port))
				}
			}
		}
		return slices.Compact(ports)
	}
	ingress := typed[networkingv1.Ingress](publisher).Spec
	backends := []*networkingv1.IngressBackend{ingress.DefaultBackend}
	for _, rule := range ingress.Rules {
		if rule.HTTP == nil {
			continue
		}
		for _, path := range rule.HTTP.Paths {
			backends = append(backends, &path.Backend)
		}
	}
	for _, backend := range backends {
		if backend != nil && backend.Service != nil && backend.Service.Name == service {
			ports = append(ports, cmp.Or(backend.Service.Port.Name, fmt.Sprint(backend.Service.Port.Number)))
		}
	}
	return slices.Compact(ports)
}
