//go:build e2e

package e2e

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"sketchlog.io/operator/cmd/internal/scene"
)

func TestARestartOfTheStoreFailsNoRequest(t *testing.T) {
	w := newWorld(t)
	l := w.startManual()
	servers := ids(w.servers(manual))

	w.step("its process is killed", func() { l.useDuring(func() { w.killStore(manual) }) })
	w.step("its pod is deleted", func() { l.useDuring(func() { w.restartStore(manual) }) })
	w.step("its pod is deleted by force, so that the next one starts beside it", func() {
		l.useDuring(func() {
			w.Kubectl("", "delete", w.store(manual), "--force", "--grace-period=0")
			w.AwaitField(w.store(manual), podReady, "True")
		})
	})
	w.step("a second store is started by hand", func() {
		first := w.store(manual)
		w.Patch("slc/"+manual, `{spec: {paused: true}}`)
		w.AwaitReady(manual)
		var second string
		l.useDuring(func() {
			w.Kubectl("", "scale", "deployment/"+manual+"-store", "--replicas=2")
			second = w.awaitSecondStore(first)
		})
		w.Expect(second, podReady, "False")
		l.useDuring(func() {
			w.Kubectl("", "delete", first)
			w.Patch("slc/"+manual, `{spec: {paused: false}}`)
			w.AwaitField(w.store(manual), podReady, "True")
		})
	})

	l.check()
	w.expectNoRestarts(servers)
}

var kills = flag.Int("kills", 3, "how often a test of kills ends the store, or a server")

// A killed pod is deleted too, since the kubelet would wait ever longer before it restarts its container.
func TestKills(t *testing.T) {
	longTrial(t)
	w := newWorld(t)
	l := w.startManual()
	result := l.useDuring(func() {
		for range *kills {
			store := w.store(manual)
			w.kill(store, "store")
			w.Kubectl("", "delete", store)
			w.AwaitField(w.store(manual), podReady, "True")
		}
	})
	t.Logf("%d kills of the store: %d requests", *kills, result.Sent)

	traffic := l.KeepUsing(service(manual))
	for range *kills {
		server := ids(w.servers(manual))[0]
		w.kill(server, "sketchlog")
		w.Kubectl("", "delete", server, "--grace-period=1")
		w.awaitServers(manual, 3)
	}
	result = traffic.Stop()
	for _, failure := range result.Failures {
		w.expect(failure, 0) // only the killed server's connections
	}
	l.check()
	t.Logf("%d kills of servers: %d requests, of which %d had no answer", *kills, result.Sent, len(result.Failures))
}

// awaitSecondStore returns once a store beside the first has found the file taken.
func (w *world) awaitSecondStore(first string) (second string) {
	w.Eventually(func() error {
		others := slices.DeleteFunc(ids(w.stores(manual)), func(id string) bool { return id == first })
		if len(others) != 1 || scene.Field(w.Get(others[0]), ".status.phase") != "Running" {
			return fmt.Errorf("no second store runs: %v", others)
		}
		second = others[0]
		if w.Kubectl("", "logs", second) == "" {
			return fmt.Errorf("%s has not said that it waits", second)
		}
		return nil
	})
	w.expectText(w.Kubectl("", "logs", second), "waiting")
	return second
}

func TestARolloutOrAScaleFailsNoRequest(t *testing.T) {
	w := newWorld(t)
	w.token = "letmein" // clients send it before the servers ask for it
	l, pausing := w.startManual(), w.pausingLedger(manual)
	underLoad := func(name string, change func()) {
		t.Helper()
		w.step(name, func() { pausing.useDuring(func() { l.useDuring(change) }) })
	}
	scale := func(replicas int) {
		w.Kubectl("", "scale", "slc/"+manual, fmt.Sprint("--replicas=", replicas))
		w.awaitServers(manual, replicas)
	}

	store := w.store(manual)
	underLoad("other resources and settings", func() {
		w.rollOut(`{resources: {limits: {memory: 600Mi}}, maxStreams: 40, alpha: 0.02, sketchType: hll}`)
	})
	underLoad("more replicas, and then fewer", func() {
		scale(4)
		scale(2)
	})
	// No metrics server runs, but an autoscaler holds its bounds without one.
	underLoad("an autoscaler adds a replica, and takes it away", func() {
		autoscaler := strings.ReplaceAll(w.example("companions/hpa.yaml"), "name: metrics", "name: "+manual)
		w.Kubectl(strings.Replace(autoscaler, "minReplicas: 2", "minReplicas: 3", 1), "apply", "-f", "-")
		w.awaitServers(manual, 3)
		w.Kubectl(strings.Replace(autoscaler, "maxReplicas: 10", "maxReplicas: 2", 1), "apply", "-f", "-")
		w.awaitServers(manual, 2)
	})
	w.expectNoRestarts([]string{store})

	underLoad("a token is added", func() {
		w.setSecret("metrics", "token="+w.token)
		w.rollOut(`{auth: {` + mainToken + `}}`)
	})
	w.expect(w.sendAs("", "GET", l.Streams[0].URL(service(manual), 0, "/metrics"), ""), 401)

	underLoad("another image, which restarts the store too", func() {
		w.rollOut(`{image: "` + otherImage + `"}`)
		w.Expect(w.store(manual), ".spec.containers[0].image", otherImage)
	})
}
