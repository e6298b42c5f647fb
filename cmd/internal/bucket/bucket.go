// Package bucket runs a real S3 server for a test, behind a proxy that can be shut and that counts what it is sent.
package bucket

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"sketchlog.io/operator/cmd/internal/testbed"
)

// The bucket's address and credentials.
const (
	URL       = "s3://copies/prefix"
	AccessKey = "access-key-of-the-test"
	SecretKey = "secret-key-of-the-test"
)

// Bucket is served over TLS, with a certificate from a CA of its own.
type Bucket struct {
	Endpoint string
	CA       []byte
	// Requests and Bytes count what has been sent to it.
	Requests, Bytes atomic.Int64
	// Garbles has every download come out damaged.
	Garbles atomic.Bool

	t               testing.TB
	onRequest       atomic.Pointer[func(*http.Request)]
	agedAt          atomic.Pointer[time.Time]
	folder, address string
	proxy           http.Handler
	certificate     tls.Certificate
	server          *http.Server
}

// Start serves the bucket on an IP address of this machine, until the test ends.
func Start(t testing.TB, ip string) *Bucket {
	b := &Bucket{t: t, folder: t.TempDir(), address: net.JoinHostPort(ip, "0")}
	proxy := httputil.NewSingleHostReverseProxy(b.startMinIO())
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.ModifyResponse = func(response *http.Response) error { return errors.Join(b.garble(response), b.backdate(response)) }
	b.proxy = proxy

	chain, key, err := cert.GenerateSelfSignedCertKey(ip, nil, nil)
	b.must(err)
	b.CA = chain
	b.certificate, err = tls.X509KeyPair(chain, key)
	b.must(err)
	b.Up()
	t.Cleanup(b.Down)
	b.Endpoint = "https://" + b.address
	return b
}

func (b *Bucket) startMinIO() *url.URL {
	program, toolErr := testbed.Tool("minio")
	addresses, err := testbed.FreeAddresses(1)
	b.must(errors.Join(toolErr, err, os.MkdirAll(filepath.Join(b.folder, "data/copies"), 0o700)))
	command := testbed.Command(program, "server", "--quiet", "--address", addresses[0], filepath.Join(b.folder, "data"))
	command.Env = append(command.Env, "HOME="+b.folder, "MINIO_ROOT_USER="+AccessKey, "MINIO_ROOT_PASSWORD="+SecretKey, "MINIO_BROWSER=off", "MINIO_UPDATE=off")
	process, err := testbed.Spawn(command)
	b.must(err)
	b.t.Cleanup(func() { process.Stop(syscall.SIGKILL) })
	b.must(testbed.Await(context.Background(), testbed.Patience, func() error {
		reply, err := http.Get("http://" + addresses[0] + "/minio/health/cluster")
		if err == nil && (reply.Body.Close() != nil || reply.StatusCode != http.StatusOK) {
			err = errors.New("MinIO answers " + reply.Status)
		}
		return err
	}))
	return &url.URL{Scheme: "http", Host: addresses[0]}
}

// Up ends an outage.
func (b *Bucket) Up() {
	listener, err := tls.Listen("tcp", b.address, &tls.Config{Certificates: []tls.Certificate{b.certificate}})
	b.must(err)
	server := &http.Server{ErrorLog: log.New(io.Discard, "", 0), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		b.Requests.Add(1)
		b.Bytes.Add(max(r.ContentLength, 0))
		look := b.onRequest.Load()
		if look != nil && *look != nil {
			(*look)(r)
		}
		b.proxy.ServeHTTP(w, r)
	})}
	b.address, b.server = listener.Addr().String(), server
	go func() { _ = server.Serve(listener) }() // until Down
}

// Down cuts every connection, and refuses new ones.
func (b *Bucket) Down() { _ = b.server.Close() }

// Folder returns where MinIO keeps the objects under a path of the URL. Each object is a folder.
func (b *Bucket) Folder(path string) string {
	return filepath.Join(b.folder, "data", strings.TrimPrefix(URL, "s3://"), path)
}

// OnRequest has a function see each request before MinIO does. It may change it, or make it wait. Nil ends that.
func (b *Bucket) OnRequest(look func(*http.Request)) { b.onRequest.Store(&look) }

// Right names the one that a request takes, as a policy does.
func Right(r *http.Request) string {
	switch {
	case r.URL.Query().Has("list-type"):
		return "ListBucket"
	case r.URL.Query().Has("delete"):
		return "DeleteObject"
	case r.Method == http.MethodGet, r.Method == http.MethodHead:
		return "GetObject"
	}
	return "PutObject"
}

// Withhold takes a right from the keys, and gives back any other. Such requests reach MinIO as a stranger's.
func (b *Bucket) Withhold(right string) {
	b.OnRequest(func(r *http.Request) {
		if Right(r) == right {
			r.Header.Del("Authorization")
		}
	})
}

// Age makes listings say that the objects that exist now are a month older than they are.
func (b *Bucket) Age() { b.agedAt.Store(new(time.Now())) }

var lastModified = regexp.MustCompile(`<LastModified>[^<]*`)

func (b *Bucket) backdate(response *http.Response) error {
	agedAt := b.agedAt.Load()
	if agedAt == nil || Right(response.Request) != "ListBucket" {
		return nil
	}
	const layout = "<LastModified>2006-01-02T15:04:05.000Z"
	return rewrite(response, func(body []byte) {
		for _, element := range lastModified.FindAll(body, -1) {
			modified, err := time.Parse(layout, string(element))
			if err == nil && modified.Before(*agedAt) {
				copy(element, modified.AddDate(0, -1, 0).Format(layout))
			}
		}
	})
}

func (b *Bucket) garble(response *http.Response) error {
	if !b.Garbles.Load() || response.Request.Method != http.MethodGet || !strings.HasSuffix(response.Request.URL.Path, ".ltx") {
		return nil
	}
	return rewrite(response, func(body []byte) { body[len(body)/2]++ })
}

func rewrite(response *http.Response, change func(body []byte)) error {
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	change(body)
	response.Body = struct {
		io.Reader
		io.Closer
	}{bytes.NewReader(body), response.Body}
	return nil
}

func (b *Bucket) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}
