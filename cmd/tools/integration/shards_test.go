package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"sketchlog.io/operator/cmd/tools/internal/scene"
	"sketchlog.io/operator/cmd/tools/internal/testbed"
	"sketchlog.io/operator/crds"
)

const (
	router       = "deployment/c-router"
	routerConfig = "configmap/c-router"
	volume       = "storage: {volume: {}}"
)

// expectHeld waits for a hold, and checks that diff predicts it and that no child is written.
func (r *rig) expectHeld(spec, reason string, texts ...string) {
	r.Helper()
	predicted := r.diff(spec)
	r.awaitQuiet()
	r.Apply("c", spec)
	status := r.Await("c", crds.PhasePending, reason, texts...)
	if predicted.Reason != reason || predicted.Message != status.Message || predicted.Changed() {
		r.Errorf("the status says %q, but diff said:\n%s", status.Message, predicted)
	}
	r.Expect(cluster, held+".message", status.Message)
	r.awaitSweeps()
	if writes := childWrites(r.proxy.take()); len(writes) > 0 {
		r.Errorf("while held back: %v", writes)
	}
}

func (r *rig) deleteClaims() {
	for _, claim := range r.List("pvc", "") {
		r.Patch("pvc/"+claim.GetName(), "{metadata: {finalizers: null}}") // no controller does so here
		r.Delete("pvc/"+claim.GetName(), metav1.DeletePropagationBackground)
	}
}

func TestSavedStreamsKeepTheirNumberOfShards(t *testing.T) {
	r := newRig(t)
	r.startSweeping()
	sharded := func(replicas string) string {
		return "{" + image + ", replicas: " + replicas + ", sharding: {}, " + volume + "}"
	}
	if status := r.ready(sharded("3")); status.Replicas != 3 || len(status.Warnings) > 0 {
		t.Errorf("%+v", status)
	}
	r.Expect(router, ".status.availableReplicas", "2")
	uid := r.uid(statefulSet)

	r.expectHeld(sharded("2"), "WouldStrandStreams", "data-c-sketchlog-0", "with 3 shards", "with 2 shards", "restore")
	r.expectHeld("{replicas: 3, "+volume+"}", "WouldStrandStreams", "without sharding")
	r.expectHeld("{}", "WouldStrandStreams", "StatefulSet")
	r.ready(sharded("3"))
	r.Kubectl("", "scale", cluster, "--replicas=4")
	r.Await("c", crds.PhasePending, "WouldStrandStreams", "with 4 shards")

	// Drift is repaired meanwhile.
	r.Delete(service, metav1.DeletePropagationBackground)
	r.AwaitField(service, `.spec.selector.app\.kubernetes\.io/component`, "router")

	r.ready(sharded("0"))
	r.expectHeld(sharded("2"), "WouldStrandStreams")
	r.ready(sharded("3"))
	r.Expect(statefulSet, ".metadata.uid", uid)

	r.Delete(cluster, metav1.DeletePropagationForeground)
	r.AwaitGone(cluster)
	r.expectHeld(sharded("2"), "WouldStrandStreams", "with 3 shards")
	r.expectHeld("{"+volume+"}", "WouldStrandStreams", "without sharding")
	r.deleteClaims()
	r.AwaitReady("c")

	r.expectHeld(sharded("2"), "WouldStrandStreams", "written without sharding")
	r.ready("{replicas: 0, " + volume + "}")
	r.deleteClaims()
	r.ready(sharded("2"))
	r.Expect("pvc/data-c-sketchlog-1", `.metadata.labels.sketchlog\.io/shards`, "2")
}

func TestShardsInMemoryChangeTheirNumberOnlyByWayOfZero(t *testing.T) {
	r := newRig(t)
	r.startSweeping()
	r.ready("{}")
	r.ready("{replicas: 3, sharding: {}}")
	r.AwaitGone(deployment)
	r.expectHeld("{replicas: 2, sharding: {}}", "WouldStrandStreams", "scale to 0")
	r.ready("{replicas: 0, sharding: {}}")
	r.ready("{replicas: 2, sharding: {}}")

	r.Apply("c", `{replicas: 2, sharding: {routerImage: "x:missing"}}`)
	r.Await("c", crds.PhaseError, "ImagePullFailed", "c-router-")
	r.ready("{}")
	r.AwaitGone(router, routerConfig, statefulSet, peers)
}

// installRelease stores a golden case as the first release would have left it, under the name c.
func (r *rig) installRelease(name string) {
	rename := strings.NewReplacer("namespace: default", "namespace: "+r.Namespace, ".default.svc", "."+r.Namespace+".svc", ":default/", ":"+r.Namespace+"/",
		name+"-sketchlog", "c-sketchlog", name+"-config", "c-config", name+"-peers", "c-peers", name+"-router", "c-router", "cluster: "+name, "cluster: c", "instance: "+name, "instance: c")
	r.Kubectl(rename.Replace(string(readFile(r, testbed.Path("golden/released/"+name+".yaml")))), "apply", "--server-side", "--field-manager=sketchlog-operator", "-f", "-")
	r.Kubectl("", "rollout", "status", statefulSet)
	documents, err := crds.Read([]string{testbed.Path("golden/" + name + ".input.yaml")}, crds.ReadOptions{})
	r.Must(err)
	spec, err := json.Marshal(documents[0].Cluster.Spec)
	r.Must(err)
	r.Apply("c", string(spec))
}

func TestEachShardHasAServiceForAsLongAsItRuns(t *testing.T) {
	r := newRig(t)
	expect := func(want ...string) {
		t.Helper()
		r.Eventually(func() error {
			if have := slices.Sorted(maps.Keys(r.children("app.kubernetes.io/component=shard"))); !slices.Equal(have, want) {
				return fmt.Errorf("want %v, have %v", want, have)
			}
			return nil
		})
	}
	stop := r.start()
	r.ready("{replicas: 2, sharding: {}}")
	r.Delete("service/c-shard-1", metav1.DeletePropagationBackground)
	r.AwaitField("service/c-shard-1", `.spec.selector.statefulset\.kubernetes\.io/pod-name`, "c-sketchlog-1")
	r.ready("{replicas: 0, sharding: {}}")
	expect()
	r.ready("{replicas: 3, sharding: {}}")
	expect("service/c-shard-0", "service/c-shard-1", "service/c-shard-2")

	// With no cache, and once the spec in force no longer says how many there were.
	stop()
	r.Apply("c", "{}")
	r.Eventually(func() error {
		r.Must(r.operator().RunOnce(t.Context()))
		if r.Find(router) != nil {
			return errors.New("the routers are still there")
		}
		return nil
	})
	expect()
}

func TestAnUpgradeKeepsTheOldRoutersUntilEveryShardHasItsService(t *testing.T) {
	r := newRig(t)
	r.installRelease("sharding")
	pods, config := r.Pods("c"), scene.Field(r.Get(routerConfig), ".data")
	// There is room for one more, so each passes its dry run. No controller fills in the status here.
	r.Kubectl("", "create", "quota", "few", "--hard=services=3")
	r.Kubectl("", "patch", "quota", "few", "--subresource=status", "-p", `{"status": {"hard": {"services": "3"}, "used": {"services": "2"}}}`)
	r.Eventually(func() error {
		_, err := r.Admin.Kubectl("", "-n", r.Namespace, "create", "service", "clusterip", "probe", "--tcp=1", "--dry-run=server")
		return err
	})
	r.startSweeping()
	r.Await("c", crds.PhaseError, "Refused", "c-shard-1", "quota")
	r.awaitSweeps()
	r.Expect(routerConfig, ".data", config)
	r.Expect(router, ".metadata.generation", "1")

	r.Kubectl("", "delete", "quota", "few")
	r.AwaitReady("c")
	r.expectText(scene.Field(r.Get(routerConfig), ".data"), "c-shard-1")
	if !maps.Equal(pods, r.Pods("c")) {
		t.Error("the upgrade restarted servers")
	}
}

func TestARunningMeshGetsTheGossipSettingsOnlyWhenItHasNoPods(t *testing.T) {
	r := newRig(t)
	r.installRelease("mesh")
	pods := r.Pods("c")
	r.start()
	r.expectText(strings.Join(r.AwaitReady("c").Warnings, "\n"), "default gossip settings")
	r.Expect(configMap, ".data.SKETCHLOG_SYNC_INTERVAL", "")
	if !maps.Equal(pods, r.Pods("c")) {
		t.Error("the upgrade restarted pods")
	}

	r.Kubectl("", "scale", cluster, "--replicas=0")
	r.AwaitField(configMap, ".data.SKETCHLOG_SYNC_INTERVAL", "0.5")
	r.Kubectl("", "scale", cluster, "--replicas=3")
	if status := r.AwaitReady("c"); strings.Contains(strings.Join(status.Warnings, "\n"), "gossip") {
		t.Error(status.Warnings)
	}
	r.Expect(configMap, ".data.SKETCHLOG_MAX_MESH_PAYLOAD_BYTES", "524288")
}

func (r *rig) claimsByHand(count int) {
	for ordinal := range count {
		r.Create("pvc", "admin", fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-c-sketchlog-%d, labels: {sketchlog-cluster: old}},
			spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, ordinal))
	}
}

func TestClaimsThatWereMadeByHandAreKnownByTheirNames(t *testing.T) {
	r := newRig(t)
	r.startSweeping()
	r.claimsByHand(3)
	sharded := func(replicas string) string {
		return "{replicas: " + replicas + ", sharding: {}, storage: {volume: {size: 2Gi}}}"
	}
	r.expectHeld(sharded("2"), "WouldStrandStreams", "data-c-sketchlog-2", "made by hand", "written with 3 shards")
	r.expectHeld(sharded("4"), "WouldStrandStreams", "label the claims sketchlog.io/shards=4")
	stdout, _ := r.run(0, "", r.connected("status c -n "+r.Namespace))
	r.expectText(stdout, "data-c-sketchlog-2   Pending")

	r.expectText(r.diff(sharded("3")).String(), "data-c-sketchlog-2\n", "+ metadata.labels[sketchlog.io/shards]: 3")
	r.ready(sharded("3"))
	r.AwaitField("pvc/data-c-sketchlog-2", ".metadata.labels", `{"sketchlog-cluster":"c","sketchlog.io/shards":"3","sketchlog.io/workload":"statefulset"}`)
	r.awaitWarning("data-c-sketchlog-2 (1Gi) cannot grow to 2Gi")
	r.awaitQuiet()
}

func TestClientsStayOnTheOldServersUntilARouterIsReady(t *testing.T) {
	t.Parallel()
	for name, before := range map[string]string{"one server": "{}", "a mesh": "{replicas: 2, " + mesh + "}"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.startSweeping()
			r.ready(before)
			old := r.behindService()
			const broken = `{replicas: 2, sharding: {routerImage: "x:missing"}}`
			r.expectText(r.diff(broken).String(), "! clients stay on the old servers")
			r.Apply("c", broken)
			r.Await("c", crds.PhaseError, "ImagePullFailed", "c-router-")
			r.Delete(service, metav1.DeletePropagationBackground)
			r.awaitEvent("Repaired Service")
			if r.awaitQuiet(); !maps.Equal(old, r.behindService()) {
				t.Errorf("the Service led to %v, and now to %v", old, r.behindService())
			}

			const mended = "{replicas: 2, sharding: {routerImage: x}}"
			r.ready(mended)
			r.Expect(service, `.spec.selector.app\.kubernetes\.io/component`, "router")
			r.Eventually(func() error { return r.matchesRender("c", mended) })

			// The way back is the same.
			r.Apply("c", `{image: "x:missing"}`)
			r.Await("c", crds.PhaseError, "ImagePullFailed")
			r.awaitQuiet()
			r.Expect(service, `.spec.selector.app\.kubernetes\.io/component`, "router")
			r.Expect(router, ".status.availableReplicas", "2")
		})
	}
}

// behindService returns the UID of each pod that the Service selects, by name.
func (r *rig) behindService() map[string]string {
	selector, _, _ := unstructured.NestedStringMap(r.Get(service).Object, "spec", "selector")
	pods := map[string]string{}
	for _, pod := range r.List("pod", labels.Set(selector).String()) {
		pods[pod.GetName()] = string(pod.GetUID())
	}
	return pods
}
