//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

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
		w.expectText(w.succeeds("status", manual), "COPY IN THE BUCKET", " s old")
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

	w.Apply("old", `{`+image+`, `+backup+`, restoreFrom: {cluster: c, time: "2020-01-01T00:00:00Z"}}`)
	w.Await("old", crds.PhaseError, "BackupMissing", "no copy from before 2020")
	w.Apply("old", `{`+image+`, `+backup+`, restoreFrom: {cluster: c, time: "`+before+`"}}`)
	if diff := cmp.Diff(want, l.on("old").check()); diff != "" {
		t.Error(diff)
	}

	// The steps of docs/data.md. The other streams keep what they have had since.
	l.WriteTo(service("c"), 60)
	file := filepath.Join(t.TempDir(), "backup")
	w.succeeds("backup", "old", "-o", file)
	w.expectText(w.succeeds("restore", "c", "-f", file), "50 streams restored, 150 already there")
	l.check()
}
