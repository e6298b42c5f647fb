package integration

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"sketchlog.io/operator/cmd/internal/scene"
	"sketchlog.io/operator/crds"
)

// Every rig's namespace enforces the restricted level, so a pod that is there has passed it.
func TestAnEmptySpecGivesAServerAndAStoreOnAClaim(t *testing.T) {
	r := newRig(t)
	r.start()
	if status := r.ready("{}"); len(status.Warnings) > 0 || status.Replicas != 1 || status.Claim != claimName {
		t.Errorf("%+v", status)
	}
	children := r.children("")
	if diff := cmp.Diff(slices.Sorted(slices.Values(defaultChildren)), slices.Sorted(maps.Keys(children))); diff != "" {
		t.Errorf("(-want +have):\n%s", diff)
	}
	for id := range children {
		r.Expect(id, ".metadata.ownerReferences[?(@.controller==true)].uid", r.uid(cluster))
	}
	if servers, stores := r.Pods("c"), r.StorePods("c"); len(servers) != 1 || len(stores) != 1 || len(r.allPods()) != 2 {
		t.Errorf("the servers are %v, and the stores %v", servers, stores)
	}
	r.Expect(deployment, mountedClaim, "")
	r.Expect(store, mountedClaim, claimName)
	r.Expect(store, ".spec.strategy.type", "Recreate")
	r.Expect(claim, ".spec.resources.requests.storage", "1Gi")
	for _, id := range []string{service, storeService} {
		r.Expect(id, ".spec.type", "ClusterIP")
	}
}

func TestTheLongestNameWorksWithEveryChild(t *testing.T) {
	r := newRig(t)
	r.start()
	name, spec := strings.Repeat("n", 53), "{replicas: 2, "+auth+", "+backup+", "+allOptional+"}"
	r.Apply(name, spec)
	r.AwaitReady(name)
	r.Eventually(func() error { return r.matchesRender(name, spec) })
	if have := len(r.children("")); have != len(defaultChildren)+len(optionalKinds) {
		t.Errorf("%d children", have)
	}
}

// Such a quota refuses any container that lacks one of the four amounts.
func TestTheStoreFitsAQuotaOnRequestsAndLimits(t *testing.T) {
	r := newRig(t)
	r.quota("requests.cpu=1,requests.memory=1Gi,limits.cpu=4,limits.memory=4Gi")
	r.start()
	const resources = "resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {cpu: 500m, memory: 512Mi}}"
	r.ready("{replicas: 3, " + resources + "}")
	r.ready("{replicas: 3, " + resources + ", " + backup + "}")
}

func TestAStoreIsNotStoppedForAPodThatAQuotaWouldRefuse(t *testing.T) {
	r := newRig(t)
	r.quota("limits.cpu=1400m")
	r.start()
	const resources = "resources: {limits: {cpu: 200m}}"
	r.ready("{" + resources + "}")
	r.Kubectl("", "wait", "quota/limit", `--for=jsonpath={.status.used.limits\.cpu}=700m`, "--timeout=4m")
	pod := r.storePod()
	const refusal = "needs 1500m of limits.cpu, and the ResourceQuota limit has room for 1200m"
	r.expectText(r.diff("{"+resources+", "+backup+"}").String(), refusal)
	r.Apply("c", "{"+resources+", "+backup+"}")
	r.Await("c", crds.PhaseError, "Refused", refusal)
	r.Expect(store, ".metadata.generation", "1")
	if r.storePod() != pod {
		t.Error("the store was replaced")
	}

	// The old pod's share is free for the new one.
	r.Kubectl("", "patch", "quota", "limit", "-p", `{"spec": {"hard": {"limits.cpu": "1700m"}}}`)
	r.AwaitReady("c")
}

func TestDiffSaysThatTheNamespaceWouldRefuseTheStoresPod(t *testing.T) {
	r := newRig(t)
	r.Kubectl(`{apiVersion: v1, kind: LimitRange, metadata: {name: small}, spec: {limits: [{type: Container, max: {cpu: 600m}}]}}`, "create", "-f", "-")
	r.start()
	r.ready("{}")
	editor := r.asUser("edit")
	r.Eventually(func() error {
		diff := editor.diff("{" + backup + "}")
		if diff.Phase != crds.PhaseError || !hasAll(diff.String(), "! stops the store, and then no request is answered", "maximum cpu usage") {
			return errors.New(diff.String())
		}
		return nil
	})
	if diff := editor.diff("{storage: {resources: {limits: {cpu: 600m}}}}"); diff.Phase != crds.PhaseReady {
		t.Error(diff)
	}
}

func TestWhatHasFilledTheClaimIsInTheStatusAndInOneEvent(t *testing.T) {
	r := newRig(t)
	stop := r.start()
	const spec = "{" + backup + ", restoreFrom: {cluster: old}}"
	r.ready(spec)
	tell := func(source string) {
		words := fmt.Sprintf(`{"reason": "Restored", "message": "from [%s]", "source": %[1]q}`, source)
		exit := fmt.Sprintf("{name: restore, state: {terminated: {exitCode: 0, message: %q}}}", words)
		r.Patch("pod/"+r.storePod(), "{status: {initContainerStatuses: ["+exit+"]}}", "status")
		r.awaitEvent("Normal Restored", "from ["+source+"]")
		r.Expect(cluster, ".status.lastFill.source", source)
	}
	const nothing = "spec.restoreFrom: restores nothing"
	tell("")
	r.expectText(strings.Join(r.Cluster("c").Status.Warnings, " "), nothing)
	source := scene.Field(r.Get("configmap/c-config"), ".data.SKETCHLOG_RESTORE_URL")
	tell(source)
	if warnings := r.Cluster("c").Status.Warnings; strings.Contains(strings.Join(warnings, " "), nothing) {
		t.Error(warnings)
	}

	stop()
	r.start()
	r.ready(strings.Replace(spec, "{", "{replicas: 2, ", 1))
	if events := strings.Join(r.events(), "\n"); strings.Count(events, "from ["+source+"]") != 1 {
		t.Error(events)
	}
}

func TestWhatConcernsOnlyTheServersLeavesTheStoreAlone(t *testing.T) {
	t.Parallel()
	for name, storage := range map[string]string{"claim": "storage: {volume: {}}", "ephemeral": ephemeral, "backup": backup} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.start()
			r.ready("{" + storage + "}")
			pod := r.storePod()
			for _, edit := range []string{
				"replicas: 3", "resources: {limits: {memory: 1Gi}}", "maxStreams: 5", "alpha: 0.05", "sketchType: hll", "retentionDays: 30", "containerPort: 8080",
				"podTemplate: {spec: {containers: [{name: sketchlog, env: [{name: A, value: a}]}]}}",
			} {
				r.ready("{" + storage + ", " + edit + "}")
				if generation := r.Get(store).GetGeneration(); generation != 1 || r.storePod() != pod {
					t.Fatalf("after %s the store has generation %d, and the pod %s for %s", edit, generation, r.storePod(), pod)
				}
			}
		})
	}
}

func TestWhatConcernsOnlyTheStoreLeavesTheServersAlone(t *testing.T) {
	r := newRig(t)
	r.start()
	r.ready("{}")
	pod := r.storePod()
	r.ready("{storage: {resources: {limits: {memory: 1Gi}}}}")
	r.Expect(store, server+".resources.limits.memory", "1Gi")
	r.Expect(deployment, ".metadata.generation", "1")
	if r.storePod() == pod {
		t.Error("the store did not restart")
	}
}

func TestAtNoReplicasTheStoreStopsAndItsClaimStays(t *testing.T) {
	r := newRig(t)
	r.start()
	r.ready("{replicas: 2}")
	uid := r.uid(claim)
	r.Kubectl("", "scale", cluster, "--replicas=0")
	r.AwaitReady("c")
	r.expectPods(nil)

	r.Kubectl("", "scale", cluster, "--replicas=2")
	r.AwaitReady("c")
	r.Expect(store, ".status.readyReplicas", "1")
	r.Expect(claim, ".metadata.uid", uid)
}

func TestAClusterIsNotReadyWithoutItsStore(t *testing.T) {
	r := newRig(t)
	r.start()
	r.Apply("c", "{"+storeImage("x:missing")+"}")
	r.Await("c", crds.PhaseError, "ImagePullFailed", "c-store-")
	r.AwaitField(cluster, ".status.readyReplicas", "1")
	r.Expect(cluster, ".status.phase", "Error")
	r.ready("{}")
}

// The store is replaced by Recreate, so an edit with which no pod can start would end all service.
func TestAnEditThatCannotStartDoesNotStopTheStore(t *testing.T) {
	t.Parallel()
	for reason, test := range map[string]struct {
		spec string
		cure func(*rig)
	}{
		"ImagePullFailed": {`{image: "x:missing"}`, func(r *rig) { r.Apply("c", `{image: "x:2"}`) }},
		"PodsRefused":     {"{podTemplate: {spec: {serviceAccountName: later}}}", func(r *rig) { r.Kubectl("", "create", "serviceaccount", "later") }},
		"SecretMissing":   {"{auth: {tokenSecretRef: {name: later, key: k}}}", func(r *rig) { r.secret("later") }},
	} {
		t.Run(reason, func(t *testing.T) {
			r := newRig(t)
			r.startSweeping()
			r.ready("{}")
			pod, template := r.storePod(), scene.Field(r.Get(store), ".spec.template")
			r.Apply("c", test.spec)
			r.Await("c", crds.PhaseError, reason, "/c-sketchlog")
			r.awaitSweeps()
			r.Expect(store, ".spec.template", template)
			r.Expect("pod/"+pod, ".status.phase", "Running")
			r.Expect(deployment, ".status.availableReplicas", "1")

			test.cure(r)
			r.AwaitReady("c")
			if r.storePod() == pod {
				t.Error("the cluster is Ready, and its store lacks the edit")
			}
		})
	}
}
