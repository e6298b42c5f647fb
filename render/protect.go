package render

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"sketchlog.io/operator/crds"
)

const storePort = 7655

// checkProtected refuses a patch that has changed what the operator relies on. [checkPod] guards the pods.
func checkProtected(child rendered, before fields) (refusal error) {
	after := child.object.Object
	// protect refuses a change to those keys of a mapping that meet a condition. The first refusal stands.
	protect := func(because, parent string, condition func(key string) bool) {
		path := strings.FieldsFunc(parent, func(r rune) bool { return r == '.' })
		old, _ := valueAt(before, path...).(fields)
		now, _ := valueAt(after, path...).(fields)
		for _, key := range slices.Concat(slices.Sorted(maps.Keys(old)), slices.Sorted(maps.Keys(now))) {
			if refusal == nil && condition(key) && !reflect.DeepEqual(old[key], now[key]) {
				refusal = fmt.Errorf("%s: cannot be patched, since %s", crds.FieldPath(append(path, key)...), because)
			}
		}
	}

	protect("it is the child's identity", "", oneOf("apiVersion", "kind"))
	protect("only Kubernetes writes it", "", oneOf("status"))
	protect("labels and annotations are all the metadata that a patch may set", "metadata",
		func(key string) bool { return key != "labels" && key != "annotations" })
	protect("it is the operator's own", "metadata.labels", reserved)
	protect("it is the operator's own", "metadata.annotations", reserved)
	protect("it is the operator's own", "spec.template.metadata.labels", reserved)
	protect("it selects the cluster's own objects", "spec", oneOf("selector", "podSelector", "namespaceSelector"))
	protect("the operator must be able to change the ConfigMap", "", oneOf("immutable"))

	switch child.Role {
	case RoleSettings:
		for _, name := range slices.Sorted(maps.Keys(guardedVariables)) {
			protect(guardedVariables[name], "data", oneOf(name))
		}
		protect("it comes from the spec; to override a variable, use spec.podTemplate", "data",
			func(key string) bool { return valueAt(child.unpatched.Object, "data", key) != nil })
	case RoleScripts:
		protect("it is the launcher", "binaryData", oneOf(launcherFile))
		protect("it is the launcher", "data", oneOf(launcherFile))
	case RoleServers:
		protect("it comes from spec.replicas", "spec", oneOf("replicas"))
	case RoleStore:
		protect("two stores must never have one file", "spec", oneOf("replicas", "strategy"))
	case RoleStoreService:
		protect("only the servers may reach the store", "spec", oneOf("type", "externalIPs"))
		protect("every server must reach the store through this Service", "spec",
			oneOf("ports", "publishNotReadyAddresses", "internalTrafficPolicy"))
	}
	return refusal
}

func oneOf(keys ...string) func(string) bool {
	return func(key string) bool { return slices.Contains(keys, key) }
}

// checkPolicy refuses a patched NetworkPolicy that keeps the servers from the store. A patch replaces a list of rules whole.
func checkPolicy(child rendered) error {
	ours := listAt(child.unpatched.Object, "spec", "ingress")[0]
	isOurs := func(rule any) bool { return reflect.DeepEqual(rule, ours) }
	if !slices.ContainsFunc(listAt(child.object.Object, "spec", "ingress"), isOurs) {
		rule, err := flow(ours)
		return errors.Join(err, fmt.Errorf("patch.spec.ingress: must keep the rule by which the servers reach the store: %s", rule))
	}
	policy := typed[networkingv1.NetworkPolicy](child).Spec
	if slices.Contains(policy.PolicyTypes, networkingv1.PolicyTypeEgress) && !slices.ContainsFunc(policy.Egress, allowsStorePort) {
		return fmt.Errorf("patch.spec.egress: must let the servers reach DNS, and the store on port %d", storePort)
	}
	return nil
}

func allowsStorePort(rule networkingv1.NetworkPolicyEgressRule) bool {
	return len(rule.Ports) == 0 || slices.ContainsFunc(rule.Ports, func(port networkingv1.NetworkPolicyPort) bool {
		if port.Port == nil || port.Port.StrVal == "store" || port.Port.IntVal == storePort {
			return true
		}
		return port.EndPort != nil && port.Port.IntVal <= storePort && storePort <= *port.EndPort
	})
}
