package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/crds/reason"
	"sketchlog.io/operator/reconcile/diff"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

// The two gates of this file keep outsiders away from servers that ask for no token.

// publishAfterToken still repairs a Service that is closed, as it is.
func publishAfterToken(p Plan) hold {
	h := holding(p.Where(p.AwaitsToken), reason.RollingOut, "%s will be published once the last server that asks for no token has stopped")
	service := p.Item(render.RoleService)
	if service.Opens() {
		closed := p.Target.Rendered(service.ID).DeepCopy()
		specOf(closed)["type"] = "ClusterIP"
		delete(specOf(closed), "externalIPs")
		DropExternalFields(closed)
		meanwhile := Item{Object: service.Object, Live: service.Live, Desired: p.Target.Stamp(closed)}
		meanwhile.Action = p.action(service.Object, meanwhile.Desired)
		h.meanwhile = where([]Item{meanwhile}, Item.Changes)
	}
	return h
}

// AwaitsToken reports a write that may let outsiders, or more of them, reach a server that asks for none. One that is stopping counts.
func (p Plan) AwaitsToken(item Item) bool {
	servers := p.Seen.Servers()
	runsOpenServer := slices.ContainsFunc(p.Seen.PodsOf(render.RoleServers), func(pod observe.Pod) bool { return !pod.RequiresToken })
	startsOpenServer := servers.Wanted > 0 && !servers.RequiresToken
	return item.Writes() && (item.Opens() || item.mayOpenWider()) && p.Target.Token != nil && (runsOpenServer || startsOpenServer)
}

// Opens reports a write that lets outsiders in where they had no way.
func (i Item) Opens() bool {
	if i.Role == render.RolePublisher {
		return !i.Exists
	}
	return i.Role == render.RoleService && render.IsExposed(i.Desired) && !render.IsExposed(i.Live)
}

// mayOpenWider reports a change to a way in that stays open. Even an annotation can make a load balancer public.
func (i Item) mayOpenWider() bool {
	if i.Action != diff.Configured || i.UndoesEdit() {
		return false
	}
	if i.Role != render.RoleService || !render.IsExposed(i.Desired) {
		return i.Role == render.RolePublisher
	}
	// The Python operator's Service leads to no new server until it is adopted.
	return !i.ManagedByPython || specOf(i.Live)["type"] != specOf(i.Desired)["type"]
}

// closes reports an item that takes away a way in for outsiders.
func (i Item) closes() bool {
	if i.Role == render.RoleService {
		return render.IsExposed(i.Live) && !render.IsExposed(i.Desired)
	}
	return i.Role == render.RolePublisher && i.Action == diff.Deleted
}

// closeBeforeNoToken keeps the servers' token until what published them is seen to be gone.
func closeBeforeNoToken(p Plan) hold {
	servers := p.Item(render.RoleServers)
	hasNoneAlready := servers.IsActive() && !servers.Workload().RequiresToken
	if !servers.Writes() || p.Target.Token != nil || p.Target.Spec.IsAnonymous() || hasNoneAlready {
		return hold{}
	}
	open := p.Where(func(item Item) bool {
		mayPublish := item.Role == render.RolePublisher && (item.Exists || p.Seen.MayBeLeftOver(item.Object))
		return !item.IsForeign() && (mayPublish || item.Changes() && item.closes())
	})
	h := holding(open, reason.WaitingForDeletion, "waiting until %s no longer publishes the servers, because the new ones ask for no token")
	if len(open) > 0 {
		h.items = []Item{servers}
	}
	return h
}

// DropExternalFields takes out of a ClusterIP Service what only the other types may have. It leaves any other object alone.
func DropExternalFields(object *unstructured.Unstructured) {
	spec := specOf(object)
	if spec["type"] != "ClusterIP" {
		return
	}
	for _, field := range []string{
		"externalTrafficPolicy", "healthCheckNodePort", "allocateLoadBalancerNodePorts", "loadBalancerClass", "loadBalancerSourceRanges",
	} {
		delete(spec, field)
	}
	ports, _ := spec["ports"].([]any)
	for _, port := range ports {
		delete(port.(map[string]any), "nodePort")
	}
}

func specOf(object *unstructured.Unstructured) map[string]any {
	spec, _ := object.Object["spec"].(map[string]any)
	return spec
}
