package render

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
)

// A patch may change the Service's ports. This file keeps the Ingress and the HTTPRoute leading to one.

// followServicePort gives the HTTPRoute the number of the Service's port http, unless a patch has
// written the route's rules. An Ingress needs no such help, because it names the port.
func followServicePort(all []rendered) {
	port := valueAt(withRole(all, RoleService).object.Object, "spec", "ports", "http", "port")
	for _, child := range all {
		rules := valueAt(child.object.Object, "spec", "rules")
		if child.Kind == "HTTPRoute" && port != nil && reflect.DeepEqual(rules, valueAt(child.unpatched.Object, "spec", "rules")) {
			backends := listAt(rules.([]any)[0], "backendRefs")
			backends[0].(fields)["port"] = port
		}
	}
}

func portWarnings(all []rendered) (found []string) {
	service := withRole(all, RoleService).object
	var ports []string
	for _, port := range listAt(service.Object, "spec", "ports") {
		ports = append(ports, fmt.Sprint(valueAt(port, "name")), fmt.Sprint(valueAt(port, "port")))
	}
	for _, child := range all {
		for _, used := range portsUsed(child, service.GetName()) {
			if !slices.Contains(ports, used) {
				warning := fmt.Sprintf("spec.patches: the %s sends requests to port %s, which the Service does not have", child.Kind, used)
				found = append(found, warning)
			}
		}
	}
	return found
}

// portsUsed returns the names or numbers of the ports of one Service to which an Ingress or a route sends requests.
func portsUsed(child rendered, service string) (ports []string) {
	backends := []any{valueAt(child.object.Object, "spec", "defaultBackend", "service")}
	for _, rule := range listAt(child.object.Object, "spec", "rules") {
		backends = append(backends, listAt(rule, "backendRefs")...)
		for _, path := range listAt(rule, "http", "paths") {
			backends = append(backends, valueAt(path, "backend", "service"))
		}
	}
	for _, backend := range backends {
		if valueAt(backend, "name") == service {
			port := valueAt(backend, "port")
			ports = append(ports, fmt.Sprint(cmp.Or(valueAt(port, "name"), valueAt(port, "number"), port, "(none)")))
		}
	}
	return slices.Compact(ports)
}
