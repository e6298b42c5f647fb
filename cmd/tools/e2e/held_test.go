//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"sketchlog.io/operator/crds"
)

const heldReason = `.status.conditions[?(@.type=="Held")].reason`

func TestACrashingSidecarDoesNotHideAServersEvents(t *testing.T) {
	w := newWorld(t)
	spec := func(serverImage string, port int) string {
		return fmt.Sprintf(`{keepData: true, image: %q, containerPort: %d, %s, podTemplate: {spec: {containers: [{name: sidecar, image: %q, command: [python, -c, exit(1)],
			securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]}}}`, serverImage, port, mesh, imageA)
	}
	w.createSecret()

	// With the wrong port the server runs, but never starts to take events. So the correction is not held.
	w.Apply("c", spec(imageA, 9000))
	w.AwaitField("pod/c-sketchlog-0", `.status.containerStatuses[?(@.name=="sketchlog")].started`, "false")
	w.Await("c", crds.PhaseError, "CrashLoop", "sidecar")
	w.Apply("c", spec(imageA, 8000))
	w.AwaitField("pod/c-sketchlog-0", `.status.containerStatuses[?(@.name=="sketchlog")].started`, "true")

	l := w.newLedger(200)
	l.write(pod("c", 0))
	l.writeDuring(pod("c", 0), func() {
		w.Apply("c", spec(imageB, 8000))
		w.AwaitField("slc/c", heldReason, "WouldLoseData")
		w.Await("c", crds.PhaseError, "CrashLoop", "sidecar")
	})
	l.check(pod("c", 0))
}

func TestADeletedClaimHoldsARestartAndCanBeCured(t *testing.T) {
	longTrial(t)
	w := newWorld(t)
	spec := func(image string) string { return `{keepData: true, image: "` + image + `", ` + volume + `}` }
	w.Apply("c", spec(imageA))
	w.AwaitReady("c")
	l, file := w.newLedger(200), filepath.Join(t.TempDir(), "backup")
	l.write(service("c"))
	w.Kubectl("", "delete", "pvc", "data-c-sketchlog-0", "--wait=false")
	w.Await("c", crds.PhasePending, "ClaimTerminating")
	w.Apply("c", spec(imageB))
	w.Await("c", crds.PhasePending, "WouldLoseData", "PersistentVolumeClaim has been deleted")
	l.check(service("c"))

	// The cure of docs/status.md.
	w.operator(0, "", "backup", "c", "-o", file)
	w.Kubectl("", "delete", "pod", "c-sketchlog-0")
	w.AwaitReady("c")
	w.operator(0, "", "restore", "c", "-f", file, "--no-wait")
	l.check(service("c"))
}

func TestShardsOutlastDeletionsDuringAHoldAndClaimsWithNoLabels(t *testing.T) {
	w := newWorld(t)
	spec := func(replicas int) string {
		return fmt.Sprintf(`{replicas: %d, %s, %s, %s}`, replicas, image, sharding, volume)
	}
	w.Apply("c", spec(3))
	w.AwaitReady("c")
	l := w.newLedger(300)
	l.write(service("c"))

	w.Apply("c", spec(2))
	w.Await("c", crds.PhasePending, "WouldStrandStreams")
	w.Kubectl("", "delete", "configmap/c-config", "configmap/c-router", "statefulset/c-sketchlog", "--cascade=foreground")
	w.Kubectl("", "wait", "--for=create", "statefulset/c-sketchlog")
	w.AwaitField("statefulset/c-sketchlog", ".status.readyReplicas", "3")
	w.Expect("slc/c", heldReason, "WouldStrandStreams")
	l.check(service("c"))

	// The claims are now as if they had been made by hand from snapshots.
	w.Kubectl("", "delete", "slc", "c", "--cascade=foreground")
	w.Kubectl("", "label", "pvc", "--all", "sketchlog-cluster-", "sketchlog.io/workload-", "sketchlog.io/shards-")
	w.Apply("c", spec(2))
	w.Await("c", crds.PhasePending, "WouldStrandStreams", "made by hand")
	w.Apply("c", spec(3))
	w.AwaitReady("c")
	l.check(service("c"))

	w.Create("pvc", "admin", `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-c-sketchlog-7}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	_, stderr := w.operator(0, "", "backup", "c", "-o", filepath.Join(t.TempDir(), "backup"), "--no-wait")
	w.expectText(stderr, "lacks the streams on data-c-sketchlog-7")
}

func TestABadRouterImageLeavesTheOldServerInService(t *testing.T) {
	w := newWorld(t)
	w.Apply("c", `{`+image+`}`)
	w.AwaitReady("c")
	l := w.newLedger(200)
	l.write(service("c"))
	l.writeDuring(service("c"), func() {
		w.Apply("c", `{replicas: 2, `+image+`, sharding: {routerImage: "sketchlog.invalid/router:1"}}`)
		w.Await("c", crds.PhaseError, "ImagePullFailed", "c-router-")
		w.AwaitField("statefulset/c-sketchlog", ".status.readyReplicas", "2")
	})
	l.check(service("c"))

	w.Apply("c", `{replicas: 2, `+image+`, `+sharding+`}`)
	w.AwaitReady("c")
	w.Eventually(func() error {
		if reply := w.call(service("c")+"/health", ""); reply.Pod == "" {
			return fmt.Errorf("no shard answers: %v", reply)
		}
		return nil
	})
}
