package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"sketchlog.io/operator/cmd/internal/scene"
	"sketchlog.io/operator/crds"
)

// workload is one of a cluster's two, with a spec under which only its pods are left for the test to report on.
type workload struct {
	id, container, heldSpec string
	pod                     func(*rig) string
	probeCodes              map[int]string
}

var workloads = []workload{
	{deployment, "sketchlog", "{replicas: 2, " + heldServers + "}", (*rig).anyPod, map[int]string{424: "StoreUnreachable"}},
	{store, "store", "{" + storeImage("x:held") + "}", (*rig).storePod, map[int]string{507: "CannotSave", 502: "BackupStale", 409: "BackupConflict"}},
}

// The store would follow the servers' image, if it had none of its own.
const heldServers = `podTemplate: {spec: {containers: [{name: sketchlog, image: "x:held"}, {name: store, image: "x:1"}]}}`

func storeImage(image string) string {
	return fmt.Sprintf("podTemplate: {spec: {containers: [{name: store, image: %q}]}}", image)
}

func (r *rig) expectKstatus(object *unstructured.Unstructured, want status.Status) {
	r.Helper()
	result, err := status.Compute(object)
	r.Must(err)
	if result.Status != want {
		r.Errorf("kstatus says %s, want %s: %s", result.Status, want, scene.Field(object, ".status"))
	}
}

func TestABadImageIsAnErrorUntilItIsUndone(t *testing.T) {
	r := newRig(t)
	r.Apply("c", "{replicas: 2}")
	r.expectKstatus(r.Get(cluster), status.InProgressStatus)
	stop := r.start()
	r.AwaitReady("c")
	r.expectKstatus(r.Get(cluster), status.CurrentStatus)

	stop()
	r.expectKstatus(r.Patch(cluster, `{spec: {image: "x:missing"}}`), status.InProgressStatus)
	if _, err := r.Admin.Kubectl("", "-n", r.Namespace, "wait", "--for=condition=Ready", cluster, "--timeout=0"); err == nil {
		t.Error("kubectl wait passes on the Ready of the old spec")
	}
	client, _ := r.Resource("slc")
	watcher, err := client.Watch(t.Context(), metav1.ListOptions{ResourceVersion: r.Get(cluster).GetResourceVersion()})
	r.Must(err)
	defer watcher.Stop()

	r.start()
	if now := r.Await("c", crds.PhaseError, "ImagePullFailed", "Pod "+r.Namespace+"/c-sketchlog-", "x:missing"); now.ReadyReplicas == 0 {
		t.Error("no old pod serves")
	}
	r.expectKstatus(r.Get(cluster), status.FailedStatus)
	r.awaitEvent("Warning ImagePullFailed")
	r.Patch(cluster, "{spec: {image: null}}")
	r.AwaitReady("c")

	// Not for a moment was the bad spec Ready, or the good one blamed.
	for event := range watcher.ResultChan() {
		object := event.Object.(*unstructured.Unstructured)
		state := scene.Field(object, ".status.observedGeneration") + " " + scene.Field(object, ".status.phase")
		if state == "2 Ready" || state == "3 Error" {
			t.Errorf("generation %s: %s", state, scene.Field(object, ".status.message"))
		}
		if state == "3 Ready" {
			return
		}
	}
	t.Error("the watch ended early")
}

func (r *rig) anyPod() string { return r.awaitPod(r.Pods) }

func (r *rig) storePod() string { return r.awaitPod(r.StorePods) }

func (r *rig) awaitPod(list func(cluster string) map[string]types.UID) (name string) {
	r.Helper()
	r.Eventually(func() error {
		for pod := range list("c") {
			name = max(name, pod) // the operator would by itself pick the first
		}
		if name == "" {
			return fmt.Errorf("no pod")
		}
		return nil
	})
	return name
}

func TestStatusNamesWhyPodsDoNotRun(t *testing.T) {
	t.Parallel()
	for _, workload := range workloads {
		t.Run(workload.container, func(t *testing.T) {
			r := newRig(t)
			r.quota("pods=0")
			r.start()
			r.Apply("c", workload.heldSpec)
			r.Await("c", crds.PhaseError, "PodsRefused", "Deployment", "exceeded quota")
			r.Kubectl("", "delete", "quota", "limit")
			r.Await("c", crds.PhasePending, "RollingOut")
			r.expectKstatus(r.Get(cluster), status.InProgressStatus)

			pod := workload.pod(r)
			report := func(text string) { r.Patch("pod/"+pod, "{status: "+text+"}", "status") }
			report(`{conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: Insufficient cpu}]}`)
			r.Await("c", crds.PhasePending, "Unschedulable", pod, "Insufficient cpu")
			report(`{containerStatuses: [{name: ` + workload.container + `, state: {waiting: {reason: CreateContainerConfigError, message: secret "m" not found}}}]}`)
			r.Await("c", crds.PhaseError, "SecretMissing", `secret "m" not found`)
			report(`{containerStatuses: [{name: ` + workload.container + `, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 137, reason: OOMKilled}}}]}`)
			r.Await("c", crds.PhaseError, "CrashLoop", "OOMKilled")
			for _, reason := range []string{"UnsupportedImage", "DatabaseDamaged", "EarlierRelease"} {
				report(`{containerStatuses: [{name: ` + workload.container + `, state: {terminated: {exitCode: 1, message: "` + reason + `: the cause"}}}]}`)
				r.Await("c", crds.PhaseError, reason, pod, "the cause")
			}
		})
	}
}

func TestStatusNamesWhatOnlyTheKubeletsEventsSay(t *testing.T) {
	t.Parallel()
	for _, workload := range workloads {
		t.Run(workload.container, func(t *testing.T) {
			r := newRig(t)
			r.startSweeping()
			r.Apply("c", workload.heldSpec)
			pod, clock := workload.pod(r), time.Now().Add(-time.Hour)
			tick := func() string {
				clock = clock.Add(time.Second)
				return clock.Format(time.RFC3339)
			}
			since := tick()
			// The change to the pod spares the test the wait for the next look at its Events.
			kubeletSays := func(phase, kind, reason, message string) {
				r.Create("event", "kubelet", fmt.Sprintf(`{apiVersion: v1, kind: Event, metadata: {generateName: e}, type: %s, reason: %s, message: %q,
					lastTimestamp: %q, involvedObject: {kind: Pod, namespace: %s, uid: %q}}`, kind, reason, message, tick(), r.Namespace, r.uid("pod/"+pod)))
				r.Patch("pod/"+pod, fmt.Sprintf(`{status: {phase: %s, message: %q, conditions: [{type: Ready, status: "False", lastTransitionTime: %q}]}}`,
					phase, clock, since), "status")
			}

			kubeletSays("Pending", "Warning", "FailedMount", `volume "tls" : secret "tls" not found`)
			r.Await("c", crds.PhaseError, "SecretMissing", pod, `secret "tls" not found`)
			r.awaitQuiet()
			kubeletSays("Pending", "Normal", "Pulling", "Pulling image")
			r.Await("c", crds.PhasePending, "RollingOut")
			kubeletSays("Running", "Warning", "Unhealthy", "Startup probe failed: connection refused")
			r.Await("c", crds.PhasePending, "PodNotReady", pod, "connection refused")

			kubeletSays("Running", "Normal", "Started", "Started container")
			r.awaitQuiet()
			r.Await("c", crds.PhasePending, "PodNotReady", "connection refused")

			for code, reason := range workload.probeCodes {
				kubeletSays("Running", "Warning", "Unhealthy", fmt.Sprint("Readiness probe failed: HTTP probe failed with statuscode: ", code))
				r.Await("c", crds.PhaseError, reason, pod)
			}

			since = tick() // it was ready in between, so that probe is history
			kubeletSays("Running", "Warning", "NodeNotReady", "Node is not ready")
			r.Await("c", crds.PhasePending, "RollingOut")
		})
	}
}

func TestWhatAServerLastReportedIsAWarning(t *testing.T) {
	r := newRig(t)
	stop := r.start()
	r.ready("{}")
	server := r.List("pod", "sketchlog-cluster=c")[0].GetUID()
	clock := time.Now()
	says := func(pod types.UID, notices string) {
		clock = clock.Add(time.Second)
		message := `Readiness probe warning: Probe terminated redirects, Response body: {"sketchlogCluster": "ns/c", "notices": ` + notices + "}"
		r.Create("event", "kubelet", fmt.Sprintf(`{apiVersion: v1, kind: Event, metadata: {generateName: e}, type: Warning, reason: ProbeWarning, message: %q,
			lastTimestamp: %q, involvedObject: {kind: Pod, namespace: %s, uid: %q}}`, message, clock.Format(time.RFC3339), r.Namespace, pod))
	}
	says(server, `["first"]`)
	r.AwaitField("slc/c", ".status.warnings[*]", "from a server: first")
	says("a-pod-that-has-gone", `["stale"]`)
	says(server, `["second\u001b"]`)
	r.AwaitField("slc/c", ".status.warnings[*]", `from a server: second\x1b`)
	r.AwaitReady("c")

	stop()
	r.Must(r.operator().RunOnce(r.Context()))
	r.Expect("slc/c", ".status.warnings[*]", `from a server: second\x1b`)
	says(server, "[]")
	r.start()
	r.AwaitField("slc/c", ".status.warnings[*]", "")
}

func TestARefusedReplicaSetIsNamed(t *testing.T) {
	r := newRig(t)
	r.quota("count/replicasets.apps=2")
	r.start()
	r.ready("{}")
	r.Apply("c", "{maxStreams: 5}")
	r.Await("c", crds.PhaseError, "PodsRefused", "exceeded quota")
	r.ready("{}")
}

func TestWhatOnlyTheOperatorCatchesGoesToErrorInTheSameWords(t *testing.T) {
	r := newRig(t)
	r.start()
	for _, spec := range []string{
		"{resources: {requests: {cpu: 2}, limits: {cpu: 1}}}",
		"{resources: {limits: {cpu: true}}}",
		"{podTemplate: {spec: {nodeSelektor: {}}}}",
		`{service: {labels: {a: "not a label"}}}`,
	} {
		_, offline := crds.Read([]string{"-"}, crds.ReadOptions{Stdin: strings.NewReader(r.Manifest("c", spec))})
		r.Apply("c", spec)
		if have := r.Await("c", crds.PhaseError, "InvalidSpec").Message; fmt.Sprint(offline) != "stdin:1: "+have {
			t.Errorf("offline: %v\nstatus: %s", offline, have)
		}
	}
	if left := r.children(""); len(left) > 0 {
		t.Errorf("%d objects were made", len(left))
	}
}

func TestWhatHoldsARolloutUpIsNamed(t *testing.T) {
	r := newRig(t)
	r.start()
	r.ready("{}")
	old := r.storePod()
	r.Patch("pod/"+old, "{metadata: {finalizers: [example.com/slow]}}")
	r.Apply("c", `{image: "x:2"}`)
	r.Await("c", crds.PhasePending, "PodTerminating", old+" is stuck terminating", "example.com/slow")
	if pods := r.StorePods("c"); len(pods) > 0 {
		t.Errorf("%v run beside the old store", pods)
	}
	r.Patch("pod/"+old, "{metadata: {finalizers: null}}")

	r.ready("{}")
	r.Kubectl("", "rollout", "pause", deployment)
	r.Apply("c", `{image: "x:held"}`)
	r.Await("c", crds.PhasePending, "RolloutPaused", "rollout resume")
	r.Kubectl("", "rollout", "resume", deployment)
	r.Await("c", crds.PhasePending, "RollingOut", "waiting for Pod "+r.Namespace+"/c-sketchlog-")

	r.Apply("c", "{serviceType: LoadBalancer, "+auth+"}")
	r.Await("c", crds.PhaseReady, "Available", "has no address yet")
	r.Patch(service, "{status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}}", "status")
	r.AwaitField(cluster, ".status.message", "1 of 1 replicas are available")
}
