//go:build e2e

package e2e

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/cmd/internal/scene"
)

const podReady = `.status.conditions[?(@.type=="Ready")].status`

func claimOf(cluster string) string { return "pvc/data-" + cluster + "-sketchlog-0" }

// servers includes those that are stopping.
func (w *world) servers(cluster string) []unstructured.Unstructured {
	return w.List("pod", "sketchlog-cluster="+cluster)
}

// stores includes those that are stopping.
func (w *world) stores(cluster string) []unstructured.Unstructured {
	return w.List("pod", "sketchlog.io/workload=store,app.kubernetes.io/instance="+cluster)
}

// store waits until a cluster has just one store pod, and returns it as "pod/name".
func (w *world) store(cluster string) (id string) {
	w.Helper()
	w.Eventually(func() error {
		stores := w.stores(cluster)
		if len(stores) != 1 || stores[0].GetDeletionTimestamp() != nil {
			return fmt.Errorf("the stores are %v", ids(stores))
		}
		id = "pod/" + stores[0].GetName()
		return nil
	})
	return id
}

func ids(pods []unstructured.Unstructured) (all []string) {
	for _, pod := range pods {
		all = append(all, "pod/"+pod.GetName())
	}
	return all
}

// origins returns the address of each server.
func (w *world) origins(cluster string) (all []string) {
	for _, pod := range w.servers(cluster) {
		all = append(all, "http://"+scene.Field(&pod, ".status.podIP")+":8000")
	}
	return all
}

// awaitServers waits until a cluster is Ready with so many servers, and all others have gone.
func (w *world) awaitServers(cluster string, count int) {
	w.Helper()
	w.AwaitReady(cluster)
	w.Eventually(func() error {
		servers := w.servers(cluster)
		stopping := slices.ContainsFunc(servers, func(pod unstructured.Unstructured) bool { return pod.GetDeletionTimestamp() != nil })
		if len(servers) != count || stopping {
			return fmt.Errorf("want %d servers, have %v", count, ids(servers))
		}
		return nil
	})
}

// rollOut edits the spec of the manual's example, and waits until every server has been replaced.
func (w *world) rollOut(spec string) {
	w.Helper()
	old := ids(w.servers(manual))
	w.Patch("slc/"+manual, `{spec: `+spec+`}`)
	w.AwaitGone(old...)
	w.AwaitReady(manual)
}

// inStore runs a Python script beside the store.
func (w *world) inStore(cluster, script string) {
	w.Helper()
	w.Kubectl("", "exec", w.store(cluster), "-c", "store", "--", "python", "-c", script)
}

// deleteStore returns once the pod has gone.
func (w *world) deleteStore(cluster string) {
	w.Helper()
	w.Kubectl("", "delete", w.store(cluster))
}

// restartStore deletes the pod, and waits for the next one to be ready.
func (w *world) restartStore(cluster string) {
	w.Helper()
	w.deleteStore(cluster)
	w.AwaitField(w.store(cluster), podReady, "True")
}

// kill ends a container that is at work.
// Process 1 ignores SIGKILL from its own container, but not from the kernel, which sends it when a CPU limit is used up.
func (w *world) kill(pod, container string) {
	w.Helper()
	w.expectNoRestarts([]string{pod})
	// The command may end with the container.
	_, _ = admin.Kubectl("", "-n", w.Namespace, "exec", pod, "-c", container, "--", "python", "-c", "import resource; resource.prlimit(1, resource.RLIMIT_CPU, (0, 0))")
	w.AwaitField(pod, ".status.containerStatuses[0].restartCount", "1")
}

// killStore waits for the store to be ready again.
func (w *world) killStore(cluster string) {
	w.Helper()
	pod := w.store(cluster)
	w.kill(pod, "store")
	w.AwaitField(pod, ".status.containerStatuses[0]['restartCount', 'ready']", "1 true")
}

func (w *world) expectNoRestarts(pods []string) {
	w.Helper()
	for _, pod := range pods {
		w.Expect(pod, ".status.containerStatuses[0].restartCount", "0")
	}
}

// loseClaim returns once the claim and the pod that had it have gone.
func (w *world) loseClaim(cluster string) {
	w.Helper()
	uid := w.Get(claimOf(cluster)).GetUID()
	w.Kubectl("", "delete", claimOf(cluster), "--wait=false")
	w.deleteStore(cluster)
	w.Eventually(func() error {
		if claim := w.Find(claimOf(cluster)); claim != nil && claim.GetUID() == uid {
			return fmt.Errorf("%s still exists", claimOf(cluster))
		}
		return nil
	})
}

// fillDisk takes all the room that a volume of the class small has left.
func (w *world) fillDisk(cluster string) {
	w.inStore(cluster, `
import contextlib
with contextlib.suppress(OSError), open("/data/ballast", "ab", buffering=0) as ballast:
    while True:
        ballast.write(bytes(4096))`)
}

func (w *world) freeDisk(cluster string) { w.inStore(cluster, `import os; os.remove("/data/ballast")`) }

// damageStream cuts short what the store has of a stream of the namespace default.
func (w *world) damageStream(cluster, id string) {
	w.inStore(cluster, fmt.Sprintf(`
import sqlite3
with sqlite3.connect("/data/store.db", timeout=60) as db:
    assert db.execute("UPDATE slc_entries SET data = substr(data, 1, 9) WHERE name = ?", [b"default\xff" + b%q]).rowcount`, id))
}

// damageFile overwrites some pages of the store's file.
func (w *world) damageFile(cluster string) {
	w.inStore(cluster, `
import sqlite3
sqlite3.connect("/data/store.db", timeout=60).execute("PRAGMA wal_checkpoint(TRUNCATE)")
with open("/data/store.db", "r+b") as file:
    file.seek(4096)
    file.write(b"x" * 16384)`)
}
