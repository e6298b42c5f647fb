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

	"sketchlog.io/operator/cmd/internal/testbed"
)

var kills = flag.Int("kills", 8, "how often TestKills kills the store or the database, and how often a server")

// fewCached makes most reads miss the cache.
const fewCached = "maxStreams: 20"

func TestKills(t *testing.T) {
	forEachVersion(t, fewCached, func(t *testing.T, c *cluster) {
		if c.database != nil { // left to these, a kill would lose the last seconds
			c.database.Set("synchronous_commit", "off")
			c.database.Set("wal_writer_delay", "10s")
		}
		random := rand.New(rand.NewPCG(1, 18))
		l := c.up(3).newLedger(60)
		traffic := l.KeepUsing(service)
		for range *kills {
			c.awaitTraffic(traffic, 1+random.IntN(400))
			c.restartStorage()
		}
		c.awaitTraffic(traffic, 100)
		result := c.stopWithNoFailure(traffic)
		c.check(l)
		t.Logf("%d kills of storage: %d requests, of which the longest took %.1f s", *kills, result.Sent, result.Longest)

		sent := 0
		for range *kills {
			traffic := l.KeepUsing(service)
			c.awaitTraffic(traffic, 1+random.IntN(400))
			server := c.servers[random.IntN(3)]
			server.kill()
			c.endpoints.set(server.origin, false)
			c.awaitTraffic(traffic, 50)
			result := traffic.Stop()
			for _, failure := range result.Failures {
				c.expect(failure, 0) // only the killed server's connections
			}
			sent += result.Sent
			c.admit(server.launch())
			l.Resolve(service)
			c.client.CloseIdleConnections() // so that it gets its share again
		}
		c.check(l)
		t.Logf("%d kills of servers: %d requests", *kills, sent)
	})
}

// diskThatForgets returns a copy of a folder, and the variables with which a program's syncs update it. Whatever was not synced is missing there.
func (c *cluster) diskThatForgets(folder string) (synced string, variables []string) {
	library := filepath.Join(c.TempDir(), "powercut.so")
	_, err := testbed.Run(exec.Command("cc", "-shared", "-fPIC", "-o", library, "testdata/powercut.c"))
	c.must(err)
	synced = c.TempDir()
	c.must(os.CopyFS(synced, os.DirFS(folder)))
	return synced, []string{"LD_PRELOAD=" + library, "POWERCUT_FOLDER=" + synced}
}

func (c *cluster) onDiskThatForgets(store *pod) (synced string) {
	synced, store.extra = c.diskThatForgets(c.claim)
	return synced
}

func TestPowerCuts(t *testing.T) {
	takeTurn(t)
	c := newCluster(t, fewCached).up(2)
	random := rand.New(rand.NewPCG(2, 18))
	l := c.newLedger(40)
	traffic := l.KeepUsing(service)
	c.store.stop()
	for range 6 {
		synced := c.onDiskThatForgets(c.store)
		// First a kill, which can leave a commit written but not synced. Then the cut.
		for range 2 {
			c.store.start()
			c.awaitTraffic(traffic, 1+random.IntN(300))
			c.store.kill()
		}
		c.claim = synced
	}
	c.store.extra = nil
	c.store.start()
	c.stopWithNoFailure(traffic)
	c.check(l)
}

func TestAWriteWhoseSyncFailsIsInDoubt(t *testing.T) {
	takeTurn(t)
	c := newCluster(t, "").up(1)
	c.store.stop()
	synced := c.onDiskThatForgets(c.store)
	c.store.start()
	l := c.newLedger(100)
	l.Write(service)
	c.must(os.RemoveAll(synced))
	c.expect(l.WriteTo(service, 0), http.StatusGatewayTimeout, "disk I/O error")
	c.store.awaitStatus("/ready", http.StatusInternalServerError).kill()
	c.store.extra = nil
	c.store.start()
	c.check(l)
}

func TestTwoStoresNeverHaveOneFile(t *testing.T) {
	takeTurn(t)
	c := newCluster(t, "").up(2)
	l := c.newLedger(100)
	traffic := l.KeepUsing(service)
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		next := c.newStore().launch()
		next.awaitLog("waiting for another pod")
		c.awaitTraffic(traffic, 200)
		c.expect(c.get(next.origin+"/health"), 0)
		c.store.main().Stop(signal)
		c.store = next.awaitStatus("/ready", http.StatusOK)
	}
	c.awaitTraffic(traffic, 200)
	c.stopWithNoFailure(traffic)
	c.check(l)
}

func TestACacheDoesNotOutliveTheFileThatItCameFrom(t *testing.T) {
	takeTurn(t)
	c := newCluster(t, "").up(1)
	c.write("a", oneEvent)
	c.store.stop()
	older := t.TempDir()
	c.must(os.CopyFS(older, os.DirFS(c.claim)))
	c.store.start()
	c.write("a", oneEvent)
	c.expectTotal("a", 2)

	c.store.stop()
	c.claim = older
	c.store.start()
	c.write("a", `{"latencies": [1, 2, 3]}`) // which gets the version that the cache has
	c.expectTotal("a", 4)
}

func TestARolloutFailsNoRequest(t *testing.T) {
	forEachStorage(t, "", func(t *testing.T, c *cluster) {
		c.up(1)
		l := c.newLedger(100)
		traffic := l.KeepUsing(service)
		old := c.servers[0]
		socket, _ := c.openWebSocket(old.origin + "/v1/streams/a/ws")
		defer socket.Close()
		closed := make(chan error, 1)
		go func() { // only a client that reads answers pings
			var err error
			for err == nil {
				_, _, err = socket.ReadMessage()
			}
			closed <- err
		}()
		c.servers[0] = c.admit(c.newServer().launch())

		c.must(old.main().Process.Signal(syscall.SIGTERM))
		c.awaitTraffic(traffic, 200) // the nodes hear of it late
		c.endpoints.set(old.origin, false)
		<-old.main().Done
		c.awaitTraffic(traffic, 200)
		c.stopWithNoFailure(traffic)
		c.check(l)

		c.expectText(fmt.Sprint(<-closed, old.main().ProcessState), "close 1012", "exit status 0")
	})
}

func TestAStoppingServerFinishesTheWritesThatWait(t *testing.T) {
	mostlyWaits(t)
	c := newCluster(t, "").up(2)
	leaving := c.servers[1]
	c.servers = c.servers[:1]
	c.store.kill()
	done := make(chan struct{})
	go func() {
		defer close(done)
		c.expect(c.post(leaving.origin+"/v1/streams/a/events", oneEvent), http.StatusAccepted)
	}()
	leaving.awaitMetric("sketchlog_waiting_requests", 1)
	c.must(leaving.main().Process.Signal(syscall.SIGTERM))
	leaving.awaitLog("Waiting for connections to close")
	c.store.start()
	<-done
	c.expectTotal("a", 1)
}

func TestTheFileIsAStoredFormat(t *testing.T) {
	takeTurn(t)
	const schema = "SELECT replace(replace(sql, char(10), ''), ' ', '') FROM sqlite_master WHERE sql NOT NULL ORDER BY name"
	stored := newCluster(t, "")
	stored.python(`db().executescript(open("testdata/store-1.sql").read())`)
	want := stored.sql(schema)
	stored.up(1)
	const events = `{"latencies": [-1.5, 0, 30, 2000], "uniques": ["é"], "events": {"error": 2}}`
	stored.expect(stored.sendWithKey("key", "POST", namespaces+"/pay/streams/checkout/events", events), http.StatusAccepted) // it has counted
	stored.expect(stored.get(namespaces), http.StatusOK, `"name":"pay","streams":1,`)
	stored.expect(stored.get(service+"/v1/namespaces/pay/streams/checkout/metrics"), http.StatusOK, `"p99":2018.6`, `"unique_count":2,"total_events":11,`)
	stored.expect(stored.get(service+"/v1/namespaces/pay/streams/checkout/events?name=error"), http.StatusOK, `"count":5`)

	fresh := newCluster(t, "").up(1)
	fresh.expect(fresh.post(service+"/v1/namespaces/pay/streams/checkout/merge", fresh.state("", "[10, 20]")), http.StatusAccepted)
	fresh.expect(fresh.sendWithKey("key", "POST", namespaces+"/pay/streams/checkout/events", events), http.StatusAccepted)
	for _, query := range []string{
		"SELECT hex(name), version, events, hex(positive_bins), hex(negative_bins) FROM slc_streams",
		"SELECT hex(data) FROM slc_entries WHERE version = 2",
		"SELECT * FROM slc_state WHERE name NOT LIKE 'namespace_sizes%' ORDER BY name",
		"SELECT period, hex(id), hex(request) FROM slc_keys",
	} {
		if fresh.sql(query) != stored.sql(query) {
			t.Errorf("%s:\nstored: %s\nnew:    %s", query, stored.sql(query), fresh.sql(query))
		}
	}
	if have := fresh.sql(schema); have != want || !strings.Contains(want, "entries") {
		t.Errorf("stored:\n%s\nnew:\n%s", want, have)
	}
}
