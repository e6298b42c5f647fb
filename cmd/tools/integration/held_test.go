package integration

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/cmd/tools/internal/scene"
	"sketchlog.io/operator/cmd/tools/internal/testbed"
	"sketchlog.io/operator/crds"
)

const held = `.status.conditions[?(@.type=="Held")]`

// replace deletes a child, and waits until the operator has made it again.
func (r *rig) replace(id string, policy metav1.DeletionPropagation) {
	r.Helper()
	uid := r.uid(id)
	r.Delete(id, policy)
	r.Eventually(func() error {
		if now := r.Find(id); now == nil || string(now.GetUID()) == uid {
			return fmt.Errorf("%s is not back", id)
		}
		return nil
	})
}

// forgetRecord leaves the status as an earlier release wrote it. No operator may be running.
func (r *rig) forgetRecord() { r.Patch(cluster, "{status: {accepted: null}}", "status") }

func TestWhileAnEditIsHeldEveryChildComesBackAsItWas(t *testing.T) {
	t.Parallel()
	const common = "keepData: true, commonLabels: {a: b}, " + mesh + ", " + volume + ", " + allOptional
	const before, edit = "{replicas: 3, " + common + "}", "{replicas: 2, maxStreams: 5, serviceType: NodePort, " + auth + ", " + common + "}"
	for name, prepare := range map[string]func(*rig){"with the record": func(*rig) {}, "held before an upgrade": (*rig).forgetRecord} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.converge(before)
			pods := r.Pods("c")
			r.Apply("c", edit)
			prepare(r)
			r.proxy.take()
			stop := r.startSweeping()
			r.Await("c", crds.PhasePending, "WouldLoseData", "data-c-sketchlog-2", "lowers a mesh's maxStreams")
			r.awaitSweeps()
			if writes := childWrites(r.proxy.take()); len(writes) > 0 || !maps.Equal(pods, r.Pods("c")) {
				t.Errorf("the hold wrote %v, or restarted pods", writes)
			}

			for id := range r.children("") {
				r.replace(id, metav1.DeletePropagationForeground)
			}
			r.Patch(configMap, `{data: {SKETCHLOG_MAX_STREAMS: "5"}}`)
			r.Eventually(func() error { return r.matchesRender("c", before) })

			// The record outlasts the operator and all of the children at once.
			stop()
			for id := range r.children("") {
				r.Delete(id, metav1.DeletePropagationBackground)
			}
			r.start()
			r.Eventually(func() error { return r.matchesRender("c", before) })
			r.Await("c", crds.PhasePending, "WouldLoseData")

			r.AwaitField(statefulSet, ".status.readyReplicas", "3")
			pods = r.Pods("c")
			if status := r.ready(before); status.Accepted.Children != "" || !strings.Contains(status.Accepted.Spec, `"replicas":3`) || !maps.Equal(pods, r.Pods("c")) {
				t.Errorf("changing the spec back restarted pods, or left the record %+v", status.Accepted)
			}
			r.Expect(cluster, held, "")
		})
	}
}

func TestAReleasedClusterGetsItsRecordWithNoWriteToAChild(t *testing.T) {
	r := newRig(t)
	r.converge("{keepData: true}")
	r.forgetRecord()
	r.proxy.take()
	r.start()
	r.AwaitField(cluster, ".status.accepted.spec", scene.Field(r.Get(cluster), ".spec"))
	if writes := childWrites(r.proxy.take()); len(writes) > 0 {
		t.Error(writes)
	}
}

// The record of each golden case, as made from its children, must give those children again.
func TestEveryGoldenCaseCanBeRecordedFromItsChildren(t *testing.T) {
	t.Parallel()
	r := ownRig(t)
	r.Must(r.Admin.InstallCRDs(testbed.HTTPRouteCRD, testbed.ServiceMonitorCRD))
	r.hasOptionalCRDs = true
	documents, err := crds.Read(glob(t, "golden/*.input.yaml"), crds.ReadOptions{})
	r.Must(err)
	for _, document := range documents {
		given := document.Cluster
		given.Name, given.Namespace, given.Spec.Paused = "c", r.Namespace, false
		for i := range given.Spec.Patches {
			given.Spec.Patches[i].Name = regexp.MustCompile(`^.*-`).ReplaceAllString(given.Spec.Patches[i].Name, "c-")
		}
		r.Apply("c", "{}")
		r.Must(r.operator().Reconcile(t.Context(), given))
		contents := func() map[string]map[string]string {
			all := map[string]map[string]string{}
			for id, child := range r.children("") {
				all[id] = leaves(child)
				maps.DeleteFunc(all[id], func(path, _ string) bool { return allocated.MatchString(path) })
				r.Delete(id, metav1.DeletePropagationBackground)
			}
			return all
		}
		r.forgetRecord()
		r.Apply("c", "{podTemplate: {spec: {misspelt: 1}}}")
		refused := func() { r.expectText(fmt.Sprint(r.operator().RunOnce(t.Context())), "misspelt") }
		refused()
		before := contents()
		refused()
		if diff := cmp.Diff(before, contents()); diff != "" || len(before) < 3 {
			t.Errorf("%s: %d children (-before +from the record):\n%s", document.Source(""), len(before), diff)
		}
		r.Delete(cluster, metav1.DeletePropagationBackground)
	}
}

// allocated are the fields that the API server fills in, and our note of the claim templates, which gains its defaults.
var allocated = regexp.MustCompile(`^metadata\.(uid|resourceVersion|creationTimestamp|managedFields)|/claim-templates]$|clusterIP|[nN]odePort$`)

func TestUnderAnOlderCRDAHoldStillRepairsAndIdlesQuietly(t *testing.T) {
	t.Parallel()
	r := ownRig(t)
	r.Kubectl("", "patch", "crd", "sketchlogclusters.sketchlog.io", "--type=json", "-p",
		`[{"op": "remove", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/accepted"}]`)
	r.Apply("c", "{replicas: 2, sharding: {}}")
	r.Eventually(func() error {
		if scene.Field(r.Patch(cluster, "{status: {accepted: {spec: x}}}", "status"), ".status.accepted") != "" {
			return fmt.Errorf("the CRD still has the field")
		}
		return nil
	})
	stop := r.startSweeping()
	r.Await("c", crds.PhasePending, "RollingOut")
	r.expectHeld("{replicas: 3, sharding: {}}", "WouldStrandStreams")
	for range 2 {
		r.awaitQuiet()
		r.replace(statefulSet, metav1.DeletePropagationBackground)
		r.Expect(statefulSet, ".spec.replicas", "2")
		stop()
		stop = r.start()
	}
}

func TestTheRecordIsWrittenBeforeTheChildren(t *testing.T) {
	r := newRig(t)
	spec := func(replicas int) string {
		return fmt.Sprintf("{keepData: true, replicas: %d, %s, %s}", replicas, mesh, volume)
	}
	r.converge(spec(2))
	r.Apply("c", spec(3))
	// This run is cut off once it has scaled up.
	var scaled atomic.Bool
	r.proxy.inject(func(w http.ResponseWriter, request *http.Request) bool {
		return scaled.Swap(scaled.Load() || describe(request).writesChild()) && refuse(503)(w, request)
	})
	r.expectText(fmt.Sprint(r.operator().RunOnce(t.Context())), "injected")
	r.proxy.inject(nil)
	r.AwaitField(statefulSet, ".status.readyReplicas", "3")

	r.Delete(statefulSet, metav1.DeletePropagationBackground)
	r.Apply("c", spec(2))
	r.start()
	r.Await("c", crds.PhasePending, "WouldLoseData", "data-c-sketchlog-2")
	r.AwaitField(statefulSet, ".status.readyReplicas", "3")
}

func TestARefusedChildKeepsNoOtherFromBeingRepaired(t *testing.T) {
	t.Parallel()
	for name, answer := range map[string]func(context.Context) admissionv1.AdmissionResponse{
		"Refused":  func(context.Context) admissionv1.AdmissionResponse { return admissionv1.AdmissionResponse{} },
		"APIError": func(context.Context) admissionv1.AdmissionResponse { panic(http.ErrAbortHandler) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			var refusing atomic.Bool
			r.webhook("ingresses", "Fail", func(ctx context.Context) admissionv1.AdmissionResponse {
				if refusing.Load() {
					return answer(ctx)
				}
				return admissionv1.AdmissionResponse{Allowed: true}
			})
			r.startSweeping()
			r.ready("{}")
			refusing.Store(true)
			const published = "{ingress: {}, serviceType: NodePort}"
			r.Apply("c", published)
			r.Await("c", crds.PhaseError, name, "Ingress")
			r.replace(service, metav1.DeletePropagationBackground)
			r.Expect(service, ".spec.type", "ClusterIP")

			// The same holds if the child is refused only once it is in force.
			refusing.Store(false)
			r.AwaitReady("c")
			refusing.Store(true)
			r.Delete(ingress, metav1.DeletePropagationBackground)
			r.Await("c", crds.PhaseError, name, "Ingress")
			r.replace(deployment, metav1.DeletePropagationBackground)
		})
	}
}

// reportContainers stands in for the kubelet of a pod whose image has the tag "held".
func (r *rig) reportContainers(pod string, containers ...string) {
	r.Patch("pod/"+pod, "{status: {phase: Running, containerStatuses: ["+strings.Join(containers, ", ")+"]}}", "status")
}

func TestOnlyTheServersContainerSaysWhetherAPodHoldsEvents(t *testing.T) {
	r := newRig(t)
	r.startSweeping()
	const crashing = "{name: sidecar, state: {waiting: {reason: CrashLoopBackOff}}}"
	r.Apply("c", `{keepData: true, image: "x:held"}`)
	pod := r.anyPod()
	r.reportContainers(pod, "{name: sketchlog, started: true, state: {running: {}}}", crashing)
	r.Await("c", crds.PhaseError, "CrashLoop")

	// The hold shows beside the failure.
	const edit = `{keepData: true, image: "x:2"}`
	r.expectText(r.diff(edit).String(), "→ Pending (WouldLoseData)")
	r.Apply("c", edit)
	r.Await("c", crds.PhaseError, "CrashLoop")
	r.Expect(cluster, held+"['status', 'reason']", "True WouldLoseData")
	r.awaitEvent("Warning WouldLoseData", "streams held in memory will be lost")
	stdout, _ := r.run(0, "", r.connected("status c -n "+r.Namespace))
	r.expectText(stdout, "Error (CrashLoop)", "Held (WouldLoseData): Deployment")
	r.awaitQuiet()
	r.Expect(deployment, server+".image", "x:held")

	// As with a wrong containerPort: it runs, but has never passed its startup probe.
	r.reportContainers(pod, "{name: sketchlog, started: false, state: {running: {}}}", crashing)
	r.AwaitReady("c")
	r.Expect(cluster, held, "")
}

func TestATerminatingClaimCountsAsLost(t *testing.T) {
	r := newRig(t)
	r.startSweeping()
	const claim, upgrade = "data-c-sketchlog-0", `{keepData: true, image: "x:2", ` + volume + "}"
	r.ready("{keepData: true, " + volume + "}")
	r.Kubectl("", "delete", "pvc", claim, "--wait=false")
	r.Await("c", crds.PhasePending, "ClaimTerminating", claim)
	r.expectArgo(r.Get(cluster), "Degraded", "ClaimTerminating")
	stdout, _ := r.run(0, "", r.connected("status c -n "+r.Namespace))
	r.expectText(stdout, claim+"   Terminating", "take a backup while the pod runs")

	r.expectHeld(upgrade, "WouldLoseData", "PersistentVolumeClaim has been deleted")
	if text := r.diff(upgrade).String(); strings.Contains(text, "saved") {
		t.Errorf("diff promises a save:\n%s", text)
	}
}

func TestOnePlainServerDoesNotBecomeSeveral(t *testing.T) {
	r := newRig(t)
	r.startSweeping()
	r.ready("{keepData: true}")
	r.expectHeld("{keepData: true, replicas: 2}", "WouldLoseData", "adds pods")
	r.ready("{" + volume + "}")
	r.ready("{keepData: true, replicas: 0, " + volume + "}")
	r.expectHeld("{keepData: true, replicas: 3, "+volume+"}", "WouldLoseData", "adds pods")
	r.ready("{keepData: true, " + volume + "}")
}

func TestAHeldEditOpensNoNodePort(t *testing.T) {
	r := newRig(t)
	r.startSweeping()
	r.ready("{keepData: true}")
	r.expectHeld("{keepData: true, serviceType: NodePort, "+auth+"}", "WouldLoseData")
	r.replace(service, metav1.DeletePropagationBackground)
	r.Expect(service, ".spec.type", "ClusterIP")
}

func TestAHandEditThatHasReachedThePodsIsNotUndone(t *testing.T) {
	r := newRig(t)
	r.converge("{keepData: true}")
	r.Kubectl("", "set", "image", deployment, "sketchlog=x:2")
	r.Kubectl("", "rollout", "status", deployment)
	// This one never gets ready, but undoing it would replace the pod of the first edit.
	r.Kubectl("", "set", "image", deployment, "sketchlog=x:held")
	r.startSweeping()
	r.Await("c", crds.PhasePending, "WouldLoseData", "someone has edited it")
	r.replace(service, metav1.DeletePropagationBackground)
	r.Expect(deployment, server+".image", "x:held")
	r.ready("{}")
}

func TestPodsThatOutlastTheirStatefulSetAreTakenOverAsTheyAre(t *testing.T) {
	r := newRig(t)
	r.startSweeping()
	r.ready("{keepData: true, replicas: 2, resources: {requests: {cpu: 0.5}}, " + mesh + "}")
	r.Kubectl("", "rollout", "restart", statefulSet)
	r.Kubectl("", "rollout", "status", statefulSet)
	pods := r.Pods("c")
	r.replace(statefulSet, metav1.DeletePropagationOrphan)
	r.AwaitField(statefulSet, ".status.updatedReplicas", "2")
	if r.AwaitReady("c"); !maps.Equal(pods, r.Pods("c")) {
		t.Error("the pods restarted")
	}
}
