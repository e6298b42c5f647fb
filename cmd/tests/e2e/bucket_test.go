//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sketchlog.io/operator/cmd/internal/bucket"
	"sketchlog.io/operator/crds"
)

const wrongKey = "a-wrong-secret-key"

// startBucket starts a bucket that the pods can reach, and returns the field backup for it.
func (w *world) startBucket() (*bucket.Bucket, string) {
	needsOwnNode(w, "the bucket runs beside the tests")
	b := bucket.Start(w.TB, "10.244.0.1")
	w.setBucketSecrets(b, bucket.SecretKey)
	return b, fmt.Sprintf(`backup: {url: %q, endpoint: %q, secretName: metrics-bucket, caSecretRef: {name: ca, key: pem}, image: %q}`, bucket.URL, b.Endpoint, litestreamImage)
}

func (w *world) setBucketSecrets(b *bucket.Bucket, secretKey string) {
	w.setSecret("ca", "pem="+string(b.CA))
	w.setSecret("metrics-bucket", "AWS_ACCESS_KEY_ID="+bucket.AccessKey, "AWS_SECRET_ACCESS_KEY="+secretKey)
}

// gauge reads a series that is the same on every server.
func (w *world) gauge(cluster, name string) (value float64, err error) {
	_, rest, _ := strings.Cut(w.get(service(cluster)+"/metrics").Body, "\n"+name+" ")
	if _, err := fmt.Sscan(rest, &value); err != nil {
		return 0, fmt.Errorf("%s: %w", name, err)
	}
	return value, nil
}

// awaitCopy returns once the bucket has all that a cluster has accepted so far.
func (w *world) awaitCopy(cluster string) {
	w.Helper()
	now := float64(time.Now().UnixMilli()) / 1000
	w.Eventually(func() error {
		through, err := w.gauge(cluster, "sketchlog_backup_timestamp_seconds")
		if err == nil && through < now {
			err = fmt.Errorf("the copy is %.0f s short", now-through)
		}
		return err
	})
}

func (w *world) awaitEvent(reason, text string) {
	w.Helper()
	w.Eventually(func() error {
		events := w.Kubectl("", "get", "events", "--field-selector", "reason="+reason)
		if !strings.Contains(events, text) {
			return fmt.Errorf("no Event has %q: %s", text, events)
		}
		return nil
	})
}

func TestALostClaimComesBackFromTheBucket(t *testing.T) {
	w := newWorld(t)
	_, backup := w.startBucket()
	l := w.startManual()

	w.step("backup is turned on", func() {
		l.useDuring(func() {
			w.Patch("slc/"+manual, `{spec: {`+backup+`}}`)
			w.AwaitReady(manual)
		})
		w.awaitCopy(manual)
		w.expectText(w.succeeds("status", manual), "COPY IN THE BUCKET", " s old", "PROVEN TO RESTORE", time.Now().UTC().Format(" 2006-"))
	})
	w.step("two stores at once, each with its sidecar", func() {
		l.useDuring(func() {
			w.Kubectl("", "delete", w.store(manual), "--force", "--grace-period=0")
			w.AwaitField(w.store(manual), podReady, "True")
		})
		w.awaitCopy(manual)
	})
	w.step("the claim is deleted", func() {
		l.useDuring(func() {
			w.loseClaim(manual)
			w.AwaitReady(manual)
		})
		w.expectText(w.Kubectl("", "logs", w.store(manual), "-c", "restore"), "fetched "+bucket.URL+"/"+w.Namespace+"/"+manual+"/store")
		w.awaitEvent("Restored", "which had the events up to 2")
	})
}

func TestAStoreWithAnEmptyClaimWaitsAndSaysWhy(t *testing.T) {
	longTrial(t)
	w := newWorld(t)
	b, backup := w.startBucket()
	w.Apply("c", `{`+image+`, `+backup+`}`)
	l := w.startLedger("c", 150)

	w.step("wrong credentials", func() {
		w.setBucketSecrets(b, wrongKey)
		w.loseClaim("c")
		w.Await("c", crds.PhaseError, "BackupUnreachable", "c-store-", "refuses the credentials")
		said := w.Kubectl("", "get", "slc,events,pods", "-o", "yaml") + w.Kubectl("", "logs", w.store("c"), "-c", "restore")
		if strings.Contains(said, wrongKey) || strings.Contains(said, bucket.AccessKey) {
			t.Error("a credential is in", said)
		}
		w.setBucketSecrets(b, bucket.SecretKey)
	})
	w.step("a damaged copy", func() {
		b.Garbles.Store(true)
		w.deleteStore("c")
		w.Await("c", crds.PhaseError, "BackupDamaged", "is damaged")
		b.Garbles.Store(false)
	})
	w.step("an outage, which ends", func() {
		b.Down()
		w.deleteStore("c")
		w.Await("c", crds.PhaseError, "BackupUnreachable", "connection refused")
		b.Up()
		l.check()
	})
}

func TestReadyMeansThatTheCopyRestores(t *testing.T) {
	longTrial(t)
	w := newWorld(t)
	b, backup := w.startBucket()
	folder := b.Folder(w.Namespace + "/c")
	w.step("keys that lack a right", func() {
		b.Withhold("DeleteObject")
		w.Apply("c", `{`+image+`, `+backup+`}`)
		w.Await("c", crds.PhaseError, "BackupStale", "DeleteObject")
		w.awaitEvent("StartedEmpty", "there was no copy")
		b.OnRequest(nil)
	})
	l := w.startLedger("c", 150)
	w.step("the copy's folder is deleted under writes", func() {
		w.awaitCopy("c")
		l.useDuring(func() {
			deleted := time.Now()
			w.Must(os.RemoveAll(folder))
			w.Eventually(func() error {
				proven, err := w.gauge("c", "sketchlog_backup_proven_timestamp_seconds")
				if err == nil && proven < float64(deleted.Unix()+1) {
					err = errors.New("the copy has not been proven since")
				}
				return err
			})
			w.Logf("a new copy was proven after %.0f s", time.Since(deleted).Seconds())
		})
		w.awaitCopy("c")
		w.loseClaim("c")
		l.check()
	})
	w.step("a restart during an outage", func() {
		b.Down()
		l.write()
		w.deleteStore("c")
		w.Await("c", crds.PhaseError, "BackupStale")
		b.Up()
		w.AwaitReady("c")
	})
	w.step("the claim is lost while the folder is missing", func() {
		w.Kubectl("", "scale", "slc/c", "--replicas=0")
		w.AwaitReady("c")
		w.Eventually(func() error {
			if len(w.stores("c")) > 0 {
				return errors.New("the store still runs")
			}
			return nil
		})
		w.Must(os.Rename(folder, folder+"-aside"))
		w.Kubectl("", "delete", claimOf("c"))
		w.Kubectl("", "scale", "slc/c", "--replicas=1")
		w.Await("c", crds.PhaseError, "ClaimLost")
		w.Must(os.Rename(folder+"-aside", folder))
		w.deleteStore("c")
		l.check()
	})
}

func TestABadDeleteIsUndoneFromAPointInTime(t *testing.T) {
	longTrial(t)
	w := newWorld(t)
	_, backup := w.startBucket()
	w.Apply("c", `{`+image+`, `+backup+`}`)
	l := w.startLedger("c", 200)
	want := l.check()
	w.awaitCopy("c")
	before := time.Now().UTC().Format(time.RFC3339Nano)
	for i := range 50 {
		w.expect(w.send("DELETE", l.Streams[i].URL(service("c"), i, ""), ""), 204)
	}
	w.awaitCopy("c")

	w.step("the steps of docs/data.md", func() {
		l.WriteTo(service("c"), 60) // the other streams keep what they have had since
		file := filepath.Join(t.TempDir(), "backup")
		w.expectText(w.succeeds("backup", "c", "-o", file, "--at", "latest"), ": 150 streams")
		w.refused("no copy at", "backup", "c", "-o", file, "--at", "2020-01-01T00:00:00Z")
		w.expectText(w.succeeds("backup", "c", "-o", file, "--at", before), ": 200 streams")
		w.expectText(w.succeeds("restore", "c", "-f", file, "--only", "team-a", "--dry-run"), "17 streams would be restored, 50 already there")
		w.expectText(w.succeeds("restore", "c", "-f", file, "--only", "team-a"), "17 streams restored")
		w.expectText(w.succeeds("restore", "c", "-f", file), "33 streams restored, 167 already there")
		l.check()
	})
	w.step("a second cluster from that time", func() {
		w.Apply("old", `{`+image+`, `+backup+`, restoreFrom: {cluster: c, time: "2020-01-01T00:00:00Z"}}`)
		w.Await("old", crds.PhaseError, "BackupMissing", "no copy from before 2020")
		spec := `{` + image + `, ` + backup + `, restoreFrom: {cluster: c, time: "` + before + `"}}`
		w.Apply("old", spec)
		w.AwaitReady("old")
		for i, answer := range want {
			w.expect(w.get(l.Streams[i].URL(service("old"), i, "/metrics")), 200, fmt.Sprintf(`"total_events":%d,`, answer.Total))
		}
		const nothing = "restores nothing"
		if warnings := w.Cluster("old").Status.Warnings; strings.Contains(fmt.Sprint(warnings), nothing) {
			t.Error(warnings)
		}

		w.Kubectl("", "delete", "slc/old", claimOf("old"), "--cascade=foreground")
		w.Apply("old", spec)
		w.expectText(fmt.Sprint(w.AwaitReady("old").Warnings), nothing)
	})
}
