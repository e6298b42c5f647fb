//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"sketchlog.io/operator/cmd/tools/internal/ledger"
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
	w.Apply("minimal", `{`+image+`, `+volume+`}`)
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
	l.awaitGossip("two", 2, func(s ledger.Stream) []int { return []int{s.Home(2)} })
	if diff := cmp.Diff(before, l.check(service("two"))); diff != "" {
		t.Error(diff)
	}
}
