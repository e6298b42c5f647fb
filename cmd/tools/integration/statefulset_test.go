package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/crds"
)

const otherClass = "{storage: {volume: {storageClassName: other}}}"

func TestAReplacementNeedsNoRoomInAQuota(t *testing.T) {
	r := newRig(t)
	r.quota("count/statefulsets.apps=1")
	r.start()
	r.ready("{" + volume + "}")
	r.ready(otherClass)
	r.Expect(statefulSet, ".spec.volumeClaimTemplates[0].spec.storageClassName", "other")
}

func TestAReplacementSurvivesACrashAndASlowCollector(t *testing.T) {
	r := newRig(t)
	r.converge("{" + volume + "}")
	r.Kubectl("", "rollout", "restart", statefulSet)
	r.Kubectl("", "rollout", "status", statefulSet)
	pods := r.Pods("c")
	r.Patch(statefulSet, "{metadata: {finalizers: [example.com/slow]}}")
	r.Apply("c", otherClass)

	// This run loses the API server while it waits, and must not claim to have finished.
	deleted := make(chan struct{})
	r.proxy.inject(func(w http.ResponseWriter, request *http.Request) bool {
		select {
		case <-deleted:
			return refuse(503)(w, request)
		default:
			if request.Method == http.MethodDelete {
				close(deleted)
			}
			return false
		}
	})
	r.expectText(fmt.Sprint(r.operator().RunOnce(t.Context())), "run again to finish")
	r.proxy.inject(nil)
	r.expectText(fmt.Sprint(r.operator().RunOnce(t.Context())), "run again to finish")

	r.start()
	r.Await("c", crds.PhasePending, "WaitingForDeletion")
	r.AwaitField(statefulSet, ".metadata.finalizers", `["example.com/slow"]`)
	r.Patch(statefulSet, "{metadata: {finalizers: null}}")
	r.AwaitReady("c")
	r.ready(strings.Replace(otherClass, "{", "{replicas: 2, ", 1))
	if now := r.Pods("c"); now["c-sketchlog-0"] != pods["c-sketchlog-0"] {
		t.Error("the pod restarted")
	}
}

// The first release carried a pod annotation over by applying it under two managers.
func TestAnAnnotationThatTheFirstReleaseCarriedOverStays(t *testing.T) {
	r := newRig(t)
	manifests, _ := r.run(0, r.Manifest("c", "{"+volume+"}"), "render -f -")
	r.Kubectl(strings.Replace(manifests, "sketchlog.io/config-hash", "restartedAt: then\n        sketchlog.io/config-hash", 1),
		"apply", "--server-side", "--field-manager=sketchlog-operator", "-f", "-")
	r.Kubectl("{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: c-sketchlog}, spec: {template: {metadata: {annotations: {restartedAt: then}}}}}",
		"apply", "--server-side", "--field-manager=sketchlog-operator-carried-over", "-f", "-")
	r.converge("{" + volume + "}")
	r.Expect(statefulSet, ".spec.template.metadata.annotations.restartedAt", "then")
}

func TestShrinkingAMeshOfPendingPodsMakesEachPodOnce(t *testing.T) {
	r := newRig(t)
	r.start()
	r.Apply("c", `{replicas: 2, image: "x:held", `+mesh+`}`)
	r.AwaitField(statefulSet, ".status.replicas", "2")
	r.Expect(statefulSet, ".spec.updateStrategy.rollingUpdate.partition", "0")
	r.ready("{replicas: 1, " + mesh + "}")
	if pods := r.Pods("c"); len(pods) != 1 {
		t.Error(pods)
	}
}

func TestWhatHoldsARolloutUpIsNamed(t *testing.T) {
	r := newRig(t)
	r.start()
	r.ready("{" + mesh + "}")
	r.Patch("pod/c-sketchlog-0", "{metadata: {finalizers: [example.com/slow]}}")
	r.Apply("c", `{image: "x:2", `+mesh+`}`)
	r.Await("c", crds.PhasePending, "PodTerminating", "c-sketchlog-0 is stuck terminating", "example.com/slow")
	r.Patch("pod/c-sketchlog-0", "{metadata: {finalizers: null}}")

	r.ready("{}")
	r.Kubectl("", "rollout", "pause", deployment)
	r.Apply("c", `{image: "x:held"}`)
	r.Await("c", crds.PhasePending, "RolloutPaused", "rollout resume")
	r.Kubectl("", "rollout", "resume", deployment)
	r.Await("c", crds.PhasePending, "RollingOut", "waiting for Pod "+r.Namespace+"/c-sketchlog-")

	r.Apply("c", "{serviceType: LoadBalancer}")
	r.Await("c", crds.PhaseReady, "Available", "has no address yet")
	r.Patch(service, "{status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}}", "status")
	r.AwaitField(cluster, ".status.message", "1 of 1 replicas are available")
}

func TestAServiceThatKeepsBeingDeletedInTheForegroundIsAConflict(t *testing.T) {
	r := newRig(t)
	r.start()
	r.ready("{}")
	for range 7 {
		uid := r.Patch(service, "{metadata: {finalizers: [example.com/slow]}}").GetUID()
		r.Delete(service, metav1.DeletePropagationForeground)
		r.Await("c", crds.PhasePending, "WaitingForDeletion")
		r.Patch(service, "{metadata: {finalizers: null}}")
		r.Eventually(func() error {
			if now := r.Find(service); now == nil || now.GetUID() == uid {
				return fmt.Errorf("not back")
			}
			return nil
		})
		r.AwaitReady("c")
	}
	r.awaitEvent("Warning FieldConflict", "Service")
}

// A StatefulSet that adopted such a pod would try for ever to give it the volume.
func TestAPodThatOutlastsItsStatefulSetIsStoppedToAddAVolume(t *testing.T) {
	r := newRig(t)
	r.converge("{" + mesh + "}")
	old := r.Pods("c")["c-sketchlog-0"]
	r.Delete(statefulSet, metav1.DeletePropagationOrphan)
	r.AwaitGone(statefulSet)

	// The edit is accepted, but does not reach the pod before keepData is turned on.
	r.proxy.inject(func(w http.ResponseWriter, request *http.Request) bool {
		return request.Method != http.MethodGet && strings.Contains(request.URL.Path, "/configmaps/") && !request.URL.Query().Has("dryRun") && refuse(503)(w, request)
	})
	r.Apply("c", "{maxStreams: 5, "+mesh+", "+volume+"}")
	r.expectText(fmt.Sprint(r.operator().RunOnce(t.Context())), "injected")
	r.expectText(r.Cluster("c").Status.Accepted.Spec, `"volume"`)
	r.proxy.inject(nil)
	r.Apply("c", "{maxStreams: 5, keepData: true, "+mesh+", "+volume+"}")
	r.start()
	r.Await("c", crds.PhasePending, "WouldLoseData", "streams held in memory")
	r.Expect("pod/c-sketchlog-0", ".metadata['uid', 'deletionTimestamp']", string(old))

	r.ready("{maxStreams: 5, " + mesh + ", " + volume + "}")
	r.Expect("pod/c-sketchlog-0", ".spec.volumes[*].persistentVolumeClaim.claimName", "data-c-sketchlog-0")
}
