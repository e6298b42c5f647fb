package plan

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/target"
	"sketchlog.io/operator/render"
)

// This file keeps outsiders away from servers that ask for no token.

// AwaitsToken reports a step that may let outsiders, or more of them, reach such a server.
func (p Plan) AwaitsToken(step Step) bool {
	return step.Writes() && (step.Opens() || step.mayOpenWider()) && p.Target.HasTokenlessServers(p.Observed)
}

// Opens reports a step that lets outsiders in where they had no way.
func (s Step) Opens() bool {
	if s.Row.Role == render.RolePublisher {
		return s.Current == nil
	}
	return s.Row.Role == render.RoleService && render.IsExposed(s.Desired) && !render.IsExposed(s.Live)
}

// mayOpenWider reports a change to a way in that stays open. Even an annotation can make a load balancer public.
func (s Step) mayOpenWider() bool {
	if s.Action != Configured || s.UndoesEdit() {
		return false
	}
	if s.Row.Role != render.RoleService || !render.IsExposed(s.Desired) {
		return s.Row.Role == render.RolePublisher
	}
	// The Python operator's Service leads to no new server until it is adopted.
	onlyAdopts := s.Current.ManagedByPython && serviceType(s.Live) == serviceType(s.Desired)
	return !onlyAdopts
}

// publishAfterToken names the steps that [Plan.untilToken] stands in for.
func publishAfterToken(p Plan) hold {
	steps := p.Where(p.AwaitsToken)
	if len(steps) == 0 {
		return hold{}
	}
	why := health.Pending(health.RollingOut, "%s will be published once the last server that asks for no token has stopped", list(steps))
	return hold{steps: steps, why: why, awaitsPods: true}
}

// untilToken returns what to do in place of a step that awaits the token. A closed Service is still repaired meanwhile.
func (p Plan) untilToken(step Step) Step {
	if step.Row.Role == render.RolePublisher || !step.Opens() {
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
	if !servers.Writes() || p.Target.Token != nil || p.Target.Spec.IsAnonymous() {
		return hold{}
	}
	if servers.Active() && !render.RequiresToken(render.PodTemplate(servers.Live).Spec) {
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
		return step.Changes() && render.IsExposed(step.Live)
	case step.Row.Role != render.RolePublisher:
		return false
	case step.Unavailable != nil:
		return !kube.IsMissingAPI(step.Unavailable) && p.Observed.InInventory(step.ID.Kind)
	}
	return step.Current != nil
}

func serviceType(service *unstructured.Unstructured) corev1.ServiceType {
	name, _, _ := unstructured.NestedString(service.Object, "spec", "type")
	return corev1.ServiceType(name)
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
