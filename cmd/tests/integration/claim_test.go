package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sketchlog.io/operator/cmd/internal/scene"
	"sketchlog.io/operator/crds"
)

func (r *rig) awaitWarning(texts ...string) {
	r.Helper()
	r.Eventually(func() error {
		if have := scene.Field(r.Get(cluster), ".status.warnings[*]"); !hasAll(have, texts...) {
			return fmt.Errorf("want the warning %q, have %q", texts, have)
		}
		return nil
	})
}

// trySupplyClaim makes a cluster's claim as an admin would, from a snapshot for example.
func (r *rig) trySupplyClaim(name string) (types.UID, error) {
	supplied := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data-" + name + "-sketchlog-0"}}
	supplied.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOncePod}
	supplied.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("5Gi")}
	supplied, err := r.Admin.Clientset.CoreV1().PersistentVolumeClaims(r.Namespace).Create(r.Context(), supplied, metav1.CreateOptions{})
	return supplied.UID, err
}

func (r *rig) supplyClaim() string {
	r.Helper()
	uid, err := r.trySupplyClaim("c")
	r.Must(err)
	return string(uid)
}

// loseClaim deletes the claim of c, and the pod that keeps it from going.
func (r *rig) loseClaim() {
	r.Helper()
	r.Delete(claim, metav1.DeletePropagationBackground)
	for pod := range r.StorePods("c") {
		r.Delete("pod/"+pod, metav1.DeletePropagationBackground)
	}
}

func (r *rig) awaitNewClaim(old string) {
	r.Helper()
	r.Eventually(func() error {
		if now := r.Find(claim); now == nil || string(now.GetUID()) == old {
			return fmt.Errorf("no new claim: %+v", r.Cluster("c").Status)
		}
		return nil
	})
}

func TestTheClaimOutlastsEveryEditAndTheCluster(t *testing.T) {
	r := newRig(t)
	r.start()
	r.ready("{}")
	uid := r.uid(claim)
	r.Expect(claim, ".metadata.ownerReferences", "")

	r.ready("{keepData: false, " + ephemeral + "}")
	r.Expect(store, mountedClaim, "")
	r.awaitWarning(claimName)
	r.ready("{keepData: false}")
	r.Delete(cluster, metav1.DeletePropagationForeground)
	r.AwaitGone(cluster, store)

	r.ready("{}")
	r.Expect(store, mountedClaim, claimName)
	r.Expect(claim, ".metadata['uid', 'deletionTimestamp', 'ownerReferences']", uid)
	for _, request := range r.proxy.take() {
		if request.method == http.MethodDelete && strings.Contains(request.path, "/persistentvolumeclaims") {
			t.Error(request)
		}
	}
}

func TestANewEphemeralClusterNamesTheClaimThatItDoesNotRead(t *testing.T) {
	r := newRig(t)
	r.supplyClaim()
	r.start()
	r.ready("{" + ephemeral + "}")
	r.awaitWarning("no pod mounts " + claimName)
}

func TestAnEphemeralStoreHasNoClaim(t *testing.T) {
	r := newRig(t)
	r.start()
	if status := r.ready("{" + ephemeral + "}"); status.Claim != "" || r.Find(claim) != nil {
		t.Errorf("%+v", status)
	}
	r.Expect(store, `.spec.template.spec.volumes[?(@.name=="data")].emptyDir`, "{}")
}

func TestAClaimThatWasMadeByHandIsUsedAsItIs(t *testing.T) {
	r := newRig(t)
	uid := r.supplyClaim()
	spec := scene.Field(r.Get(claim), ".spec")
	r.startSweeping()
	const other = "{storage: {volume: {storageClassName: other}}}"
	r.ready(other)
	r.awaitWarning("cannot shrink", "storage class")
	r.awaitQuiet()
	r.Expect(claim, ".metadata['uid', 'ownerReferences']", uid)
	r.Expect(claim, ".spec", spec)
	r.Expect(store, mountedClaim, claimName)
	r.Must(r.unchangedBy(other))
}

func TestTheClaimGrowsInPlace(t *testing.T) {
	r := newRig(t)
	r.Kubectl("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: "+r.Namespace+"}, provisioner: example.com/x}", "apply", "-f", "-")
	spec := func(size string) string {
		return "{storage: {volume: {storageClassName: " + r.Namespace + ", size: " + size + "}}}"
	}
	driverReports := func(size string) {
		r.Patch(claim, "{status: {phase: Bound, capacity: {storage: "+size+"}}}", "status")
	}
	stop := r.startSweeping()
	r.Apply("c", spec("1Gi"))
	r.Await("c", crds.PhasePending, "ClaimUnbound")
	driverReports("1Gi")
	r.AwaitReady("c")
	pods := r.allPods()

	r.ready(spec("2Gi"))
	r.awaitWarning(claimName+" (1Gi) cannot grow to 2Gi", "must support resize")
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
	r.AwaitField(claim, ".spec.resources.requests.storage", "2Gi")
	r.awaitWarning("has not finished")
	driverReports("2Gi")
	r.AwaitField(cluster, ".status.warnings", "")

	r.ready(spec("1Gi"))
	r.awaitWarning("cannot shrink to 1Gi", claimName+" (2Gi)")
	r.expectPods(pods)
}

// It has never had a stream, and a claim cannot change its class.
func TestAClaimThatWasNeverBoundIsMadeAgain(t *testing.T) {
	r := newRig(t)
	r.start()
	r.Apply("c", "{storage: {volume: {storageClassName: misspelt}}}")
	r.Await("c", crds.PhasePending, "ClaimUnbound", claimName, "misspelt")
	r.Apply("c", "{}")
	r.Await("c", crds.PhasePending, "ClaimUnbound")
	r.Delete(claim, metav1.DeletePropagationBackground)
	r.AwaitReady("c")
}

func TestALostClaimIsNotMadeAgainUntilSomeoneSaysSo(t *testing.T) {
	t.Parallel()
	for name, cure := range map[string]func(*rig){
		"a claim is supplied": func(r *rig) {
			uid := r.supplyClaim()
			r.AwaitReady("c")
			r.Expect(claim, ".metadata.uid", uid)
		},
		"it starts anew": func(r *rig) {
			r.ready("{keepData: false}")
			r.ready("{}")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			stop := r.startSweeping()
			r.ready("{}")
			expectLost := func() {
				t.Helper()
				r.Await("c", crds.PhaseError, "ClaimLost", claimName, "keepData")
				r.awaitSweeps()
				if r.Find(claim) != nil {
					t.Fatal("there is a new claim")
				}
			}
			r.loseClaim()
			expectLost()
			r.awaitEvent("Warning ClaimLost")
			r.expectText(r.diff("{}").String(), "→ Error", claimName)

			stop()
			r.Delete(store, metav1.DeletePropagationBackground)
			r.start()
			expectLost()
			r.Apply("c", "{"+backup+"}")
			expectLost()
			r.Expect(cluster, held+".reason", "WouldLoseData")
			r.Apply("c", "{replicas: 0}")
			r.AwaitField(deployment, ".spec.replicas", "0")
			r.Apply("c", "{replicas: 2}")
			expectLost()

			cure(r)
			r.Expect(store, ".status.readyReplicas", "1")
			r.loseClaim()
			expectLost()
		})
	}
}

func TestAClaimThatIsLostWhileNoOperatorRunsIsMissed(t *testing.T) {
	r := newRig(t)
	r.converge("{}")
	r.loseClaim()
	r.AwaitGone(claim)
	r.startSweeping()
	r.Await("c", crds.PhaseError, "ClaimLost")
	r.awaitSweeps()
	if r.Find(claim) != nil {
		t.Error("there is a new claim")
	}
}

// Only the store can tell a blank claim from one that has the streams.
func TestAStoreIsToldToExpectItsFileOnceItHasHadOne(t *testing.T) {
	r := newRig(t)
	r.start()
	const expectsFile = ".data.SKETCHLOG_EXPECTS_DATA"
	r.ready("{replicas: 0}")
	r.AwaitField(cluster, ".status.claim", claimName)
	r.Expect(configMap, expectsFile, "")

	r.ready("{}")
	r.Expect(configMap, expectsFile, "true")
	pods := r.allPods()
	r.ready("{keepData: false}")
	r.Expect(configMap, expectsFile, "")
	r.ready("{}")
	r.replace(configMap, metav1.DeletePropagationBackground)
	r.Expect(configMap, expectsFile, "true")
	r.expectPods(pods)

	r.Patch("pod/"+r.storePod(), `{status: {conditions: [{type: Ready, status: "False"}],
		containerStatuses: [{name: store, state: {terminated: {exitCode: 1, message: "ClaimLost: the claim is blank"}}}]}}`, "status")
	r.Await("c", crds.PhaseError, "ClaimLost", "the claim is blank", claimName, "keepData")
}

func TestAStoreThatTakesWritesButIsNeverReadyHasHadAFile(t *testing.T) {
	r := newRig(t)
	r.start()
	r.Apply("c", `{image: "x:held"}`)
	r.AwaitField(cluster, ".status.claim", claimName)
	r.AwaitField(store, ".status.replicas", "1")
	r.Expect(configMap, ".data.SKETCHLOG_EXPECTS_DATA", "")
	r.Patch("pod/"+r.storePod(), `{status: {phase: Running, conditions: [{type: Ready, status: "False"}],
		containerStatuses: [{name: store, started: true, state: {running: {}}}]}}`, "status")
	r.AwaitField(configMap, ".data.SKETCHLOG_EXPECTS_DATA", "true")
}

func TestWithABackupALostClaimIsMadeAgain(t *testing.T) {
	r := newRig(t)
	r.start()
	r.ready("{" + backup + "}")
	old := r.uid(claim)
	r.loseClaim()
	r.awaitNewClaim(old)
	r.awaitEvent("Warning ClaimReplaced")
	r.AwaitField("pod/"+r.storePod(), ".status.phase", "Running")
	r.AwaitReady("c")
	r.Expect(store, ".spec.template.spec.initContainers[*].name", "litestream restore backup")
}

func TestTheBucketStaysUntilANewClaimIsFilledFromIt(t *testing.T) {
	r := newRig(t)
	r.startSweeping()
	spec := func(more string) string { return "{" + storeImage("x:held") + ", " + more + "}" }
	storeStarts := func() {
		r.Patch("pod/"+r.storePod(), `{status: {phase: Running, conditions: [{type: Ready, status: "True"}],
			containerStatuses: [{name: store, ready: true, started: true, state: {running: {}}}]}}`, "status")
	}
	r.Apply("c", spec(backup))
	storeStarts()
	r.AwaitReady("c")
	old := r.uid(claim)
	r.loseClaim()
	r.awaitNewClaim(old)
	r.AwaitField(claim, ".status.phase", "Bound")

	r.expectHeld(spec(""), "leaves the copy at s3://b/p/")
	r.expectHeld(spec("backup: {url: s3://other}"), "leaves the copy at s3://b/p/")
	storeStarts()
	r.AwaitField(store, `.spec.template.spec.initContainers[?(@.name=="backup")].env[?(@.name=="SKETCHLOG_BACKUP_URL")].value`, "s3://other/"+r.Namespace+"/c")
}

func TestATerminatingClaimKeepsItsStoreRunning(t *testing.T) {
	r := newRig(t)
	r.startSweeping()
	r.ready("{}")
	pod := r.storePod()
	r.Kubectl("", "delete", "pvc", claimName, "--wait=false")
	r.Await("c", crds.PhasePending, "ClaimTerminating", claimName)
	r.expectArgo(r.Get(cluster), "Degraded", "ClaimTerminating")
	stdout, _ := r.run(0, "", r.connected("status c -n "+r.Namespace))
	r.expectText(stdout, claimName+"   Terminating", "backup")

	for _, edit := range []string{`{image: "x:2"}`, "{replicas: 0}", "{" + ephemeral + "}"} {
		r.expectHeld(edit, "c-store", "whose PersistentVolumeClaim has been deleted")
	}
	r.Apply("c", "{replicas: 2, maxStreams: 5}")
	r.Await("c", crds.PhasePending, "ClaimTerminating")
	r.AwaitField(deployment, ".status.updatedReplicas", "2")
	r.Expect("pod/"+pod, ".status.phase", "Running")

	r.Delete("pod/"+pod, metav1.DeletePropagationBackground)
	r.Await("c", crds.PhaseError, "ClaimLost")
}
