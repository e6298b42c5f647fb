//go:build linux

package launcher

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestADamagedRowIsAnErrorForItsStreamAlone(t *testing.T) {
	takeTurn(t)
	c := newCluster(t, "").up(1)
	l := c.newLedger(200)
	l.Write(service)
	c.write("bad-events", `{"latencies": [1, 2]}`)
	c.expect(c.post(service+"/v1/streams/bad-state/merge", c.state("", "[1]")), http.StatusAccepted)
	// One byte of a latency, and one of a compressed state.
	c.sql("UPDATE slc_entries SET data = CAST(substr(data, 1, 20) || 'x' || substr(data, 22) AS BLOB) WHERE instr(name, CAST('bad-' AS BLOB))")

	c.check(l)
	answer := c.ask(`{"operation": "export"}`)
	for _, stream := range []string{"bad-events", "bad-state"} {
		c.expectText(answer, `{"namespace": "default", "id": "`+stream+`", "cause": `)
		c.expect(c.get(service+"/v1/streams/"+stream+"/metrics"), http.StatusInternalServerError, "'"+stream+"'", "is damaged")
		c.expect(c.post(service+"/v1/streams/"+stream+"/events", oneEvent), http.StatusInternalServerError, "is damaged")
		c.expect(c.delete(service+"/v1/streams/"+stream), http.StatusNoContent)
		c.write(stream, oneEvent)
		c.expectTotal(stream, 1)
	}
	c.servers[0].awaitMetric("sketchlog_damaged_stream_reads_total", 4)
	c.expect(c.get(c.store.origin+"/ready"), http.StatusOK)
}

func TestADamagedFileStopsTheStore(t *testing.T) {
	takeTurn(t)
	c := newCluster(t, "").up(1)
	l := c.newLedger(500)
	l.Write(service)
	c.store.stop()
	whole, err := os.ReadFile(c.file())
	c.must(err)
	half := whole[:len(whole)/2]
	for _, content := range []string{strings.Repeat("not a database\n", 1000), string(half), string(half) + strings.Repeat("\x00", len(half))} {
		c.must(os.WriteFile(c.file(), []byte(content), 0o600))
		c.store.expectRefusal("DatabaseDamaged: ", "store.db is damaged")
	}
	c.must(os.WriteFile(c.file(), whole, 0o600))
	c.store.start()
	c.check(l)
}

func TestDeletingTheStoresFiles(t *testing.T) {
	takeTurn(t)
	c := newCluster(t, "").up(1)
	l := c.newLedger(100)
	l.Write(service)
	c.must(os.Remove(c.file() + "-wal"))
	c.store.awaitFailure(c.store.main(), "DatabaseDamaged: ", "has been deleted")
	c.store.start()
	c.check(l)

	c.must(os.Remove(c.file()))
	c.store.awaitFailure(c.store.main(), "DatabaseDamaged: ", "has been deleted")
	c.store.expectRefusal("DatabaseDamaged: ", "is gone, though this volume has had one")

	c.claim = t.TempDir()
	c.store.extra = []string{"SKETCHLOG_EXPECTS_DATA=true"}
	c.store.expectRefusal("ClaimLost: ")
	c.store.extra = nil
	c.store.start()
	c.expect(c.get(l.Streams[0].URL(service, 0, "/metrics")), http.StatusNotFound)

	// So far even the tables are only in the log.
	c.store.kill()
	c.must(os.Remove(c.file() + "-wal"))
	c.store.expectRefusal("DatabaseDamaged: ", "is gone, though this volume has had one")
}

func TestAFileOfALaterReleaseIsLeftAlone(t *testing.T) {
	takeTurn(t)
	later := newCluster(t, "")
	later.newStore().start().stop()
	later.sql("UPDATE slc_state SET value = 2 WHERE name = 'version'")
	later.newStore().expectRefusal("UnsupportedImage: ", "a newer operator")
}

// serverOfOtherImage has Python run some code at its start.
func (c *cluster) serverOfOtherImage(code string) *pod {
	folder := c.TempDir()
	c.must(os.WriteFile(filepath.Join(folder, "sitecustomize.py"), []byte(code), 0o600))
	server := c.newServer()
	server.extra = []string{"PYTHONPATH=" + folder}
	return server
}

func TestAnImageThatLacksSomethingDoesNotStart(t *testing.T) {
	takeTurn(t)
	c := newCluster(t, "")
	for change, want := range map[string]string{
		"import sketchlog.server as s; del s.StreamRegistry.get_or_create": "has no sketchlog.server.registry.get_or_create",
		"import sketchlog.server as s; del s.app.user_middleware[1]":       "other middlewares",
		"import sketchlog as s; del s.StreamLog.merge":                     "has no sketchlog.StreamLog.merge",
		"import sys; sys.modules['sketchlog.server'] = None":               "cannot import sketchlog.server",
		"import sys; sys.modules['uvicorn'] = None":                        "lacks a library",
	} {
		c.serverOfOtherImage(change).expectRefusal("UnsupportedImage: ", want, "1.2.4 and 1.2.5")
	}
	c.serverOfOtherImage("import os; os.environ['SKETCHLOG_DB_URI'] = 'sqlite+aiosqlite://'").expectRefusal("UnsupportedImage: ", "storage of its own")

	// This server has every name, but takes writes by another road.
	server := c.serverOfOtherImage("import sketchlog.server as s; s.app.post('/v1/new', status_code=202)(lambda: 1)").start()
	c.expect(c.post(server.origin+"/v1/new", "{}"), http.StatusNotImplemented, "they are not saved")
}

func TestBothListenOnIPv6Too(t *testing.T) {
	takeTurn(t)
	listener, err := net.Listen("tcp", "[::1]:0")
	if err != nil || listener.Close() != nil {
		t.Skip("this machine has no IPv6")
	}
	c := newCluster(t, "")
	c.everywhere = []string{"SKETCHLOG_LISTEN_HOST=", "SKETCHLOG_STORE_ADDRESS=::1:" + portOf(c.storeAddress)}
	for _, pod := range []*pod{c.up(1).servers[0], c.store.awaitStatus("/health", http.StatusOK)} {
		c.expect(c.get("http://[::1]:"+portOf(pod.origin)+"/ready"), http.StatusOK)
	}
}
