//go:build linux

// Package launcher tests templates/launcher around the real server, on loopback. Run it with `make test`.
package launcher

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"sketchlog.io/operator/cmd/tools/internal/ledger"
	"sketchlog.io/operator/cmd/tools/internal/testbed"
)

// server is one server with its file. It keeps its address when it is started again.
type server struct {
	testing.TB
	folder, origin, control string
	token                   string
	env                     []string
	process                 *testbed.Process
	sidecar                 *testbed.Process
	client                  *http.Client
	open                    atomic.Int32 // requests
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

func newServer(t testing.TB, env ...string) *server {
	addresses, err := testbed.FreeAddresses(2)
	s := &server{TB: t, folder: t.TempDir(), env: env, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}, Timeout: testbed.Patience}}
	s.must(err)
	s.origin, s.control = "http://"+addresses[0], addresses[1]
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(s.log())
		}
	})
	return s
}

// forEachVersion runs a test on each server that the launcher is meant for.
func forEachVersion(t *testing.T, test func(t *testing.T, env string)) {
	t.Parallel()
	for version, env := range map[string]string{"1.2.5": "PYTHONPATH=", "1.2.4": "PYTHONPATH=" + installation(t, "OLDER_SKETCHLOG")} {
		t.Run(version, func(t *testing.T) {
			if have := newServer(t, env).python("import sketchlog; print(sketchlog.__version__)"); have != version {
				t.Fatalf("this is version %s", have)
			}
			test(t, env)
		})
	}
}

func (s *server) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *server) file() string { return filepath.Join(s.folder, "sketchlog.db") }

func portOf(address string) string { return address[strings.LastIndex(address, ":")+1:] }

func (s *server) variables() []string {
	return append([]string{
		"PYTHONDONTWRITEBYTECODE=1", "UVICORN_TIMEOUT_GRACEFUL_SHUTDOWN=5", "SKETCHLOG_NAMESPACE_QUOTA_MB=1000", "CRASH_FILE=" + filepath.Join(s.folder, "crash"),
		"SKETCHLOG_DB_URI=sqlite+aiosqlite:///" + s.file(), "SKETCHLOG_PORT=" + portOf(s.origin), "SKETCHLOG_CONTROL_PORT=" + portOf(s.control),
		"UVICORN_TIMEOUT_KEEP_ALIVE=3600", // unlike a router, our client reuses connections, and must not meet one that is closing
	}, s.env...)
}

func (s *server) spawn(args ...string) { s.process = s.spawnWithLog("log", args...) }

func (s *server) spawnWithLog(name string, args ...string) *testbed.Process {
	command := testbed.Command(filepath.Join(installation(s, "SKETCHLOG"), "bin/python"), args...)
	command.Env = append(command.Env, s.variables()...)
	// Through a pipe, so that a limit on the size of files does not touch the log.
	log, err := os.Create(filepath.Join(s.folder, name))
	s.must(err)
	command.Stderr, command.WaitDelay = struct{ io.Writer }{log}, time.Second
	command.SysProcAttr.Setpgid = true
	process, err := testbed.Spawn(command)
	s.must(err)
	s.Cleanup(func() { killAll(process); log.Close() })
	return process
}

// killAll ends a process and its children, as the end of a container does.
func killAll(process *testbed.Process) {
	select {
	case <-process.Done:
	default:
		_ = syscall.Kill(-process.Process.Pid, syscall.SIGKILL) // it may just have ended
		<-process.Done
	}
}

func (s *server) log() (logs string) {
	for _, name := range []string{"log", "backup.log"} {
		text, _ := os.ReadFile(filepath.Join(s.folder, name))
		logs += string(text[max(0, len(text)-3000):])
	}
	return logs
}

// start runs the launcher, and startStock the makers' server alone.
func (s *server) start() *server {
	s.spawn(testbed.Path("templates/launcher/launch.py"))
	return s.awaitStatus("/health", http.StatusOK)
}

func (s *server) startStock() *server {
	s.spawn("-m", "uvicorn", "sketchlog.server:app", "--port", portOf(s.origin))
	return s.awaitStatus("/health", http.StatusOK)
}

// expectRefusal starts the launcher, which must stop with these words.
func (s *server) expectRefusal(texts ...string) {
	s.Helper()
	s.spawn(testbed.Path("templates/launcher/launch.py"))
	s.awaitExit(texts...)
}

func (s *server) awaitExit(texts ...string) {
	s.Helper()
	select {
	case <-s.process.Done:
	case <-time.After(testbed.Patience):
		s.Fatal("the server keeps running")
	}
	s.expectText(fmt.Sprint(s.log(), s.process.ProcessState), append(texts, "exit status 1")...)
}

func (s *server) stop(signal syscall.Signal) { s.process.Stop(signal) }

func (s *server) eventually(check func() error) {
	s.Helper()
	s.must(testbed.Await(s.Context(), testbed.Patience, check))
}

func (s *server) awaitStatus(path string, want int) *server {
	s.Helper()
	s.eventually(func() error {
		if reply := s.call(path, ""); reply.Status != want {
			return fmt.Errorf("%s: %v", path, reply)
		}
		return nil
	})
	return s
}

func (s *server) send(method, url, body string) ledger.Response {
	s.open.Add(1)
	defer s.open.Add(-1)
	started := time.Now()
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	s.must(err)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-SketchLog-Auth-Token", s.token)
	response, err := s.client.Do(request)
	if err != nil {
		return ledger.Response{Body: err.Error()}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil && method == http.MethodGet { // for a write, the status line is the promise
		return ledger.Response{Body: err.Error()}
	}
	return ledger.Response{Status: response.StatusCode, Body: string(text), Seconds: time.Since(started).Seconds()}
}

// call sends a GET or, with a body, a POST.
func (s *server) call(path, body string) ledger.Response {
	if body == "" {
		return s.send(http.MethodGet, s.origin+path, "")
	}
	return s.send(http.MethodPost, s.origin+path, body)
}

func (s *server) expect(reply ledger.Response, status int, texts ...string) {
	s.Helper()
	if s.expectText(reply.Body, texts...); reply.Status != status {
		s.Errorf("want %d, have %v", status, reply)
	}
}

func (s *server) expectText(text string, wants ...string) {
	s.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			s.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

func (s *server) newLedger(size int) *ledger.Ledger { return ledger.New(s.TB, size, 8, s.send) }

// awaitTraffic returns once so many more requests have been sent.
func (s *server) awaitTraffic(traffic *ledger.Traffic, requests int) {
	s.Helper()
	want := traffic.SoFar().Sent + requests
	s.must(testbed.AwaitEvery(s.Context(), 2*time.Millisecond, testbed.Patience, func() error {
		if have := traffic.SoFar().Sent; have < want {
			return fmt.Errorf("%d of %d requests", have, want)
		}
		return nil
	}))
}

// python runs a script, in which db is the server's file.
func (s *server) python(script string) string {
	s.Helper()
	command := testbed.Command(filepath.Join(installation(s, "SKETCHLOG"), "bin/python"), "-c",
		"import sqlite3, sys; db = sqlite3.connect(sys.argv[1], isolation_level=None)\n"+script, s.file())
	command.Env = append(command.Env, s.env...)
	output, err := testbed.Run(command)
	s.must(err)
	return strings.TrimSpace(output)
}

func hasIPv6() bool {
	listener, err := net.Listen("tcp", "[::1]:0")
	return err == nil && listener.Close() == nil
}
