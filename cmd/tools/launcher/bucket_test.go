//go:build linux

package launcher

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sketchlog.io/operator/cmd/tools/internal/bucket"
	"sketchlog.io/operator/cmd/tools/internal/ledger"
)

func newBucket(t *testing.T) *bucket.Bucket {
	t.Parallel()
	installation(t, "LITESTREAM")
	return bucket.Start(t, "127.0.0.1")
}

// filled returns a pod that has stopped cleanly after writes to many streams.
func filled(t *testing.T, b *bucket.Bucket, env ...string) (*server, *ledger.Ledger) {
	s := newPod(t, b, "c", env...).boot()
	l := s.newLedger(200)
	l.Write(s.origin)
	s.shutDown()
	return s, l
}

func TestALostClaimIsRestored(t *testing.T) {
	b := newBucket(t)
	s, l := filled(t, b, fewInMemory)
	s.loseClaim()
	l.Check(s.boot().origin)

	// Neither a killed sidecar nor a killed pod leaves a gap in the copy.
	traffic := l.KeepUsing(s.origin)
	for range 2 {
		s.awaitCopy().awaitTraffic(traffic, 100)
		killAll(s.sidecar)
		s.awaitTraffic(traffic, 100)
		s.startBackup()
	}
	s.awaitCopy().crash()
	traffic.Stop()
	l.Resolve(s.boot().origin)
	l.Write(s.origin)
	s.awaitCopy().loseClaim()
	l.Check(s.boot().origin)

	// The layout is a stored format.
	if files, _ := filepath.Glob(b.Folder("ns/c/0/0000/0000000000000001-0000000000000001.ltx")); len(files) != 1 {
		t.Error("the first upload is not where it belongs")
	}
}

func TestAServerWithItsDataOutlastsAnOutage(t *testing.T) {
	b := newBucket(t)
	s := newPod(t, b, "c").boot().awaitCopy()
	l := s.newLedger(300)
	b.Down()
	l.Write(s.origin)
	s.crash()
	l.Check(s.boot().origin)
	l.Write(s.origin)
	s.awaitStatus("/ready", http.StatusBadGateway)
	s.expectText(s.call("/ready", "").Body, "not up to date", "connection refused")
	if lag := s.metric("sketchlog_backup_lag_seconds"); lag < 60 {
		t.Errorf("the lag is given as %.0f s", lag)
	}

	b.Up()
	s.awaitCopy().loseClaim()
	l.Check(s.boot().origin)
}

func TestAnEmptyClaimNeverStartsEmptyByMistake(t *testing.T) {
	b := newBucket(t)
	filled(t, b)
	const wrongKey = "a-wrong-secret-key"
	s := newPod(t, b, "c", "AWS_SECRET_ACCESS_KEY="+wrongKey)
	s.expectNoBoot("BackupUnreachable: the bucket refuses the credentials", "SignatureDoesNotMatch")
	broken := newPod(t, b, "c", "AWS_ACCESS_KEY_ID=line\nbreak")
	broken.expectNoBoot("BackupUnreachable: ")
	if logs := s.log() + broken.log(); strings.Contains(logs, wrongKey) || strings.Contains(logs, bucket.AccessKey) || strings.Contains(logs, "break") {
		t.Error("a credential is in", logs)
	}
	newPod(t, b, "c", "SKETCHLOG_BACKUP_URL=s3://no-such-bucket/ns/c").expectNoBoot("BackupUnreachable: ", "NoSuchBucket")
	newPod(t, b, "c", "SSL_CERT_FILE=").expectNoBoot("BackupUnreachable: ", "certificate")

	for shard := range 2 { // one has a copy, and one has none
		newPod(t, b, "c", fmt.Sprint("SKETCHLOG_SHARD=c-", shard), "SKETCHLOG_SHARDS=2").expectNoBoot("WrongShard: ", "set spec.replicas to 1")
	}
	b.Garbles.Store(true)
	newPod(t, b, "c").expectNoBoot("BackupDamaged: ")
	b.Down()
	newPod(t, b, "c").expectNoBoot("BackupUnreachable: ", "connection refused")
}

func TestACopyWithAGapIsDamaged(t *testing.T) {
	b := newBucket(t)
	s, l := filled(t, b)
	for range 3 {
		l.Write(s.boot().origin)
		s.shutDown()
	}
	uploads, err := filepath.Glob(b.Folder("ns/c/0/0000/*.ltx"))
	s.must(err)
	for _, merged := range []string{"0001", "0002", "0009"} {
		s.must(os.RemoveAll(b.Folder("ns/c/0/" + merged)))
	}
	s.must(os.RemoveAll(uploads[len(uploads)-2]))
	newPod(t, b, "c").expectNoBoot("BackupDamaged: ")
}

func TestAnOldClaimDoesNotReplaceTheCopy(t *testing.T) {
	b := newBucket(t)
	s, l := filled(t, b)
	old := s.loseClaim()
	l.Write(s.boot().origin)
	s.shutDown()
	s.folder = old
	s.expectNoBoot("BackupConflict: ", "did not come from this claim")

	// With the bucket down it starts, and is found out later.
	b.Down()
	s.boot().newLedger(50).Write(s.origin)
	b.Up()
	s.awaitStatus("/ready", http.StatusConflict).shutDown()
	s.loseClaim()
	l.Check(s.boot().origin)
}

func TestASecondClusterOnOnePathIsReported(t *testing.T) {
	b := newBucket(t)
	first := newPod(t, b, "c").boot().awaitCopy()
	// This one had its claim before it had a backup.
	second := newPod(t, b, "c")
	env := second.env
	second.env = nil
	second.start().newLedger(50).Write(second.origin)
	killAll(second.process)
	second.with(env...).boot().awaitStatus("/ready", http.StatusConflict)

	l := first.newLedger(200)
	l.Write(first.origin)
	first.awaitCopy().loseClaim()
	l.Check(first.boot().origin)
}

func TestADamagedFileDoesNotReplaceTheCopy(t *testing.T) {
	s, l := filled(t, newBucket(t))
	s.python(`db.execute("PRAGMA wal_checkpoint(TRUNCATE)"); db.close(); file = open(sys.argv[1], "r+b"); file.seek(40960); file.write(bytes(16384)); file.close()`)
	s.startBackup()
	s.expectRefusal("DatabaseDamaged: ")
	s.must(os.Remove(s.file()))
	s.expectRefusal("DatabaseDamaged: ", "is gone")
	s.loseClaim()
	l.Check(s.boot().origin)
}

func TestRestoreFrom(t *testing.T) {
	b := newBucket(t)
	s, l := filled(t, b)
	want := l.Check(s.boot().awaitCopy().origin)
	before := "SKETCHLOG_RESTORE_TIME=" + time.Now().UTC().Format(time.RFC3339Nano)
	for i := range l.Streams {
		s.expect(s.send(http.MethodDelete, l.Streams[i].URL(s.origin, i, ""), ""), http.StatusNoContent)
	}
	s.shutDown()
	const source = "SKETCHLOG_RESTORE_URL=" + bucket.URL + "/ns/c"
	sourceFiles := func() []string { files, _ := filepath.Glob(b.Folder("ns/c/0/*/*")); return files }
	files := sourceFiles()

	newPod(t, b, "copy", source+"-typo").expectNoBoot("BackupMissing: ", "ns/c-typo/0, where there is no copy")
	newPod(t, b, "copy", source, "SKETCHLOG_RESTORE_TIME=2020-01-01T00:00:00Z").expectNoBoot("BackupMissing: ", "no copy from before 2020")
	newPod(t, b, "copy", source, "SKETCHLOG_RESTORE_TIME=2999-01-01T00:00:00Z").expectNoBoot("BackupMissing: ", "has not come yet")
	for shard := range 2 {
		newPod(t, b, "copy", source, fmt.Sprint("SKETCHLOG_SHARD=c-", shard), "SKETCHLOG_SHARDS=2").expectNoBoot("WrongShard: ", "set spec.replicas to 1")
	}

	restored := newPod(t, b, "copy", source, before).boot()
	if !slices.Equal(want, l.Check(restored.origin)) || !slices.Equal(files, sourceFiles()) {
		t.Error("the answers differ, or the source was written to")
	}
	// It counts once. From then on the cluster's own copy does, also for a new cluster from the same file.
	l.Write(restored.origin)
	restored.awaitCopy().loseClaim()
	l.Check(restored.with("SKETCHLOG_CLUSTER_UID=second").boot().origin)

	// It does not rewind a cluster that was running when the field was added, but does one that is made anew.
	s.loseClaim()
	if s.with(source, before).boot().metric("sketchlog_stored_streams") != 0 {
		t.Error("a lost claim was rewound")
	}
	s.awaitCopy().loseClaim()
	if s.with("SKETCHLOG_CLUSTER_UID=second").boot().metric("sketchlog_stored_streams") != 200 {
		t.Error("a new cluster was not rewound")
	}
}

func TestOldCopiesGo(t *testing.T) {
	b := newBucket(t)
	s := newPod(t, b, "c", "SKETCHLOG_BACKUP_RETENTION_SECONDS=4").boot().awaitCopy()
	l := s.newLedger(200)
	traffic := l.KeepUsing(s.origin)
	for _, level := range []string{"0009", "0001"} {
		var first []string
		s.eventually(func() error {
			files, _ := filepath.Glob(b.Folder("ns/c/0/" + level + "/*"))
			if first == nil {
				first = files
			}
			if len(files) == 0 || files[0] == first[0] {
				return fmt.Errorf("level %s has %v", level, files)
			}
			return nil
		})
	}
	traffic.Stop()
	s.awaitCopy().loseClaim()
	l.Check(s.boot().origin)
}

// EKS Pod Identity hands a service account's credentials to a pod in this way.
func TestCredentialsThatTheSecretDoesNotHold(t *testing.T) {
	b := newBucket(t)
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"AccessKeyId": %q, "SecretAccessKey": %q}`, bucket.AccessKey, bucket.SecretKey)
	}))
	defer agent.Close()
	s, l := filled(t, b, "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_CONTAINER_CREDENTIALS_FULL_URI="+agent.URL, "AWS_CA_BUNDLE=/etc/ssl/certs/ca-certificates.crt")
	s.loseClaim()
	l.Check(s.boot().origin)
}

func TestGoingBackToAnEarlierURLKeepsTheClaim(t *testing.T) {
	s, l := filled(t, newBucket(t))
	for _, cluster := range []string{"other", "c"} {
		l.Write(s.with("SKETCHLOG_BACKUP_URL=" + bucket.URL + "/ns/" + cluster).boot().origin)
		s.awaitCopy().shutDown()
	}
	s.loseClaim()
	l.Check(s.boot().origin)
}
