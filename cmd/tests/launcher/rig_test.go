//go:build linux

// Package launcher tests templates/launcher around the real server, on loopback. Run it with `make test`.
package launcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"sketchlog.io/operator/cmd/internal/ledger"
	"sketchlog.io/operator/cmd/internal/postgres"
	"sketchlog.io/operator/cmd/internal/testbed"
	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render"
)

// service leads each new connection to the next of a cluster's servers.
const service = "http://service"

const oneEvent = `{"latencies": [1]}`

// cluster is a rendered SketchLogCluster with its claim and its Secrets.
type cluster struct {
	testing.TB
	name    string
	objects []*unstructured.Unstructured
	secrets map[string]map[string]string
	claim   string
	// interpreter is the Python of every container.
	interpreter string
	// everywhere are variables that a test adds to every container, and enterMounts what it puts before their commands.
	everywhere, enterMounts []string

	// A cluster has either a database or a store.
	database     *postgres.Server
	storeAddress string
	store        *pod
	servers      []*pod
	endpoints    *endpoints

	client *http.Client
	token  string
}

// installation returns the folder that make names in a variable.
func installation(t testing.TB, variable string) string {
	folder := os.Getenv(variable)
	if folder == "" && os.Getenv(testbed.ToolsVariable) != "" {
		t.Fatalf("%s is not set", variable)
	} else if folder == "" {
		t.Skip("skipped the launcher's tests: they need the server, which `make test` fetches")
	}
	return folder
}

// The variables that name the makers' package with the newest libraries, and with those that their image probably has.
const (
	newestLibraries = "SKETCHLOG"
	imageLibraries  = "IMAGE_SKETCHLOG"
)

func pythonWith(t testing.TB, libraries string) string {
	return filepath.Join(installation(t, libraries), "bin/python")
}

// newCluster starts nothing. The spec is YAML.
func newCluster(t testing.TB, spec string) *cluster {
	c := &cluster{TB: t, name: "c", claim: t.TempDir(), secrets: map[string]map[string]string{}, endpoints: &endpoints{}}
	c.interpreter = pythonWith(t, newestLibraries)
	c.storeAddress = c.freeAddress()
	transport := &http.Transport{DialContext: c.endpoints.dial, MaxIdleConnsPerHost: 32}
	c.client = &http.Client{Transport: transport, Timeout: testbed.Patience}
	t.Cleanup(transport.CloseIdleConnections)
	return c.edit(spec)
}

// edit affects the pods that are made from then on.
func (c *cluster) edit(spec string) *cluster {
	var object map[string]any
	c.must(yaml.Unmarshal([]byte("{metadata: {name: "+c.name+", namespace: ns}, spec: {"+spec+"}}"), &object))
	decoded, err := crds.Decode(object)
	c.must(err)
	result, err := render.Render(decoded)
	c.must(err)
	c.objects = result.Objects
	return c
}

func (c *cluster) newStore() *pod  { return c.newPod(c.name + "-store") }
func (c *cluster) newServer() *pod { return c.newPod(c.name + "-sketchlog") }

// up starts the store and some servers.
func (c *cluster) up(servers int) *cluster {
	c.Helper()
	if c.database == nil {
		c.store = c.newStore().launch()
	}
	for range servers {
		c.servers = append(c.servers, c.newServer().launch())
	}
	for _, server := range c.servers {
		c.admit(server)
	}
	return c
}

// restartStorage kills the store or the database, and starts it again.
func (c *cluster) restartStorage() {
	c.Helper()
	if c.database != nil {
		c.database.Kill()
		c.database.Up()
		return
	}
	c.store.kill()
	c.store.launch()
}

// admit puts a server in the Service once it is ready.
func (c *cluster) admit(server *pod) *pod {
	c.Helper()
	c.endpoints.set(server.awaitStatus("/ready", http.StatusOK).origin, true)
	return server
}

// startStock runs the makers' server as their image does, with room for every stream.
func (c *cluster) startStock() *pod {
	stock := c.newServer()
	command := testbed.Command(c.interpreter, "-m", "uvicorn", "sketchlog.server:app", "--port", portOf(stock.origin))
	command.Env = slices.Concat(command.Env, c.everywhere, []string{"SKETCHLOG_MAX_STREAMS=1000000", "SKETCHLOG_NAMESPACE_QUOTA_MB=1000000"})
	stock.spawn(render.ServerContainer, command)
	return stock.awaitStatus("/health", http.StatusOK)
}

// forEachStorage runs a test on the store, and on PostgreSQL.
func forEachStorage(t *testing.T, spec string, test func(t *testing.T, c *cluster)) {
	t.Parallel()
	t.Run("store", func(t *testing.T) {
		takeTurn(t)
		test(t, newCluster(t, spec))
	})
	t.Run("postgres", func(t *testing.T) {
		takeTurn(t)
		test(t, newOnDatabase(t, spec))
	})
}

// forEachVersion also runs it on the oldest server that the launcher is meant for.
func forEachVersion(t *testing.T, spec string, test func(t *testing.T, c *cluster)) {
	forEachStorage(t, spec, test)
	t.Run("1.2.4", func(t *testing.T) {
		takeTurn(t)
		c := newCluster(t, spec)
		c.everywhere = []string{"PYTHONPATH=" + installation(t, "OLDER_SKETCHLOG")}
		have := c.python("import sketchlog; print(sketchlog.__version__)")
		if have != "1.2.4" {
			t.Fatalf("this is version %s", have)
		}
		test(t, c)
	})
}

type endpoints struct {
	mutex   sync.Mutex
	origins []string
	dials   int
}

func (e *endpoints) set(origin string, isReady bool) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.origins = slices.DeleteFunc(e.origins, func(other string) bool { return other == origin })
	if isReady {
		e.origins = append(e.origins, origin)
	}
}

func (e *endpoints) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if "http://"+address == service+":80" {
		address = e.next()
	}
	if address == "" {
		return nil, errors.New("the Service has no endpoint")
	}
	return (&net.Dialer{}).DialContext(ctx, network, address)
}

func (e *endpoints) next() string {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if len(e.origins) == 0 {
		return ""
	}
	e.dials++
	return strings.TrimPrefix(e.origins[e.dials%len(e.origins)], "http://")
}

func (c *cluster) send(method, url, body string) ledger.Response {
	return c.sendWith(nil, method, url, body)
}

func (c *cluster) sendWith(headers map[string]string, method, url, body string) ledger.Response {
	started := time.Now()
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	c.must(err)
	// The kubelet keeps no connection, and a stopping server would wait for one that is kept.
	request.Close = request.URL.Path == "/ready" || request.URL.Path == "/health"
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-SketchLog-Auth-Token", c.token)
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	response, err := c.client.Do(request)
	if err != nil {
		return ledger.Response{Body: err.Error()}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil && method == http.MethodGet { // for a write, the status line is the promise
		return ledger.Response{Body: err.Error()}
	}
	if response.StatusCode == http.StatusServiceUnavailable && strings.Contains(url, "/v1/") && response.Header.Get("Retry-After") == "" {
		c.Errorf("%s: a 503 has no Retry-After", url)
	}
	return ledger.Response{Status: response.StatusCode, Body: string(text), Seconds: time.Since(started).Seconds()}
}

func (c *cluster) get(url string) ledger.Response        { return c.send(http.MethodGet, url, "") }
func (c *cluster) post(url, body string) ledger.Response { return c.send(http.MethodPost, url, body) }
func (c *cluster) delete(url string) ledger.Response     { return c.send(http.MethodDelete, url, "") }

// write sends events to a stream of the default namespace, which must accept them.
func (c *cluster) write(stream, body string) {
	c.Helper()
	c.expect(c.post(service+"/v1/streams/"+stream+"/events", body), http.StatusAccepted)
}

// expectTotal asks every server.
func (c *cluster) expectTotal(stream string, total int) {
	c.Helper()
	for _, server := range c.servers {
		c.expect(c.get(server.origin+"/v1/streams/"+stream+"/metrics"), http.StatusOK, fmt.Sprintf(`"total_events":%d,`, total))
	}
}

func (c *cluster) expect(reply ledger.Response, status int, texts ...string) {
	c.Helper()
	c.expectText(reply.Body, texts...)
	if reply.Status != status {
		c.Errorf("want %d, have %v", status, reply)
	}
}

func statusIs(reply ledger.Response, want int) error {
	if reply.Status != want {
		return fmt.Errorf("want %d, have %v", want, reply)
	}
	return nil
}

func (c *cluster) expectText(text string, wants ...string) {
	c.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			c.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

func (c *cluster) newLedger(size int) *ledger.Ledger { return ledger.New(c.TB, size, 8, c.send) }

// check has every server answer for every stream.
func (c *cluster) check(l *ledger.Ledger) {
	c.Helper()
	for _, server := range c.servers {
		l.Check(server.origin)
	}
}

// awaitTraffic returns once so many more requests have been answered.
func (c *cluster) awaitTraffic(traffic *ledger.Traffic, requests int) {
	c.Helper()
	want := traffic.SoFar().Sent + requests
	c.must(testbed.AwaitEvery(c.Context(), 2*time.Millisecond, testbed.Patience, func() error {
		have := traffic.SoFar().Sent
		if have < want {
			return fmt.Errorf("%d of %d requests", have, want)
		}
		return nil
	}))
}

func (c *cluster) stopWithNoFailure(traffic *ledger.Traffic) ledger.Result {
	c.Helper()
	result := traffic.Stop()
	if len(result.Failures) > 0 {
		c.Fatalf("%d of %d requests failed, such as %v", len(result.Failures), result.Sent, result.Failures[0])
	}
	return result
}

func (c *cluster) file() string { return filepath.Join(c.claim, "store.db") }

// python runs a script, in which db() opens the store's file.
func (c *cluster) python(script string) string {
	c.Helper()
	const prelude = "import sqlite3, sys\ndb = lambda: sqlite3.connect(sys.argv[1], isolation_level=None, timeout=60)\n"
	line := slices.Concat(c.enterMounts, []string{c.interpreter, "-B", "-c", prelude + script, c.file()})
	command := testbed.Command(line[0], line[1:]...)
	command.Env = append(command.Env, c.everywhere...)
	output, err := testbed.Run(command)
	c.must(err)
	return strings.TrimSpace(output)
}

func (c *cluster) sql(statement string) string {
	c.Helper()
	if c.database != nil {
		return c.database.SQL(statement)
	}
	return c.python(fmt.Sprintf("for row in db().execute(%q): print(*row)", statement))
}

func (c *cluster) freeAddress() string {
	addresses, err := testbed.FreeAddresses(1)
	c.must(err)
	return addresses[0]
}

func (c *cluster) eventually(check func() error) {
	c.Helper()
	c.must(testbed.Await(c.Context(), testbed.Patience, check))
}

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}
