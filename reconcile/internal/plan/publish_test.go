package plan

import (
	"testing"

	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

func TestNothingIsPublishedWhileAServerAsksForNoToken(t *testing.T) {
	const spec = "{serviceType: NodePort, ingress: {}}"
	rolledOut := func() world { return applied(spec).with(applied("{}"), settings, service).without(ingress) }
	stopping := applied("{}").eachPod(render.RoleServers, func(pod *observe.Pod) { pod.Stopping = true })
	checkDecisions(t, map[string]decisionCase{
		"at first":        {applied("{}"), spec, configured(servers) + " | RollingOut"},
		"one is stopping": {rolledOut().withPods(stopping, render.RoleServers), spec, "RollingOut"},
		"none is left":    {rolledOut(), spec, configured(settings, service) + ", " + created(ingress)},
		"anonymous":       {applied("{}"), "{serviceType: NodePort, auth: {anonymous: true}}", configured(service)},
	})

	for _, exposed := range []string{spec, "{patches: [{kind: Service, patch: {spec: {externalIPs: [192.0.2.1]}}}]}"} {
		repair := applied("{}").without(service).decide(exposed).Writes[0]
		if nameOf(repair.ID) != service || isExposed(repair.Desired) {
			t.Errorf("a deleted Service comes back as %v", repair.Desired)
		}
	}
}

func TestNoServerLosesItsTokenWhileItIsPublished(t *testing.T) {
	const nodePort, withIngress, waits = "{serviceType: NodePort}", "{ingress: {}}", " | WaitingForDeletion"
	closed := func(spec string) world { return applied(spec).recording("{}").with(applied("{}"), service) }
	checkDecisions(t, map[string]decisionCase{
		"a node port":          {applied(nodePort), "{}", configured(service) + waits},
		"an Ingress":           {applied(withIngress), "{}", "deleted " + ingress + waits},
		"it is slow to go":     {applied(withIngress).recording("{}").deleting(ingress), "{}", waits[3:]},
		"we may not prune it":  {applied(withIngress).forbidding("Ingress"), "{}", waits[3:]},
		"the servers are gone": {applied(nodePort).without(servers).withoutPods(render.RoleServers), "{}", configured(service) + waits},
		"it is closed":         {closed(nodePort), "{}", configured(servers) + " | RollingOut"},
		"the token stays":      {applied("{serviceType: NodePort, " + auth + "}"), "{replicas: 2, " + auth + "}", configured(service, servers)},
	})
	if applied(withIngress).decide("{}").Settles {
		t.Error("the servers would wait for ever")
	}
}
