package render

import (
	"crypto/sha256"
	"fmt"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// HostLabelPrefix starts the labels by which an Ingress or an HTTPRoute is found from a host.
const HostLabelPrefix = "sketchlog.io/host-"

// hasHostLabels is on each publisher but an earlier release's.
const hasHostLabels = HostLabelPrefix + "labels"

// WithoutHostLabels selects an earlier release's publishers, which can have any host.
const WithoutHostLabels = "app.kubernetes.io/managed-by=sketchlog-operator,!" + hasHostLabels

// Route is a set of requests that a publisher takes.
type Route struct {
	// Entry is the Ingress's class, or the Gateway.
	Entry string
	// Host is empty for any.
	Host, Path string
}

// Overlaps reports that only one of the two would get the requests. Any controller may serve an Ingress with no class.
func (r Route) Overlaps(other Route) bool {
	mayShareEntry := r.Entry == other.Entry || r.Entry == "" || other.Entry == ""
	return mayShareEntry && r.Host == other.Host && r.Path == other.Path
}

// HostLabel has a digest, since a host may be too long for a label, or have a wildcard.
func (r Route) HostLabel() string {
	sum := sha256.Sum256([]byte(r.Host))
	return fmt.Sprintf("%s%x", HostLabelPrefix, sum[:8])
}

// RoutesOf returns none unless the object is an Ingress or an HTTPRoute.
func RoutesOf(object *unstructured.Unstructured) []Route {
	switch object.GetKind() {
	case "Ingress":
		var ingress networkingv1.Ingress
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &ingress) // a patch's types have been checked
		return routesOfIngress(ingress)
	case "HTTPRoute":
		var route gatewayv1.HTTPRoute
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &route)
		return routesOfHTTPRoute(route)
	}
	return nil
}

func routesOfIngress(ingress networkingv1.Ingress) (routes []Route) {
	class := ptr.Deref(ingress.Spec.IngressClassName, ingress.Annotations["kubernetes.io/ingress.class"])
	for _, rule := range ingress.Spec.Rules {
		for _, path := range ptr.Deref(rule.HTTP, networkingv1.HTTPIngressRuleValue{}).Paths {
			routes = append(routes, Route{class, rule.Host, path.Path})
		}
	}
	return routes
}

func routesOfHTTPRoute(route gatewayv1.HTTPRoute) (routes []Route) {
	var paths []string
	for _, rule := range route.Spec.Rules {
		for _, match := range rule.Matches {
			paths = append(paths, ptr.Deref(ptr.Deref(match.Path, gatewayv1.HTTPPathMatch{}).Value, "/"))
		}
	}
	hosts := route.Spec.Hostnames
	if len(hosts) == 0 {
		hosts = []gatewayv1.Hostname{""}
	}
	for _, parent := range route.Spec.ParentRefs {
		gateway := fmt.Sprintf("%s/%s", ptr.Deref(parent.Namespace, gatewayv1.Namespace(route.Namespace)), parent.Name)
		for _, host := range hosts {
			entry := gateway
			if host == "" { // then the listener decides which hosts it gets
				entry += "/" + string(ptr.Deref(parent.SectionName, ""))
			}
			for _, path := range paths {
				routes = append(routes, Route{entry, string(host), path})
			}
		}
	}
	return routes
}
