//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sketchlog.io/operator/cmd/internal/bucket"
	"sketchlog.io/operator/crds"
)

// onCall is a person with the runbooks, and the cluster that they look after.
type onCall struct {
	*reader
	streams worldLedger
	copies  *bucket.Bucket
	backup  string
}

func (o *onCall) writeFile(fields ...string) {
	spec := `{` + strings.Join(append(fields, image), ", ") + `}`
	o.Must(os.WriteFile(filepath.Join(o.folder, "c.yaml"), []byte(o.Manifest("c", spec)), 0o600))
}

func TestTheRunbooksAsWritten(t *testing.T) {
	longTrial(t)
	w := newWorld(t)
	o := &onCall{reader: w.newReader("docs/runbooks.md", "cluster=c", "file=c.yaml", "size=2Gi")}
	o.copies, o.backup = w.startBucket()
	o.writeFile(o.backup, "storage: {volume: {storageClassName: small}}")
	o.run(0, "kubectl apply -f c.yaml")
	o.streams = w.startLedger("c", 100)

	for _, runbook := range []struct {
		heading string
		follow  func(heading string)
	}{
		{"A full disk", o.fullDisk},
		{"A claim that cannot grow", o.claimThatCannotGrow},
		{"A lost claim", o.lostClaim},
		{"A lost namespace", o.lostNamespace},
		{"A held change", o.heldChange},
		{"A stale backup", o.staleBackup},
		{"The store is out of reach", o.storeOutOfReach},
		{"Too little memory", o.tooLittleMemory},
		{"A damaged stream", o.damagedStream},
		{"A lost claim with no bucket", o.lostClaimWithNoBucket},
	} {
		w.step(runbook.heading, func() {
			runbook.follow(runbook.heading)
			o.streams.write()
			o.streams.check()
		})
	}
	o.read("A server that is down", 1, 0, "c-sketchlog-")
	o.read("Slow commits", 1, 0, "limits")
	o.read("A cluster that is not Ready", 1, 0, o.Namespace)
	o.read("A cluster that is not Ready", 2, 0, "Ready")
	o.read("Another writer undoes the operator's work", 1, 0)
	o.read("The operator is down or failing", 1, 0, "lease")
	o.expectAllRead()
}

func TestTheRunbooksSpareAnEphemeralStoreBesideAnOldClaim(t *testing.T) {
	w := newWorld(t)
	r := w.newReader("docs/runbooks.md", "cluster=c")
	w.createClaim("c", "standard")
	w.Apply("c", "{"+image+", storage: {ephemeral: true}}")
	l := w.startLedger("c", 5)
	r.read("The store is out of reach", 3, 1)
	l.check()
}

func (o *onCall) fullDisk(heading string) {
	o.streams.writeUntilFull()
	o.read(heading, 1, 0, "CannotSave", "DISK")
	o.read(heading, 2, 0)
	// The node has no driver that grows a volume.
	o.expectText(fmt.Sprint(o.Await("c", crds.PhaseError, "CannotSave").Warnings), "grow")
	o.freeDisk("c")
	o.read(heading, 3, 0)
}

func (o *onCall) claimThatCannotGrow(heading string) {
	o.backup = strings.Replace(o.backup, bucket.URL, bucket.URL+"/next", 1)
	o.writeFile(o.backup)
	o.read(heading, 2, 1, "nothing was restored")
	o.read(heading, 1, 0)
	o.read(heading, 1, 1, "nothing was done") // a second try must keep the file
	o.read(heading, 2, 0, "100 streams restored")
}

func (o *onCall) lostClaim(heading string) {
	o.streams.useDuring(func() {
		o.Kubectl("", "delete", claimOf("c"), "--wait=false")
		o.Await("c", crds.PhasePending, "ClaimTerminating")
		o.read(heading, 1, 0, "ClaimTerminating")
		o.read("A stale backup", 3, 1, "Terminating")
		o.read("The store is out of reach", 3, 1, "Terminating")
		o.read(heading, 2, 0)
		o.read(heading, 3, 0)
		o.read(heading, 4, 0, "fetched ")
	})
}

func (o *onCall) lostNamespace(heading string) {
	o.Kubectl("", "delete", "namespace", o.Namespace)
	o.read(heading, 1, 0)
	o.setBucketSecrets(o.copies, bucket.SecretKey)
	o.read(heading, 2, 0)
	o.read(heading, 3, 0, "STREAMS")
	o.startClients()
}

func (o *onCall) heldChange(heading string) {
	o.Patch("slc/c", `{spec: {backup: null, storage: {ephemeral: true}}}`)
	o.Await("c", crds.PhasePending, "WouldLoseData")
	o.read(heading, 1, 0, "WouldLoseData")
	o.read(heading, 2, 0)
	o.Expect("slc/c", ".spec.storage.ephemeral", "")
}

func (o *onCall) staleBackup(heading string) {
	o.streams.useDuring(func() {
		o.setBucketSecrets(o.copies, wrongKey)
		o.deleteStore("c")
		o.Await("c", crds.PhaseError, "BackupStale")
		lag, err := o.gauge("c", "sketchlog_backup_lag_seconds")
		if err != nil || lag < 5 {
			o.Errorf("the alert's series says that the copy is %v s old: %v", lag, err)
		}
		o.read(heading, 1, 0, "BackupStale", "COPY IN THE BUCKET")
		o.read(heading, 2, 0, "credentials")
		o.setBucketSecrets(o.copies, bucket.SecretKey)
		o.read(heading, 3, 0)
		o.read(heading, 4, 0, " s old")
	})
	o.awaitCopy("c")
}

func (o *onCall) storeOutOfReach(heading string) {
	o.Kubectl("", "delete", "secret", "metrics-bucket")
	o.deleteStore("c")
	o.Await("c", crds.PhaseError, "SecretMissing")
	o.read(heading, 1, 0, "SecretMissing", "Cannot ask for its usage")
	o.read(heading, 2, 1, `secret "metrics-bucket" not found`) // a store that has not started has no log
	o.setBucketSecrets(o.copies, bucket.SecretKey)
	o.read(heading, 3, 0)
}

func (o *onCall) tooLittleMemory(heading string) {
	o.read(heading, 1, 0, "STREAMS")
	o.writeFile(o.backup, "maxStreams: 2000")
	o.read(heading, 2, 1, "SKETCHLOG_MAX_STREAMS")
	o.streams.useDuring(func() { o.read(heading, 3, 0) })
}

func (o *onCall) damagedStream(heading string) {
	o.post(service("c"), "broken", 3)
	o.damageStream("c", "broken")
	o.read(heading, 1, 1, "damaged", `"broken"`)
	o.expect(o.send("DELETE", service("c")+"/v1/streams/broken", ""), 204)
}

func (o *onCall) lostClaimWithNoBucket(heading string) {
	o.writeFile()
	o.run(0, "kubectl apply -f c.yaml")
	o.AwaitReady("c")
	o.run(0, "sketchlog-operator backup c -o newest.backup")
	o.loseClaim("c")
	o.Await("c", crds.PhaseError, "ClaimLost", "is gone")
	o.createClaim("c", "standard")
	o.Await("c", crds.PhaseError, "ClaimLost", "the claim is empty")
	o.read(heading, 1, 0)
	o.run(0, "sketchlog-operator restore c -f newest.backup")
}
