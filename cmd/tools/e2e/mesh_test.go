//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"sketchlog.io/operator/cmd/tools/internal/scene"
)

func pods(count int) (origins []string) {
	for i := range count {
		origins = append(origins, pod("c", i))
	}
	return origins
}

// checkMesh waits until the pods of c that were written to have told all the others, and reads each.
func (l worldLedger) checkMesh(size, written int) {
	l.Helper()
	l.awaitGossip("c", size, firstPods(written))
	for _, origin := range pods(size) {
		l.check(origin)
	}
}

func TestAMeshOf300StreamsAgreesAndScalesUpWithoutRestarts(t *testing.T) {
	longTrial(t)
	w := serialWorld(t)
	w.createSecret()
	w.Apply("c", `{replicas: 3, `+image+`, `+mesh+`}`)
	w.AwaitReady("c")
	l := w.newLedger(300)
	l.write(pods(3)...)
	l.checkMesh(3, 3)
	for _, event := range w.List("event", "") {
		if message := scene.Field(&event, ".message"); strings.Contains(message, "probe failed") && !strings.HasPrefix(message, "Startup") {
			t.Error(message)
		}
	}

	before := w.Pods("c")
	w.Kubectl("", "scale", "slc/c", "--replicas=4")
	w.AwaitReady("c")
	l.checkMesh(4, 3)
	for name, uid := range before {
		w.Expect("pod/"+name, ".metadata.uid", string(uid))
		w.Expect("pod/"+name, ".status.containerStatuses[0].restartCount", "0")
	}
}

// A pod with the gossip settings would refuse the messages of the others, and answer for itself alone.
func TestAMeshThatStartedWithoutTheGossipSettingsStillAgreesAfterARestart(t *testing.T) {
	w := newWorld(t)
	w.createSecret()
	const spec = `{replicas: 2, ` + image + `, ` + mesh + `}`
	manifests, _ := w.operator(0, w.Manifest("c", spec), "render", "-f", "-")
	var released strings.Builder
	for line := range strings.Lines(manifests) {
		if !strings.Contains(line, "MESH_PAYLOAD") && !strings.Contains(line, "SYNC_INTERVAL") && !strings.Contains(line, "sketchlog.io/gossip") {
			released.WriteString(line)
		}
	}
	w.Kubectl(released.String(), "apply", "--server-side", "--field-manager=sketchlog-operator", "-f", "-")
	w.Kubectl("", "rollout", "status", "statefulset/c-sketchlog")
	w.Apply("c", spec)
	w.AwaitReady("c")
	l := w.newLedger(60)
	l.write(pod("c", 0))

	w.Kubectl("", "delete", "pod", "c-sketchlog-1")
	l.checkMesh(2, 1)
}
