//go:build linux

package launcher

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"sketchlog.io/operator/cmd/tools/internal/ledger"
)

const oneEvent = `{"latencies": [1]}`

func TestADamagedRowIsAnErrorForItsStreamAlone(t *testing.T) {
	t.Parallel()
	s := newServer(t).start()
	l := s.newLedger(200)
	l.Write(s.origin)
	s.expect(s.call("/v1/streams/bad/events", oneEvent), http.StatusAccepted)
	s.stop(syscall.SIGTERM)
	s.python(`db.execute("UPDATE sketchlog_streams SET payload = substr(payload, 1, 50) WHERE stream_id = 'bad'")`)

	l.Check(s.start().origin)
	for range 2 {
		s.expect(s.call("/v1/streams/bad/metrics", ""), http.StatusInternalServerError, "'bad'", "is damaged")
		s.expect(s.call("/v1/streams/bad/events", oneEvent), http.StatusInternalServerError, "is damaged")
	}
	s.expect(s.call("/ready", ""), http.StatusOK)
	if length := s.python(`print(*db.execute("SELECT length(payload) FROM sketchlog_streams WHERE stream_id = 'bad'").fetchone())`); length != "50" || s.metric("sketchlog_damaged_stream_reads_total") != 4 {
		t.Errorf("the row has %s bytes, or the reads were not counted", length)
	}
	s.expect(s.send(http.MethodDelete, s.origin+"/v1/streams/bad", ""), http.StatusNoContent)
	s.expect(s.call("/v1/streams/bad/metrics", ""), http.StatusNotFound)
}

func TestADamagedFileStopsTheServer(t *testing.T) {
	t.Parallel()
	s := newServer(t).start()
	l := s.newLedger(200)
	l.Write(s.origin)
	s.stop(syscall.SIGTERM)
	whole, err := os.ReadFile(s.file())
	s.must(err)
	overwritten := append(append([]byte{}, whole[:len(whole)/2]...), make([]byte, len(whole)/2)...)
	for _, content := range [][]byte{[]byte(strings.Repeat("not a database\n", 1000)), whole[:len(whole)/2], overwritten} {
		s.must(os.WriteFile(s.file(), content, 0o600))
		s.expectRefusal("DatabaseDamaged: ", "sketchlog.db is damaged")
	}
	s.must(os.WriteFile(s.file(), whole, 0o600))
	l.Check(s.start().origin)
}

func TestAServerRefusesAFileThatIsNotItsOwn(t *testing.T) {
	t.Parallel()
	shard := func(ordinal, of int) []string {
		return []string{fmt.Sprint("SKETCHLOG_SHARD=c-sketchlog-", ordinal), fmt.Sprint("SKETCHLOG_SHARDS=", of)}
	}
	// The makers' server leaves no record, so the streams must show whose file it is.
	s := newServer(t).startStock()
	l := s.newLedger(200)
	l.Streams = slices.DeleteFunc(l.Streams, func(stream ledger.Stream) bool { return stream.Home(3) != 1 })
	l.Write(s.origin)
	s.stop(syscall.SIGTERM)
	for _, s.env = range [][]string{shard(0, 3), shard(1, 2)} {
		s.expectRefusal("WrongShard: ", "do not belong on shard")
	}
	s.env = shard(1, 3)
	l.Check(s.start().origin)
	s.stop(syscall.SIGKILL)

	for _, s.env = range [][]string{shard(0, 3), shard(1, 6), nil} {
		s.expectRefusal("WrongShard: ", "is that of shard 1")
	}
	s.env = shard(3, 3)
	s.expectRefusal("WrongShard: ", "scale the SketchLogCluster")
}

func TestTheFileIsAStoredFormat(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	s.python(`db.executescript(open("testdata/version-1.sql").read())`)
	const dump = `print("\n".join(" ".join(line.split()) for line in db.iterdump() if not line.startswith('INSERT INTO "sketchlog_streams"') and 'stream:' not in line and 'checked' not in line))`
	want := s.python(dump)
	s.env = []string{"SKETCHLOG_SHARD=c-sketchlog-2", "SKETCHLOG_SHARDS=3"}
	s.expect(s.start().call("/v1/streams/pay/metrics", ""), http.StatusOK, `"total_events":3,`)

	fresh := newServer(t, s.env...).start()
	fresh.expect(fresh.call("/v1/streams/pay/events", oneEvent), http.StatusAccepted)
	if diff := cmp.Diff(want, fresh.python(dump)); diff != "" {
		t.Errorf("(-stored +new):\n%s", diff)
	}
}

func TestAnImageThatLacksSomethingDoesNotStart(t *testing.T) {
	t.Parallel()
	for change, want := range map[string]string{
		"import sketchlog.server as s; del s.StreamRegistry.get_or_create": "has no sketchlog.server.registry.get_or_create",
		"import sketchlog.server as s; del s.storage_backend":              "has no sketchlog.server.storage_backend",
		"import sys; sys.modules['sketchlog.server'] = None":               "cannot import sketchlog.server",
		"import sys; sys.modules['uvicorn'] = None":                        "lacks a library",
	} {
		newServer(t, otherImage(t, change)).expectRefusal("UnsupportedImage: ", want, "1.2.4 and 1.2.5")
	}

	// This server has every name, but takes writes by another road.
	s := newServer(t, otherImage(t, "import sketchlog.server as s; s.app.post('/v1/new', status_code=202)(lambda: 1)")).start()
	s.expect(s.call("/v1/new", "{}"), http.StatusServiceUnavailable, "they are not saved")
}

// otherImage returns a variable that has Python run some code at its start.
func otherImage(t *testing.T, code string) string {
	folder := t.TempDir()
	code = "import os; uri = os.environ.pop('SKETCHLOG_DB_URI')\n" + code + "\nos.environ['SKETCHLOG_DB_URI'] = uri\n"
	if err := os.WriteFile(filepath.Join(folder, "sitecustomize.py"), []byte(code), 0o600); err != nil {
		t.Fatal(err)
	}
	return "PYTHONPATH=" + folder
}

func TestTokens(t *testing.T) {
	t.Parallel()
	newServer(t, "SKETCHLOG_AUTH_TOKEN=").expectRefusal("TokenEmpty: ")
	newServer(t, "SKETCHLOG_AUTH_TOKEN=\n").expectRefusal("TokenEmpty: ")
	twoLines := newServer(t, "SKETCHLOG_AUTH_TOKEN=first\nsecond")
	if twoLines.expectRefusal("TokenInvalid: "); strings.Contains(twoLines.log(), "first") {
		t.Error(twoLines.log())
	}
	s := newServer(t, "SKETCHLOG_AUTH_TOKEN=\ufeffsecret\r\n").start() // as Notepad saves it
	s.expect(s.call("/v1/streams/a/events", oneEvent), http.StatusUnauthorized)
	s.expectText(s.describe("")+s.describe("secret"), "the token is wrong", `"idle": true`)
	s.token = "secret"
	s.expect(s.call("/v1/streams/a/events", oneEvent), http.StatusAccepted)
}

func TestItListensOnIPv6Too(t *testing.T) {
	t.Parallel()
	if !hasIPv6() {
		t.Skip("this machine has no IPv6")
	}
	s := newServer(t).start()
	s.expect(s.send(http.MethodGet, "http://[::1]:"+portOf(s.origin)+"/health", ""), http.StatusOK)
}

func TestADeletedFileStopsTheServer(t *testing.T) {
	t.Parallel()
	s := newServer(t).start()
	s.must(os.Remove(s.file()))
	s.call("/ready", "")
	s.awaitExit("DatabaseDamaged: ", "has been deleted")
}
