package schema

import (
	"cmp"
	"fmt"
	"reflect"
	"sync"

	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// A CRD cannot say what belongs in a patch, so these schemas come from the Go types of what is patched.
var (
	podPatch     = patchOf[corev1.PodTemplateSpec]()
	childPatches = map[string]func() *Schema{
		"ConfigMap":           patchOf[corev1.ConfigMap](),
		"Deployment":          patchOf[appsv1.Deployment](),
		"StatefulSet":         patchOf[appsv1.StatefulSet](),
		"Service":             patchOf[corev1.Service](),
		"PodDisruptionBudget": patchOf[policyv1.PodDisruptionBudget](),
		"Ingress":             patchOf[networkingv1.Ingress](),
		"HTTPRoute":           patchOf[gatewayv1.HTTPRoute](),
		"NetworkPolicy":       patchOf[networkingv1.NetworkPolicy](),
		"ServiceMonitor":      patchOf[monitoringv1.ServiceMonitor](),
	}
)

func patchOf[T any]() func() *Schema {
	return sync.OnceValue(func() *Schema { return Of(reflect.TypeFor[T](), true) })
}

// childPatch returns the schema for the patch in an item of spec.patches.
func childPatch(item map[string]any) *Schema {
	kind, _ := item["kind"].(string)
	if childPatches[kind] == nil {
		return anyMapping // the kind is reported
	}
	return childPatches[kind]()
}

// deletes reports a null, or a {$patch: delete} in the place of something other than a mapping.
func deletes(value any, s *Schema) bool {
	directive, _ := value.(map[string]any)
	return value == nil || s.Type != "object" && len(directive) == 1 && directive["$patch"] == "delete"
}

// patchItems refuses what a merge would drop without a word: the fields beside a replace, and an item given twice.
func (c *checker) patchItems(path string, items []any, mergeKey string) {
	seen := map[string]bool{}
	for i, item := range items {
		fields, _ := item.(map[string]any)
		if fields["$patch"] == "replace" && len(fields) > 1 {
			c.problems.Add(ItemPath(path, i), "in a list, $patch: replace stands alone as an item, and replaces the whole list")
		}
		if fields[mergeKey] == nil || fields["$patch"] != nil {
			continue
		}
		// The API server tells some items apart by a second field.
		identity := fmt.Sprintln(fields[mergeKey], cmp.Or(fields["protocol"], fields["whenUnsatisfiable"], "TCP"))
		if seen[identity] {
			c.problems.Add(ItemPath(path, i), "%v is given twice", fields[mergeKey])
		}
		seen[identity] = true
	}
}
