package render

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/runtime"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// A patch may change the Service's ports. This file keeps the Ingress and the HTTPRoute leading to one.

// followServicePort gives the HTTPRoute the number of the Service's port http, unless a patch has
// written the route's rules. An Ingress needs no such help, because it names the port.
func followServicePort(all []rendered) {
	port, path := valueAt(withRole(all, RoleService).object.Object, []string{"spec", "ports", "http", "port"}), []string{"spec", "rules"}
	for _, child := range all {
		rules := valueAt(child.object.Object, path)
		if child.Kind == "HTTPRoute" && port != nil && reflect.DeepEqual(rules, valueAt(child.unpatched.Object, path)) {
			backends := valueAt(rules.([]any)[0], []string{"backendRefs"})
			backends.([]any)[0].(map[string]any)["port"] = port
		}
	}
}

func portWarnings(all []rendered) (found []string) {
	for _, child := range all {
		if child.Role != RolePublisher {
			continue
		}
		service := typed[corev1.Service](withRole(all, RoleService))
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
	for _, rule := range typed[networkingv1.Ingress](publisher).Spec.Rules {
		if rule.HTTP == nil {
			continue
		}
		for _, path := range rule.HTTP.Paths {
			if backend := path.Backend.Service; backend != nil && backend.Name == service {
				ports = append(ports, cmp.Or(backend.Port.Name, fmt.Sprint(backend.Port.Number)))
			}
		}
	}
	return slices.Compact(ports)
}

func typed[T any](child rendered) (object T) {
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(child.object.Object, &object) // applying the patches has checked the types
	return object
}
