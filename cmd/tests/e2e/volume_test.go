//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/crds"
)

func TestTheClaimOutlastsEverythingButItsDeletion(t *testing.T) {
	w := newWorld(t)
	l := w.startManual()

	w.step("keepData holds other storage", func() {
		store := w.store(manual)
		l.useDuring(func() {
			w.Patch("slc/"+manual, `{spec: {storage: {ephemeral: true}}}`)
			w.Await(manual, crds.PhasePending, "WouldLoseData", "keepData")
			w.Patch("slc/"+manual, `{spec: {storage: null}}`)
			w.AwaitReady(manual)
		})
		w.Expect(store, podReady, "True")
	})
	w.step("no replicas, and then the cluster deleted", func() {
		w.Kubectl("", "scale", "slc/"+manual, "--replicas=0")
		w.AwaitGone(append(ids(w.stores(manual)), ids(w.servers(manual))...)...)
		// Not waiting for the children: the new cluster must cope with their going.
		w.Delete("slc/"+manual, metav1.DeletePropagationBackground)
		w.Kubectl(w.example("manual.yaml"), "apply", "-f", "-")
		l.check()
	})

	file := filepath.Join(t.TempDir(), "backup")
	w.step("a deleted claim holds a restart of the store", func() {
		w.Kubectl("", "delete", claimOf(manual), "--wait=false")
		w.Await(manual, crds.PhasePending, "ClaimTerminating")
		w.Patch("slc/"+manual, `{spec: {storage: {resources: {limits: {memory: 300Mi}}}}}`)
		w.Await(manual, crds.PhasePending, "WouldLoseData")
		l.Check(service(manual))
		w.succeeds("backup", manual, "-o", file)
		w.Patch("slc/"+manual, `{spec: {storage: null}}`)
	})
	w.step("a lost claim waits, until the command in the status is run", func() {
		w.loseClaim(manual)
		message := w.Await(manual, crds.PhaseError, "ClaimLost").Message
		if w.Find(claimOf(manual)) != nil {
			t.Error("an empty claim was made unasked")
		}
		w.runCommandIn(message)
		w.awaitServing(manual)
		// The servers have these streams in their caches.
		for _, origin := range w.origins(manual) {
			w.newLedger(manual, len(l.Streams)).Check(origin)
		}
		w.succeeds("restore", manual, "-f", file)
		l.check()
	})
}

// createClaim makes a cluster's claim by hand.
func (w *world) createClaim(cluster, class string) {
	w.Create("pvc", "admin", `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-`+cluster+`-sketchlog-0},
		spec: {storageClassName: `+class+`, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
}

// writeUntilFull fills the disk until writes fail and the status says so. Once is not enough, since the store gives back the room of its log.
func (l worldLedger) writeUntilFull() {
	l.w.Helper()
	traffic := l.KeepWriting(service(l.cluster))
	l.w.Eventually(func() error {
		l.w.fillDisk(l.cluster)
		failures, status := len(traffic.SoFar().Failures), l.w.Cluster(l.cluster).Status
		if failures < 20 || status.Phase != crds.PhaseError {
			return fmt.Errorf("%d writes have failed, and the status is %s", failures, status.Message)
		}
		return nil
	})
	l.w.Await(l.cluster, crds.PhaseError, "CannotSave", "full")
	for _, failure := range traffic.Stop().Failures {
		l.w.expect(failure, http.StatusInsufficientStorage)
	}
}

func TestAFullDiskRefusesOnlyWrites(t *testing.T) {
	needsOwnNode(t, "its volumes of the class small can be filled")
	w := newWorld(t)
	w.createClaim(manual, "small")
	l := w.startManual()
	large := func(method, route, body string, status int) {
		for i := range 400 {
			w.expect(w.send(method, fmt.Sprint(service(manual), "/v1/streams/large-", i, route), body), status)
		}
	}
	large("POST", "/events", writeOf(1000), http.StatusAccepted)

	w.step("writes get 507, and reads go on", func() {
		l.writeUntilFull()
		l.Check(service(manual))
	})
	w.step("the store starts on the full disk", func() {
		w.deleteStore(manual)
		l.Check(service(manual))
		l.writeUntilFull()
	})
	w.step("DELETE makes room", func() {
		large("DELETE", "", "", http.StatusNoContent)
		l.write()
		l.check()
		w.expect(w.get(service(manual)+"/v1/streams/large-0/metrics"), http.StatusNotFound)
	})
}
