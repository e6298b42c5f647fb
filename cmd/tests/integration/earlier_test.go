package integration

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/cmd/internal/scene"
	"sketchlog.io/operator/crds"
)

const (
	earlierLabels = "sketchlog-cluster: c, app.kubernetes.io/managed-by: sketchlog-operator, app.kubernetes.io/name: sketchlog, app.kubernetes.io/instance: c"
	statefulSet   = "statefulset/c-sketchlog"
	oldPods       = "sketchlog.io/workload in (statefulset, deployment)"
	takenIn       = `.metadata.annotations.sketchlog\.io/taken-in`
)

// earlierWorkload has what tells the servers of an earlier release: their kind, their pods' label, and where they save.
func earlierWorkload(kind string, storage crds.StorageKind, replicas int) string {
	var env, claims string
	if storage != "" {
		env = "env: [{name: SKETCHLOG_DB_URI, value: x}],"
	}
	selector := "sketchlog-cluster: c"
	if kind == "StatefulSet" {
		selector += ", sketchlog.io/workload: statefulset"
		claims = "podManagementPolicy: Parallel,"
	}
	if storage == crds.StorageVolume {
		claims += "volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}],"
	}
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: c-sketchlog, labels: {%s}, ownerReferences: [OWNER]}, spec: {replicas: %d, %s
		selector: {matchLabels: {%s}}, template: {metadata: {labels: {%[2]s, sketchlog.io/workload: %[6]s}}, spec: {
		securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}},
		containers: [{name: sketchlog, image: x, %s securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]}}}}`,
		kind, earlierLabels, replicas, claims, selector, strings.ToLower(kind), env)
}

func earlierObject(kind, name, fields string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: %s, metadata: {name: %s, labels: {%s}, ownerReferences: [OWNER]}, %s}", kind, name, earlierLabels, fields)
}

// asEarlierOperator applies objects for the cluster c.
func (r *rig) asEarlierOperator(manifests ...string) {
	owner := fmt.Sprintf("{apiVersion: %s, kind: %s, name: c, uid: %q, controller: true}", crds.APIVersion, crds.Kind, r.uid(cluster))
	text := strings.ReplaceAll("---\n"+strings.Join(manifests, "\n---\n"), "OWNER", owner)
	r.Kubectl(text, "apply", "--server-side", "--field-manager=sketchlog-operator", "-f", "-")
}

// earlierCluster returns once its pods run.
func (r *rig) earlierCluster(spec, kind string, storage crds.StorageKind, replicas int) {
	r.Apply("c", spec)
	r.asEarlierOperator(
		earlierWorkload(kind, storage, replicas),
		earlierObject("ConfigMap", "c-config", "data: {SKETCHLOG_SHARDS: '3'}"),
		earlierObject("Service", "c-sketchlog", "spec: {selector: {sketchlog-cluster: c}, ports: [{name: http, port: 8080}]}"))
	if kind == "StatefulSet" {
		r.asEarlierOperator(earlierObject("Service", "c-peers", "spec: {clusterIP: None}"), earlierObject("ConfigMap", "c-router", "data: {}"))
	}
	r.AwaitField(strings.ToLower(kind)+"/c-sketchlog", ".status.readyReplicas", fmt.Sprint(replicas))
}

func (r *rig) expectOldPods(count int) {
	r.Helper()
	have := len(r.List("pod", oldPods))
	if have != count {
		r.Fatalf("%d old pods are left, not %d", have, count)
	}
}

func TestAnEarlierClusterOnVolumesIsUpgradedStepByStep(t *testing.T) {
	r := newRig(t)
	const spec = "replicas: 3, sharding: {}, serviceType: NodePort"
	r.earlierCluster("{paused: true, "+spec+"}", "StatefulSet", crds.StorageVolume, 3)
	address := scene.Field(r.Get(service), ".spec.clusterIP")
	stop := r.startSweeping()
	r.Await("c", crds.PhasePending, "Paused", "upgrade")
	r.expectNoChildWrites()
	r.expectText(r.diff("{"+spec+"}").String(), "StatefulSet", "upgrades the cluster", "c-store", "c-reader-0, c-reader-1, c-reader-2")

	// The new servers cannot start with no token.
	r.Apply("c", "{"+spec+"}")
	r.AwaitField(service, `.spec.selector.sketchlog\.io/workload`, "statefulset")
	r.Await("c", crds.PhasePending, "Upgrading", "step 1")
	r.expectArgo(r.Get(cluster), "Progressing", "Upgrading")
	r.awaitSweeps()
	r.expectOldPods(3)
	r.Expect(service, ".spec.type", "ClusterIP")
	r.Expect(configMap, ".data['SKETCHLOG_SHARDS', 'SKETCHLOG_EARLIER_CLAIMS']", "3 1 2")

	// An old pod that restarts meanwhile does not end the wait.
	for ordinal := range 3 {
		r.replace(fmt.Sprint("pod/c-sketchlog-", ordinal), metav1.DeletePropagationBackground)
	}
	r.AwaitField(statefulSet, ".status.readyReplicas", "3")

	// A finalizer stands for a server that is still saving.
	r.Patch("pod/c-sketchlog-1", "{metadata: {finalizers: [test/saving]}}")
	r.secret("c-token")
	r.Await("c", crds.PhasePending, "Upgrading", "step 2")
	r.AwaitGone(statefulSet)
	r.Expect(service, `.spec.selector.sketchlog\.io/workload`, "servers")
	r.Expect(store, ".spec.template.spec.schedulingGates[0].name", "sketchlog.io/upgrade")
	stop()
	r.Patch("pod/c-sketchlog-1", "{metadata: {finalizers: null}}")
	r.startSweeping()

	r.expectText(fmt.Sprint(r.AwaitReady("c").Warnings), "data-c-sketchlog-1, data-c-sketchlog-2, which can be deleted")
	r.AwaitGone("service/c-peers", "configmap/c-router", "deployment/c-reader-1", "deployment/c-reader-2")
	r.Expect(service, ".spec['clusterIP', 'type', 'selector']", address+` NodePort {"sketchlog-cluster":"c"}`)
	r.Expect(service, ".spec.publishNotReadyAddresses", "")
	r.Expect(configMap, ".data['SKETCHLOG_SHARDS', 'SKETCHLOG_EARLIER_CLAIMS']", "")
	r.Expect(claim, takenIn, "true")
	r.awaitEvent("Upgrading")
	r.awaitEvent("Upgraded")
	r.awaitQuiet()

	// They are not read again.
	r.Delete(cluster, metav1.DeletePropagationForeground)
	r.AwaitGone(cluster)
	r.proxy.take()
	r.ready("{}")
	if strings.Contains(fmt.Sprint(r.proxy.take()), "c-reader") {
		t.Error("a reader was made")
	}
}

func TestAnEarlierClusterWaitsUntouchedAndSaysWhatItNeeds(t *testing.T) {
	t.Parallel()
	const withPatch = "{patches: [{kind: StatefulSet, patch: {}}]}"
	for name, test := range map[string]struct {
		kind             string
		storage          crds.StorageKind
		spec, says, cure string
	}{
		"in memory":        {"Deployment", "", "{}", "only in memory", "{keepData: false}"},
		"a mesh in memory": {"StatefulSet", "", "{}", "only in memory", "{keepData: false}"},
		"other storage":    {"StatefulSet", crds.StorageDatabase, "{}", "asks for other storage", "{storage: {" + database + "}}"},
		"a patch":          {"StatefulSet", crds.StorageVolume, withPatch, "spec.patches[0].kind", "{}"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.earlierCluster(test.spec, test.kind, test.storage, 2)
			r.startSweeping()
			if test.spec == withPatch {
				r.Await("c", crds.PhaseError, "InvalidSpec", test.says)
			} else {
				r.Await("c", crds.PhasePending, "EarlierRelease", test.says)
				r.expectArgo(r.Get(cluster), "Degraded", "EarlierRelease")
				r.expectText(r.diff(test.spec).String(), test.says)
			}
			r.awaitSweeps()
			r.expectNoChildWrites()

			r.Apply("c", test.cure)
			r.awaitUpgrade()
		})
	}
}

func TestAnEarlierClusterThatAwaitsATokenCanBeUnpublishedInstead(t *testing.T) {
	r := newRig(t)
	r.earlierCluster("{serviceType: NodePort}", "StatefulSet", crds.StorageVolume, 1)
	r.asEarlierOperator(earlierObject("Service", "c-sketchlog", "spec: {type: NodePort, selector: {sketchlog-cluster: c}, ports: [{name: http, port: 8080}]}"))
	r.start()
	r.AwaitField(store, ".status.replicas", "1")
	r.Apply("c", "{}")
	r.awaitUpgrade()
	r.Expect(service, ".spec.type", "ClusterIP")
}

func TestAnEarlierClusterServesOnUntilAQuotaHasRoomForEveryNewPod(t *testing.T) {
	r := newRig(t)
	r.earlierCluster("{replicas: 3}", "StatefulSet", crds.StorageVolume, 3)
	r.Kubectl("", "create", "quota", "q", "--hard=pods=6")
	r.Kubectl("", "wait", "quota/q", "--for=jsonpath={.status.used.pods}=3", "--timeout=4m")
	r.startSweeping()
	r.Await("c", crds.PhaseError, "PodsRefused", "quota")
	r.awaitSweeps()
	r.expectOldPods(3)
	r.Kubectl("", "patch", "quota", "q", "-p", `{"spec": {"hard": {"pods": "7"}}}`)
	r.Await("c", crds.PhasePending, "Upgrading", "until their claims are measured", "quota")
	r.expectOldPods(3)
	r.Kubectl("", "patch", "quota", "q", "-p", `{"spec": {"hard": {"pods": "10"}}}`)
	r.awaitUpgrade()
}

func TestAnEarlierClusterServesOnUntilItsFirstClaimHasRoomForAll(t *testing.T) {
	r := newRig(t)
	r.earlierCluster("{replicas: 3}", "StatefulSet", crds.StorageVolume, 3)
	r.Patch(claim, "{status: {capacity: {storage: 500Mi}}}", "status")
	r.start()
	r.Await("c", crds.PhasePending, "Upgrading", claimName+" has room", "by 108Mi")
	r.expectOldPods(3)
	r.Apply("c", "{replicas: 3, paused: true}")
	r.AwaitGone("deployment/c-reader-0", "deployment/c-reader-2")
	r.Apply("c", "{replicas: 3}")
	r.Patch(claim, "{status: {capacity: {storage: 608Mi}}}", "status")
	r.awaitUpgrade()
	r.AwaitGone("deployment/c-reader-0")
}

func TestAClusterThatWasRolledBackIsNotUpgradedAgainInSilence(t *testing.T) {
	r := newRig(t)
	r.earlierCluster("{}", "StatefulSet", crds.StorageVolume, 1)
	stop := r.start()
	r.awaitUpgrade()
	stop()
	r.earlierCluster("{}", "StatefulSet", crds.StorageVolume, 1)
	r.start()
	r.Await("c", crds.PhasePending, "EarlierRelease", "has been upgraded before")
	r.expectOldPods(1)
	r.Apply("c", "{keepData: false}")
	r.awaitUpgrade()
}

func TestAClaimThatNoEarlierPodMountsIsReadOnlyIfTheUserSaysSo(t *testing.T) {
	r := newRig(t)
	r.earlierCluster("{}", "StatefulSet", crds.StorageVolume, 2)
	r.Patch(statefulSet, "{spec: {replicas: 1}}")
	r.start()
	r.Await("c", crds.PhasePending, "EarlierRelease", "no pod mounts data-c-sketchlog-1")
	r.Kubectl("", "annotate", "pvc/data-c-sketchlog-1", "sketchlog.io/take-in=true")
	r.awaitUpgrade()
	r.Expect("pvc/data-c-sketchlog-1", takenIn, "true")
}

// awaitUpgrade returns once the cluster is Ready, and has nothing of an earlier release but claims.
func (r *rig) awaitUpgrade() {
	r.Helper()
	r.AwaitReady("c")
	r.AwaitGone("statefulset/c-sketchlog", "deployment/c-router", "service/c-peers", "service/c-shard-0")
	r.expectOldPods(0)
}

func TestClaimsWithNoPodsAreReadWhenTheClusterStarts(t *testing.T) {
	r := newRig(t)
	createClaim := func(ordinal int) {
		r.Create("pvc", "admin", fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-c-sketchlog-%d},
			spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, ordinal))
	}
	createClaim(2)
	r.start()
	r.Apply("c", "{}")
	r.Await("c", crds.PhasePending, "EarlierRelease", claimName+" is missing")
	createClaim(0)
	r.Await("c", crds.PhasePending, "EarlierRelease", "data-c-sketchlog-1 is missing")
	createClaim(1)
	r.ready("{replicas: 0}")
	r.Expect("pvc/data-c-sketchlog-2", takenIn, "")
	r.ready("{}")
	r.Expect("pvc/data-c-sketchlog-2", takenIn, "true")
}

// make soak names a checkout of the last release, with its command built.
