package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"sketchlog.io/operator/cmd/tools/internal/scene"
	"sketchlog.io/operator/cmd/tools/internal/testbed"
	"sketchlog.io/operator/crds"
)

var optionalKinds = []string{"poddisruptionbudget", "networkpolicy", "ingress", "httproute", "servicemonitor"}

const (
	auth        = "auth: {tokenSecretRef: {name: a, key: k}}"
	allOptional = "disruptionBudget: {}, networkPolicy: {}, ingress: {}, httpRoute: {parentRefs: [{name: g}]}, monitoring: {}"
	monitor     = "servicemonitor/c-sketchlog"
	ingress     = "ingress/c-sketchlog"
)

func TestEachOptionalChildIsDiffedRepairedAndPruned(t *testing.T) {
	t.Parallel()
	for kind, test := range map[string]struct{ field, edit, path, want string }{
		"poddisruptionbudget": {"disruptionBudget: {}", "{maxUnavailable: null, minAvailable: 5}", ".spec['maxUnavailable', 'minAvailable']", "1"},
		"networkpolicy":       {"networkPolicy: {}", "{ingress: [{}]}", ".spec.ingress[1].from", `[{"podSelector":{}}]`},
		"ingress":             {"ingress: {host: a.b}", "{rules: [{host: c.d}]}", "..paths[*].path", "/v1"},
		"httproute":           {"httpRoute: {parentRefs: [{name: g}]}", "{rules: [{}]}", "..path.value", "/v1"},
		"servicemonitor":      {"monitoring: {}", "{endpoints: []}", ".spec.endpoints[*].interval", "30s"},
	} {
		t.Run(kind, func(t *testing.T) {
			r := newRig(t)
			id, spec := kind+"/c-sketchlog", "{replicas: 0, "+test.field+"}"
			stop := r.start()
			r.ready("{replicas: 0}")
			r.expectText(r.diff(spec).String(), "+ metadata.labels.sketchlog-cluster: c")
			r.ready("{replicas: 0, commonLabels: {old: x}, " + test.field + "}")

			// A label that the spec drops goes, although someone else has come to own it too.
			object := r.Get(id)
			r.Kubectl(fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: c-sketchlog, labels: {old: x}}}", object.GetAPIVersion(), object.GetKind()),
				"apply", "--server-side", "-f", "-")
			r.ready(spec)
			r.Expect(id, ".metadata.labels.old", "")
			if diff := r.diff(spec); diff.Changed() {
				t.Errorf("the next diff is not empty:\n%s", diff)
			}

			r.Patch(id, "{spec: "+test.edit+"}")
			r.AwaitField(id, test.path, test.want)
			r.Delete(id, metav1.DeletePropagationBackground)
			r.AwaitField(id, test.path, test.want)

			// A new operator finds it by the inventory, which outlasts the ConfigMap.
			stop()
			r.expectText(r.diff("{replicas: 0}").String(), "- metadata.labels.sketchlog-cluster: c")
			r.Delete(configMap, metav1.DeletePropagationBackground)
			r.Apply("c", `{image: "x:missing"}`)
			r.start()
			r.AwaitGone(id)
		})
	}
}

func TestOptionalChildrenSelectTheRightPodsInEveryShape(t *testing.T) {
	r := newRig(t)
	r.start()
	selector := func(id, path string) string {
		var set labels.Set
		r.Must(json.Unmarshal([]byte(scene.Field(r.Get(id), path+".matchLabels")), &set))
		return set.String()
	}
	r.Apply("other", "{}")
	for _, shape := range []struct {
		spec             string
		servers, routers int
	}{{"replicas: 1", 1, 0}, {"replicas: 2, " + mesh, 2, 0}, {"replicas: 3, sharding: {}", 3, 2}} {
		r.ready("{" + shape.spec + ", " + allOptional + "}")
		r.Eventually(func() error {
			var scraped []string
			for _, service := range r.List("service", selector(monitor, ".spec.selector")) {
				var set labels.Set
				r.Must(json.Unmarshal([]byte(scene.Field(&service, ".spec.selector")), &set))
				for _, pod := range r.List("pod", set.String()) {
					scraped = append(scraped, pod.GetName())
				}
			}
			budgeted, guarded := r.List("pod", selector("poddisruptionbudget/c-sketchlog", ".spec.selector")), r.List("pod", selector("networkpolicy/c-sketchlog", ".spec.podSelector"))
			if !slices.Equal(scraped, slices.Sorted(maps.Keys(r.Pods("c")))) || len(budgeted) != shape.servers || len(guarded) != shape.servers+shape.routers {
				return fmt.Errorf("%s: %v are scraped, %d in the budget, and %d under the policy", shape.spec, scraped, len(budgeted), len(guarded))
			}
			return nil
		})
	}
	r.Delete(cluster, metav1.DeletePropagationBackground)
	r.AwaitGone(monitor, ingress)
}

func TestAStrangersIngressIsNeverWritten(t *testing.T) {
	r := newRig(t)
	theirs := r.Create("ingress", "stranger", "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: c-sketchlog}, spec: {rules: [{host: a.b}]}}")
	r.start()
	r.Apply("c", "{replicas: 0, ingress: {}}")
	r.Await("c", crds.PhaseError, "NameTaken", "Ingress")
	r.ready("{replicas: 0}")
	r.Apply("c", "{replicas: 0, ingress: {}}")
	r.Await("c", crds.PhaseError, "NameTaken", "Ingress")
	r.Expect(ingress, ".metadata.resourceVersion", theirs.GetResourceVersion())
	r.Delete(ingress, metav1.DeletePropagationBackground)
	r.AwaitReady("c")
}

func TestACRDThatIsMissingArrivesAndGoes(t *testing.T) {
	t.Parallel()
	r := ownRig(t)
	address := r.freeAddress()
	r.config.HealthProbeBindAddress = address
	r.start()
	const spec = "{replicas: 0, monitoring: {}, disruptionBudget: {}, maxStreams: %d}"
	r.Apply("c", fmt.Sprintf(spec, 1))
	r.Await("c", crds.PhasePending, "MissingAPI", "ServiceMonitor", "servicemonitors.monitoring.coreos.com", "install its CRD")
	r.expectArgo(r.Get(cluster), "Degraded", "MissingAPI")
	r.Get(deployment)
	r.Get("poddisruptionbudget/c-sketchlog")
	r.expectText(r.diff(fmt.Sprintf(spec, 1)).String(), "/c-sketchlog\n    absent", "→ Pending (MissingAPI)")

	r.Must(r.Admin.InstallCRDs(testbed.ServiceMonitorCRD))
	r.AwaitField(monitor, ".spec.jobLabel", "app.kubernetes.io/name")
	r.awaitEvent("Updated", "ServiceMonitor")

	r.Kubectl("", "delete", "crd", "servicemonitors.monitoring.coreos.com")
	r.Await("c", crds.PhasePending, "MissingAPI")
	r.Apply("c", fmt.Sprintf(spec, 2))
	r.AwaitField(configMap, ".data.max_streams", "2")
	r.awaitPage(address, "/readyz", 200)

	r.Must(r.Admin.InstallCRDs(testbed.ServiceMonitorCRD))
	r.AwaitField(monitor, ".spec.jobLabel", "app.kubernetes.io/name")
}

func TestWithoutTheNewRightsOnlyThoseWhoAskNotice(t *testing.T) {
	r := newRig(t)
	r.useRole()
	for _, resource := range []string{"poddisruptionbudgets", "ingresses", "httproutes", "servicemonitors"} {
		r.dropRight(resource)
	}
	r.startSweeping()
	r.ready("{}")
	r.diff("{replicas: 2}")
	r.awaitSweeps()
	for _, request := range r.proxy.take() {
		if strings.HasPrefix(request.path, "/apis/") && !strings.HasPrefix(request.path, "/apis/apps/") && !strings.HasPrefix(request.path, "/apis/"+crds.Group) {
			t.Errorf("nobody has asked for an optional child, but it sent %s", request.path)
		}
	}

	r.Apply("c", "{replicas: 2, ingress: {}}")
	r.Await("c", crds.PhasePending, "MissingAPI", `resource "ingresses"`)
	r.Expect(cluster, ".status.readyReplicas", "2")
	r.expectText(r.diff("{replicas: 2, ingress: {}}").String(), "/c-sketchlog\n    unknown")
	stdout, _ := r.run(1, r.Manifest("c", "{replicas: 2, ingress: {}}"), r.connected("diff -f - -o short"))
	r.expectText(stdout, "? Ingress ")
	if strings.Contains(r.log.String(), "level=ERROR") {
		t.Error("it logged an error")
	}
	r.useRole()
	r.AwaitReady("c")
	r.Get(ingress)
	r.awaitQuiet()
}

func TestAHoldPublishesNothingAndStillRepairs(t *testing.T) {
	r := newRig(t)
	r.startSweeping()
	const policy = "networkpolicy/c-sketchlog"
	r.ready("{keepData: true, networkPolicy: {}}")
	r.expectHeld("{keepData: true, networkPolicy: {}, ingress: {}, "+auth+"}", "WouldLoseData")
	r.Delete(policy, metav1.DeletePropagationBackground)
	r.AwaitField(policy, ".spec.policyTypes[0]", "Ingress")
	if r.Find(ingress) != nil {
		t.Error("the servers are published, and still have no auth")
	}
}

func TestNothingIsPublishedUntilNoPodWithoutAuthIsLeft(t *testing.T) {
	r := newRig(t)
	r.startSweeping()
	r.ready("{}")
	const published = "ingress: {}, serviceType: LoadBalancer, patches: [{kind: Service, patch: {spec: {externalTrafficPolicy: Local, loadBalancerSourceRanges: [10.0.0.0/8]}}}], " + auth
	const stuck = `{image: "x:missing", ` + published + "}"
	r.expectText(r.diff(stuck).String(), "! created once no old pod is left", "! it stays a ClusterIP until")
	r.Apply("c", stuck)
	r.Await("c", crds.PhaseError, "ImagePullFailed")
	r.replace(service, metav1.DeletePropagationBackground)
	if r.awaitQuiet(); r.Find(ingress) != nil || scene.Field(r.Get(service), ".spec.type") != "ClusterIP" {
		t.Error("the old pod is published")
	}
	r.ready("{" + published + "}")
	r.Get(ingress)
	r.Expect(service, ".spec['type', 'externalTrafficPolicy']", "LoadBalancer Local")
}

func TestDiffMarksTheRemovalOfAuth(t *testing.T) {
	r := newRig(t)
	r.converge("{" + auth + "}")
	for spec, want := range map[string]int{"{}": 1, "{" + volume + "}": 1, "{replicas: 2, " + auth + "}": 0, "{" + volume + ", " + auth + "}": 0} {
		if text := r.diff(spec).String(); strings.Count(text, "! removes auth") != want {
			t.Errorf("%s:\n%s", spec, text)
		}
	}
}

// A gateway that supports no timeouts would drop the route.
func TestAnUpgradeGivesAnExistingRouteNoTimeout(t *testing.T) {
	r := newRig(t)
	r.start()
	const route, spec = "httproute/c-sketchlog", "{sharding: {}, httpRoute: {parentRefs: [{name: g}]}"
	// This patch makes the route of the released operator.
	r.ready(spec + ", patches: [{kind: HTTPRoute, patch: {spec: {rules: [{matches: [{path: {type: PathPrefix, value: /v1}}], backendRefs: [{name: c-sketchlog, port: 8080}]}]}}}]}")
	r.expectText(fmt.Sprint(r.ready(spec+"}").Warnings), "the route has no timeout")
	r.Expect(route, "..timeouts", "")
	r.Delete(route, "Background")
	r.AwaitField(route, "..timeouts.request", "90s")
}
