package integration

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/crds"
)

func TestOtherStorageIsHeldByDefault(t *testing.T) {
	r := newRig(t)
	r.startSweeping()
	r.ready("{replicas: 2}")
	pods := r.allPods()
	const edit = "{replicas: 2, maxStreams: 5, " + ephemeral + "}"
	r.expectHeld(edit, "c-store", "moves to other storage", "spec.keepData to false")
	r.expectText(r.asReader().diff(edit).String(), "! held back (WouldLoseData)", "→ Pending (WouldLoseData): Deployment")
	r.run(1, r.Manifest("c", edit), r.connected("diff -f -"))

	r.Patch(service, "{spec: {selector: {other: pods}}}")
	r.Delete(configMap, metav1.DeletePropagationBackground)
	r.AwaitField(service, ".spec.selector.other", "")
	r.AwaitField(configMap, ".data.max_streams", "1000")
	r.expectPods(pods)

	// The streams are on the claim, whether or not anything runs.
	r.ready("{replicas: 0}")
	r.expectHeld("{replicas: 0, " + ephemeral + "}")
	r.ready("{}")

	r.ready("{keepData: false, " + ephemeral + "}")
	r.Expect(store, mountedClaim, "")
}

func TestAClusterMovesToADatabaseAndBackOnlyWithConsent(t *testing.T) {
	const onDatabase = "storage: {" + database + "}"
	r := newRig(t)
	r.startSweeping()
	r.ready("{}")
	r.expectHeld("{" + onDatabase + "}")

	// Until the new servers run, the old ones need their store.
	r.Apply("c", `{keepData: false, image: "x:missing", `+onDatabase+"}")
	r.Await("c", crds.PhaseError, "ImagePullFailed")
	r.awaitSweeps()
	r.Expect(store, mountedClaim, claimName)
	r.ready("{keepData: false, " + onDatabase + "}")
	r.AwaitGone(store, "service/c-store")

	r.ready("{" + onDatabase + "}")
	r.Expect(cluster, ".status.storageUsed", "database")
	r.Expect(configMap, ".data.SKETCHLOG_EXPECTS_DATA", "true")
	r.Expect(configMap, ".data.SKETCHLOG_CLUSTER_UID", string(r.Get(cluster).GetUID()))
	r.expectHeld("{}")
	r.ready("{keepData: false}")
	r.Expect(store, mountedClaim, claimName)
}

func TestWhatWouldEmptyAnEphemeralStoreIsHeldByDefault(t *testing.T) {
	r := newRig(t)
	r.startSweeping()
	r.ready("{" + ephemeral + "}")
	pods := r.allPods()
	for _, edit := range []string{
		`image: "x:2", ` + ephemeral,
		"replicas: 0, " + ephemeral,
		"commonLabels: {a: b}, " + ephemeral,
		"serviceType: NodePort, " + ephemeral,
		"storage: {ephemeral: true, resources: {limits: {cpu: 1}}}",
		"podTemplate: {spec: {nodeSelector: {a: b}}}, " + ephemeral,
		"patches: [{kind: Deployment, name: c-store, patch: {spec: {template: {spec: {hostname: a}}}}}], " + ephemeral,
		"storage: {volume: {}}",
	} {
		r.expectHeld("{"+edit+"}", "c-store", "every stream will be lost", "spec.keepData to false")
	}
	r.expectPods(pods)
	if r.Find(claim) != nil {
		t.Error("a held edit made a claim")
	}
	r.ready("{keepData: false}")
	r.Expect(store, mountedClaim, claimName)
}

func TestKeepDataLetsThroughWhatLosesNothing(t *testing.T) {
	r := newRig(t)
	r.start()
	spec := func(fields string) string { return "{" + ephemeral + ", " + fields + "}" }
	r.Apply("c", spec(`image: "x:missing"`))
	r.Await("c", crds.PhaseError, "ImagePullFailed")
	r.ready(spec(`image: "x:1"`))
	pods := r.allPods()

	// The edit's pod never gets ready, so undoing it keeps the one that runs.
	r.Kubectl("", "set", "image", deployment, "sketchlog=x:held")
	r.AwaitField(deployment, server+".image", "x:1")
	r.Eventually(func() error {
		if now := r.allPods(); len(now) != len(pods) {
			return fmt.Errorf("the pods were %v, and are %v", pods, now)
		}
		return nil
	})
	r.ready(spec(`image: "x:1", serviceType: NodePort, podTemplate: {spec: {dnsPolicy: ClusterFirst}}, ` + anonymous))
	r.expectPods(pods)
}

func TestAStoreOnAClaimMayRestartAndStop(t *testing.T) {
	r := newRig(t)
	r.start()
	r.ready("{replicas: 3}")
	r.expectText(r.diff(`{image: "x:2"}`).String(), "! restarts the store", "no event is lost", "→ Ready")
	for _, spec := range []string{`{replicas: 1, image: "x:2"}`, "{" + auth + "}", "{" + backup + "}", "{replicas: 0}", "{replicas: 2}"} {
		r.ready(spec)
		r.Expect(cluster, held, "")
	}
}

func TestDiffSaysWhatABackupChanges(t *testing.T) {
	r := newRig(t)
	r.start()
	copies := "s3://b/p/" + r.Namespace
	r.expectText(r.diff("{"+backup+", restoreFrom: {cluster: old}}").String(), "filled from "+copies+"/old")
	r.ready("{}")
	r.expectText(r.diff("{"+backup+"}").String(), "will be copied to "+copies+"/c", "restarts the store")
	r.ready("{" + backup + "}")
	r.expectText(r.diff("{}").String(), "ends the backup: a lost claim will lose its streams")
	r.expectText(r.diff("{backup: {url: s3://other, secretName: a}}").String(), "at s3://other/", "no longer restored from")
	const retaining = "{backup: {url: s3://b/p, secretName: a, retention: %s}}"
	r.expectText(r.diff(fmt.Sprintf(retaining, "3m")).String(), "! throws history away: the copy will go back 3 minutes, and no longer 7 days")
	if longer := r.diff(fmt.Sprintf(retaining, "30d")).String(); strings.Contains(longer, "throws") {
		t.Error(longer)
	}
	restoring := r.diff("{" + backup + `, restoreFrom: {time: "2026-01-31T12:00:00Z"}}`).String()
	r.expectText(restoring, "! restores nothing from", "as it was at 2026-01-31T12:00:00Z")
	if strings.Contains(restoring, "! restarts") {
		t.Error(restoring)
	}

	r.Delete(claim, metav1.DeletePropagationBackground)
	r.Await("c", crds.PhasePending, "ClaimTerminating", "restores itself from the bucket")
	r.expectText(r.diff("{}").String(), "held back (WouldLoseData)")
	r.Patch("pod/"+r.storePod(), `{status: {conditions: [{type: Ready, status: "False"}]}}`, "status")
	r.awaitWarning("the copy in the bucket may lack events")
}
