package integration

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/cmd/internal/scene"
	"sketchlog.io/operator/crds"
)

const tokenSecret = `.spec.template.spec.volumes[?(@.name=="sketchlog-token")].secret..['secretName', 'key']`

// waysToPublish are the fields that let outsiders in.
var waysToPublish = map[string]string{
	"NodePort":     "serviceType: NodePort",
	"LoadBalancer": "serviceType: LoadBalancer",
	"Ingress":      "ingress: {host: NAMESPACE}",
	"route":        "httpRoute: {parentRefs: [{name: g}]}",
	"externalIPs":  "patches: [{kind: Service, patch: {spec: {externalIPs: [192.0.2.1]}}}]",
	"patch":        "patches: [{kind: Service, name: c-sketchlog, patch: {spec: {type: NodePort}}}]",
}

// doors names the objects, with their versions, by which outsiders reach a cluster.
func (r *rig) doors(name string) (found string) {
	for _, kind := range []string{"service", "ingress", "httproute"} {
		object := r.Find(kind + "/" + name + "-sketchlog")
		if object != nil && scene.Field(object, ".spec['type', 'externalIPs']") != "ClusterIP" {
			found += fmt.Sprintf("%s@%s ", kind, object.GetResourceVersion())
		}
	}
	return found
}

// checkNoneIsExposed fails if a server without a token runs behind a door. Doors that are the same
// before and after the list of pods were open at its moment.
func (r *rig) checkNoneIsExposed(name string) {
	r.Helper()
	doors := r.doors(name)
	if doors == "" {
		return
	}
	for _, pod := range r.List("pod", "sketchlog-cluster="+name) {
		if runsWithoutToken(&pod) && doors == r.doors(name) {
			r.Fatalf("%s has no token, and is open through %s", pod.GetName(), doors)
		}
	}
}

func runsWithoutToken(pod *unstructured.Unstructured) bool {
	return scene.Field(pod, ".status.phase") == "Running" && !strings.Contains(scene.Field(pod, ".spec.containers[*].env[*].name"), "SKETCHLOG_TOKEN_FILE")
}

func TestAPublishedClusterWithNoAuthWaitsForItsToken(t *testing.T) {
	t.Parallel()
	for name, field := range waysToPublish {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.start()
			r.Apply("c", "{"+field+"}")
			status := r.Await("c", crds.PhaseError, "SecretMissing", "create secret generic c-token", r.Namespace, "token=", "anonymous")
			r.Expect(deployment, tokenSecret, "c-token token")
			if status.ReadyReplicas > 0 {
				t.Error("a server runs")
			}

			r.secret("c-token")
			r.AwaitReady("c")
			if r.doors("c") == "" {
				t.Error("it is Ready, and not published")
			}
			r.checkNoneIsExposed("c")
		})
	}
}

func TestAnonymousPublishesWithNoToken(t *testing.T) {
	r := newRig(t)
	r.start()
	r.ready("{}")
	pods := r.allPods()
	r.ready("{serviceType: NodePort, ingress: {host: NAMESPACE}, " + anonymous + "}")
	r.Expect(service, ".spec.type", "NodePort")
	r.Get(ingress)
	r.Expect(deployment, tokenSecret, "")
	r.expectPods(pods)
}

func TestNothingIsPublishedUntilNoServerWithoutATokenIsLeft(t *testing.T) {
	t.Parallel()
	const published = "ingress: {host: NAMESPACE}, serviceType: LoadBalancer, patches: [{kind: Service, patch: {spec: {externalTrafficPolicy: Local, loadBalancerSourceRanges: [10.0.0.0/8]}}}]"
	for name, fields := range map[string]string{"its own token": published + ", " + auth, "the default token": published} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.secret("c-token")
			r.startSweeping()
			r.ready("{}")
			old := "pod/" + r.anyPod()
			expectClosed := func() {
				t.Helper()
				r.awaitSweeps()
				if doors := r.doors("c"); doors != "" {
					t.Fatalf("the old pod is published through %s", doors)
				}
			}

			stuck := `{image: "x:missing", ` + fields + "}"
			r.expectText(r.diff(stuck).String(), "! created once no", "! it stays a ClusterIP until")
			r.Apply("c", stuck)
			r.Await("c", crds.PhaseError, "ImagePullFailed")
			r.replace(service, metav1.DeletePropagationBackground)
			r.awaitQuiet()
			expectClosed()

			// A server that is stopping still answers.
			r.Patch(old, "{metadata: {finalizers: [example.com/slow]}}")
			r.Apply("c", "{"+fields+"}")
			r.Kubectl("", "wait", old, "--for=jsonpath={.metadata.deletionTimestamp}", "--timeout="+r.Patience.String())
			expectClosed()
			r.Patch(old, "{metadata: {finalizers: null}}")

			r.AwaitField(service, ".spec['type', 'externalTrafficPolicy']", "LoadBalancer Local")
			r.AwaitReady("c")
			r.Get(ingress)
		})
	}
}

func TestAnOpenDoorIsNotWidenedWhileAServerWithoutATokenRuns(t *testing.T) {
	r := newRig(t)
	r.startSweeping()
	r.ready("{serviceType: NodePort, ingress: {host: NAMESPACE.a.b}, " + anonymous + "}")
	const wider = "serviceType: LoadBalancer, ingress: {host: NAMESPACE.c.d}, " + auth
	r.Apply("c", `{image: "x:missing", `+wider+"}")
	r.Await("c", crds.PhaseError, "ImagePullFailed")
	r.awaitSweeps()
	r.Expect(service, ".spec.type", "NodePort")
	r.Expect(ingress, "..host", r.Namespace+".a.b")

	r.ready("{" + wider + "}")
	r.Expect(service, ".spec.type", "LoadBalancer")
	r.Expect(ingress, "..host", r.Namespace+".c.d")
}

func TestNoServerLosesItsTokenUntilNothingIsPublished(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ resource, spec string }{
		"Service": {"services", "{serviceType: NodePort}"},
		"Ingress": {"ingresses", "{ingress: {host: NAMESPACE}}"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.secret("c-token")
			r.startSweeping()
			r.ready(test.spec)

			r.proxy.inject(refuseWritesTo(test.resource))
			r.Apply("c", "{}")
			r.Await("c", crds.PhaseError, "APIError", "injected")
			r.awaitSweeps()
			r.Expect(deployment, tokenSecret, "c-token token")

			r.proxy.inject(nil)
			r.AwaitReady("c")
			r.Expect(deployment, tokenSecret, "")
			if doors := r.doors("c"); doors != "" {
				t.Errorf("still open through %s", doors)
			}
		})
	}
}

func TestAnIngressThatIsSlowToGoKeepsTheTokenOn(t *testing.T) {
	r := newRig(t)
	r.startSweeping()
	r.ready("{ingress: {host: NAMESPACE}, " + auth + "}")
	r.Patch(ingress, "{metadata: {finalizers: [example.com/slow]}}")
	r.Apply("c", "{}")
	r.Await("c", crds.PhasePending, "WaitingForDeletion", "Ingress")
	r.awaitSweeps()
	r.Expect(deployment, tokenSecret, "a k")

	r.Patch(ingress, "{metadata: {finalizers: null}}")
	r.AwaitReady("c")
	r.Expect(deployment, tokenSecret, "")
}

func TestDiffMarksTheRemovalOfAuth(t *testing.T) {
	r := newRig(t)
	r.converge("{" + auth + "}")
	for spec, want := range map[string]int{
		"{}": 1,
		"{serviceType: NodePort, " + anonymous + "}": 1,
		"{serviceType: NodePort}":                    0,
		"{replicas: 2, " + auth + "}":                0,
	} {
		if text := r.diff(spec).String(); strings.Count(text, "! removes auth") != want {
			t.Errorf("%s:\n%s", spec, text)
		}
	}
}
