//go:build e2e

package e2e

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"sketchlog.io/operator/crds"
)

func (w *world) refused(want string, args ...string) {
	w.Helper()
	_, stderr := w.operator(1, "", args...)
	w.expectText(stderr, want)
}

func TestMergingIntoDurablePodsCountsEachEventOnce(t *testing.T) {
	w := newWorld(t)
	w.Apply("from", `{maxStreams: 20, `+image+`, `+durable+`}`)
	w.Apply("to", `{maxStreams: 20, replicas: 2, `+image+`, `+sharding+`, `+durable+`, `+killable+`}`)
	w.AwaitReady("from")
	w.AwaitReady("to")
	l, file := w.newLedger(300), filepath.Join(t.TempDir(), "backup")
	l.write(service("from"))
	w.post(service("from"), "example", 40)
	stdout, stderr := w.operator(0, "", "backup", "from", "-o", file)
	if w.expectText(stdout, "301 streams", "every event accepted before"); strings.Contains(stderr, "waiting") {
		t.Error(stderr)
	}
	stdout, _ = w.operator(0, "", "restore", "from", "-f", file, "--merge")
	w.expectText(stdout, "0 streams restored, 301 already there")
	l.check(service("from"))

	// The ledger goes on in the other cluster, which so gets more events than the backup has.
	l.write(service("to"), service("to"))
	w.post(service("to"), "example", 50)
	w.refused("--merge", "restore", "to", "-f", file)
	traffic := l.KeepWriting(service("to"))
	w.operator(0, "", "restore", "to", "-f", file, "--merge")
	w.crash("to-sketchlog-0", "sketchlog", "launch.py")
	w.AwaitReady("to")
	stdout, _ = w.operator(0, "", "restore", "to", "-f", file, "--merge")
	w.expectText(stdout, "0 streams restored, 301 already there")
	traffic.Stop()
	l.check(service("to"))
	w.expectText(w.call(service("to")+"/v1/streams/example/metrics", "").Body, `"total_events":90,`)
}

func TestABackupFitsTheSpecThatItCameFrom(t *testing.T) {
	longTrial(t)
	w := newWorld(t)
	const spec = `{maxStreams: 20, keepData: true, ` + image + `, ` + volume + `}`
	w.Apply("c", spec)
	w.AwaitReady("c")
	l, file := w.newLedger(300), filepath.Join(t.TempDir(), "backup")
	l.write(service("c"))
	w.reshape(file, spec)
	w.operator(0, "", "restore", "c", "-f", file, "--no-wait")
	l.check(service("c"))

	// Without durable, counts are all there is to go by, so a stream that has more is named.
	l.WriteTo(service("c"), 0)
	stdout, stderr := w.operator(0, "", "restore", "c", "-f", file, "--merge", "--no-wait")
	w.expectText(stdout+stderr, "0 streams restored", `left alone: "plain-0" in namespace "default"`)
	l.check(service("c"))
}

func TestABackupOfServersThatCannotSaveFails(t *testing.T) {
	storage := smallVolume(t, false)
	w := newWorld(t)
	w.Apply("c", `{`+image+`, `+storage+`}`)
	w.AwaitReady("c")
	w.fill("c-sketchlog-0")
	l, file := w.newLedger(200), filepath.Join(t.TempDir(), "backup")
	l.write(service("c"))
	w.refused("c-sketchlog-0 cannot save all of its events: its volume is full", "backup", "c", "-o", file)

	// Room for a part of the streams.
	w.python("c-sketchlog-0", `os.truncate("/data/ballast", os.path.getsize("/data/ballast") - 1100 * 1024)`)
	for range 6 {
		w.newLedger(1000).write(service("c"))
	}
	w.refused("c-sketchlog-0", "backup", "c", "-o", file)
	if _, err := os.Stat(file); err == nil {
		t.Error("a file was written")
	}
	stdout, stderr := w.operator(0, "", "backup", "c", "-o", file, "--allow-incomplete")
	if w.expectText(stderr, "the backup lacks events"); strings.Contains(stdout, "every event") {
		t.Error(stdout)
	}
	w.discard("c")
}

func TestDamagedRowsAreNamed(t *testing.T) {
	w := newWorld(t)
	w.Apply("c", `{maxStreams: 20, `+image+`, `+durable+`}`)
	w.Apply("other", `{`+image+`, `+durable+`}`)
	w.AwaitReady("c")
	w.AwaitReady("other")
	l, file := w.newLedger(200), filepath.Join(t.TempDir(), "backup")
	l.write(service("c"))
	w.operator(0, "", "backup", "c", "-o", file)

	const damaged = `"plain-0" in namespace "default"`
	w.python("c-sketchlog-0", `db.execute("UPDATE sketchlog_streams SET payload = substr(payload, 1, 99) WHERE stream_id = 'plain-0'")`)
	w.refused(damaged, "backup", "c", "-o", file+"-2")
	stdout, stderr := w.operator(0, "", "backup", "c", "-o", file+"-2", "--allow-incomplete")
	w.expectText(stdout+stderr, "199 streams", "lacks these damaged streams: "+damaged)

	// The cure that the server names.
	address := l.Streams[0].URL(service("c"), 0, "")
	w.expectText(w.call(address+"/metrics", "").Body, "delete it, then restore it from a backup")
	w.refused(damaged, "restore", "c", "-f", file)
	w.expectStatus(204, "", "DELETE", address)
	stdout, _ = w.operator(0, "", "restore", "c", "-f", file)
	w.expectText(stdout, "1 streams restored, 199 already there")
	l.check(service("c"))

	// An earlier release copied a damaged row into its file, under a valid checksum.
	whole, err := os.ReadFile(file)
	w.Must(err)
	lines := bytes.SplitAfter(bytes.TrimSpace(whole), []byte("\n"))
	lines[150] = regexp.MustCompile(`"parts":\["[^"]*"`).ReplaceAll(lines[150], []byte(`"parts":["eJwrSS0u"`))
	body := bytes.Join(lines[:len(lines)-1], nil)
	w.Must(os.WriteFile(file, fmt.Appendf(body, `{"sha256":"%x"}`, sha256.Sum256(body)), 0o600))
	var line struct{ ID string }
	w.Must(json.Unmarshal(lines[150], &line))
	w.refused(fmt.Sprintf("has damaged streams: %q", line.ID), "restore", "other", "-f", file)
	w.expectText(w.call(service("other")+"/metrics", "").Body, "sketchlog_stored_streams 0.0")
	stdout, _ = w.operator(0, "", "restore", "other", "-f", file, "--allow-incomplete")
	w.expectText(stdout, "199 streams restored")
}

// reshape takes the steps of docs/older-setups.md, up to the restore.
func (w *world) reshape(file, spec string) {
	w.Helper()
	stdout, _ := w.operator(0, "", "backup", "c", "-o", file, "--require-all-claims")
	w.expectText(stdout, "300 streams", "every event accepted before")
	w.Kubectl("", "delete", "slc", "c", "--cascade=foreground")
	w.Kubectl("", "delete", "pvc", "-l", "sketchlog-cluster=c")
	w.Apply("c", spec)
	w.Kubectl("", "wait", "--for=condition=Ready", "slc/c", "--timeout=5m")
}

func TestOneServerBecomesThreeShardsAndThenTwo(t *testing.T) {
	longTrial(t)
	w := newWorld(t)
	const common = `keepData: true, ` + image + `, ` + volume
	w.Apply("c", `{`+common+`}`)
	w.AwaitReady("c")
	l, file := w.newLedger(300), filepath.Join(t.TempDir(), "backup")
	l.write(service("c"), service("c"))
	before := l.check(service("c"))

	w.Apply("c", `{replicas: 3, `+sharding+`, `+common+`}`)
	w.Await("c", crds.PhasePending, "WouldStrandStreams")
	w.reshape(file, `{replicas: 3, `+sharding+`, `+common+`}`)

	// Killed once it has written a part.
	restore := w.spawn(w.command("restore", "c", "-f", file))
	w.awaitRoute(service("c"))
	w.Eventually(func() error {
		if reply := w.call(l.Streams[3].URL(service("c"), 1, "/metrics"), ""); reply.Status != 200 {
			return fmt.Errorf("not restored yet: %v", reply)
		}
		return nil
	})
	restore.Stop(syscall.SIGKILL)
	stdout, _ := w.operator(0, "", "restore", "c", "-f", file, "--no-wait")
	if t.Log(stdout); strings.HasPrefix(stdout, "0 streams") || strings.HasPrefix(stdout, "300 streams") {
		t.Error("the first restore was not killed half-way")
	}
	if diff := cmp.Diff(before, l.check(service("c"))); diff != "" {
		t.Fatal(diff)
	}

	w.reshape(file, `{replicas: 2, `+sharding+`, `+common+`}`)
	w.operator(0, "", "restore", "c", "-f", file)
	// The restore has waited for a save, so even a crash now loses nothing.
	w.Kubectl("", "delete", "pod", "-l", "sketchlog-cluster=c", "--grace-period=1")
	w.Kubectl("", "wait", "--for=create", "--for=condition=Ready", "pod/c-sketchlog-0", "pod/c-sketchlog-1", "--timeout=3m")
	if diff := cmp.Diff(before, l.check(service("c"))); diff != "" {
		t.Error(diff)
	}
}

func TestWhatBackupAndRestoreRefuse(t *testing.T) {
	w := newWorld(t)
	w.createSecret()
	w.Apply("c", `{replicas: 2, `+image+`, `+volume+`}`)
	w.Apply("small", `{maxStreams: 20, `+image+`}`)
	w.AwaitReady("c")
	l, file := w.newLedger(30), filepath.Join(t.TempDir(), "backup")
	l.write(pod("c", 0))

	w.refused("no spec.storage.volume", "backup", "small", "-o", file)
	w.refused("not found", "backup", "nothing", "-o", file)
	w.Kubectl("", "delete", "pod", "c-sketchlog-1", "--wait=false")
	w.refused("/c-sketchlog-1 is not running", "backup", "c", "-o", file)
	if left, _ := os.ReadDir(filepath.Dir(file)); len(left) > 0 {
		t.Errorf("a failed backup left %v", left)
	}
	w.Apply("c", `{replicas: 1, image: "`+imageB+`", `+volume+`}`) // the restart saves
	w.expectText(fmt.Sprint(w.AwaitReady("c").Warnings), "no pod mounts data-c-sketchlog-1")
	_, stderr := w.operator(0, "", "backup", "c", "-o", file, "--no-wait")
	w.expectText(stderr, "lacks the streams on data-c-sketchlog-1")
	w.refused("no pod mounts data-c-sketchlog-1", "backup", "c", "-o", file, "--require-all-claims")

	w.AwaitReady("small")
	w.refused("would have 30 streams, and spec.maxStreams is 20", "restore", "small", "-f", file)
	w.Apply("small", `{`+image+`}`)
	w.AwaitReady("small")
	whole, err := os.ReadFile(file)
	w.Must(err)
	w.Must(os.WriteFile(file+"-cut", whole[:len(whole)-80], 0o600))
	w.refused("the backup is damaged", "restore", "small", "-f", file+"-cut")

	w.Eventually(func() error {
		if pods := w.List("pod", "sketchlog-cluster=small"); len(pods) != 1 {
			return fmt.Errorf("%d pods", len(pods))
		}
		return nil
	})
	l.WriteTo(service("small"), 7)
	w.refused("1 of the backup's streams", "restore", "small", "-f", file)
	w.expectText(w.call(service("small")+"/metrics", "").Body, "sketchlog_active_streams 1.0")
	for range 2 {
		w.operator(0, "", "restore", "small", "-f", file, "--merge")
	}
	l.check(service("small"))
}

func TestTheProductionExampleAndItsNightlyBackup(t *testing.T) {
	w := newWorld(t)
	w.createSecret()
	w.token = "letmein"
	_, backup := w.withBucket()
	w.Kubectl(regexp.MustCompile(`backup:\n.*\n.*`).ReplaceAllString(w.example("production.yaml"), backup)+"---\n"+w.example("companions/backup.yaml"), "apply", "-f", "-")
	w.AwaitReady("metrics")
	w.newLedger(100).write(service("metrics"))
	w.Kubectl("", "create", "job", "now", "--from=cronjob/metrics-backup")
	w.Kubectl("", "wait", "--for=condition=Complete", "job/now", "--timeout=4m")
	w.expectText(w.Kubectl("", "logs", "job/now"), "100 streams from metrics-sketchlog-0, metrics-sketchlog-1, metrics-sketchlog-2")
}
