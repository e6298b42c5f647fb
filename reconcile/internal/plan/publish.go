package plan

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/target"
	"sketchlog.io/operator/render"
)

// This file keeps outsiders away from servers that ask for no token.

// AwaitsToken reports a step that would let outsiders reach such a server.
func (p Plan) AwaitsToken(step Step) bool {
	publishes := step.Row.Role == render.RolePublisher && step.Current == nil
	exposes := step.Row.Role == render.RoleService && isExposed(step.Desired) && !isExposed(step.Live)
	return step.Writes() && (publishes || exposes) && p.Target.AwaitsToken(p.Observed)
}

// publishAfterToken names the steps that [Plan.unpublished] stands in for.
func publishAfterToken(p Plan) hold {
	steps := p.Where(p.AwaitsToken)
	if len(steps) == 0 {
		return hold{}
	}
	why := health.Pending(health.RollingOut, "%s will be published once the last server that asks for no token has stopped", list(steps))
	return hold{steps: steps, why: why, awaitsPods: true}
}

// unpublished returns what to do in place of a step that awaits the token. The Service is still repaired meanwhile.
func (p Plan) unpublished(step Step) Step {
	if step.Row.Role == render.RolePublisher {
		step.Action = Unchanged
		return step
	}
	closed := step.Desired.DeepCopy()
	spec := closed.Object["spec"].(map[string]any)
	spec["type"] = string(corev1.ServiceTypeClusterIP)
	delete(spec, "externalIPs")
	DropExternalFields(closed)
	return p.step(step.Child, target.Restamped(closed, p.Observed.Cluster))
}

// closeBeforeNoToken keeps the servers' token until what published them is seen to be gone.
func closeBeforeNoToken(p Plan) hold {
	servers := p.byRole(render.RoleServers)
	anonymous := p.Target.Spec.Auth != nil && p.Target.Spec.Auth.Anonymous
	if !servers.Writes() || p.Target.Token != nil || anonymous {
		return hold{}
	}
	if servers.Active() && !render.RequiresToken(observe.PodTemplate(servers.Live).Spec) {
		return hold{}
	}
	open := p.Where(p.isOpen)
	if len(open) == 0 {
		return hold{}
	}
	why := health.Pending(health.WaitingForDeletion, "waiting until %s no longer publishes the servers, because the new ones ask for no token", list(open))
	return hold{steps: []Step{servers}, why: why}
}

// isOpen reports a child of ours through which outsiders may get in, and which the target closes.
func (p Plan) isOpen(step Step) bool {
	switch {
	case step.Foreign():
		return false
	case step.Row.Role == render.RoleService:
		return step.Changes() && isExposed(step.Live)
	case step.Row.Role != render.RolePublisher:
		return false
	case step.Unavailable != nil:
		return !kube.IsMissingAPI(step.Unavailable) && p.Observed.InInventory(step.ID.Kind)
	}
	return step.Current != nil
}

func isExposed(service *unstructured.Unstructured) bool {
	if service == nil {
		return false
	}
	serviceType, _, _ := unstructured.NestedString(service.Object, "spec", "type")
	addresses, _, _ := unstructured.NestedStringSlice(service.Object, "spec", "externalIPs")
	return serviceType == string(corev1.ServiceTypeNodePort) || serviceType == string(corev1.ServiceTypeLoadBalancer) || len(addresses) > 0
}

// DropExternalFields takes out of a Service of type ClusterIP what only the other types may have. It leaves any other object alone.
func DropExternalFields(object *unstructured.Unstructured) {
	spec, _ := object.Object["spec"].(map[string]any)
	if spec["type"] != string(corev1.ServiceTypeClusterIP) {
		return
	}
	for _, field := range []string{"externalTrafficPolicy", "healthCheckNodePort", "allocateLoadBalancerNodePorts", "loadBalancerClass", "loadBalancerSourceRanges"} {
		delete(spec, field)
	}
	ports, _ := spec["ports"].([]any)
	for _, port := range ports {
		delete(port.(map[string]any), "nodePort")
	}
}
