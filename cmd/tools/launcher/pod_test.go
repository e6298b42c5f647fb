//go:build linux

package launcher

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"sketchlog.io/operator/cmd/tools/internal/bucket"
	"sketchlog.io/operator/cmd/tools/internal/testbed"
)

// This file runs the three programs of a pod with spec.backup as the kubelet would.

// newPod returns a server of the named cluster, with an empty claim.
func newPod(t testing.TB, b *bucket.Bucket, cluster string, env ...string) *server {
	s := newServer(t)
	shared, err := os.MkdirTemp("", "pod") // short, since it has sockets
	s.must(err)
	t.Cleanup(func() { os.RemoveAll(shared) })
	s.must(os.Symlink(filepath.Join(installation(t, "LITESTREAM"), "litestream"), filepath.Join(shared, "litestream")))
	s.must(os.WriteFile(filepath.Join(shared, "ca.crt"), b.CA, 0o600))
	s.env = append([]string{
		"SKETCHLOG_BACKUP_FOLDER=" + shared, "SKETCHLOG_LITESTREAM_FOLDER=" + shared,
		"SKETCHLOG_BACKUP_URL=" + bucket.URL + "/ns/" + cluster, "SKETCHLOG_BACKUP_ENDPOINT=" + b.Endpoint,
		"SKETCHLOG_BACKUP_RETENTION_SECONDS=604800", "SKETCHLOG_CLUSTER_UID=first", "SSL_CERT_FILE=" + filepath.Join(shared, "ca.crt"),
		"AWS_ACCESS_KEY_ID=" + bucket.AccessKey, "AWS_SECRET_ACCESS_KEY=" + bucket.SecretKey + "\n", "AWS_EC2_METADATA_DISABLED=true",
	}, env...)
	return s
}

func (s *server) with(env ...string) *server {
	s.env = append(s.env, env...)
	return s
}

// boot starts the pod, whose first step must succeed.
func (s *server) boot() *server {
	s.Helper()
	s.spawn(testbed.Path("templates/launcher/restore.py"))
	if <-s.process.Done; !s.process.ProcessState.Success() {
		s.Fatal("the pod did not get past restore.py")
	}
	s.startBackup()
	return s.start()
}

func (s *server) startBackup() {
	s.sidecar = s.spawnWithLog("backup.log", testbed.Path("templates/launcher/replicate.py"))
}

// expectNoBoot wants the pod to stop at its first step, and to leave an empty claim empty.
func (s *server) expectNoBoot(texts ...string) {
	s.Helper()
	_, before := os.Stat(s.file())
	s.spawn(testbed.Path("templates/launcher/restore.py"))
	s.awaitExit(texts...)
	if _, after := os.Stat(s.file()); before != nil && after == nil {
		s.Error("the claim has a file now")
	}
}

func (s *server) shutDown() {
	s.stop(syscall.SIGTERM)
	s.sidecar.Stop(syscall.SIGTERM)
}

func (s *server) crash() {
	killAll(s.process)
	killAll(s.sidecar)
}

// loseClaim returns the claim that the pod had.
func (s *server) loseClaim() (old string) {
	s.crash()
	old, s.folder = s.folder, s.TempDir()
	return old
}

// awaitCopy returns once the bucket has all that has been accepted so far.
func (s *server) awaitCopy() *server {
	s.Helper()
	called := time.Now()
	s.eventually(func() error {
		if waited, lag := time.Since(called).Seconds(), s.metric("sketchlog_backup_lag_seconds"); lag > waited {
			return fmt.Errorf("the copy is %.0f s old", lag)
		}
		return nil
	})
	return s.awaitStatus("/ready", http.StatusOK)
}
