package render

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const storePort = 7655

// protectedField is one that must be the same after a patch.
type protectedField struct {
	path    []string
	because string
}

// protectedFields lists what the operator relies on in a child. [checkPod] guards the pods.
func protectedFields(child rendered, before *unstructured.Unstructured) (protected []protectedField) {
	protect := func(because string, parent []string, keys ...string) {
		for _, key := range keys {
			protected = append(protected, protectedField{append(slices.Clone(parent), key), because})
		}
	}
	// keysOf returns the keys of a mapping, before or after the patch, that meet a condition.
	keysOf := func(path []string, condition func(string) bool) []string {
		old, _ := valueAt(before.Object, path...).(fields)
		now, _ := valueAt(child.object.Object, path...).(fields)
		all := slices.Concat(slices.Sorted(maps.Keys(old)), slices.Sorted(maps.Keys(now)))
		return slices.DeleteFunc(all, func(key string) bool { return !condition(key) })
	}
	metadata, spec, data := []string{"metadata"}, []string{"spec"}, []string{"data"}

	protect("it is the child's identity", nil, "apiVersion", "kind")
	protect("only Kubernetes writes it", nil, "status")
	protect("labels and annotations are all the metadata that a patch may set", metadata,
		keysOf(metadata, func(key string) bool { return key != "labels" && key != "annotations" })...)
	for _, text := range []string{"metadata.labels", "metadata.annotations", "spec.template.metadata.labels"} {
		path := strings.Split(text, ".")
		protect("it is the operator's own", path, keysOf(path, reserved)...)
	}
	protect("it selects the cluster's own objects", spec, "selector", "podSelector", "namespaceSelector")
	protect("the operator must be able to change the ConfigMap", nil, "immutable")

	switch child.Role {
	case RoleSettings:
		for _, name := range slices.Sorted(maps.Keys(guardedVariables)) {
			protect(guardedVariables[name], data, name)
		}
		protect("it comes from the spec; to override a variable, use spec.podTemplate", data,
			keysOf(data, func(key string) bool { return valueAt(child.unpatched.Object, "data", key) != nil })...)
	case RoleScripts:
		protect("it is the launcher", []string{"binaryData"}, launcherFile)
		protect("it is the launcher", data, launcherFile)
	case RoleServers:
		protect("it comes from spec.replicas", spec, "replicas")
	case RoleStore:
		protect("two stores must never have one file", spec, "replicas", "strategy")
	case RoleStoreService:
		protect("only the servers may reach the store", spec, "type", "externalIPs")
		protect("every server must reach the store through this Service", spec, "ports", "publishNotReadyAddresses", "internalTrafficPolicy")
	}
	return protected
}

// checkPolicy refuses a patched NetworkPolicy that keeps the servers from the store. A patch replaces a list of rules whole.
func checkPolicy(child rendered) error {
	ours := listAt(child.unpatched.Object, "spec", "ingress")[0]
	isOurs := func(rule any) bool { return reflect.DeepEqual(rule, ours) }
	if !slices.ContainsFunc(listAt(child.object.Object, "spec", "ingress"), isOurs) {
		rule, err := flow(ours)
		return errors.Join(err, fmt.Errorf("spec.ingress: must keep the rule by which the servers reach the store: %s", rule))
	}
	policy := typed[networkingv1.NetworkPolicy](child).Spec
	if slices.Contains(policy.PolicyTypes, networkingv1.PolicyTypeEgress) && !slices.ContainsFunc(policy.Egress, allowsStorePort) {
		return fmt.Errorf("spec.egress: must let the servers reach DNS, and the store on port %d", storePort)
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
