package plan

import (
	"fmt"
	"testing"

	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

func TestNothingIsPublishedWhileAServerAsksForNoToken(t *testing.T) {
	const spec = "{serviceType: NodePort, ingress: {}}"
	rolledOut := func() world {
		w := applied(spec).without(ingress)
		w.objects[service] = stored(applied("{}").decide(spec).InForce.Due[1].Desired)
		return w
	}
	stopping := applied("{}").eachPod(render.RoleServers, stop)
	checkDecisions(t, map[string]decisionCase{
		"at first":        {applied("{}"), spec, configured(settings, service, servers) + " | RollingOut"}, // two for the inventory
		"one is stopping": {rolledOut().withPods(stopping, render.RoleServers), spec, "RollingOut"},
		"none is left":    {rolledOut(), spec, configured(service) + ", " + created(ingress)},
		"anonymous":       {applied("{}"), "{serviceType: NodePort, auth: {anonymous: true}}", configured(service)},
	})

	for _, exposed := range []string{spec, "{patches: [{kind: Service, patch: {spec: {externalIPs: [192.0.2.1]}}}]}"} {
		for _, w := range []world{applied("{}").without(service), applied("{}").drifted(service)} {
			repair := where(w.decide(exposed).InForce.Due, func(item Item) bool { return nameOf(item.ID) == service })
			if len(repair) != 1 || render.IsExposed(repair[0].Desired) {
				t.Errorf("the Service is repaired by %v", repair)
			}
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
}

func TestWhatIsPublishedDoesNotChangeWhileAServerAsksForNoToken(t *testing.T) {
	const anonymous, waits = "auth: {anonymous: true}", " | RollingOut"
	const nodePort, balanced = "{serviceType: NodePort, " + anonymous + "}", "{serviceType: LoadBalancer, " + auth + "}"
	const internal = "{ingress: {className: internal}, " + anonymous + "}"
	python := applied(nodePort).set(service, "metadata annotations", map[string]any{}).set(service, "metadata managedFields", []any{
		map[string]any{"manager": "python-httpx", "operation": "Update", "fieldsType": "FieldsV1", "fieldsV1": map[string]any{"f:spec": map[string]any{}}}})
	checkDecisions(t, map[string]decisionCase{
		"another type":       {applied(nodePort), balanced, configured(servers) + waits},
		"another class":      {applied(internal), "{ingress: {className: public}, " + auth + "}", configured(servers) + waits},
		"none is left":       {applied(balanced).with(applied(nodePort), service), balanced, configured(service)},
		"the Service closes": {applied(nodePort), "{" + auth + "}", configured(service, servers) + waits},
		"the Ingress goes":   {applied(internal), "{" + auth + "}", configured(servers) + ", deleted " + ingress + waits},
		"a repair":           {applied(nodePort).drifted(service), "{serviceType: NodePort}", configured(service, servers) + waits},
		"an adoption":        {python, "{serviceType: NodePort}", configured(service, servers) + waits},
		"that, with a type":  {python, balanced, configured(servers) + waits},
	})
}

func TestOnlyAPublishedClusterWithNoAuthHasAnImpliedToken(t *testing.T) {
	for spec, want := range map[string]string{
		"{}":                                     "<nil>",
		"{ingress: {}}":                          "&{c-token token}",
		"{ingress: {}, auth: {anonymous: true}}": "<nil>",
		"{ingress: {}, auth: {tokenSecretRef: {name: a, key: k}}}": "<nil>",
	} {
		have := fmt.Sprint(world{}.decide(spec).Findings.ImpliedToken)
		if have != want {
			t.Errorf("%s: %s", spec, have)
		}
	}
}

func TestAHoldForAPodThatNoWatchSeesIsLookedAtAgain(t *testing.T) {
	const spec = "{serviceType: NodePort}"
	old := applied("{}").eachPod(render.RoleServers, func(pod *observe.Pod) { pod.Unwatched = true })
	state := applied(spec).with(applied("{}"), service).withPods(old, render.RoleServers).decide(spec).Findings.Overall(health.State{})
	if state.Reason != "RollingOut" || state.RequeueAfter == 0 {
		t.Errorf("no watch tells when it has gone: %+v", state)
	}
}
