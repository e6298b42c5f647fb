package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"sketchlog.io/operator/cmd/internal/scene"
	"sketchlog.io/operator/cmd/internal/testbed"
	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render"
)

var optionalKinds = func() (kinds []string) {
	for _, child := range render.Children() {
		if child.Optional {
			kinds = append(kinds, strings.ToLower(child.Kind))
		}
	}
	return kinds
}()

const (
	allOptional = "disruptionBudget: {}, networkPolicy: {}, ingress: {host: NAMESPACE}, httpRoute: {parentRefs: [{name: g}]}, monitoring: {}"
	monitor     = "servicemonitor/c-sketchlog"
	ingress     = "ingress/c-sketchlog"
)

func TestEachOptionalChildIsDiffedRepairedAndPruned(t *testing.T) {
	t.Parallel()
	// The field asks for the child, and the edit of its spec is by hand. After the repair, the path has the wanted value.
	for kind, test := range map[string]struct{ field, edit, path, want string }{
		"poddisruptionbudget": {"disruptionBudget: {}", "{maxUnavailable: null, minAvailable: 5}", ".spec['maxUnavailable', 'minAvailable']", "1"},
		"networkpolicy":       {"networkPolicy: {}", "{ingress: [{}]}", ".spec.ingress[1].from", `[{"podSelector":{}}]`},
		"ingress":             {"ingress: {host: NAMESPACE.a.b}", "{rules: [{host: c.d}]}", "..paths[*].path", "/v1 /health"},
		"httproute":           {"httpRoute: {parentRefs: [{name: g}]}", "{rules: [{}]}", "..path.value", "/v1 /health"},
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

// selected returns the names of the objects that match the labels at a path of another.
func (r *rig) selected(kind string, by *unstructured.Unstructured, path string) (names []string) {
	var set labels.Set
	r.Must(json.Unmarshal([]byte(scene.Field(by, path)), &set))
	for _, object := range r.List(kind, set.String()) {
		names = append(names, object.GetName())
	}
	return names
}

func TestEverySelectorFindsTheRightPods(t *testing.T) {
	r := newRig(t)
	r.start()
	r.Apply("other", "{}")
	r.AwaitReady("other")
	r.ready("{replicas: 2, " + auth + ", " + allOptional + "}")
	servers, all := slices.Sorted(maps.Keys(r.Pods("c"))), slices.Sorted(maps.Keys(r.allPods()))
	for _, test := range []struct {
		id, path, kind string
		want           []string
	}{
		{service, ".spec.selector", "pod", servers},
		{storeService, ".spec.selector", "pod", []string{r.storePod()}},
		{"poddisruptionbudget/c-sketchlog", ".spec.selector.matchLabels", "pod", servers},
		{"networkpolicy/c-sketchlog", ".spec.podSelector.matchLabels", "pod", all},
		{monitor, ".spec.selector.matchLabels", "service", []string{"c-sketchlog"}},
	} {
		if have := r.selected(test.kind, r.Get(test.id), test.path); !slices.Equal(have, test.want) {
			t.Errorf("%s selects %v, not %v", test.id, have, test.want)
		}
	}
	r.Delete(cluster, metav1.DeletePropagationBackground)
	r.AwaitGone(monitor, ingress)
}

func TestAStrangersIngressIsNeverWritten(t *testing.T) {
	r := newRig(t)
	theirs := r.Create("ingress", "stranger", "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: c-sketchlog}, spec: {rules: [{host: a.b}]}}")
	r.start()
	r.Apply("c", "{replicas: 0, ingress: {host: NAMESPACE}}")
	r.Await("c", crds.PhaseError, "NameTaken", "Ingress")
	r.ready("{replicas: 0}")
	r.Apply("c", "{replicas: 0, ingress: {host: NAMESPACE}}")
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

	const published = "{replicas: 2, ingress: {host: NAMESPACE}, " + auth + "}"
	r.Apply("c", published)
	r.Await("c", crds.PhasePending, "MissingAPI", `resource "ingresses"`)
	r.Expect(cluster, ".status.readyReplicas", "2")
	r.expectText(r.diff(published).String(), "/c-sketchlog\n    unknown")
	stdout, _ := r.run(1, r.Manifest("c", published), r.connected("diff -f - -o short"))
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
	r.ready("{networkPolicy: {}}")
	r.expectHeld("{networkPolicy: {}, ingress: {host: NAMESPACE}, " + auth + ", " + ephemeral + "}")
	r.Delete(policy, metav1.DeletePropagationBackground)
	r.AwaitField(policy, ".spec.policyTypes[0]", "Ingress")
	if r.Find(ingress) != nil {
		t.Error("the servers are published, and still have no auth")
	}
}
