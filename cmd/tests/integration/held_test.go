package integration

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

// expectHeld waits for a hold, and checks that diff predicts it and that no child is written.
func (r *rig) expectHeld(spec string, texts ...string) {
	r.Helper()
	predicted := r.diff(spec)
	r.awaitQuiet()
	r.Apply("c", spec)
	status := r.Await("c", crds.PhasePending, "WouldLoseData", texts...)
	if predicted.Reason != "WouldLoseData" || predicted.Message != status.Message || predicted.Changed() {
		r.Errorf("the status says %q, but diff said:\n%s", status.Message, predicted)
	}
	r.Expect(cluster, held+".message", status.Message)
	r.awaitSweeps()
	r.expectNoChildWrites()
}

func TestWhileAnEditIsHeldEveryChildComesBackAsItWas(t *testing.T) {
	r := newRig(t)
	const common = "commonLabels: {a: b}, " + auth + ", " + allOptional
	const before, edit = "{replicas: 3, " + common + "}", "{replicas: 2, maxStreams: 5, serviceType: NodePort, " + ephemeral + ", " + common + "}"
	stop := r.startSweeping()
	r.ready(before)
	pods := r.allPods()
	r.expectHeld(edit, "c-store")
	r.expectPods(pods)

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

	r.AwaitField(deployment, ".status.readyReplicas", "3")
	r.AwaitField(store, ".status.readyReplicas", "1")
	pods = r.allPods()
	r.expectText(r.ready(before).Accepted.Spec, `"replicas":3`)
	r.expectPods(pods)
	r.Expect(cluster, held, "")
}

func TestTheRecordIsWrittenBeforeTheChildren(t *testing.T) {
	r := newRig(t)
	r.converge("{" + ephemeral + "}")
	r.Apply("c", "{keepData: false}")
	// This run is cut off once it has moved the store to the claim.
	var moved atomic.Bool
	r.proxy.inject(func(w http.ResponseWriter, request *http.Request) bool {
		moves := describe(request).writesChild() && strings.HasSuffix(request.URL.Path, "/deployments/c-store")
		return moved.Swap(moved.Load() || moves) && refuse(503)(w, request)
	})
	r.expectText(fmt.Sprint(r.operator().RunOnce(t.Context())), "injected")
	r.proxy.inject(nil)
	r.Expect(store, mountedClaim, claimName)
	r.Kubectl("", "rollout", "status", store)

	r.Delete(store, metav1.DeletePropagationBackground)
	r.Apply("c", "{"+ephemeral+"}")
	r.start()
	r.Await("c", crds.PhasePending, "WouldLoseData")
	r.AwaitField(store, mountedClaim, claimName)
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
			const published = "{ingress: {host: NAMESPACE}, serviceType: NodePort, " + anonymous + "}"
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

func TestOnlyTheStoresContainerSaysWhetherAPodHoldsEvents(t *testing.T) {
	r := newRig(t)
	r.startSweeping()
	const crashing = "{name: sidecar, state: {waiting: {reason: CrashLoopBackOff}}}"
	r.Apply("c", "{"+ephemeral+", "+storeImage("x:held")+"}")
	pod := r.storePod()
	r.reportContainers(pod, "{name: store, started: true, state: {running: {}}}", crashing)
	r.Await("c", crds.PhaseError, "CrashLoop")

	// The hold shows beside the failure.
	const edit = "{" + ephemeral + "}"
	r.expectText(r.diff(edit).String(), "! held back (WouldLoseData)", "→ Error (WouldLoseData)", "CrashLoopBackOff")
	r.Apply("c", edit)
	r.Await("c", crds.PhaseError, "CrashLoop")
	r.Expect(cluster, held+"['status', 'reason']", "True WouldLoseData")
	r.awaitEvent("Warning WouldLoseData", "c-store")
	stdout, _ := r.run(0, "", r.connected("status c -n "+r.Namespace))
	r.expectText(stdout, "Error (CrashLoop)", "Held (WouldLoseData): Deployment")
	r.awaitQuiet()
	r.Expect(store, server+".image", "x:held")

	// It runs, but has never passed its startup probe.
	r.reportContainers(pod, "{name: store, started: false, state: {running: {}}}", crashing)
	r.AwaitReady("c")
	r.Expect(cluster, held, "")
}

func TestAHeldEditOpensNoNodePort(t *testing.T) {
	r := newRig(t)
	r.startSweeping()
	r.ready("{" + ephemeral + "}")
	r.expectHeld("{serviceType: NodePort, " + auth + ", " + ephemeral + "}")
	r.replace(service, metav1.DeletePropagationBackground)
	r.Expect(service, ".spec.type", "ClusterIP")
}

func TestAHandEditThatHasReachedAnEphemeralStoreIsNotUndone(t *testing.T) {
	r := newRig(t)
	r.converge("{" + ephemeral + "}")
	r.Kubectl("", "set", "image", store, "store=x:2")
	r.Kubectl("", "rollout", "status", store)
	r.startSweeping()
	r.Await("c", crds.PhasePending, "WouldLoseData", "someone has edited it")
	r.replace(service, metav1.DeletePropagationBackground)
	r.Expect(store, server+".image", "x:2")
	r.ready("{keepData: false, " + ephemeral + "}")
}
