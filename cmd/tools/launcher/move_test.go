//go:build linux

package launcher

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"sketchlog.io/operator/cmd/tools/internal/bucket"
	"sketchlog.io/operator/cmd/tools/internal/ledger"
)

func TestStreamsMoveUpAndDownUnderTraffic(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 5, 1, nil, fewInMemory, "SKETCHLOG_AUTH_TOKEN=secret")
	for _, s := range f.servers {
		s.token = "secret"
	}
	l, quiet := f.newLedger(300), f.newLedger(200)
	for i := range quiet.Streams {
		quiet.Streams[i].Namespace = "quiet"
	}
	l.Write(router)
	quiet.Write(router)
	want := quiet.Check(router)

	traffic := l.KeepUsing(router)
	for _, move := range [][2]int{{1, 2}, {2, 5}, {5, 3}, {3, 1}, {1, 3}} {
		from, to := move[0], move[1]
		f.prepare(from, to)
		f.startMover(to, max(from, to)).awaitMover()
		f.servers[0].awaitTraffic(traffic, 200) // through a router that still has the old number
		f.finish(from, to)
	}
	if result := traffic.Stop(); len(result.Failures) > 0 {
		t.Errorf("%d of %d requests failed, such as %v", len(result.Failures), result.Sent, result.Failures[0])
	}
	if l.Check(router); !slices.Equal(want, quiet.Check(router)) {
		t.Error("the answers have changed")
	}
}

func TestEveryRouteIsForwardedWithTheClientsOwnRights(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3, 3, nil, "SKETCHLOG_AUTH_TOKEN=secret", `SKETCHLOG_NAMESPACE_TOKENS={"team": ["own"]}`)
	wrong, home := f.servers[0], f.servers[2] // of pay
	wrong.token, home.token = "secret", "secret"
	for _, id := range []string{"pay", "pay/v1", "a"} {
		wrong.expect(wrong.call("/v1/streams/"+id+"/events", `{"latencies": [1`+strings.Repeat(", 2", 9000)+`], "events": {"hit": 1}}`), http.StatusAccepted)
	}
	for path, body := range map[string]string{
		"/v1/streams/pay/metrics": "", "/v1/streams/pay/events?name=hit": "", "/v1/streams/pay/diff?baseline=pay/v1": "",
		"/v1/namespaces/aggregate?namespaces=default,x&stream_id=pay": "", "/v1/streams/pay/slo/evaluate": `{"baseline_stream_id": "pay/v1"}`,
	} {
		wrong.expect(wrong.call(path, body), http.StatusOK, home.call(path, body).Body)
	}
	wrong.expect(wrong.call("/v1/query", `{"query": "SELECT p99(latency) FROM pay"}`), http.StatusOK, "default/pay")
	wrong.expect(wrong.call("/v1/streams/pay/diff?baseline=a", ""), http.StatusNotFound)

	wrong.token = "team"
	wrong.expect(wrong.call("/v1/namespaces/own/streams/pay/events", oneEvent), http.StatusAccepted)
	wrong.expect(wrong.call("/v1/namespaces/other/streams/pay/metrics", ""), http.StatusForbidden)
	wrong.expectText(home.describe("team"), "the token is wrong")
}

// crashing returns the variables with which crashAfter works.
func crashing(t *testing.T) []string {
	folder := t.TempDir()
	script, err := os.ReadFile("testdata/crash.py")
	if err != nil || os.WriteFile(filepath.Join(folder, "sitecustomize.py"), script, 0o600) != nil {
		t.Fatal("cannot copy crash.py", err)
	}
	return []string{"PYTHONPATH=" + folder}
}

// crashAfter has the server die after a step of a move. It returns once that has happened.
func (s *server) crashAfter(step string, startMove func()) {
	s.Helper()
	s.must(os.WriteFile(filepath.Join(s.folder, "crash"), []byte(step), 0o600))
	startMove()
	s.eventually(func() error {
		select {
		case <-s.process.Done:
			return nil
		default:
			return fmt.Errorf("it has not come to the step %s", step)
		}
	})
}

// Growing and shrinking take turns, so shard 1 is the one that comes and goes.
func TestAMoveCanBeCutOffAfterAnyStep(t *testing.T) {
	t.Parallel()
	for victim, steps := range [][]string{
		{"begin", "take_rows", "copy", "freeze", "await_upload", "decide", "decide", "_settle", "_tidy"},
		{"begin", "copy", "take_rows", "freeze", "freeze", "await_upload", "await_upload", "_settle", "_settle"},
	} {
		t.Run(fmt.Sprint("shard ", victim), func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, 2, 1, nil, append(crashing(t), fewInMemory)...)
			l := f.newLedger(300)
			l.Write(router)
			for n, step := range steps {
				from, to := 1+n%2, 2-n%2
				f.prepare(from, to)
				traffic := l.KeepUsing(router)
				var mover *server
				f.servers[victim].crashAfter(step, func() { mover = f.startMover(to, 2) })
				f.start(victim, victim+1)
				mover.awaitMover()
				f.servers[0].awaitTraffic(traffic, 50)
				traffic.Stop()
				f.finish(from, to)
				f.check(l)
			}
		})
	}
}

func TestAMoveWithoutRoomSwitchesNothingAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 2, 1, nil)
	f.servers[1].with(otherImage(t, "import os; real = os.statvfs; os.statvfs = lambda path: os.statvfs_result((*real(path)[:4], 2000, *real(path)[5:]))"))
	l := f.newLedger(300)
	l.Write(router)
	f.prepare(1, 2)
	traffic := l.KeepUsing(router)
	f.startMover(2, 2).awaitExit("ReshardingFailed: ", "shard 1 needs 11 MiB for its new streams, and has 7 MiB free")

	killAll(f.servers[1].process)
	f.startMover(1, 1).awaitMover()
	if failures := traffic.Stop().Failures; len(failures) > 0 {
		t.Error(failures[0])
	}
	f.check(l)
}

func TestADiskThatFailsDuringAMove(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 2, 1, nil)
	l := f.newLedger(1000)
	l.Write(router)
	f.prepare(1, 2)
	f.servers[1].awaitStatus("/ready", http.StatusOK).limitFiles(200 << 10)
	traffic := l.KeepUsing(router)
	mover := f.startMover(2, 2)
	f.servers[1].awaitStatus("/ready", http.StatusInternalServerError)
	f.servers[0].awaitTraffic(traffic, 100)
	f.servers[1].limitFiles(unix.RLIM_INFINITY)
	mover.awaitMover()
	if failures := traffic.Stop().Failures; len(failures) > 0 {
		t.Error(failures[0])
	}
	f.finish(1, 2)
	f.check(l)
}

// Every volume is lost in the middle of a move. The bucket must have one whole layout, which shard 0 names.
func TestTheBucketNeverHasAMixOfTwoLayouts(t *testing.T) {
	for _, test := range []struct {
		victim        int
		step          string
		wrong, stored int
	}{{1, "freeze", 2, 1}, {1, "_settle", 1, 2}, {0, "_settle", 1, 2}} {
		t.Run(fmt.Sprint(test.victim, test.step), func(t *testing.T) {
			f := newFleet(t, 2, 1, newBucket(t), crashing(t)...)
			l := f.newLedger(300)
			l.Write(router)
			f.prepare(1, 2)
			var mover *server
			f.servers[test.victim].crashAfter(test.step, func() { mover = f.startMover(2, 2) })
			killAll(mover.process)
			for _, s := range f.servers {
				s.loseClaim()
			}
			f.configure(test.wrong, test.wrong)
			f.servers[0].expectNoBoot("WrongShard: ", fmt.Sprint("set spec.replicas to ", test.stored))
			f.configure(test.stored, test.stored)
			f.start(0, test.stored)
			f.check(l)
		})
	}
}

func TestGrowingAgainOverARetiredCopyBringsNothingBack(t *testing.T) {
	f := newFleet(t, 2, 2, newBucket(t))
	l := f.newLedger(300)
	l.Write(router)
	f.prepare(2, 1)
	f.startMover(1, 2).awaitMover()
	f.finish(2, 1) // so soon that the retired shard's copy may still have its old rows
	f.servers[1].loseClaim()
	for i := range 100 {
		f.servers[0].expect(l.Delete(router, i), http.StatusNoContent)
	}
	f.prepare(1, 2)
	f.startMover(2, 2).awaitMover()
	f.finish(1, 2)
	if !slices.Contains(f.check(l), ledger.Answer{}) {
		t.Error("no stream is deleted")
	}
}

// The number is raised to the source's before any pod has started, which the operator takes for a move.
func TestRestoreFromAndAMoveAtOnce(t *testing.T) {
	b := newBucket(t)
	source := newFleet(t, 2, 2, b)
	l := source.newLedger(200)
	l.Write(router)
	want := l.Check(router)
	for _, s := range source.servers {
		s.shutDown()
		s.loseClaim()
		s.with("SKETCHLOG_BACKUP_URL="+bucket.URL+"/ns/copy", "SKETCHLOG_RESTORE_URL="+bucket.URL+"/ns/c", "SKETCHLOG_CLUSTER_UID=second")
	}
	restored := source
	restored.configure(1, 2)
	restored.start(0, 2)
	restored.startMover(2, 2).awaitMover()
	restored.finish(1, 2)
	if !slices.Equal(want, restored.check(l)) {
		t.Error("the answers differ")
	}

	// A shard that is added later takes nothing from the source.
	restored.prepare(2, 1)
	restored.startMover(1, 2).awaitMover()
	restored.finish(2, 1)
	l.Write(router)
	restored.servers[0].awaitCopy()
	restored.servers[1].loseClaim()
	restored.servers[1].must(os.RemoveAll(b.Folder("ns/copy/1")))
	restored.prepare(1, 2)
	restored.startMover(2, 2).awaitMover()
	restored.finish(1, 2)
	restored.check(l)
}

// The cluster went back to a time with one shard, so the second shard's copy has streams that are gone since.
func TestGrowingOverAnAbandonedCopyBringsNothingBack(t *testing.T) {
	b := newBucket(t)
	f := newFleet(t, 2, 2, b)
	f.newLedger(200).Write(router)
	for _, s := range f.servers {
		s.shutDown()
		s.loseClaim()
	}
	f.servers[0].must(os.RemoveAll(b.Folder("ns/c/0")))
	f.configure(1, 1)
	f.start(0, 1)
	f.servers[0].awaitCopy()
	l := f.newLedger(200)
	f.prepare(1, 2)
	f.startMover(2, 2).awaitMover()
	f.finish(1, 2)
	f.check(l)
}

// With no bucket, the new file of shard 0 does not know of the move. Neither going on nor cancelling may cost the other shard its streams.
func TestShard0LosesItsClaimJustAfterAMove(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 2, 1, nil)
	f.newLedger(200).Write(router)
	f.prepare(1, 2)
	f.startMover(2, 2).awaitMover()
	first, stored := f.servers[0], f.servers[1].metric("sketchlog_stored_streams")
	killAll(first.process)
	first.folder = t.TempDir()
	first.start()
	for _, to := range []int{2, 1} {
		f.startMover(to, to).awaitExit("ReshardingFailed: ", "shard 1 is for 2 shards, and that of shard 0 for 1")
	}
	if now := f.servers[1].metric("sketchlog_stored_streams"); now != stored || now == 0 {
		t.Errorf("shard 1 had %.0f streams, and has %.0f", stored, now)
	}
}

func TestAMoveWaitsForTheBucket(t *testing.T) {
	b := newBucket(t)
	f := newFleet(t, 2, 1, b)
	l := f.newLedger(200)
	l.Write(router)
	f.prepare(1, 2)
	b.Down()
	mover := f.startMover(2, 2)
	mover.eventually(func() error {
		if log := mover.log(); !strings.Contains(log, "its changes are not reaching the bucket") {
			return fmt.Errorf("the mover says %q", log)
		}
		return nil
	})
	mover.expectText(f.servers[0].describe(""), `"shards": 1`)
	l.Write(router)
	b.Up()
	mover.awaitMover()
	f.finish(1, 2)
	f.check(l)
}
