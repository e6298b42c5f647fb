//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"sketchlog.io/operator/cmd/tools/internal/scene"
	"sketchlog.io/operator/crds"
)

// killable lets kill reach the server, which as process 1 would ignore it.
const killable = `podTemplate: {spec: {shareProcessNamespace: true}}`

// python runs a script beside a server. In it, db is the server's file.
func (w *world) python(pod, script string) string {
	w.Helper()
	return strings.TrimSpace(w.Kubectl("", "exec", pod, "-c", "sketchlog", "--", "python", "-c",
		"import os, sqlite3; db = sqlite3.connect('/data/sketchlog.db', isolation_level=None, timeout=30)\n"+script))
}

func (w *world) kill(pod, program string) { w.signal(pod, program, syscall.SIGKILL) }

// signal reaches each process of a killable pod that has a text in its command line.
func (w *world) signal(pod, program string, signal syscall.Signal) {
	// Once the server is gone, so is this command.
	_, _ = admin.Kubectl("", "-n", w.Namespace, "exec", pod, "-c", "sketchlog", "--", "python", "-c", `
import glob, os, sys
for path in glob.glob("/proc/[0-9]*/cmdline"):
    if path != f"/proc/{os.getpid()}/cmdline" and sys.argv[1] in open(path).read():
        os.kill(int(path.split("/")[2]), int(sys.argv[2]))`, program, fmt.Sprint(int(signal)))
}

// crash kills the process of a container, and waits for the next one to be ready.
func (w *world) crash(pod, container, program string) {
	w.Helper()
	status := `.status.containerStatuses[?(@.name=="` + container + `")]`
	before := scene.Field(w.Get("pod/"+pod), status+".restartCount")
	w.kill(pod, program)
	w.Eventually(func() error {
		if now := w.Get("pod/" + pod); scene.Field(now, status+".restartCount") == before || scene.Field(now, status+".ready") != "true" {
			return fmt.Errorf("%s has not been started again", container)
		}
		return nil
	})
	w.Expect("pod/"+pod, status+".lastState.terminated.exitCode", "137")
}

// smallVolume is storage that fill can use up.
func smallVolume(t *testing.T, durable bool) string {
	if os.Getenv("E2E_LOAD") != "" {
		t.Skip("only a node of our own has volumes that can be filled")
	}
	return fmt.Sprintf("storage: {volume: {storageClassName: small}, durable: %v}", durable)
}

func (w *world) fill(pod string) {
	w.python(pod, `
with open("/data/ballast", "wb", buffering=0) as ballast:
    while free := os.statvfs("/data").f_bavail:
        ballast.write(bytes(4096 * min(free, 256)))`)
}

func (w *world) makeRoom(pod string) { w.python(pod, `os.remove("/data/ballast")`) }

func TestDurableShardsLoseNothingToKillsAndRestarts(t *testing.T) {
	w := newWorld(t)
	spec := func(image string) string {
		return `{replicas: 2, maxStreams: 50, keepData: true, image: "` + image + `", ` + sharding + `, ` + durable + `, ` + killable + `}`
	}
	w.Apply("c", spec(imageA))
	if warnings := w.AwaitReady("c").Warnings; len(warnings) > 0 {
		t.Error(warnings)
	}
	l := w.newLedger(300)
	l.write(service("c"))

	traffic := l.KeepUsing(service("c"))
	w.Apply("c", spec(imageB))
	w.AwaitReady("c")
	w.awaitAccepted(traffic, 100)
	w.expectNoFailure(traffic)

	traffic = l.KeepUsing(service("c"))
	for _, pod := range []string{"c-sketchlog-0", "c-sketchlog-1"} {
		w.awaitAccepted(traffic, 200)
		w.crash(pod, "sketchlog", "launch.py")
	}
	w.awaitAccepted(traffic, 200)
	traffic.Stop()
	l.check(service("c"))

	stdout, _ := w.operator(0, "", "status", "c")
	t.Log(stdout)
	w.expectText(stdout, "STREAMS", "DISK", " "+w.python("c-sketchlog-1", `print(db.execute("SELECT count(*) FROM sketchlog_streams").fetchone()[0])`)+" ")
}

func TestDurableOnOffAndOnAgain(t *testing.T) {
	w := newWorld(t)
	spec := func(storage string) string {
		return `{replicas: 2, maxStreams: 100, keepData: true, ` + image + `, ` + sharding + `, ` + storage + `, ` + uncachedDNS(t) + `}`
	}
	w.Apply("c", spec(volume))
	w.expectText(fmt.Sprint(w.AwaitReady("c").Warnings), "spec.storage.durable")
	l := w.newLedger(300)
	l.write(service("c"))
	for _, storage := range []string{durable, volume, durable} {
		l.writeDuring(service("c"), func() {
			w.Apply("c", spec(storage))
			w.AwaitReady("c")
		})
		l.check(service("c"))
	}
}

func TestAFullVolumeRefusesWritesAndRecovers(t *testing.T) {
	storage := smallVolume(t, true)
	w := newWorld(t)
	w.Apply("c", `{maxStreams: 100, keepData: true, `+image+`, `+storage+`}`)
	w.AwaitReady("c")
	l := w.newLedger(300)
	l.write(service("c"))

	// New streams, so that the file must grow.
	more := w.newLedger(3000)
	for i := range more.Streams {
		more.Streams[i].Namespace = "more"
	}
	traffic := more.KeepWriting(service("c"))
	w.awaitAccepted(traffic, 50)
	w.fill("c-sketchlog-0")
	w.Await("c", crds.PhaseError, "CannotSave", "c-sketchlog-0", "full")
	w.Eventually(func() error {
		if len(traffic.SoFar().Failures) < 20 {
			return fmt.Errorf("hardly a write has failed: %+v", traffic.SoFar())
		}
		return nil
	})
	for _, failure := range traffic.Stop().Failures {
		if failure.Status != http.StatusInsufficientStorage || !strings.Contains(failure.Body, "cannot save to the volume") {
			t.Fatal(failure)
		}
	}
	l.Check(service("c")) // reads go on

	// The pod can start again on the full volume, too.
	w.Kubectl("", "delete", "pod", "c-sketchlog-0")
	w.AwaitField("pod/c-sketchlog-0", ".status.containerStatuses[0].started", "true")
	w.fill("c-sketchlog-0")
	w.Await("c", crds.PhaseError, "CannotSave", "full")
	l.Check(service("c"))
	w.makeRoom("c-sketchlog-0")
	w.AwaitReady("c")
	l.write(service("c"))
	l.check(service("c"))
	more.check(service("c"))
}

func TestADurablePodSaysWhyItCannotKeepData(t *testing.T) {
	w := newWorld(t)
	w.setSecret("metrics", "token", "")
	const common = image + `, ` + durable
	w.Apply("token", `{`+common+`, auth: {`+adminToken+`}}`)
	w.Apply("readonly", `{`+common+`, `+killable+`}`)
	// With this variable, Python finds no server.
	w.Apply("image", `{`+common+`, podTemplate: {spec: {containers: [{name: sketchlog, env: [{name: PYTHONPATH, value: /other}], volumeMounts: [{name: other, mountPath: /other}]}],
		volumes: [{name: other, configMap: {name: other}}]}}}`)
	w.Kubectl("", "create", "configmap", "other", "--from-literal=sketchlog.py=")
	w.Apply("file", `{`+common+`}`)

	w.Await("token", crds.PhaseError, "TokenEmpty", "spec.auth.tokenSecretRef")
	w.Await("image", crds.PhaseError, "UnsupportedImage", "sketchlog.server", "1.2.5")

	w.AwaitReady("readonly")
	l := w.newLedger(200)
	l.write(service("readonly"))
	w.python("readonly-sketchlog-0", `for name in os.listdir("/data"): os.chmod("/data/" + name, 0o444)`)
	w.kill("readonly-sketchlog-0", "launch.py")
	w.Await("readonly", crds.PhaseError, "CannotSave", "read-only")
	if reply := l.WriteTo(service("readonly"), 0); reply.Status != http.StatusInternalServerError || !strings.Contains(reply.Body, "readonly database") {
		t.Error(reply)
	}
	w.Kubectl("", "exec", "readonly-sketchlog-0", "--", "python", "-c", `import glob, os; [os.chmod(path, 0o644) for path in glob.glob("/data/*")]`)
	w.AwaitReady("readonly")
	l.check(service("readonly"))

	w.AwaitReady("file")
	w.newLedger(200).write(service("file"))
	w.python("file-sketchlog-0", `
db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
with open("/data/sketchlog.db", "r+b") as file:
    file.seek(4096)
    file.write(b"x" * 16384)`)
	w.Kubectl("", "delete", "pod", "file-sketchlog-0")
	w.Await("file", crds.PhaseError, "DatabaseDamaged", "file-sketchlog-0", "/data/sketchlog.db is damaged")
}

func TestAPodRefusesAnotherShardsFile(t *testing.T) {
	w := newWorld(t)
	spec := func(replicas int) string {
		return fmt.Sprintf(`{replicas: %d, %s, %s, %s}`, replicas, image, sharding, durable)
	}
	w.Apply("c", spec(3))
	w.AwaitReady("c")
	l := w.newLedger(300)
	l.write(service("c"))

	// The labels now lie, so only the files can tell.
	w.Kubectl("", "delete", "slc", "c", "--cascade=foreground")
	w.Kubectl("", "label", "pvc", "--all", "--overwrite", "sketchlog.io/shards=4")
	w.Apply("c", spec(4))
	w.Await("c", crds.PhaseError, "WrongShard", "of 3, but this cluster has 4", "set spec.replicas to 3")

	w.Kubectl("", "delete", "slc", "c", "--cascade=foreground")
	w.Kubectl("", "delete", "pvc", "data-c-sketchlog-3")
	w.Kubectl("", "label", "pvc", "--all", "--overwrite", "sketchlog.io/shards=3")
	w.Apply("c", spec(3))
	w.AwaitReady("c")
	l.check(service("c"))
}
