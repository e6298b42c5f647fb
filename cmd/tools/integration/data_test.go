package integration

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/cmd/tools/internal/scene"
	"sketchlog.io/operator/crds"
)

func TestKeepDataHoldsWhatWouldLoseStreamsInMemory(t *testing.T) {
	r := newRig(t)
	r.startSweeping()
	r.ready("{replicas: 2}")
	pods := r.Pods("c")
	r.ready("{replicas: 2, keepData: true, serviceType: NodePort}")

	for _, change := range []string{`replicas: 2, image: "x:2"`, "replicas: 2, maxStreams: 5", "replicas: 1", "replicas: 0", "replicas: 2, " + volume, "replicas: 2, sharding: {}"} {
		r.expectHeld("{keepData: true, "+change+"}", "WouldLoseData", "Deployment", "will be lost", "set spec.keepData to false")
	}
	r.expectText(r.asReader().diff(`{keepData: true, replicas: 2, image: "x:2"}`).String(), "! held back (WouldLoseData)", "→ Pending (WouldLoseData): Deployment")
	r.run(1, r.Manifest("c", "{keepData: true}"), r.connected("diff -f -"))

	r.Apply("c", `{replicas: 2, keepData: true, serviceType: NodePort, `+volume+`}`)
	r.Await("c", crds.PhasePending, "WouldLoseData")
	r.Patch(service, "{spec: {selector: {other: pods}}}")
	r.Delete(configMap, metav1.DeletePropagationBackground)
	r.AwaitField(service, ".spec.selector.other", "")
	r.AwaitField(configMap, ".data.max_streams", "1000")
	if r.Find(peers) != nil || !maps.Equal(pods, r.Pods("c")) {
		t.Error("a part of the change was made")
	}
	r.ready(`{replicas: 2, keepData: false, ` + volume + `}`)
	r.AwaitGone(deployment)
}

func TestKeepDataLetsThroughWhatLosesNothing(t *testing.T) {
	r := newRig(t)
	r.start()
	r.Apply("c", `{keepData: true, image: "x:missing"}`)
	r.Await("c", crds.PhaseError, "ImagePullFailed")
	r.ready(`{keepData: true, image: "x:1"}`)
	pods := r.Pods("c")

	// The edit's pod never gets ready, so undoing it keeps the one that has the streams.
	r.Kubectl("", "set", "image", deployment, "sketchlog=x:held")
	r.AwaitField(deployment, server+".image", "x:1")
	r.Eventually(func() error {
		if now := r.Pods("c"); !maps.Equal(pods, now) {
			return fmt.Errorf("the pods were %v, and are %v", pods, now)
		}
		return nil
	})
	r.ready(`{keepData: true, image: "x:1", serviceType: NodePort, podTemplate: {spec: {dnsPolicy: ClusterFirst}}}`)
	if now := r.Pods("c"); !maps.Equal(pods, now) {
		t.Errorf("spelling out a default restarted the pods: %v", now)
	}
}

func TestKeepDataWithAMeshOnVolumes(t *testing.T) {
	r := newRig(t)
	r.startSweeping()
	const stored = mesh + ", " + volume
	r.expectText(fmt.Sprint(r.ready("{replicas: 3, "+stored+"}").Warnings), "until that pod gets a request", "can take 35 s")
	r.expectText(r.diff(`{replicas: 2, image: "x:2", `+stored+`}`).String(), "missing from other pods' query results until", "killed after 30 s", "stops 1 of 3 pods")
	r.expectText(r.diff("{keepData: true, replicas: 3, "+stored+"}").String(), "all stop together", "saved and loaded again\n")

	r.proxy.take()
	if status := r.ready("{keepData: true, replicas: 3, " + image + ", " + stored + "}"); len(status.Warnings) != 1 || !strings.Contains(status.Warnings[0], "without spec.storage.durable") {
		t.Error(status.Warnings)
	}
	r.expectText(fmt.Sprint(childWrites(r.proxy.take())), "DELETE pods/c-sketchlog-2 PATCH statefulsets/c-sketchlog")
	r.ready(`{keepData: true, replicas: 3, image: "x:2", ` + stored + `}`)
	if writes := fmt.Sprint(r.proxy.take()); strings.Contains(writes, http.MethodDelete) {
		t.Errorf("pods that have the time need no help: %s", writes)
	}

	r.expectHeld("{keepData: true, replicas: 2, "+stored+"}", "WouldLoseData", "stops 1 of 3 pods")
	r.expectHeld("{keepData: true, replicas: 3, "+mesh+"}", "WouldLoseData", "old storage")
	r.expectHeld("{keepData: true, replicas: 3, "+volume+"}", "WouldLoseData", "only the events of the pod that it reaches")
	r.expectHeld("{keepData: true, storage: {database: {uriSecretRef: {name: d, key: k}}}}", "WouldLoseData", "old storage")
	r.ready("{keepData: true, replicas: 0, " + stored + "}")
	r.expectHeld("{keepData: true, replicas: 2, "+stored+"}", "WouldLoseData", "data-c-sketchlog-2")
	r.expectHeld("{keepData: true, replicas: 0, "+volume+"}", "WouldLoseData", "ends the mesh")
	r.expectHeld("{keepData: true, replicas: 0}", "WouldLoseData", "old storage")
	r.Delete(cluster, metav1.DeletePropagationForeground)
	r.AwaitGone(cluster)
	r.expectHeld("{keepData: true, replicas: 2, "+stored+"}", "WouldLoseData", "data-c-sketchlog-2")

	r.expectText(fmt.Sprint(r.ready("{replicas: 2, "+stored+"}").Warnings), "no pod mounts data-c-sketchlog-2 (1Gi),")
	r.expectText(fmt.Sprint(r.ready("{"+image+"}").Warnings), "data-c-sketchlog-0 (1Gi), data-c-sketchlog-1 (1Gi), data-c-sketchlog-2")
	r.deleteClaims()
	r.AwaitField(cluster, ".status.warnings", "")
}

func (r *rig) awaitWarning(texts ...string) {
	r.Helper()
	r.Eventually(func() error {
		if have := scene.Field(r.Get(cluster), ".status.warnings[*]"); !hasAll(have, texts...) {
			return fmt.Errorf("want the warning %q, have %q", texts, have)
		}
		return nil
	})
}

func TestClaimsGrowInPlace(t *testing.T) {
	r := newRig(t)
	r.Kubectl("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: "+r.Namespace+"}, provisioner: example.com/x}", "apply", "-f", "-")
	spec := func(size string) string {
		return "{" + image + ", replicas: 2, sharding: {}, storage: {volume: {storageClassName: " + r.Namespace + ", size: " + size + "}}}"
	}
	claims := []string{"pvc/data-c-sketchlog-0", "pvc/data-c-sketchlog-1"}
	driverReports := func(size string) {
		for _, claim := range claims {
			r.Patch(claim, "{status: {phase: Bound, capacity: {storage: "+size+"}}}", "status")
		}
	}
	stop := r.startSweeping()
	r.ready(spec("1Gi"))
	driverReports("1Gi")
	pods, uid := r.Pods("c"), r.uid(statefulSet)

	r.ready(spec("2Gi"))
	r.awaitWarning("data-c-sketchlog-0 (1Gi), data-c-sketchlog-1 (1Gi) cannot grow to 2Gi", "must support resize")
	r.awaitEvent("Warning ClaimsKept")
	r.awaitQuiet()
	stop()
	r.expectText(fmt.Sprint(r.diff(spec("2Gi")).Warnings), "cannot grow to 2Gi")

	r.Kubectl("", "patch", "storageclass", r.Namespace, "-p", `{"allowVolumeExpansion": true}`)
	r.Eventually(func() error {
		if diff := r.diff(spec("2Gi")); !hasAll(diff.String(), "PersistentVolumeClaim", "storage: 1Gi → 2Gi") {
			return fmt.Errorf("%s", diff)
		}
		return nil
	})
	r.start()
	for _, claim := range claims {
		r.AwaitField(claim, ".spec.resources.requests.storage", "2Gi")
	}
	r.awaitWarning("has not finished")
	driverReports("2Gi")
	r.AwaitField(cluster, ".status.warnings", "")

	r.ready(spec("1Gi"))
	r.awaitWarning("cannot shrink to 1Gi: data-c-sketchlog-0 (2Gi), data-c-sketchlog-1 (2Gi)")
	if !maps.Equal(pods, r.Pods("c")) || uid != r.uid(statefulSet) {
		t.Error("a size restarted pods, or replaced the StatefulSet")
	}
}

func TestWithNoRightToClaimsTheOperatorIsReadyAndQuiet(t *testing.T) {
	r := newRig(t)
	r.useRole()
	r.dropRight("persistentvolumeclaims")
	r.config.HealthProbeBindAddress = r.freeAddress()
	r.startSweeping()
	r.ready("{maxStreams: 5, " + volume + "}")
	r.awaitPage(r.config.HealthProbeBindAddress, "/readyz", 200)
	r.awaitQuiet()
	if log := r.log.String(); strings.Contains(log, "level=ERROR") || strings.Contains(log, "level=WARN") {
		t.Error("it complains")
	}
	r.ready("{maxStreams: 5, storage: {volume: {size: 2Gi}}}")
	r.awaitWarning(`cannot list resource "persistentvolumeclaims"`)

	r.Apply("d", "{sharding: {}, "+volume+"}")
	r.Await("d", crds.PhaseError, "Refused", `cannot list resource "persistentvolumeclaims"`)
	r.useRole()
	r.AwaitReady("d")
	r.awaitWarning("until bound")
}

func TestDiffSaysWhatABackupChanges(t *testing.T) {
	r := newRig(t)
	r.start()
	spec := func(more string) string { return "{" + image + ", " + durable + ", keepData: true, " + more + "}" }
	backup, copies := "backup: {url: s3://b/p, secretName: s}", "s3://b/p/"+r.Namespace
	r.expectText(r.diff(spec(backup+", restoreFrom: {cluster: old}")).String(), "empty claims will be filled from "+copies+"/old")
	r.ready(spec(""))
	r.expectText(r.diff(spec(backup)).String(), "each server will be copied to "+copies+"/c", "restarts 1 pod; every accepted event is on the volume")
	r.ready(spec(backup))
	r.expectText(r.diff(spec("")).String(), "ends the backup: a lost claim will lose its streams")
	r.expectText(r.diff(spec("backup: {url: s3://other, secretName: s}")).String(), "starts new copies at s3://other/", "no longer restored from")
	restoring := r.diff(spec(backup + `, restoreFrom: {time: "2026-01-31T12:00:00Z"}`)).String()
	if r.expectText(restoring, "no stream changes", "as it was at 2026-01-31T12:00:00Z"); strings.Contains(restoring, "restarts 1") {
		t.Error(restoring)
	}

	r.Delete("pvc/data-c-sketchlog-0", metav1.DeletePropagationBackground)
	r.Await("c", crds.PhasePending, "ClaimTerminating", "restores itself from the bucket")
	r.expectText(r.diff(spec("")).String(), "held back (WouldLoseData)", "although a server has lost its claim")
	r.Patch("pod/c-sketchlog-0", `{status: {conditions: [{type: Ready, status: "False"}]}}`, "status")
	r.Eventually(func() error {
		if warnings := fmt.Sprint(r.Cluster("c").Status.Warnings); !strings.Contains(warnings, "the copy in the bucket may lack events") {
			return fmt.Errorf("the warnings are %s", warnings)
		}
		return nil
	})
}
