//go:build linux

package launcher

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"sketchlog.io/operator/cmd/internal/bucket"
	"sketchlog.io/operator/cmd/internal/ledger"
	"sketchlog.io/operator/cmd/internal/testbed"
	"sketchlog.io/operator/render"
)

// released is a cluster's claims, as the code of 66ca90e wrote them, and the answers that it gave for a ledger of 30 streams.
// "shards" also has its folder in MinIO, and the two "shares" are from plain replicas. The two moves were cut off by kills.
type released struct {
	folder  string
	answers []ledger.Answer
}

func (c *cluster) unpack(name string) (r released) {
	folder := c.TempDir()
	_, err := testbed.Run(exec.Command("tar", "-xzf", "testdata/released.tar.gz", "-C", folder, name))
	c.must(err)
	r.folder = filepath.Join(folder, name)
	text, err := os.ReadFile(filepath.Join(r.folder, "answers.json"))
	c.must(err)
	c.must(json.Unmarshal(text, &r.answers))
	return r
}

func (r released) claim(ordinal int) string { return filepath.Join(r.folder, fmt.Sprint(ordinal)) }

func (c *cluster) checksums(r released) string {
	sums, err := testbed.Run(exec.Command("sh", "-c", `cd "$0" && sha256sum */sketchlog.db*`, r.folder))
	c.must(err)
	return sums
}

func (c *cluster) expectAnswers(r released) {
	c.Helper()
	for i, stream := range c.newLedger(len(r.answers)).Streams {
		var answer ledger.Answer
		reply := c.get(stream.URL(service, 0, "/metrics"))
		if json.Unmarshal([]byte(reply.Body), &answer) != nil || answer != r.answers[i] {
			c.Fatalf("%v: want %v, have %v", stream, r.answers[i], reply)
		}
	}
}

// startReader runs the pod that the operator makes for a claim.
func (c *cluster) startReader(claim string, ordinal int) *pod {
	reader := c.newStore()
	reader.extra = []string{"SKETCHLOG_DATA_FOLDER=" + claim, fmt.Sprint("SKETCHLOG_EARLIER_ORDINAL=", ordinal), "SKETCHLOG_STORE_ADDRESS=" + c.storeAddress}
	reader.spawn(render.StoreContainer, reader.command(render.StoreContainer, render.LauncherCommand("hand-over")))
	return reader
}

func (p *pod) awaitOpenPort() {
	p.Helper()
	p.eventually(func() error {
		reply := p.get(p.origin)
		if strings.Contains(reply.Body, "refused") {
			return fmt.Errorf("%v", reply)
		}
		return nil
	})
}

func TestTheClaimsOfAnEarlierReleaseAreTakenInOnce(t *testing.T) {
	t.Parallel()
	for name, ordinals := range map[string][]int{"shards": {1, 2}, "shares": {1}, "durable-shares": {1}, "undecided-move": {1}, "decided-move": {1}} {
		t.Run(name, func(t *testing.T) {
			takeTurn(t)
			c := newCluster(t, withToken)
			c.token = "main"
			c.secrets["s"] = map[string]string{"token": c.token}
			r := c.unpack(name)
			before := c.checksums(r)
			c.claim = r.claim(0)
			c.addSetting("SKETCHLOG_EARLIER_CLAIMS", strings.Trim(fmt.Sprint(ordinals), "[]"))
			var readers []*pod
			for _, ordinal := range ordinals {
				readers = append(readers, c.startReader(r.claim(ordinal), ordinal))
			}
			c.up(1).expectAnswers(r)
			for _, reader := range readers {
				reader.awaitOpenPort()
			}

			deleted := c.newLedger(1).Streams[0]
			c.expect(c.delete(deleted.URL(service, 0, "")), http.StatusNoContent)
			c.restartStorage()
			c.expect(c.get(deleted.URL(service, 0, "/metrics")), http.StatusNotFound)
			c.expectText(c.checksums(r), before)

			late := c.startReader(r.claim(1), 7)
			late.awaitFailure(late.main(), "the store had its file before this claim came")
		})
	}
}

func TestAStoreNoticesThatAnEarlierReleaseHasSavedAgain(t *testing.T) {
	takeTurn(t)
	c := newCluster(t, "")
	r := c.unpack("shares")
	c.claim = r.claim(0)
	c.up(1).write("new", oneEvent)
	old := filepath.Join(c.claim, "sketchlog.db")

	// Moving the files to another volume is no rollback.
	c.must(os.Chtimes(old, time.Time{}, time.Now().Add(time.Hour)))
	c.restartStorage()
	c.expectTotal("new", 1)

	c.store.stop()
	c.everywhere = []string{"SKETCHLOG_DB_URI=sqlite+aiosqlite:///" + old}
	rolledBack := c.startStock()
	c.everywhere = nil
	c.expect(c.post(rolledBack.origin+"/v1/streams/meanwhile/events", oneEvent), http.StatusAccepted)
	rolledBack.main().Stop(syscall.SIGTERM)
	c.newStore().expectRefusal("EarlierRelease: ", "has saved to this claim since", "spec.keepData")

	// The user's word holds for what was saved until then.
	c.edit("keepData: false").newStore().start().stop()
	c.edit("").newStore().start()
	c.expectTotal("new", 1)
}

func TestNoReadGetsAPartOfAStreamWhileAClaimIsAwaited(t *testing.T) {
	mostlyWaits(t)
	c := newCluster(t, withToken)
	c.token = "main"
	c.secrets["s"] = map[string]string{"token": c.token}
	r := c.unpack("shares")
	c.claim = r.claim(0)
	c.addSetting("SKETCHLOG_EARLIER_CLAIMS", "1")
	c.store = c.newStore().launch()
	server := c.newServer().start()
	c.endpoints.set(server.origin, true)
	checked := make(chan struct{})
	go func() {
		defer close(checked)
		c.expectAnswers(r)
	}()
	server.awaitMetric("sketchlog_waiting_requests", 1)

	c.secrets["s"]["token"] = "another"
	c.startReader(c.TempDir(), 1) // whose blank claim must not pass for the real one
	server.awaitStatus("/ready", http.StatusFailedDependency)
	c.restartStorage()
	c.secrets["s"]["token"] = c.token
	c.startReader(r.claim(1), 1)
	<-checked
}

func TestAMissingOrDamagedShardIsNamed(t *testing.T) {
	takeTurn(t)
	c := newCluster(t, "")
	r := c.unpack("shards")
	c.claim = r.claim(0)
	c.startReader(r.claim(1), 1)
	c.addSetting("SKETCHLOG_EARLIER_CLAIMS", "1").newStore().expectRefusal("EarlierRelease: ", "sketchlog-2 is missing", "create an empty claim")

	other := c.TempDir()
	c.must(os.WriteFile(filepath.Join(other, "sketchlog.db"), []byte(strings.Repeat("not a database\n", 1000)), 0o600))
	c.startReader(other, 2)
	c.addSetting("SKETCHLOG_EARLIER_CLAIMS", "1 2").newStore().expectRefusal("EarlierRelease: ", "sketchlog-2 is damaged")

	c.must(os.Remove(filepath.Join(other, "sketchlog.db")))
	c.must(os.CopyFS(other, os.DirFS(r.claim(1))))
	c.newStore().expectRefusal("EarlierRelease: ", "sketchlog-2 has the file of shard 1")

	c.must(errors.Join(os.RemoveAll(other), os.Mkdir(other, 0o700)))
	c.up(1).expect(c.get(service+"/v1/streams/plain-0/metrics"), http.StatusOK)
}

func TestTakingInOnAFullVolumeLeavesNothingHalfDone(t *testing.T) {
	takeTurn(t)
	c := newCluster(t, "")
	r := c.unpack("undecided-move")
	outside := c.onSmallVolume("16m")
	c.must(os.CopyFS(outside, os.DirFS(r.claim(0))))
	ballast := filepath.Join(outside, "ballast")
	_ = os.WriteFile(ballast, make([]byte, 16<<20), 0o600) // as much as fits
	c.newStore().expectRefusal("CannotSave: ")
	c.must(os.Remove(ballast))
	c.up(1).expectAnswers(r)
}

func TestTheCopiesOfAnEarlierRelease(t *testing.T) {
	takeTurn(t)
	b := newBucket(t)
	c := newBackedUp(t, b, "c", "")
	r := c.unpack("shards")
	for _, name := range []string{"c", "partly", "gap"} {
		c.must(os.CopyFS(b.Folder("ns/"+name), os.DirFS(filepath.Join(r.folder, "bucket"))))
	}
	beforeUpgrade := time.Now().UTC().Format(time.RFC3339Nano)
	c.up(1).expectAnswers(r)

	// From then on the store's own copy counts, also for a cluster that is made again.
	deleted := c.newLedger(1).Streams[0]
	c.expect(c.delete(deleted.URL(service, 0, "")), http.StatusNoContent)
	c.awaitCopy().loseClaim()
	c.boot("SKETCHLOG_CLUSTER_UID=second").expect(c.get(deleted.URL(service, 0, "/metrics")), http.StatusNotFound)

	// After a rollback onto new claims, the old pods have saved what that copy lacks.
	c.loseClaim()
	rolledBack := filepath.Join(c.claim, "sketchlog.db")
	c.must(errors.Join(os.WriteFile(rolledBack, []byte("saved"), 0o600), os.Chtimes(rolledBack, time.Time{}, time.Now().Add(time.Hour))))
	c.expectNoBoot(asRendered, "EarlierRelease: ", "has saved to this claim since")
	c.must(os.Chtimes(rolledBack, time.Time{}, time.Now().Add(-time.Hour)))
	c.boot()

	newBackedUp(t, b, "earlier", fmt.Sprintf("restoreFrom: {cluster: c, time: %q}", beforeUpgrade)).up(1).expectAnswers(r)

	afterUpgrade := fmt.Sprintf("restoreFrom: {cluster: c, time: %q}", time.Now().UTC().Format(time.RFC3339Nano))
	c.store.stop()
	c.must(os.RemoveAll(b.Folder("ns/c/store"))) // as if it had expired
	c.boot().awaitCopy()
	newBackedUp(t, b, "later", afterUpgrade).expectNoBoot(asRendered, "BackupMissing: ")

	// A shard whose claim is missing comes from the bucket, and the others from their claims.
	partly := newBackedUp(t, b, "partly", "").addSetting("SKETCHLOG_EARLIER_CLAIMS", "2")
	c.must(os.RemoveAll(b.Folder("ns/partly/2")))
	partly.startReader(r.claim(2), 2)
	partly.up(1).expectAnswers(r)

	c.must(os.RemoveAll(b.Folder("ns/gap/1")))
	newBackedUp(t, b, "gap", "").expectNoBoot(asRendered, "EarlierRelease: ", "sketchlog-1 is missing")
}

func TestAClaimFromASnapshotThatIsOlderThanItsCopyIsRefused(t *testing.T) {
	takeTurn(t)
	b := newBucket(t)
	for ordinal, name := range []string{"first", "second"} {
		c := newBackedUp(t, b, name, "").addSetting("SKETCHLOG_EARLIER_CLAIMS", "1")
		r := c.unpack("shards")
		c.must(os.CopyFS(b.Folder("ns/"+name), os.DirFS(filepath.Join(r.folder, "bucket"))))
		url := fmt.Sprint(bucket.URL, "/ns/", name, "/", ordinal)
		hash := sha256.Sum256([]byte(url))
		receipt := filepath.Join(r.claim(ordinal), fmt.Sprintf("backup-receipt-%x.json", hash[:8]))
		c.must(os.WriteFile(receipt, []byte(`{"transaction": 1}`), 0o600))
		c.claim = r.claim(0)
		c.startReader(r.claim(1), 1)
		c.expectNoBoot(asRendered, "BackupConflict: ", url)

		c.must(os.WriteFile(receipt, []byte(`{"transaction": 1000}`), 0o600))
		c.up(1).expectAnswers(r)
	}
}

func TestAReplicaWhoseClaimIsMissingComesFromItsCopy(t *testing.T) {
	takeTurn(t)
	b := newBucket(t)
	c := newBackedUp(t, b, "c", "").addSetting("SKETCHLOG_EARLIER_REPLICAS", "2")
	r := c.unpack("durable-shares")
	c.claim = r.claim(0)
	c.upload(filepath.Join(r.claim(1), "sketchlog.db"), b, "ns/c/1")
	c.up(1).expectAnswers(r)
}

// upload puts a file in the bucket as an earlier release's sidecar did.
func (c *cluster) upload(file string, b *bucket.Bucket, path string) {
	config := filepath.Join(c.TempDir(), "litestream.yml")
	c.must(os.WriteFile(config, fmt.Appendf(nil, `dbs: [{path: %q, replica: {url: "%s/%s", endpoint: %q, region: test, skip-verify: true}}]`, file, bucket.URL, path, b.Endpoint), 0o600))
	command := testbed.Command(filepath.Join(os.Getenv("LITESTREAM"), "litestream"), "replicate", "-once", "-config", config)
	command.Env = []string{"AWS_ACCESS_KEY_ID=" + bucket.AccessKey, "AWS_SECRET_ACCESS_KEY=" + bucket.SecretKey, "AWS_EC2_METADATA_DISABLED=true"}
	_, err := testbed.Run(command)
	c.must(err)
}

func TestAClaimIsMeasured(t *testing.T) {
	takeTurn(t)
	c := newCluster(t, "")
	outside := c.onSmallVolume("16m")
	for name, size := range map[string]int{"sketchlog.db": 3 << 20, "sketchlog.db-wal": 1 << 20, "store.db": 2 << 20} {
		c.must(os.WriteFile(filepath.Join(outside, name), make([]byte, size), 0o600))
	}
	output, err := c.newStore().command(render.StoreContainer, render.LauncherCommand("measure")).CombinedOutput()
	c.must(err)
	c.expectText(string(output), `{"fileBytes": 4194304, "freeBytes": 10485760, "hasStoreFile": true}`)
}

func TestAServerReadsAnEarlierTableOnlyOnceItsServerHasStopped(t *testing.T) {
	takeTurn(t)
	c := newOnDatabase(t, "")
	old := c.startReleasedServer()
	l := c.newLedger(30)
	waiting := c.newServer()
	waiting.extra = []string{"SKETCHLOG_AWAITS_EARLIER=true"}
	c.admit(waiting.launch())
	l.Write(old.origin)
	old.main().Stop(syscall.SIGTERM)

	checked := make(chan struct{})
	go func() {
		defer close(checked)
		l.Check(service)
	}()
	waiting.awaitMetric("sketchlog_waiting_requests", 8)
	c.newServer().launch()
	<-checked

	// After a rollback the old server has saved more, which a second upgrade would not read.
	again := c.newServer()
	again.extra = waiting.extra
	again.expectRefusal("EarlierRelease: ", "If the cluster was rolled back")
}

func TestAClusterThatIsMadeAgainNoticesThatAnEarlierReleaseHasSavedAgain(t *testing.T) {
	mostlyWaits(t)
	c := newOnDatabase(t, "")
	saveAsReleased := func() {
		old := c.startReleasedServer()
		c.expect(c.post(old.origin+"/v1/streams/a/events", oneEvent), http.StatusAccepted)
		old.main().Stop(syscall.SIGTERM)
	}
	madeAgain := func(uid string) *pod { return c.neighbour("c").addSetting("SKETCHLOG_CLUSTER_UID", uid).newServer() }
	saveAsReleased()
	c.up(1).servers[0].kill()
	c.sql("DELETE FROM sketchlog_streams") // which is no rollback
	madeAgain("second").launch().awaitStatus("/ready", http.StatusOK).kill()

	saveAsReleased()
	madeAgain("third").expectRefusal("EarlierRelease: ", "has saved to sketchlog_streams since")
	c.sql("ALTER TABLE sketchlog_streams RENAME TO given_up")
	madeAgain("third").launch().awaitStatus("/ready", http.StatusOK).expectTotal("a", 1)
}

// The file is of two shards that had one round of a ledger's writes.
func TestABackupOfTheLastReleaseRestoresAndCountsOnce(t *testing.T) {
	takeTurn(t)
	written := newCluster(t, "").up(1)
	l := written.newLedger(100)
	l.Write(service)

	c := newCluster(t, "").up(1)
	text, err := os.ReadFile(testbed.Path("cmd/sketchlog-operator/internal/backup/testdata/released.backup"))
	c.must(err)
	var streams []map[string]any
	c.must(json.Unmarshal([]byte("["+strings.Join(strings.Split(string(text), "\n")[1:101], ",")+"]"), &streams))
	for _, name := range []string{"first", "first", "later"} {
		c.expectText(c.restore(name, streams), `{"holds": [`)
	}
	if !slices.Equal(l.Check(service), l.Check(c.servers[0].origin)) {
		t.Error("the answers differ")
	}
}
