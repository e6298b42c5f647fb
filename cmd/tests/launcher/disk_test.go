//go:build linux

package launcher

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"sketchlog.io/operator/cmd/internal/ledger"
	"sketchlog.io/operator/cmd/internal/testbed"
)

// onSmallVolume gives the claim a file system of its own, in a user namespace, so that it needs no root.
// It returns the way to the claim from outside.
func (c *cluster) onSmallVolume(size string) string {
	script := fmt.Sprintf(`mount -t tmpfs -o size=%s claim "$0" && touch "$0/mounted" && exec sleep infinity`, size)
	holder, err := testbed.Spawn(testbed.Command("unshare", "--map-root-user", "--mount", "sh", "-c", script, c.claim))
	c.must(err)
	c.Cleanup(func() { holder.Stop(syscall.SIGKILL) })
	outside := fmt.Sprintf("/proc/%d/root%s", holder.Process.Pid, c.claim)
	c.eventually(func() error { return os.Remove(filepath.Join(outside, "mounted")) })
	c.enterMounts = []string{"nsenter", "--target", fmt.Sprint(holder.Process.Pid), "--user", "--mount", "--preserve-credentials"}
	return outside
}

// largeWrite has so many events that a fold cannot make them small.
func largeWrite() string {
	events := map[string]int{}
	for i := range 3000 {
		events[fmt.Sprint(i)] = 1 + rand.New(rand.NewPCG(uint64(i), 1)).IntN(1<<40)
	}
	return asJSON(map[string]any{"events": events})
}

// fillWithStreams writes until the storage has been full for a while, and returns how many streams it took.
func (c *cluster) fillWithStreams() (streams int) {
	body := largeWrite()
	const farMoreThanFit = 5000 // a count, since a busy machine can take any time over it
	for refusals := 0; refusals < 100; {
		reply := c.post(fmt.Sprintf("%s/v1/streams/filler-%d/events", service, streams), body)
		if reply.Status == http.StatusAccepted {
			streams++
			refusals = 0
		} else {
			c.expect(reply, http.StatusInsufficientStorage, "is full")
			refusals++
		}
		if streams > farMoreThanFit {
			c.Fatal("it does not get full")
		}
	}
	return streams
}

// newLedgerBesideFillers has only their namespace, since only one that is alone may fill the disk.
func (c *cluster) newLedgerBesideFillers() *ledger.Ledger {
	l := c.newLedger(100)
	for i := range l.Streams {
		l.Streams[i].Namespace = "default"
	}
	return l
}

func (c *cluster) deleteFillers(count int) {
	for i := range count {
		c.expect(c.delete(fmt.Sprintf("%s/v1/streams/filler-%d", service, i)), http.StatusNoContent)
	}
}

func (c *cluster) awaitRoom(l *ledger.Ledger) {
	c.Helper()
	c.store.awaitStatus("/ready", http.StatusOK)
	l.Write(service)
	c.check(l)
}

func TestDeletingMakesRoomOnAFullVolume(t *testing.T) {
	t.Parallel()
	for name, newCluster := range map[string]func(*testing.T) *cluster{
		"alone":       func(t *testing.T) *cluster { return newCluster(t, "") },
		"with backup": func(t *testing.T) *cluster { return newBackedUp(t, newBucket(t), "c", "") },
	} {
		t.Run(name, func(t *testing.T) {
			takeTurn(t)
			c := newCluster(t)
			c.onSmallVolume("32m")
			l := c.up(2).newLedgerBesideFillers()
			l.Write(service)
			streams := c.fillWithStreams()
			c.store.awaitStatus("/ready", http.StatusInsufficientStorage).kill()
			c.store.start()
			c.check(l)
			c.deleteFillers(streams / 2)
			c.awaitRoom(l)
			c.expect(c.get(fmt.Sprintf("%s/v1/streams/filler-%d/metrics", service, streams-1)), http.StatusOK)
		})
	}
}

func (c *cluster) fillToTheLastByte(path string) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	c.must(err)
	defer file.Close()
	for err == nil {
		_, err = file.Write(make([]byte, 1<<20))
	}
	if !errors.Is(err, syscall.ENOSPC) {
		c.Fatal(err)
	}
}

func TestAVolumeThatSomethingElseFillsToTheLastByte(t *testing.T) {
	takeTurn(t)
	c := newCluster(t, fewCached)
	junk := filepath.Join(c.onSmallVolume("64m"), "junk")
	l := c.up(2).newLedger(300)
	traffic := l.KeepUsing(service)
	c.awaitTraffic(traffic, 1000)
	c.fillToTheLastByte(junk)
	c.awaitTraffic(traffic, 300)
	for _, failure := range traffic.Stop().Failures {
		c.expect(failure, http.StatusInsufficientStorage, "is full")
	}
	c.check(l)

	for round, end := range []func(){c.store.kill, c.store.stop} {
		c.eventually(func() error { // the store makes room by emptying its log
			c.fillToTheLastByte(junk)
			return statusIs(c.get(c.store.origin+"/ready"), http.StatusInsufficientStorage)
		})
		end()
		c.fillToTheLastByte(junk)
		c.store.start()
		for i := round; i < len(l.Streams); i += 4 {
			reply := l.Delete(service, i)
			if reply.Status != http.StatusNoContent && reply.Status != http.StatusNotFound {
				t.Fatal(reply)
			}
		}
		c.check(l)
	}
	c.must(os.Remove(junk))
	c.awaitRoom(l)
}

// Each entry of a stream is on another page, so that a deletion changes many pages, and alone frees none.
func TestManyDeletionsAtOnceOnAVolumeThatIsFullOfSmallWrites(t *testing.T) {
	takeTurn(t)
	const streams, writes = 96, 120
	c := newCluster(t, "")
	junk := filepath.Join(c.onSmallVolume("32m"), "junk")
	l := c.up(2).newLedger(10)
	l.Write(service)
	small := bodies(40)
	for range writes {
		c.fill(service, streams, small)
	}
	c.eventually(func() error { // the store makes room by emptying its log
		c.fillToTheLastByte(junk)
		return statusIs(c.get(c.store.origin+"/ready"), http.StatusInsufficientStorage)
	})
	c.fillToTheLastByte(junk)
	inParallel(streams, func(n int) {
		c.expect(c.delete(fmt.Sprint(service, "/v1/streams/s", n)), http.StatusNoContent)
	})
	c.awaitRoom(l)
}

// limitFiles makes every write of the store beyond a size fail, as a failing disk does.
func (c *cluster) limitFiles(size uint64) {
	c.must(unix.Prlimit(c.store.main().Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil))
}

func TestWritesThatAFailingVolumeRefusesDoNotCount(t *testing.T) {
	takeTurn(t)
	c := newCluster(t, fewCached).up(1)
	server := c.servers[0]
	l := c.newLedger(300)
	traffic := l.KeepUsing(service)
	c.awaitTraffic(traffic, 400)
	c.limitFiles(0)
	c.awaitTraffic(traffic, 300)
	c.expect(c.get(c.store.origin+"/ready"), http.StatusInternalServerError, "disk I/O error")
	c.expect(c.get(c.store.origin+"/health"), http.StatusOK)
	failures := traffic.Stop().Failures
	for _, failure := range failures {
		c.expect(failure, http.StatusInternalServerError, "cannot use the volume: disk I/O error")
	}
	if len(failures) < 100 || server.metric("sketchlog_commit_failures_total") <= 0 || server.metric("sketchlog_last_commit_failure_timestamp_seconds") <= 0 {
		t.Errorf("%d requests failed, or the metrics do not say so", len(failures))
	}
	c.check(l) // reads go on, and show nothing of the refused writes

	c.limitFiles(unix.RLIM_INFINITY)
	c.awaitRoom(l)
	c.store.kill()
	c.store.start()
	c.check(l)
}
