//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/cmd/tools/internal/ledger"
	"sketchlog.io/operator/crds"
)

const (
	image      = `image: "` + imageA + `"`
	mesh       = `mesh: {secretRef: {name: metrics, key: mesh}}`
	meshSecret = "between-us"
	volume     = `storage: {volume: {size: 1Gi}}`
	durable    = `storage: {volume: {size: 1Gi}, durable: true}`
)

func (w *world) createSecret() {
	w.Kubectl("", "create", "secret", "generic", "metrics", "--from-literal=token=letmein", "--from-literal=mesh="+meshSecret,
		"--from-literal=uri=sqlite+aiosqlite:////tmp/elsewhere.db")
}

func TestAVolumeAddedLaterKeepsCounts(t *testing.T) {
	w := newWorld(t)
	w.createSecret()
	w.Apply("c", `{`+image+`}`)
	w.AwaitReady("c")
	w.Apply("c", `{`+image+`, storage: {database: {uriSecretRef: {name: metrics, key: uri}}}}`)
	w.AwaitReady("c")
	w.AwaitGone("deployment/c-sketchlog")
	w.Apply("c", `{`+image+`, `+volume+`}`)
	w.AwaitReady("c")
	w.awaitRoute(service("c"))
	w.post(service("c"), "s", 7)

	w.Kubectl("", "delete", "pod", "c-sketchlog-0")
	w.awaitTotal("s", 7, service("c"))
	w.Apply("c", `{image: "`+imageB+`", `+volume+`}`)
	w.AwaitReady("c")
	w.awaitTotal("s", 7, service("c"))

	// Not waiting for the children: the new cluster must cope with their going.
	w.Delete("slc/c", metav1.DeletePropagationBackground)
	w.Apply("c", `{`+image+`, `+volume+`}`)
	w.AwaitReady("c")
	w.awaitTotal("s", 7, service("c"))

	w.Apply("c", `{`+image+`}`)
	w.AwaitReady("c")
	w.AwaitGone("statefulset/c-sketchlog", "service/c-peers")
	w.Expect("pvc/data-c-sketchlog-0", ".status.phase", "Bound")
}

func TestTheManualsExample(t *testing.T) {
	w := newWorld(t)
	w.Kubectl(w.example("manual.yaml"), "apply", "-f", "-")
	w.Kubectl("", "wait", "--for=condition=Ready", "slc/production", "--timeout=4m")
	w.awaitRoute(service("production"))
	w.post(service("production"), "s", 5)
	// With no mesh only one of the three pods has the stream, so this asks until it meets that one.
	w.awaitTotal("s", 5, service("production"))
}

func TestMaxStreamsHolds(t *testing.T) {
	w := newWorld(t)
	w.Apply("minimal", `{`+image+`}`)
	fill := func(streams int) ledger.Response {
		w.AwaitReady("minimal")
		w.awaitRoute(service("minimal"))
		for i := range streams {
			w.post(service("minimal"), fmt.Sprint("s", i), 1)
		}
		return w.call(service("minimal")+"/v1/streams/s0/metrics", "")
	}
	if first := fill(600); first.Status != 200 {
		t.Errorf("with room for 1000, the first of 600 streams: %v", first)
	}

	old := slices.Collect(maps.Keys(w.Pods("minimal")))
	w.Patch("slc/minimal", `{spec: {maxStreams: 10}}`)
	w.AwaitGone("pod/" + old[0])
	if first := fill(11); first.Status != 404 {
		t.Errorf("with room for 10, the first of 11 streams: %v", first)
	}
	w.awaitTotal("s1", 1, service("minimal"))
}

func TestAuth(t *testing.T) {
	w := newWorld(t)
	w.Apply("c", `{`+image+`, auth: {tokenSecretRef: {name: metrics, key: token}}}`)
	w.Await("c", crds.PhaseError, "SecretMissing", `secret "metrics" not found`)
	w.createSecret()
	w.AwaitReady("c")
	w.awaitRoute(service("c"))
	if reply := w.call(service("c")+"/v1/streams/s/events", `{"latencies": [1]}`); reply.Status != 401 {
		t.Errorf("without the token: %v", reply)
	}
	w.token = "letmein"
	w.post(service("c"), "s", 1)
}

func TestABadImageIsReportedAndCanBeUndone(t *testing.T) {
	t.Parallel()
	for kind, rest := range map[string]string{"Deployment": "replicas: 1", "StatefulSet": "replicas: 2, " + mesh} {
		t.Run(kind, func(t *testing.T) {
			w := newWorld(t)
			w.createSecret()
			w.Apply("c", `{`+image+`, `+rest+`}`)
			w.AwaitReady("c")
			survivor := service("c")
			if kind == "StatefulSet" {
				survivor = pod("c", 0)
			}
			w.awaitRoute(survivor)
			w.post(survivor, "s", 3)

			w.Apply("c", `{image: "sketchlog.invalid/nothing:1", `+rest+`}`)
			w.Await("c", crds.PhaseError, "ImagePullFailed", "sketchlog.invalid/nothing:1")
			w.awaitTotal("s", 3, service("c"))

			w.Apply("c", `{`+image+`, `+rest+`}`)
			w.AwaitReady("c")
			w.awaitTotal("s", 3, service("c"))
		})
	}
}

func TestAnImageChangeFailsNoRequest(t *testing.T) {
	w := newWorld(t)
	w.Apply("c", `{`+image+`}`)
	w.AwaitReady("c")
	w.awaitRoute(service("c"))
	old := slices.Collect(maps.Keys(w.Pods("c")))

	stop, sent := make(chan struct{}), 0
	var caller sync.WaitGroup
	caller.Go(func() {
		for ; sent < 200_000; sent++ {
			select {
			case <-stop:
				return
			default:
			}
			if reply := w.call(service("c")+"/v1/streams/s/events", `{"latencies": [1]}`); reply.Status != 202 {
				t.Errorf("request %d: %v", sent, reply)
				return
			}
		}
	})
	defer func() {
		close(stop)
		caller.Wait()
		t.Logf("%d requests", sent)
	}()
	w.Apply("c", `{image: "`+imageB+`"}`)
	w.AwaitReady("c")
	w.AwaitGone("pod/" + old[0])
}

func TestStatusNamesWhyPodsDoNotRun(t *testing.T) {
	w := newWorld(t)
	w.Apply("crash", `{`+image+`, podTemplate: {spec: {containers: [{name: sketchlog, command: [python, -c, "exit(3)"]}]}}}`)
	w.Apply("big", `{`+image+`, resources: {requests: {cpu: 999}}}`)
	w.Apply("unbound", `{`+image+`, storage: {volume: {storageClassName: nothing}}}`)
	w.Apply("root", `{`+image+`, `+volume+`, podTemplate: {spec: {securityContext: {runAsNonRoot: false}}}}`)
	w.Apply("mount", `{`+image+`, podTemplate: {spec: {volumes: [{name: extra, secret: {secretName: metrics}}],
		containers: [{name: sketchlog, volumeMounts: [{name: extra, mountPath: /tmp/extra}]}]}}}`)
	w.Apply("port", `{`+image+`, containerPort: 8080}`)
	w.Await("big", crds.PhasePending, "Unschedulable", "Insufficient cpu")
	w.Await("unbound", crds.PhasePending, "ClaimUnbound", "unbound")
	w.Await("root", crds.PhaseError, "PodsRefused", "violates PodSecurity")
	w.Await("crash", crds.PhaseError, "CrashLoop", "code 3")
	w.Await("port", crds.PhasePending, "PodNotReady", ":8080/health", "connection refused")
	w.Await("mount", crds.PhaseError, "SecretMissing", `secret "metrics" not found`)
	w.createSecret()
	w.AwaitReady("mount")
}
