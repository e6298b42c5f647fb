// Package postgres runs a real PostgreSQL for a test, and a standby or PgBouncer beside it.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"k8s.io/client-go/util/cert"

	"sketchlog.io/operator/cmd/internal/testbed"
)

// Password is that of the user app, who owns the database app and is no superuser.
const Password = "hidden@:/?#%+ é"

// asNobody is for programs that refuse to run as root. All of a server's processes end with its first.
var asNobody = []string{"unshare", "--map-user=65534", "--map-group=65534", "--pid", "--ipc", "--kill-child"}

// Server offers TLS, with a certificate from a CA of its own.
type Server struct {
	Address string
	CA      []byte
	// Variables are added to those of the next start.
	Variables []string

	t       testing.TB
	folder  string
	process *testbed.Process
}

// Start serves on an IP address of this machine, until the test ends.
func Start(t testing.TB, ip string, initOptions ...string) *Server {
	s := newServer(t, ip)
	options := []string{"--pgdata", s.data(), "--username=postgres", "--no-sync", "--encoding=UTF8", "--locale=C", "--auth-local=trust", "--auth-host=scram-sha-256"}
	s.run("initdb", append(options, initOptions...)...)
	chain, key, err := cert.GenerateSelfSignedCertKey(ip, nil, nil)
	s.must(err)
	s.CA = chain
	s.write("data/server.crt", string(chain))
	s.write("data/server.key", string(key))
	s.write("data/pg_hba.conf", "local all all trust\nlocal replication all trust\nhost all all all scram-sha-256\n")
	s.Up()
	s.sqlIn("postgres", "CREATE USER app PASSWORD '"+Password+"'", "CREATE DATABASE app OWNER app")
	return s
}

func newServer(t testing.TB, ip string) *Server {
	folder, err := os.MkdirTemp("", "postgres") // short, since it has a socket
	s := &Server{t: t, folder: folder}
	s.must(errors.Join(err, os.Mkdir(filepath.Join(folder, "small"), 0o700)))
	s.Address = s.freeAddress(ip)
	t.Cleanup(func() {
		s.Kill()
		if t.Failed() {
			log, _ := os.ReadFile(filepath.Join(folder, "log"))
			t.Logf("PostgreSQL:\n%s", log[max(0, len(log)-3000):])
		}
		s.must(os.RemoveAll(folder))
	})
	return s
}

// URI has the form that CloudNativePG gives it.
func URI(address string) string {
	return (&url.URL{Scheme: "postgresql", User: url.UserPassword("app", Password), Host: address, Path: "app"}).String()
}

// Up returns once the server takes connections.
func (s *Server) Up() {
	s.t.Helper()
	ip, port, _ := net.SplitHostPort(s.Address)
	const withSmallDisk = `mount -t tmpfs -o size=32m small "$0/small" && exec "$@"`
	s.process = s.spawn(slices.Concat([]string{"unshare", "--map-root-user", "--mount", "sh", "-c", withSmallDisk, s.folder}, asNobody, []string{"env"}, s.Variables,
		[]string{s.tool("postgres"), "-D", s.data(), "-h", ip, "-p", port, "-k", s.folder, "--ssl=on", "--dynamic_shared_memory_type=mmap"}))
	s.must(testbed.Await(context.Background(), testbed.Patience, func() error {
		_, err := testbed.Run(s.psql("postgres", "SELECT 1"))
		return err
	}))
}

// Kill ends all of the server's processes at once.
func (s *Server) Kill() {
	if s.process == nil {
		return
	}
	s.must(syscall.Kill(s.Pid(), syscall.SIGKILL))
	<-s.process.Done
	s.process = nil
}

// Pid is that of the first process, whose children are all the others.
func (s *Server) Pid() int {
	child, err := os.ReadFile(fmt.Sprintf("/proc/%[1]d/task/%[1]d/children", s.process.Process.Pid))
	s.must(err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(child)))
	s.must(err)
	return pid
}

// SQL runs statements in the database app, as a superuser.
func (s *Server) SQL(statements ...string) string {
	s.t.Helper()
	return s.sqlIn("app", statements...)
}

// Set changes a setting for all connections.
func (s *Server) Set(name, value string) {
	s.t.Helper()
	s.SQL("SET default_transaction_read_only = off", fmt.Sprintf("ALTER SYSTEM SET %s = '%s'", name, value), "SELECT pg_reload_conf()")
	s.Await("SHOW "+name, value)
}

// Await returns once a statement has this result.
func (s *Server) Await(statement, want string) {
	s.t.Helper()
	s.must(testbed.Await(context.Background(), testbed.Patience, func() error {
		have := s.SQL(statement)
		if have != want {
			return fmt.Errorf("%s gives %q, not %q", statement, have, want)
		}
		return nil
	}))
}

// Hold runs a statement in a transaction that stays open until the returned function is called.
func (s *Server) Hold(statement string) (release func()) {
	const holder = "FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
	process, err := testbed.Spawn(s.psql("app", "BEGIN", statement, "SELECT pg_sleep(3600)"))
	s.must(err)
	s.Await("SELECT count(*) "+holder, "1")
	return func() {
		s.SQL("SELECT pg_terminate_backend(pid) " + holder)
		<-process.Done
	}
}

// StartDump runs pg_dump, which stalls halfway until the returned function reads its output.
func (s *Server) StartDump() (finish func()) {
	_, port, _ := net.SplitHostPort(s.Address)
	dump := testbed.Command(s.tool("pg_dump"), "-h", s.folder, "-p", port, "-U", "postgres", "app")
	output, err := dump.StdoutPipe()
	s.must(err)
	s.must(dump.Start())
	s.Await("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'pg_dump' AND query LIKE 'COPY%'", "1")
	return func() {
		_, err := io.Copy(io.Discard, output)
		s.must(errors.Join(err, dump.Wait()))
	}
}

// OnSmallDisk moves the database, but not its log, to 32 MiB that last until the server stops. It returns their folder.
func (s *Server) OnSmallDisk() string {
	s.sqlIn("postgres", "CREATE TABLESPACE small LOCATION '"+s.folder+"/small'", "ALTER DATABASE app ALLOW_CONNECTIONS false",
		"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'app'",
		"ALTER DATABASE app SET TABLESPACE small", "ALTER DATABASE app ALLOW_CONNECTIONS true")
	return fmt.Sprintf("/proc/%d/root%s/small", s.Pid(), s.folder)
}

// StartStandby returns once the standby follows this server.
func (s *Server) StartStandby() *Server {
	ip, port, _ := net.SplitHostPort(s.Address)
	standby := newServer(s.t, ip)
	s.run("pg_basebackup", "-h", s.folder, "-p", port, "-U", "postgres", "--pgdata", standby.data(), "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	standby.Up()
	s.Await("SELECT state FROM pg_stat_replication", "streaming")
	return standby
}

// StartPgBouncer returns its address. It has so few connections to the server that its clients must share them.
func (s *Server) StartPgBouncer() string {
	ip, port, _ := net.SplitHostPort(s.Address)
	address := s.freeAddress(ip)
	_, ownPort, _ := net.SplitHostPort(address)
	s.write("users", fmt.Sprintf(`"app" "%s"`, Password))
	s.write("pgbouncer.ini", fmt.Sprintf(`[databases]
app = host=%s port=%s
[pgbouncer]
listen_addr = %[1]s
listen_port = %[3]s
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %[4]s/users
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
`, ip, port, ownPort, s.folder))
	process := s.spawn(slices.Concat(asNobody, []string{s.tool("pgbouncer"), filepath.Join(s.folder, "pgbouncer.ini")}))
	s.t.Cleanup(func() { process.Stop(syscall.SIGKILL) })
	return address
}

func (s *Server) sqlIn(database string, statements ...string) string {
	s.t.Helper()
	output, err := testbed.Run(s.psql(database, statements...))
	s.must(err)
	return strings.TrimSpace(output)
}

func (s *Server) psql(database string, statements ...string) *exec.Cmd {
	_, port, _ := net.SplitHostPort(s.Address)
	args := []string{"-qAtX", "-F", " ", "-v", "ON_ERROR_STOP=1", "-h", s.folder, "-p", port, "-U", "postgres", database}
	for _, statement := range statements {
		args = append(args, "-c", statement)
	}
	return testbed.Command(s.tool("psql"), args...)
}

func (s *Server) run(program string, args ...string) {
	s.t.Helper()
	_, err := testbed.Run(testbed.Command(asNobody[0], slices.Concat(asNobody[1:], []string{s.tool(program)}, args)...))
	s.must(err)
}

func (s *Server) spawn(line []string) *testbed.Process {
	log, err := os.OpenFile(filepath.Join(s.folder, "log"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	s.must(err)
	defer log.Close()
	command := testbed.Command(line[0], line[1:]...)
	command.Stderr = log
	process, err := testbed.Spawn(command)
	s.must(err)
	return process
}

func (s *Server) freeAddress(ip string) string {
	addresses, err := testbed.FreeAddresses(1)
	s.must(err)
	_, port, _ := net.SplitHostPort(addresses[0])
	return net.JoinHostPort(ip, port)
}

func (s *Server) tool(name string) string {
	path, err := testbed.Tool(name)
	s.must(err)
	return path
}

// LogFolder has the write-ahead log.
func (s *Server) LogFolder() string { return filepath.Join(s.data(), "pg_wal") }

func (s *Server) data() string { return filepath.Join(s.folder, "data") }

func (s *Server) write(name, text string) {
	s.must(os.WriteFile(filepath.Join(s.folder, name), []byte(text), 0o600))
}

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}
