//go:build linux

package launcher

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"sketchlog.io/operator/cmd/tools/internal/testbed"
)

var kills = flag.Int("kills", 10, "how often TestKills kills each server")

// fewInMemory makes most requests evict a stream.
const fewInMemory = "SKETCHLOG_MAX_STREAMS=100"

func TestKills(t *testing.T) {
	forEachVersion(t, func(t *testing.T, version string) {
		s, random := newServer(t, version, fewInMemory).start(), rand.New(rand.NewPCG(1, 18))
		l, sent := s.newLedger(300), 0
		for range *kills {
			traffic := l.KeepUsing(s.origin)
			s.awaitTraffic(traffic, 1+random.IntN(200))
			s.stop(syscall.SIGKILL)
			sent += traffic.Stop().Sent
			l.Resolve(s.start().origin)
		}
		l.Check(s.origin)
		t.Logf("%d kills, %d requests, %d events", *kills, sent, l.Events())
	})
}

func (s *server) powerCutLibrary() string {
	library := filepath.Join(s.TempDir(), "powercut.so")
	_, err := testbed.Run(exec.Command("cc", "-shared", "-fPIC", "-o", library, "testdata/powercut.c"))
	s.must(err)
	return library
}

func TestAWriteWhoseSyncFailsDoesNotCountAfterARestart(t *testing.T) {
	t.Parallel()
	s, synced := newServer(t), t.TempDir()
	s.env = []string{"LD_PRELOAD=" + s.powerCutLibrary(), "POWERCUT_FOLDER=" + synced}
	l := s.newLedger(100)
	l.Write(s.start().origin)
	s.must(os.RemoveAll(synced))
	s.expect(l.WriteTo(s.origin, 0), http.StatusInternalServerError, "disk I/O error")
	s.stop(syscall.SIGKILL)
	s.env = nil
	l.Check(s.start().origin)
}

func TestPowerCuts(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	library, random := s.powerCutLibrary(), rand.New(rand.NewPCG(2, 18))
	l := s.newLedger(200)
	for range 4 {
		synced := t.TempDir()
		s.must(os.CopyFS(synced, os.DirFS(s.folder)))
		s.env = []string{fewInMemory, "LD_PRELOAD=" + library, "POWERCUT_FOLDER=" + synced}
		l.Resolve(s.start().origin)
		traffic := l.KeepUsing(s.origin)
		s.awaitTraffic(traffic, 200+random.IntN(400))
		s.stop(syscall.SIGKILL)
		traffic.Stop()
		s.folder = synced
	}
	s.env = nil
	l.Check(s.start().origin)
}

func TestACleanStopRefusesWhatItCannotKeep(t *testing.T) {
	t.Parallel()
	s := newServer(t, "SKETCHLOG_SHARD=c-0", "SKETCHLOG_SHARDS=1").start()
	l := s.newLedger(300)
	traffic := l.KeepUsing(s.origin)
	s.awaitTraffic(traffic, 400)
	s.must(s.process.Process.Signal(syscall.SIGTERM))
	// A shard first tells the routers.
	s.awaitStatus("/health", http.StatusServiceUnavailable)
	<-s.process.Done
	traffic.Stop()
	l.Check(s.start().origin)
}

func TestTheFieldCanBeTurnedOnAndOff(t *testing.T) {
	forEachVersion(t, func(t *testing.T, version string) {
		s := newServer(t, version, fewInMemory)
		l := s.newLedger(200)
		for _, start := range []func() *server{s.startStock, s.start, s.startStock, s.start} {
			l.Resolve(start().origin)
			traffic := l.KeepUsing(s.origin)
			s.awaitTraffic(traffic, 250)
			s.stop(syscall.SIGTERM)
			traffic.Stop()
		}
		before := l.Check(s.start().origin)
		s.stop(syscall.SIGKILL)
		if diff := cmp.Diff(before, l.Check(s.startStock().origin)); diff != "" {
			t.Errorf("(-launcher +stock):\n%s", diff)
		}
	})
}

// limitFiles makes every write beyond a size fail, as a full or failing disk does. It needs no root.
func (s *server) limitFiles(size uint64) {
	s.must(unix.Prlimit(s.process.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil))
}

func TestWritesThatCannotBeSavedAreRefusedAndUndone(t *testing.T) {
	t.Parallel()
	s := newServer(t, fewInMemory).start()
	l := s.newLedger(300)
	traffic := l.KeepUsing(s.origin)
	s.awaitTraffic(traffic, 400)
	s.limitFiles(0)
	s.awaitTraffic(traffic, 300)
	s.expect(s.call("/ready", ""), http.StatusInternalServerError, "cannot save to the volume")
	s.expect(s.call("/health", ""), http.StatusOK)
	s.expectText(s.call("/metrics", "").Body, `sketchlog_readiness_status{cause="storage"} 1.0`, `method="POST",path="/v1/streams/{stream_id:path}/events",status="500"`)
	failures := traffic.Stop().Failures
	for _, failure := range failures {
		s.expect(failure, http.StatusInternalServerError, "cannot save to the volume: disk I/O error")
	}
	if len(failures) < 100 || s.metric("sketchlog_commit_failures_total") == 0 || s.metric("sketchlog_last_commit_failure_timestamp_seconds") == 0 {
		t.Errorf("%d requests failed, or the metrics do not say so", len(failures))
	}
	l.Check(s.origin) // reads go on, and show nothing of the refused writes

	s.limitFiles(unix.RLIM_INFINITY)
	s.expect(l.WriteTo(s.origin, 0), http.StatusAccepted)
	l.Write(s.awaitStatus("/ready", http.StatusOK).origin)
	s.stop(syscall.SIGKILL)
	l.Check(s.start().origin)
	if stored, most := s.metric("sketchlog_stored_streams"), s.metric("sketchlog_max_streams"); stored != 300 || most != 100 {
		t.Errorf("%v streams are stored, and %v fit in memory", stored, most)
	}
}

func TestARequestThatFailsHalfwayLeavesNothing(t *testing.T) {
	t.Parallel()
	s := newServer(t).start()
	s.expect(s.call("/v1/streams/a/events", `{"latencies": [1]}`), http.StatusAccepted)
	// The server makes the stream first, and only then finds that the state does not fit it.
	other := s.python(`import json, sketchlog; s = sketchlog.StreamLog(hll_precision=8); s.add_latency(1); print(json.dumps({"state": s.to_dict()}))`)
	s.expect(s.call("/v1/streams/a/merge", other), http.StatusUnprocessableEntity)
	s.expect(s.call("/v1/streams/b/merge", other), http.StatusUnprocessableEntity)
	s.expect(s.call("/v1/streams/b/metrics", ""), http.StatusNotFound)

	s.expect(s.call("/v1/streams/a/merge", s.python(`import json, sketchlog; s = sketchlog.StreamLog(); s.add_batch([1, 2]); print(json.dumps({"state": s.to_dict()}))`)), http.StatusAccepted)
	s.stop(syscall.SIGKILL)
	s.expect(s.start().call("/v1/streams/a/metrics", ""), http.StatusOK, `"total_events":3,`)
}

func (s *server) metric(name string) (value float64) {
	s.Helper()
	_, rest, _ := strings.Cut(s.call("/metrics", "").Body, "\n"+name+" ")
	_, err := fmt.Sscan(rest, &value)
	s.must(err)
	return value
}
