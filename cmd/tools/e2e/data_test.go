//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"sketchlog.io/operator/crds"
)

func (w *world) expectText(text string, wants ...string) {
	w.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			w.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

const hangingUpload = `
import signal, socket
upload = socket.create_connection(("minimal-sketchlog", 8080))
upload.sendall(b"POST /v1/streams/s/events HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\n{")
print("true", flush=True)
signal.pause()
`

func TestAHangingUploadDoesNotPreventTheSave(t *testing.T) {
	w := newWorld(t)
	w.Kubectl(strings.Replace(w.example("minimal.yaml"), "keepData: true", "", 1), "apply", "-f", "-")
	w.AwaitReady("minimal")
	l := w.newLedger(200)
	l.write(service("minimal"))
	w.Must(w.startPython(hangingUpload).responses.Decode(new(bool)))
	w.Kubectl("", "delete", "pod", "minimal-sketchlog-0")
	l.check(service("minimal"))
}

// The pod starts with far too little time to save, as a large cluster's does before keepData.
func TestTurningKeepDataOnSavesEveryFreshStream(t *testing.T) {
	longTrial(t)
	w := serialWorld(t)
	const spec = `maxStreams: 5000, ` + image + `, ` + volume
	w.Apply("c", `{`+spec+`, podTemplate: {spec: {terminationGracePeriodSeconds: 8}}}`)
	w.expectText(fmt.Sprint(w.AwaitReady("c").Warnings), "saving 5000 streams can take 115 s")
	l := w.newLedger(5000)
	l.write(service("c"))
	w.Apply("c", `{`+spec+`, keepData: true}`)
	w.AwaitReady("c")
	l.check(service("c"))

	// A stop that the operator has no part in gets the time too.
	w.Expect("pod/c-sketchlog-0", ".spec.terminationGracePeriodSeconds", "125")
	w.discard("c")
}

// discard ends a large cluster without its save, which would slow the tests that follow.
func (w *world) discard(cluster string) {
	w.Kubectl("", "delete", "slc/"+cluster, "statefulset/"+cluster+"-sketchlog", "--cascade=orphan")
	w.Kubectl("", "delete", "pod", "-l", "sketchlog-cluster="+cluster, "--grace-period=1", "--wait=false")
}

func TestAMeshThatKeepsDataBecomesWholeByItself(t *testing.T) {
	longTrial(t)
	w := newWorld(t)
	w.createSecret()
	w.token = "letmein"
	spec := func(replicas int, image string) string {
		return fmt.Sprintf(`{replicas: %d, image: %q, keepData: true, auth: {tokenSecretRef: {name: metrics, key: token}}, %s, %s}`, replicas, image, mesh, volume)
	}
	w.Apply("c", spec(3, imageA))
	w.AwaitReady("c")
	l := w.newLedger(200)
	l.write(pods(3)...)

	w.Apply("c", spec(2, imageB))
	w.Await("c", crds.PhasePending, "WouldLoseData", "stops 1 of 3 pods")
	w.Apply("c", spec(3, imageB))
	w.AwaitReady("c")
	l.checkMesh(3, 3)
	before := l.check(service("c"))

	// Each pod's part of each stream goes into one server, and from there into a mesh again.
	file := filepath.Join(t.TempDir(), "backup")
	w.operator(0, "", "backup", "c", "-o", file, "--no-wait")
	stdout, _ := w.operator(0, "", "restore", "c", "-f", file, "--no-wait")
	w.expectText(stdout, "0 streams restored, 200 already there")
	w.Kubectl("", "scale", "slc/c", "--replicas=0")
	w.Apply("one", `{`+image+`}`)
	w.Apply("two", `{replicas: 2, `+image+`, `+mesh+`}`)
	for _, name := range []string{"one", "two"} {
		w.AwaitReady(name)
		w.operator(0, "", "restore", name, "-f", file)
	}
	stdout, _ = w.operator(0, "", "restore", "two", "-f", file)
	w.expectText(stdout, "0 streams restored, 200 already there")
	if diff := cmp.Diff(before, l.check(service("one"))); diff != "" {
		t.Error(diff)
	}
	l.awaitGossip("two", 2, func(s stream) []int { return []int{s.home(2)} })
	if diff := cmp.Diff(before, l.check(service("two"))); diff != "" {
		t.Error(diff)
	}
}

// reshape takes the steps of docs/data.md, up to the restore.
func (w *world) reshape(file, spec string) {
	w.Helper()
	stdout, _ := w.operator(0, "", "backup", "c", "-o", file)
	w.expectText(stdout, "300 streams", "every event accepted before")
	w.Kubectl("", "delete", "slc", "c", "--cascade=foreground")
	w.Kubectl("", "delete", "pvc", "-l", "sketchlog-cluster=c")
	w.Apply("c", spec)
	w.Kubectl("", "wait", "--for=condition=Ready", "slc/c", "--timeout=5m")
}

func TestOneServerBecomesThreeShardsAndThenTwo(t *testing.T) {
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
		if reply := w.call(l.streams[3].url(service("c"), 1, "/metrics"), ""); reply.Status != 200 {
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
	refused := func(want string, args ...string) {
		t.Helper()
		_, stderr := w.operator(1, "", args...)
		w.expectText(stderr, want)
	}

	refused("no spec.storage.volume", "backup", "small", "-o", file)
	refused("not found", "backup", "nothing", "-o", file)
	w.Kubectl("", "delete", "pod", "c-sketchlog-1", "--wait=false")
	refused("/c-sketchlog-1 is not running", "backup", "c", "-o", file)
	if left, _ := os.ReadDir(filepath.Dir(file)); len(left) > 0 {
		t.Errorf("a failed backup left %v", left)
	}
	w.Apply("c", `{replicas: 1, image: "`+imageB+`", `+volume+`}`) // the restart saves
	w.expectText(fmt.Sprint(w.AwaitReady("c").Warnings), "no pod mounts data-c-sketchlog-1")
	_, stderr := w.operator(0, "", "backup", "c", "-o", file, "--no-wait")
	w.expectText(stderr, "lacks the streams on data-c-sketchlog-1")

	w.AwaitReady("small")
	refused("would have 30 streams, and spec.maxStreams is 20", "restore", "small", "-f", file)
	w.Apply("small", `{`+image+`}`)
	w.AwaitReady("small")
	whole, err := os.ReadFile(file)
	w.Must(err)
	w.Must(os.WriteFile(file+"-cut", whole[:len(whole)-80], 0o600))
	refused("the backup is damaged", "restore", "small", "-f", file+"-cut")

	w.Eventually(func() error {
		if pods := w.List("pod", "sketchlog-cluster=small"); len(pods) != 1 {
			return fmt.Errorf("%d pods", len(pods))
		}
		return nil
	})
	l.writeTo(service("small"), 7)
	refused("1 of the backup's streams", "restore", "small", "-f", file)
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
	w.Kubectl(w.example("production.yaml")+"---\n"+w.example("companions/backup.yaml"), "apply", "-f", "-")
	w.AwaitReady("metrics")
	w.newLedger(100).write(service("metrics"))
	w.Kubectl("", "create", "job", "now", "--from=cronjob/metrics-backup")
	w.Kubectl("", "wait", "--for=condition=Complete", "job/now", "--timeout=4m")
	w.expectText(w.Kubectl("", "logs", "job/now"), "100 streams from metrics-sketchlog-0, metrics-sketchlog-1, metrics-sketchlog-2")
}
