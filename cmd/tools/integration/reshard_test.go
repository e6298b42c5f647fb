package integration

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/cmd/tools/internal/scene"
	"sketchlog.io/operator/crds"
)

const (
	mover     = "deployment/c-mover"
	rebalance = "sharding: {rebalance: true}"
)

func rebalancing(replicas int, more ...string) string {
	return fmt.Sprintf("{%s, %s, %s, keepData: true, replicas: %d, %s}", image, durable, rebalance, replicas, strings.Join(more, ", "))
}

// movers returns the pods that have been told to move the streams, and have not finished, with the number that each is to reach.
func (r *rig) movers(name string) map[string]int {
	goals := map[string]int{}
	for _, pod := range r.List("pod", "app.kubernetes.io/component=mover,app.kubernetes.io/instance="+name) {
		command := strings.Fields(scene.Field(&pod, ".spec.containers[0].command[*]"))
		if len(command) > 2 && scene.Field(&pod, ".status.phase") != "Running" {
			goals[pod.GetName()], _ = strconv.Atoi(command[2])
		}
	}
	return goals
}

const podIsReady = `{status: {phase: Running, conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-01T00:00:00Z"}]}}`

func (r *rig) awaitMover(goal int) (pod string) {
	r.Helper()
	r.Eventually(func() error {
		for name, have := range r.movers("c") {
			if pod = "pod/" + name; have == goal {
				return nil
			}
		}
		return fmt.Errorf("no mover has been told to reach %d: %+v", goal, r.Cluster("c").Status)
	})
	return pod
}

// finishMove does what the mover does once the servers have moved the streams.
func (r *rig) finishMove(goal int) {
	r.Helper()
	r.Patch(r.awaitMover(goal), podIsReady, "status")
}

func (r *rig) expectShardsLabels(want ...string) {
	r.Helper()
	var have []string
	for _, claim := range r.List("pvc", "") {
		have = append(have, claim.GetLabels()["sketchlog.io/shards"])
	}
	if fmt.Sprintf("%q", have) != fmt.Sprintf("%q", want) {
		r.Errorf("the claims are labelled %q, not %q", have, want)
	}
}

func TestAMoveTakesItsStepsInOrder(t *testing.T) {
	r := newRig(t)
	stop := r.start()
	r.ready(rebalancing(2))
	pods, address := r.Pods("c"), scene.Field(r.Get(service), ".spec.clusterIP")

	predicted := r.asReader().diff(rebalancing(3))
	r.expectText(predicted.String(), "reshards from 2 to 3 shards", "will wait", "spec.replicas", "sketchlog.io/shards")
	if strings.Contains(predicted.String(), "restarts") || predicted.Phase != crds.PhaseReady {
		t.Error(predicted)
	}

	r.Apply("c", rebalancing(3))
	r.awaitMover(3)
	r.Await("c", crds.PhasePending, "Resharding", "from 2 to 3 shards, step Moving")
	r.Expect(cluster, `.status.conditions[?(@.type=="Resharding")].reason`, "Moving")
	r.expectArgo(r.Get(cluster), "Progressing", "Resharding")
	r.Expect(statefulSet, ".status.readyReplicas", "3")
	r.Expect(configMap, ".data['SKETCHLOG_SHARDS', 'SKETCHLOG_OTHER_SHARDS']", "2 3")
	r.expectText(scene.Field(r.Get(routerConfig), `.data.haproxy\.cfg`), "mod(2)")
	if shown, _ := r.run(0, "", r.connected("status c -n "+r.Namespace)); strings.Contains(shown, "unwanted") || !strings.Contains(shown, "c-mover") {
		t.Error(shown)
	}

	// Another operator takes over, and finds the mover deleted.
	stop()
	r.Delete(mover, metav1.DeletePropagationForeground)
	r.AwaitGone(mover)
	r.start()
	r.finishMove(3)
	r.AwaitReady("c")
	r.Must(r.matchesRender("c", rebalancing(3)))
	r.expectShardsLabels("3", "3", "3")
	r.Expect(cluster, ".status.accepted.move", "")
	r.awaitEvent("Normal ReshardingStarted", "from 2 to 3 shards")
	r.awaitEvent("Normal ReshardingEnded", "with 3 shards")

	r.expectText(r.diff(rebalancing(1)).String(), "from 3 to 1 shard", "stops 2 of 3 pods; their claims are kept, but will hold no streams")
	r.Apply("c", rebalancing(1))
	r.awaitMover(1)
	r.Expect(statefulSet, ".spec.replicas", "3")
	r.expectShardsLabels("3", "3", "3")
	r.finishMove(1)
	r.expectText(strings.Join(r.AwaitReady("c").Warnings, ""), "can be deleted: data-c-sketchlog-1 (1Gi), data-c-sketchlog-2 (1Gi)")
	r.expectShardsLabels("1", "retired", "retired")

	r.Apply("c", rebalancing(2))
	r.awaitMover(2)
	r.expectShardsLabels("1", "1", "retired")
	r.finishMove(2)
	r.AwaitReady("c")
	r.expectShardsLabels("2", "2", "retired")
	r.Expect("pod/c-sketchlog-0", ".metadata.uid", string(pods["c-sketchlog-0"]))
	r.Expect(service, ".spec.clusterIP", address)
	if events := strings.Join(r.events(), "\n"); strings.Contains(events, "Warning") {
		t.Error(events)
	}
}

func TestOneServerGetsAndLosesShardingWithNoRestart(t *testing.T) {
	r := newRig(t)
	r.start()
	single := "{" + image + ", " + durable + "}"
	r.ready(single)
	pods := r.Pods("c")
	r.Apply("c", strings.Replace(rebalancing(2), "rebalance: true", "rebalance: false", 1))
	r.Await("c", crds.PhasePending, "WouldStrandStreams", "set spec.sharding.rebalance")

	mistyped := strings.Replace(rebalancing(2), "rebalance: true", `rebalance: true, routerImage: "x:missing"`, 1)
	r.Apply("c", mistyped)
	r.Await("c", crds.PhaseError, "ImagePullFailed", "c-router")
	r.Expect(service, ".spec.selector.sketchlog-cluster", "c")
	r.Expect(statefulSet, ".spec.replicas", "1")
	r.ready(single)

	r.expectText(r.diff(rebalancing(2)).String(), "reshards from one server without sharding to 2 shards")
	r.Apply("c", mistyped)
	r.Await("c", crds.PhaseError, "ImagePullFailed", "c-router")
	r.Apply("c", rebalancing(2))
	r.awaitMover(2)
	r.Expect(service, `.spec.selector.app\.kubernetes\.io/component`, "router")
	r.finishMove(2)
	r.AwaitReady("c")

	r.Apply("c", single)
	r.Await("c", crds.PhasePending, "WouldStrandStreams", "first go to 1 shard")
	r.Apply("c", rebalancing(1))
	r.finishMove(1)
	r.AwaitReady("c")
	r.ready(single)
	r.Must(r.matchesRender("c", single))
	r.expectShardsLabels("", "retired")
	if now := r.Pods("c"); !maps.Equal(pods, now) {
		t.Errorf("the pods were %v, and are %v", pods, now)
	}
}

func TestAMoveIsCancelledOrWaitedFor(t *testing.T) {
	r := newRig(t)
	r.start()
	r.ready(rebalancing(2))

	r.Kubectl("", "create", "quota", "pods", "--hard", "count/persistentvolumeclaims=2")
	r.Eventually(func() error {
		if used := r.Kubectl("", "get", "quota", "pods", "-o", "jsonpath={.status.used}"); !strings.Contains(used, "2") {
			return fmt.Errorf("the quota has not counted yet: %s", used)
		}
		return nil
	})
	r.Apply("c", rebalancing(3))
	r.Await("c", crds.PhaseError, "PodsRefused", "exceeded quota")
	r.Expect(cluster, ".status.accepted.move.step", "Starting")
	r.expectText(r.diff(rebalancing(2)).String(), "cancels the resharding from 2 to 3 shards")
	r.ready(rebalancing(2))
	r.awaitEvent("ReshardingEnded", "from 2 to 3 shards has ended, with 2 shards")
	r.Kubectl("", "delete", "quota", "pods")

	// Once a mover has been told to move, only a mover can say that the streams are back.
	r.Apply("c", rebalancing(3))
	r.awaitMover(3)
	r.Apply("c", rebalancing(2))
	r.awaitMover(2)
	r.Await("c", crds.PhasePending, "Resharding", "cancelling")
	r.Expect(statefulSet, ".spec.replicas", "3")
	r.finishMove(2)
	r.AwaitReady("c")
	r.expectShardsLabels("2", "2", "retired")

	r.Apply("c", rebalancing(3))
	r.awaitMover(3)
	later := rebalancing(4, "maxStreams: 77")
	r.expectText(r.diff(later).String(), "waits until the resharding from 2 to 3 shards has ended", "reshards from 3 to 4 shards")
	r.Apply("c", later)
	r.Await("c", crds.PhasePending, "Resharding", "from 2 to 3", "the rest of the spec waits")
	r.Expect(statefulSet, ".spec.replicas", "3")
	r.Expect(configMap, ".data.SKETCHLOG_MAX_STREAMS", "1000")
	r.finishMove(3)

	// An edit that may be the cure does not wait.
	r.stopWith(r.awaitMover(4), "mover", "ReshardingFailed: shard 3 needs 11 MiB")
	r.Await("c", crds.PhaseError, "ReshardingFailed", "shard 3 needs 11 MiB")
	r.Apply("c", rebalancing(4, "maxStreams: 88"))
	r.AwaitField(configMap, ".data.SKETCHLOG_MAX_STREAMS", "88")
	r.Delete(r.awaitMover(4), metav1.DeletePropagationBackground)
	r.finishMove(4)
	r.AwaitReady("c")
}

func TestNoStreamMovesToAClaimThatIsBeingDeleted(t *testing.T) {
	r := newRig(t)
	r.start()
	spec := func(replicas int) string { return strings.Replace(rebalancing(replicas), image, `image: "x:held"`, 1) }
	makeReady := func(component string, count int) {
		r.Eventually(func() error {
			pods := r.List("pod", "app.kubernetes.io/component="+component)
			for _, pod := range pods {
				r.Patch("pod/"+pod.GetName(), podIsReady, "status")
			}
			if len(pods) != count {
				return fmt.Errorf("%d pods of the component %s", len(pods), component)
			}
			return nil
		})
	}
	r.Apply("c", spec(1))
	makeReady("server", 1)
	r.AwaitReady("c")
	r.Apply("c", spec(2))
	makeReady("server", 2)
	r.Delete("pvc/data-c-sketchlog-1", metav1.DeletePropagationBackground)
	makeReady("mover", 1)
	r.AwaitField(mover, ".status.availableReplicas", "1")
	r.Await("c", crds.PhasePending, "ClaimTerminating")
	r.Expect(cluster, ".status.accepted.move.step", "Starting")
	r.Patch("pvc/data-c-sketchlog-1", "{metadata: {finalizers: null}}")
	r.awaitMover(2)
}

// stopWith reports a container as having ended with a message of the launcher's.
func (r *rig) stopWith(pod, container, message string) {
	r.Patch(pod, fmt.Sprintf(`{status: {containerStatuses: [{name: %s, image: x, imageID: "", ready: false, restartCount: 1, state: {terminated: {exitCode: 1, message: %q}}}]}}`,
		container, message), "status")
}

// The claims alone cannot say whether the streams had moved, so the mover must run whichever number is applied.
func TestAClusterThatWasDeletedDuringAMove(t *testing.T) {
	r := newRig(t)
	r.start()
	r.ready(rebalancing(2))
	r.Apply("c", rebalancing(3))
	r.awaitMover(3)
	r.Delete(cluster, metav1.DeletePropagationForeground)
	r.AwaitGone(cluster)

	r.Apply("c", rebalancing(2))
	r.Await("c", crds.PhasePending, "WouldLoseData", "data-c-sketchlog-2")
	r.Apply("c", rebalancing(3))
	r.awaitMover(3)
	r.Apply("c", rebalancing(2))
	r.awaitMover(2)
	r.expectShardsLabels("2", "2", "2")
	r.finishMove(2)
	r.AwaitReady("c")
	r.expectShardsLabels("2", "2", "retired")
}

func TestTheNumberThatThePodsAskForIsNotHeld(t *testing.T) {
	r := newRig(t)
	r.start()
	spec := func(replicas int) string {
		return fmt.Sprintf(`{image: "x:held", %s, sharding: {}, keepData: true, replicas: %d}`, durable, replicas)
	}
	r.Apply("c", spec(2))
	r.AwaitField(statefulSet, ".status.replicas", "2")
	r.Apply("c", spec(3))
	r.Await("c", crds.PhasePending, "WouldStrandStreams")

	r.stopWith("pod/c-sketchlog-1", "sketchlog", "WrongShard: the copy is that of shard 1 of 3, but this cluster has 2; with spec.sharding, set spec.replicas to 3")
	r.AwaitField(statefulSet, ".spec.replicas", "3")
	r.AwaitField(cluster, ".status.accepted.move", "")
	r.AwaitField(statefulSet, ".status.replicas", "3")
	r.expectShardsLabels("3", "3", "3")
	r.Apply("c", spec(4))
	r.Await("c", crds.PhaseError, "WrongShard")
	r.Expect(cluster, `.status.conditions[?(@.type=="Held")].reason`, "WouldStrandStreams")
}
