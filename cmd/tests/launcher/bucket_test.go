//go:build linux

package launcher

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"sketchlog.io/operator/cmd/internal/bucket"
	"sketchlog.io/operator/cmd/internal/ledger"
)

func newBucket(t *testing.T) *bucket.Bucket {
	installation(t, "LITESTREAM")
	return bucket.Start(t, "127.0.0.1")
}

func backupTo(b *bucket.Bucket, url string) string {
	return fmt.Sprintf("backup: {url: %q, endpoint: %q, secretName: keys, caSecretRef: {name: ca, key: pem}}, ", url, b.Endpoint)
}

// newBackedUp returns a cluster with an empty claim, and with spec.backup beside the given fields.
func newBackedUp(t testing.TB, b *bucket.Bucket, name, fields string) *cluster {
	c := newCluster(t, "")
	c.name = name
	c.secrets["ca"] = map[string]string{"pem": string(b.CA)}
	c.secrets["keys"] = map[string]string{"AWS_ACCESS_KEY_ID": bucket.AccessKey, "AWS_SECRET_ACCESS_KEY": bucket.SecretKey + "\n", "AWS_EC2_METADATA_DISABLED": "true"}
	c.everywhere = []string{"SKETCHLOG_CLUSTER_UID=first"} // which the operator adds to the ConfigMap
	return c.edit(backupTo(b, bucket.URL) + fields)
}

// retaining sets a retention below the least that the field allows. Checks and proofs then come sooner too.
func (c *cluster) retaining(seconds int) *cluster {
	c.everywhere = append(c.everywhere, fmt.Sprint("SKETCHLOG_BACKUP_RETENTION_SECONDS=", seconds))
	return c
}

// filled returns a cluster whose store has stopped cleanly after writes to many streams.
func filled(c *cluster) (*cluster, *ledger.Ledger) {
	l := c.up(1).newLedger(200)
	l.Write(service)
	c.store.stop()
	return c, l
}

// boot starts a new pod for the store.
func (c *cluster) boot(extra ...string) *cluster {
	c.Helper()
	c.store = c.newStore()
	c.store.extra = extra
	c.store.start()
	return c
}

// expectNoBoot wants a new pod to stop at its first step, and to leave an empty claim empty. It returns the log.
func (c *cluster) expectNoBoot(variable string, texts ...string) string {
	c.Helper()
	_, before := os.Stat(c.file())
	store := c.newStore()
	store.extra = []string{variable}
	store.runInitContainers()
	store.awaitFailure(store.processes["restore"], texts...)
	_, after := os.Stat(c.file())
	if before != nil && after == nil {
		c.Error("the claim has a file now")
	}
	return store.log()
}

const asRendered = "NOTHING=changed"

// loseClaim returns the claim that the store had.
func (c *cluster) loseClaim() (old string) {
	c.store.kill()
	old = c.claim
	c.claim = c.TempDir()
	return old
}

// awaitCopy returns once the bucket has all that has been accepted so far.
func (c *cluster) awaitCopy() *cluster {
	c.Helper()
	called := float64(time.Now().UnixMicro()) / 1e6
	c.eventually(func() error {
		through := c.servers[0].metric("sketchlog_backup_timestamp_seconds")
		if through < called {
			return fmt.Errorf("the copy is from %v", through)
		}
		return nil
	})
	c.store.awaitStatus("/ready", http.StatusOK)
	return c
}

func TestALostClaimIsRestored(t *testing.T) {
	takeTurn(t)
	b := newBucket(t)
	c, l := filled(newBackedUp(t, b, "c", fewCached))
	c.expectText(c.store.log(), `"reason": "StartedEmpty"`)
	c.loseClaim()
	c.boot().check(l)
	c.expectText(c.store.log(), `"reason": "Restored"`, "which had the events up to "+time.Now().UTC().Format("2006-"))

	// Neither a killed sidecar nor a killed pod leaves a gap in the copy.
	l.Pace = 10 * time.Millisecond
	traffic := l.KeepUsing(service)
	for range 2 {
		c.awaitCopy().awaitTraffic(traffic, 100)
		c.store.killContainer("backup")
		c.awaitTraffic(traffic, 100)
		c.store.run("backup")
	}
	c.awaitCopy().store.kill()
	c.boot().awaitTraffic(traffic, 100)
	c.stopWithNoFailure(traffic)
	c.awaitCopy().loseClaim()
	c.boot().check(l)

	// The layout is a stored format.
	files, _ := filepath.Glob(b.Folder("ns/c/store/0000/0000000000000001-0000000000000001.ltx"))
	if len(files) != 1 {
		t.Error("the first upload is not where it belongs")
	}
}

func TestTwoSidecarsNeverWriteOneCopy(t *testing.T) {
	takeTurn(t)
	c := newBackedUp(t, newBucket(t), "c", "").up(1)
	l := c.newLedger(200)
	l.Pace = 10 * time.Millisecond
	traffic := l.KeepUsing(service)
	old := c.awaitCopy().store

	// The old sidecar is slow to make its last upload, and the new pod is up meanwhile.
	c.store = c.newStore().launch()
	c.must(syscall.Kill(old.processes["backup"].Process.Pid, syscall.SIGSTOP))
	old.main().Stop(syscall.SIGTERM)
	c.store.awaitLog("backup.lock")
	c.awaitTraffic(traffic, 200)
	c.must(syscall.Kill(old.processes["backup"].Process.Pid, syscall.SIGCONT))
	old.processes["backup"].Stop(syscall.SIGTERM)

	c.awaitTraffic(traffic, 200)
	c.stopWithNoFailure(traffic)
	c.awaitCopy().loseClaim()
	c.boot().check(l)
}

func TestAStoreWithItsDataOutlastsAnOutage(t *testing.T) {
	mostlyWaits(t)
	b := newBucket(t)
	c := newBackedUp(t, b, "c", "").up(1).awaitCopy()
	l := c.newLedger(300)
	b.Down()
	l.Write(service)
	c.store.awaitStatus("/ready", http.StatusBadGateway)

	// A restart does not make it ready again.
	c.store.kill()
	c.boot().awaitUnready(http.StatusBadGateway).check(l)
	l.Write(service)
	c.expectText(c.get(c.store.origin+"/ready").Body, "not up to date", "connection refused")
	lag := c.servers[0].metric("sketchlog_backup_lag_seconds")
	if lag < 60 {
		t.Errorf("the lag is given as %.0f s", lag)
	}

	// The last upload is tried, though the one before it has failed.
	b.Up()
	c.store.stop()
	c.loseClaim()
	c.boot().check(l)
}

func TestAnEmptyClaimNeverStartsEmptyByMistake(t *testing.T) {
	takeTurn(t)
	b := newBucket(t)
	c, _ := filled(newBackedUp(t, b, "c", ""))
	c.loseClaim()
	const wrongKey = "a-wrong-secret-key"
	logs := c.expectNoBoot("AWS_SECRET_ACCESS_KEY="+wrongKey, "BackupUnreachable: the bucket refuses the credentials", "SignatureDoesNotMatch")
	logs += c.expectNoBoot("AWS_ACCESS_KEY_ID=line\nbreak", "BackupUnreachable: ")
	if strings.Contains(logs, wrongKey) || strings.Contains(logs, bucket.AccessKey) || strings.Contains(logs, "break") {
		t.Error("a credential is in", logs)
	}
	c.expectNoBoot("SKETCHLOG_BACKUP_URL=s3://no-such-bucket/ns/c", "BackupUnreachable: ", "NoSuchBucket")
	c.expectNoBoot("SSL_CERT_FILE=", "BackupUnreachable: ", "certificate")

	misspelt := newBackedUp(t, b, "misspelt", "")
	misspelt.secrets["keys"] = map[string]string{"accessKey": bucket.AccessKey, "secretKey": bucket.SecretKey, "AWS_EC2_METADATA_DISABLED": "true"}
	misspelt.expectNoBoot(asRendered, "BackupUnreachable: ", "needs the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")

	newBackedUp(t, b, "without-a-copy", "").expectNoBoot("SKETCHLOG_EXPECTS_DATA=true", "ClaimLost: ")

	b.Garbles.Store(true)
	c.expectNoBoot(asRendered, "BackupDamaged: ")
	b.Down()
	c.expectNoBoot(asRendered, "BackupUnreachable: ", "connection refused")
}

func TestACopyWithAGapIsDamaged(t *testing.T) {
	takeTurn(t)
	b := newBucket(t)
	c, l := filled(newBackedUp(t, b, "c", ""))
	for range 3 {
		c.boot()
		l.Write(service)
		c.store.stop()
	}
	uploads, err := filepath.Glob(b.Folder("ns/c/store/0000/*.ltx"))
	c.must(err)
	for _, merged := range []string{"0001", "0009"} {
		c.must(os.RemoveAll(b.Folder("ns/c/store/" + merged)))
	}
	c.must(os.RemoveAll(uploads[len(uploads)-2]))
	c.loseClaim()
	c.expectNoBoot(asRendered, "BackupDamaged: ")
}

func TestAnOldClaimDoesNotReplaceTheCopy(t *testing.T) {
	takeTurn(t)
	b := newBucket(t)
	c, l := filled(newBackedUp(t, b, "c", ""))
	old := c.loseClaim()
	c.boot()
	l.Write(service)
	c.store.stop()
	c.claim = old
	c.expectNoBoot(asRendered, "BackupConflict: ", "did not come from this claim")

	// With the bucket down it starts, and is found out later.
	b.Down()
	c.boot().newLedger(50).Write(service)
	b.Up()
	c.store.awaitStatus("/ready", http.StatusConflict).stop()
	c.loseClaim()
	c.boot().check(l)
}

func TestASecondClusterOnOnePathIsReported(t *testing.T) {
	takeTurn(t)
	b := newBucket(t)
	first := newBackedUp(t, b, "c", "").up(1).awaitCopy()
	// This one had its claim before it had a backup.
	second, _ := filled(newBackedUp(t, b, "c", "").edit(""))
	second.edit(backupTo(b, bucket.URL)).boot().store.awaitStatus("/ready", http.StatusConflict)

	l := first.newLedger(200)
	l.Write(service)
	first.awaitCopy().loseClaim()
	first.boot().check(l)
}

func TestADamagedFileDoesNotReplaceTheCopy(t *testing.T) {
	takeTurn(t)
	c, l := filled(newBackedUp(t, newBucket(t), "c", ""))
	c.sql("PRAGMA wal_checkpoint(TRUNCATE)")
	c.python(`file = open(sys.argv[1], "r+b"); file.seek(40960); file.write(bytes(16384)); file.close()`)
	c.store.run("backup")
	c.store.expectRefusal("DatabaseDamaged: ")
	c.must(os.Remove(c.file()))
	c.store.expectRefusal("DatabaseDamaged: ", "is gone")
	c.loseClaim()
	c.boot().check(l)
}

func TestRestoreFrom(t *testing.T) {
	takeTurn(t)
	b := newBucket(t)
	c, l := filled(newBackedUp(t, b, "c", ""))
	c.boot().awaitCopy()
	want := l.Check(service)
	before := fmt.Sprintf("restoreFrom: {cluster: c, time: %q}", time.Now().UTC().Format(time.RFC3339Nano))
	for i, stream := range l.Streams {
		c.expect(c.delete(stream.URL(service, i, "")), http.StatusNoContent)
	}
	c.store.stop()
	sourceFiles := func() []string {
		files, _ := filepath.Glob(b.Folder("ns/c/store/*/*.ltx"))
		return files
	}
	files := sourceFiles()

	for source, want := range map[string]string{
		"cluster: typo": "ns/typo/store, where there is no copy",
		`cluster: c, time: "2020-01-01T00:00:00Z"`: "no copy from before 2020",
		`cluster: c, time: "2999-01-01T00:00:00Z"`: "has not come yet",
	} {
		newBackedUp(t, b, "copy", "restoreFrom: {"+source+"}").expectNoBoot(asRendered, "BackupMissing: ", want)
	}

	restored := newBackedUp(t, b, "copy", before).up(1)
	if !slices.Equal(want, l.Check(restored.servers[0].origin)) || !slices.Equal(files, sourceFiles()) {
		t.Error("the answers differ, or the source was written to")
	}
	restored.expectText(restored.store.log(), `"source": "`+bucket.URL+"/ns/c 2")
	// It counts once. From then on the cluster's own copy does, also for a new cluster from the same file.
	l.Write(restored.servers[0].origin)
	restored.awaitCopy().loseClaim()
	restored.boot("SKETCHLOG_CLUSTER_UID=second").check(l)
	restored.expectText(restored.store.log(), "restored from "+bucket.URL+"/ns/copy/store", `"source": ""`)

	// It does not rewind a cluster that was running when the field was added, but does one that is made anew.
	const usage = `{"operation": "usage"}`
	c.loseClaim()
	c.expectText(c.edit(backupTo(b, bucket.URL)+before).boot().ask(usage), `"streams": 0,`)
	// Nor one that a tool has restored with a new UID, and which is known to have had data.
	c.awaitCopy().loseClaim()
	c.addSetting("SKETCHLOG_EXPECTS_DATA", "true")
	c.expectText(c.boot("SKETCHLOG_CLUSTER_UID=restored").ask(usage), `"streams": 0,`)
	c.addSetting("SKETCHLOG_EXPECTS_DATA", "")
	c.awaitCopy().loseClaim()
	c.expectText(c.boot("SKETCHLOG_CLUSTER_UID=second").ask(usage), `"streams": 200,`)
}

func TestOldCopiesGo(t *testing.T) {
	mostlyWaits(t)
	b := newBucket(t)
	c := newBackedUp(t, b, "c", "").retaining(8)
	l := c.up(1).awaitCopy().newLedger(200)
	l.Pace = 500 * time.Millisecond
	traffic := l.KeepUsing(service)
	for _, level := range []string{"0009", "0001", "history/0009", "history/0001"} {
		var first []string
		c.eventually(func() error {
			files, _ := filepath.Glob(b.Folder("ns/c/store/" + level + "/*"))
			if first == nil {
				first = files
			}
			if len(files) == 0 || files[0] == first[0] {
				return fmt.Errorf("level %s has %v", level, files)
			}
			return nil
		})
	}
	c.stopWithNoFailure(traffic)
	c.awaitCopy().loseClaim()
	c.boot().check(l)
}

// EKS Pod Identity hands a service account's credentials to a pod in this way.
func TestCredentialsThatTheSecretDoesNotHold(t *testing.T) {
	takeTurn(t)
	c := newBackedUp(t, newBucket(t), "c", "")
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"AccessKeyId": %q, "SecretAccessKey": %q}`, bucket.AccessKey, bucket.SecretKey)
	}))
	defer agent.Close()
	c.secrets["keys"] = map[string]string{
		"AWS_CONTAINER_CREDENTIALS_FULL_URI": agent.URL, "AWS_CA_BUNDLE": "/etc/ssl/certs/ca-certificates.crt", "AWS_EC2_METADATA_DISABLED": "true",
	}
	_, l := filled(c)
	c.loseClaim()
	c.boot().check(l)
}

// The part of the log that was uploaded last is then still there, and what followed it is gone.
func TestTheCopyHasWhatTheLogTookInAndForgotDuringAnOutage(t *testing.T) {
	takeTurn(t)
	b := newBucket(t)
	c := newBackedUp(t, b, "c", "").up(1)
	l := c.newLedger(30)
	l.Write(service)
	c.awaitCopy()
	b.Down()
	l.Write(service)
	c.eventually(func() error {
		outcome := c.sql("PRAGMA wal_checkpoint(RESTART)")
		if !strings.HasPrefix(outcome, "0 ") {
			return errors.New("the log is still being read")
		}
		return nil
	})
	c.write("later", oneEvent)
	b.Up()
	c.awaitCopy().loseClaim()
	c.boot().check(l)
}

func TestGoingBackToAnEarlierURLKeepsTheClaim(t *testing.T) {
	takeTurn(t)
	b := newBucket(t)
	c, l := filled(newBackedUp(t, b, "c", ""))
	for _, url := range []string{bucket.URL + "/other", bucket.URL} {
		c.edit(backupTo(b, url)).boot()
		l.Write(service)
		c.awaitCopy().store.stop()
	}
	c.loseClaim()
	c.boot().check(l)

	// The servers outlast the backup, and its series go.
	c.store.stop()
	c.edit("").boot().servers[0].awaitMetric("sketchlog_backup_lag_seconds", -1)
}
