//go:build linux

package launcher

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sketchlog.io/operator/cmd/internal/bucket"
	"sketchlog.io/operator/cmd/internal/ledger"
	"sketchlog.io/operator/render"
)

// These tests are about whether a store that is ready has a copy that restores.

// awaitProof returns once a proof that began after the call has passed.
func (c *cluster) awaitProof() *cluster {
	c.Helper()
	called := float64(time.Now().UnixMicro()) / 1e6
	c.eventually(func() error {
		proven := c.servers[0].metric("sketchlog_backup_proven_timestamp_seconds")
		if proven < called {
			return fmt.Errorf("the last proof is from %v", proven)
		}
		return nil
	})
	return c
}

// awaitUnready waits for the store to give a status, and wants it never to be ready before.
func (c *cluster) awaitUnready(status int) *cluster {
	c.Helper()
	c.eventually(func() error {
		reply := c.get(c.store.origin + "/ready")
		if reply.Status == http.StatusOK {
			c.Fatal("the store is ready")
		}
		return statusIs(reply, status)
	})
	return c
}

// slowTraffic leaves the cores to other tests.
func (c *cluster) slowTraffic() (*ledger.Ledger, *ledger.Traffic) {
	l := c.newLedger(100)
	l.Write(service)
	l.Pace = 500 * time.Millisecond
	return l, l.KeepUsing(service)
}

func (c *cluster) expectRecovery(l *ledger.Ledger, traffic *ledger.Traffic) {
	c.Helper()
	c.stopWithNoFailure(traffic)
	c.awaitCopy().loseClaim()
	c.boot("SKETCHLOG_EXPECTS_DATA=true").check(l)
}

// At the default retention no proof is due, so it is the cheap check that notices.
func TestACopyThatIsDeletedUnderWritesIsMadeAnew(t *testing.T) {
	t.Parallel()
	for name, folders := range map[string][]string{"all": {""}, "its start": {"0009", "0001", "0000/0000000000000001-0000000000000001.ltx"}} {
		t.Run(name, func(t *testing.T) {
			mostlyWaits(t)
			b := newBucket(t)
			c := newBackedUp(t, b, "c", "").up(1)
			l, traffic := c.slowTraffic()
			c.awaitCopy()
			for _, folder := range folders {
				c.eventually(func() error { return os.RemoveAll(b.Folder("ns/c/store/" + folder)) }) // an upload may come between
			}
			c.awaitProof().store.awaitLog("is damaged: some of its files have been deleted")
			c.expectRecovery(l, traffic)
		})
	}
}

func TestAStoreIsNotReadyWhileItsCopyCannotBeReadBack(t *testing.T) {
	mostlyWaits(t)
	b := newBucket(t)
	c := newBackedUp(t, b, "c", "").retaining(20).up(1)
	l, traffic := c.slowTraffic()
	c.awaitCopy()
	b.Garbles.Store(true)
	c.eventually(func() error {
		if c.get(c.store.origin+"/ready").Status == http.StatusOK {
			return errors.New("the store is ready")
		}
		return nil
	})
	c.store.awaitLog("is damaged", "file corrupted") // a check meets it first, or a proof's trial of the rights
	b.Garbles.Store(false)
	c.awaitProof()

	b.Withhold("GetObject")
	c.store.awaitStatus("/ready", http.StatusForbidden)
	b.OnRequest(nil)
	c.expectRecovery(l, traffic)
}

func TestANewStoreIsNeverReadyWithoutOneOfItsRights(t *testing.T) {
	takeTurn(t)
	b := newBucket(t)
	for _, right := range []string{"GetObject", "PutObject", "DeleteObject"} {
		b.Withhold(right)
		c := newBackedUp(t, b, strings.ToLower(right), "").up(1).awaitUnready(http.StatusForbidden)
		l, traffic := c.slowTraffic()
		b.OnRequest(nil)
		c.expectRecovery(l, traffic)
		c.store.kill()
	}
	b.Withhold("ListBucket")
	newBackedUp(t, b, "listbucket", "").expectNoBoot(asRendered, "refuses the credentials", "ListObjectsV2")
}

func TestScratchFilesHaveALimit(t *testing.T) {
	takeTurn(t)
	c := newBackedUp(t, newBucket(t), "c", "").up(1).awaitCopy()
	l, traffic := c.slowTraffic()
	pile := filepath.Join(c.store.pathOf("sketchlog-litestream"), "scratch/pile")
	c.must(errors.Join(os.WriteFile(pile, nil, 0o600), os.Truncate(pile, 600<<20)))
	c.eventually(func() error {
		_, err := os.Stat(pile)
		if err == nil {
			return errors.New("the scratch files are still there")
		}
		return nil
	})
	c.expectRecovery(l, traffic)
}

func TestAFirstUploadIsNoFault(t *testing.T) {
	takeTurn(t)
	b := newBucket(t)
	var signature atomic.Value
	goOn := make(chan struct{})
	b.OnRequest(func(r *http.Request) {
		if bucket.Right(r) == "PutObject" {
			signature.Store(r.Header.Get("Authorization"))
			<-goOn
		}
	})
	c := newBackedUp(t, b, "c", "")
	c.secrets["keys"]["AWS_REGION"] = "fr-par\n"
	c.up(1).eventually(func() error {
		if signature.Load() == nil {
			return errors.New("no upload has begun")
		}
		return nil
	})
	c.expect(c.get(c.store.origin+"/ready"), http.StatusTooEarly)
	c.expectText(signature.Load().(string), "/fr-par/s3/")
	close(goOn)
	c.awaitCopy()
}

// A long log makes for the most transactions in one upload. A kill may come after any of them, so the receipt must have each beforehand.
func TestAKillDuringAnUploadIsNoConflict(t *testing.T) {
	takeTurn(t)
	b := newBucket(t)
	c := newBackedUp(t, b, "c", "").up(1)
	l, traffic := c.slowTraffic()
	c.awaitCopy()
	b.OnRequest(func(r *http.Request) {
		name, isUpload := strings.CutPrefix(r.URL.Path, "/copies/prefix/ns/c/store/0000/")
		if !isUpload || bucket.Right(r) != "PutObject" {
			return
		}
		transaction, _ := strconv.ParseInt(name[:16], 16, 64)
		receipts, _ := filepath.Glob(filepath.Join(c.claim, "backup-receipt-*"))
		text, _ := os.ReadFile(receipts[0])
		var receipt struct{ Transaction int64 }
		if json.Unmarshal(text, &receipt) != nil || receipt.Transaction < transaction {
			t.Errorf("transaction %d is beyond the receipt %s", transaction, strings.TrimSpace(string(text)))
		}
	})
	c.python(`
connection = db()
connection.executescript("PRAGMA synchronous = OFF; PRAGMA wal_autocheckpoint = 0; CREATE TABLE ballast (data); INSERT INTO ballast VALUES (0)")
for turn in range(300): connection.execute("UPDATE ballast SET data = ?", [bytes([turn % 256]) * 1_000_000])`)
	c.awaitCopy()

	var once sync.Once
	arrived := make(chan struct{})
	b.OnRequest(func(r *http.Request) {
		if bucket.Right(r) == "PutObject" {
			once.Do(func() { close(arrived) })
		}
	})
	<-arrived
	c.store.kill()
	b.OnRequest(nil)
	c.boot().expectRecovery(l, traffic)
}

func TestASnapshotThatIsAheadOfTheUploadsIsOvertaken(t *testing.T) {
	takeTurn(t)
	b := newBucket(t)
	c, l := filled(newBackedUp(t, b, "c", ""))
	for range 3 {
		c.boot().store.stop()
	}
	b.Age() // which makes a snapshot due
	c.boot().awaitCopy().store.stop()
	for _, level := range []string{"0000", "0001"} {
		c.must(os.RemoveAll(b.Folder("ns/c/store/" + level)))
	}
	c.boot()
	l.Write(service)
	c.awaitCopy().loseClaim()
	c.boot().check(l)
}

func TestALongListingIsWaitedFor(t *testing.T) {
	mostlyWaits(t)
	b := newBucket(t)
	c, l := filled(newBackedUp(t, b, "c", ""))
	c.loseClaim()
	var once sync.Once
	b.OnRequest(func(r *http.Request) {
		if strings.HasSuffix(r.URL.Query().Get("prefix"), "/0001/") {
			once.Do(func() { time.Sleep(35 * time.Second) }) // as 130 pages would take
		}
	})
	c.boot().awaitCopy().check(l)
}

// exportAt does as backup --at does. It returns the answer to fetch, and the first page of streams.
func (c *cluster) exportAt(at string) (fetched string, streams []map[string]any) {
	c.Helper()
	command := c.store.command(render.BackupContainer, render.LauncherCommand("ask"))
	command.Stdin = strings.NewReader(asJSON(map[string]any{"operation": "fetch", "at": at}) + "\n" + `{"operation": "export"}`)
	output, err := command.Output()
	c.must(err)
	fetched, rest, _ := strings.Cut(string(output), "\n")
	var page struct{ Streams []map[string]any }
	c.must(json.Unmarshal([]byte(rest), &page))
	return fetched, page.Streams
}

func now() string { return time.Now().UTC().Format(time.RFC3339Nano) }

// undo deletes every stream, and gets them back from the bucket once whatever follows has happened.
func (c *cluster) undo(l *ledger.Ledger, follows func()) {
	c.Helper()
	before := now()
	for i, stream := range l.Streams {
		c.expect(c.delete(stream.URL(service, i, "")), http.StatusNoContent)
	}
	follows()
	_, streams := c.exportAt(before)
	c.restore("before", streams)
	c.check(l)
}

func TestABadDeleteIsUndoneFromTheBucket(t *testing.T) {
	mostlyWaits(t)
	b := newBucket(t)
	c := newBackedUp(t, b, "c", "").up(1).awaitCopy()
	l := c.newLedger(50)
	l.Write(service)
	c.awaitCopy().undo(l, func() {
		fetched, streams := c.awaitCopy().exportAt("")
		if !strings.HasPrefix(fetched, `{"lastWrite": 1`) || len(streams) > 0 {
			t.Errorf("the latest copy has %s, and %d streams", fetched, len(streams))
		}
	})
	fetched, _ := c.exportAt("2020-01-01T00:00:00Z")
	c.expectText(fetched, "no copy at", "from before 2020")
	left, _ := filepath.Glob(filepath.Join(c.store.pathOf("sketchlog-litestream"), "past/*"))
	if len(left) > 0 {
		t.Error("scratch space still has", left)
	}

	// The store has been stopped for longer than the retention, and the DELETE comes before its first upload.
	c.awaitCopy().awaitMerge(b).store.stop()
	b.Age()
	b.Down()
	c.boot().undo(l, func() {
		b.Up()
		c.awaitCopy().awaitFiles(b, "0009", 2)
	})
	if snapshots, _ := filepath.Glob(b.Folder("ns/c/store/0009/*")); len(snapshots) < 2 {
		t.Error("the snapshot from before the stop is gone")
	}
}

// awaitMerge waits until every upload is in a minute's file. Until then, it can come to share one with what follows a stop.
func (c *cluster) awaitMerge(b *bucket.Bucket) *cluster {
	lastTransaction := func(level string) string {
		files, _ := filepath.Glob(b.Folder("ns/c/store/" + level + "/*.ltx"))
		if len(files) == 0 {
			return ""
		}
		_, last, _ := strings.Cut(filepath.Base(files[len(files)-1]), "-")
		return last
	}
	uploaded := lastTransaction("0000")
	c.eventually(func() error {
		if merged := lastTransaction("0001"); merged < uploaded {
			return fmt.Errorf("%s is uploaded, and %q merged", uploaded, merged)
		}
		return nil
	})
	return c
}

func TestABadDeleteIsUndoneAfterAQuietTimeLongerThanTheRetention(t *testing.T) {
	mostlyWaits(t)
	c := newBackedUp(t, newBucket(t), "c", "").retaining(24).up(1).awaitCopy()
	l := c.newLedger(50)
	l.Write(service)
	c.awaitProof().awaitProof().undo(l, func() { c.awaitProof() })
}

func (c *cluster) awaitFiles(b *bucket.Bucket, folder string, least int) {
	c.Helper()
	c.eventually(func() error {
		files, _ := filepath.Glob(b.Folder("ns/c/store/" + folder + "/*.ltx"))
		if len(files) < least {
			return fmt.Errorf("%s has %v", folder, files)
		}
		return nil
	})
}

func TestATimeThatTheCopyNoLongerHasComesFromTheHistory(t *testing.T) {
	takeTurn(t)
	b := newBucket(t)
	c := newBackedUp(t, b, "c", "").edit("").up(1)
	l := c.newLedger(50)
	l.Write(service)
	c.store.stop()
	c.edit(backupTo(b, bucket.URL)).boot().awaitCopy()
	b.Age() // so that the history's file is from before the DELETE by more than a second
	c.undo(l, func() {
		c.store.stop()
		for _, level := range []string{"0000", "0001", "0009"} {
			c.must(os.RemoveAll(b.Folder("ns/c/store/" + level)))
		}
		c.boot().awaitCopy()
	})
}
