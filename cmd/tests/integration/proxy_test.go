package integration

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"sketchlog.io/operator/cmd/internal/testbed"
)

// fault may answer a request itself. It reports whether it did.
type fault func(w http.ResponseWriter, r *http.Request) bool

// proxy stands between the operator and the API server, to record requests and inject faults.
type proxy struct {
	*httptest.Server
	upstream http.Handler

	mutex    sync.Mutex
	requests []request
	fault    fault
}

type request struct {
	method, path  string
	dryRun, watch bool
}

func describe(r *http.Request) request {
	return request{method: r.Method, path: r.URL.Path, dryRun: r.URL.Query().Has("dryRun"), watch: r.URL.Query().Has("watch")}
}

func (r request) writes() bool { return r.method != http.MethodGet && !r.dryRun }

func (r request) writesChild() bool {
	return r.writes() && !strings.HasSuffix(r.path, "/status") && !strings.HasSuffix(r.path, "/events") && !strings.Contains(r.path, "/leases")
}

func (r request) String() string {
	_, rest, _ := strings.Cut(r.path, "/namespaces/")
	_, rest, _ = strings.Cut(rest, "/")
	if r.dryRun {
		rest += "?dryRun"
	}
	return r.method + " " + rest
}

func writesOf(requests []request) []request {
	return slices.DeleteFunc(requests, func(r request) bool { return !r.writes() })
}

func childWrites(requests []request) []request {
	return slices.DeleteFunc(requests, func(r request) bool { return !r.writesChild() })
}

// serveTLS serves with the control plane's own certificate, so that one authority does for all.
func serveTLS(t *testing.T, plane *testbed.Plane, handler http.Handler) *httptest.Server {
	certificate, err := tls.LoadX509KeyPair(plane.CAFile, filepath.Join(plane.Dir, "server.key"))
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewUnstartedServer(handler)
	server.TLS, server.EnableHTTP2 = &tls.Config{Certificates: []tls.Certificate{certificate}}, true
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return server
}

func newProxy(t *testing.T, plane *testbed.Plane) *proxy {
	p := &proxy{}
	target, _ := url.Parse(plane.URL)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: x509.NewCertPool()}, ForceAttemptHTTP2: true}
	transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(readFile(t, plane.CAFile))
	t.Cleanup(transport.CloseIdleConnections)
	p.upstream = &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, FlushInterval: -1,
		ErrorLog: log.New(io.Discard, "", 0),
	}
	p.Server = serveTLS(t, plane, p)
	return p
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Streaming the body can stall the answer when the server refuses a request without reading it.
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))

	p.mutex.Lock()
	p.requests = append(p.requests, describe(r))
	fault := p.fault
	p.mutex.Unlock()
	if fault == nil || !fault(w, r) {
		p.upstream.ServeHTTP(w, r)
	}
}

func (p *proxy) inject(f fault) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.fault = f
}

// take returns the requests since the last call.
func (p *proxy) take() (requests []request) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	requests, p.requests = p.requests, nil
	return requests
}

// silence answers a watch, and then sends nothing.
func silence(w http.ResponseWriter, r *http.Request) bool {
	w.Header().Set("Content-Type", "application/json")
	w.(http.Flusher).Flush()
	<-r.Context().Done()
	return true
}

func refuse(code int) fault {
	return func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Content-Type", "application/json")
		if code == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "1")
		}
		w.WriteHeader(code)
		fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": %d, "message": "injected"}`, code)
		return true
	}
}

// faults are the ways in which a request can go wrong.
func (p *proxy) faults() map[string]fault {
	return map[string]fault{
		"429":   refuse(http.StatusTooManyRequests),
		"500":   refuse(http.StatusInternalServerError),
		"reset": func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) },
		"slow": func(_ http.ResponseWriter, r *http.Request) bool {
			if !describe(r).watch {
				<-r.Context().Done() // slower than any timeout
			}
			return !describe(r).watch
		},
		"lost answer": func(_ http.ResponseWriter, r *http.Request) bool {
			if describe(r).watch {
				return false
			}
			p.upstream.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		},
	}
}

func readFile(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func silenceWatchOf(resource string) fault {
	return func(w http.ResponseWriter, r *http.Request) bool {
		return describe(r).watch && strings.HasSuffix(r.URL.Path, "/"+resource) && silence(w, r)
	}
}

func refuseWritesTo(resource string) fault {
	return func(w http.ResponseWriter, r *http.Request) bool {
		return describe(r).writes() && strings.Contains(r.URL.Path, "/"+resource+"/") && refuse(500)(w, r)
	}
}
