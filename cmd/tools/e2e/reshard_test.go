//go:build e2e

package e2e

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/cmd/tools/internal/scene"
	"sketchlog.io/operator/crds"
)

const rebalance = `sharding: {rebalance: true, routerImage: "` + routerImage + `"}`

// scale takes the step of docs/data.md.
func (w *world) scale(replicas int) {
	w.Kubectl("", "scale", "slc/c", fmt.Sprint("--replicas=", replicas))
}

// rowsOn returns how many streams the first shards have in their files, together.
func (w *world) rowsOn(shards int) (rows int) {
	for shard := range shards {
		count, err := strconv.Atoi(w.python(fmt.Sprint("c-sketchlog-", shard), `print(db.execute("SELECT count(*) FROM sketchlog_streams").fetchone()[0])`))
		w.Must(err)
		rows += count
	}
	return rows
}

func TestTheNumberOfShardsGoesUpAndDown(t *testing.T) {
	size, numbers := 5000, []int{2, 5, 3, 1, 2}
	if testing.Short() {
		size, numbers = 600, []int{3, 2}
	}
	w := serialWorld(t)
	w.createSecret()
	w.token = "letmein"
	_, backup := w.withBucket()
	common := `maxStreams: 200, keepData: true, networkPolicy: {}, auth: {` + adminToken + `}, ` + image + `, ` + durable + `, ` + backup
	spec := func(replicas int) string { return fmt.Sprintf(`{replicas: %d, %s, %s}`, replicas, rebalance, common) }
	w.Apply("c", `{`+common+`}`)
	w.AwaitReady("c")
	l, quiet := w.newLedger(size-200), w.newLedger(200)
	for i := range quiet.Streams {
		quiet.Streams[i].Namespace = "quiet"
	}
	l.write(service("c"))
	quiet.write(service("c"))
	want, first, address := quiet.check(service("c")), w.Pods("c")["c-sketchlog-0"], scene.Field(w.Get("service/c-sketchlog"), ".spec.clusterIP")

	for _, shards := range numbers {
		specs := []string{spec(shards)}
		if shards == 1 {
			specs = append(specs, `{`+common+`}`)
		}
		traffic := l.KeepUsing(service("c"))
		for _, spec := range specs {
			w.Apply("c", spec)
			w.AwaitReady("c")
			w.awaitAccepted(traffic, 100)
		}
		t.Log(shards, "shards")
		w.expectNoFailure(traffic)
		streams := len(want)
		for _, answer := range l.check(service("c")) {
			streams += int(min(answer.Total, 1))
		}
		if diff, rows := cmp.Diff(want, quiet.check(service("c"))), w.rowsOn(shards); diff != "" || rows != streams {
			t.Errorf("%d rows for %d streams\n%s", rows, streams, diff)
		}
	}
	w.Expect("pod/c-sketchlog-0", ".metadata.uid", string(first))
	w.Expect("service/c-sketchlog", ".spec.clusterIP", address)
	w.expectText(fmt.Sprint(w.Cluster("c").Status.Warnings), "can be deleted: data-c-sketchlog-2")
	w.operator(0, "", "backup", "c", "--require-all-claims", "-o", t.TempDir()+"/backup")

	w.loseEverything("c")
	w.Apply("c", spec(2))
	w.AwaitReady("c")
	l.check(service("c"))
	if diff := cmp.Diff(want, quiet.check(service("c"))); diff != "" {
		t.Error(diff)
	}
}

// atEachStep starts a move, and calls do as soon as the status shows each of its steps.
func (w *world) atEachStep(start, do func()) {
	clusters, _ := w.Resource("slc")
	changes, err := clusters.Watch(w.Context(), metav1.ListOptions{ResourceVersion: w.Cluster("c").ResourceVersion, TimeoutSeconds: new(int64(600))})
	w.Must(err)
	defer changes.Stop()
	start()
	steps := []crds.Step{crds.StepStarting, crds.StepMoving, crds.StepSwitching, crds.StepFinishing}
	for change := range changes.ResultChan() {
		cluster, ok := change.Object.(*unstructured.Unstructured)
		if !ok {
			w.Fatal("the watch failed:", change.Object)
		}
		if scene.Field(cluster, ".status.accepted.move.step") != string(steps[0]) {
			continue
		}
		if do(); len(steps) == 1 {
			return
		}
		steps = steps[1:]
	}
	w.Fatal("the move has not come to the step", steps[0])
}

func TestAMoveGoesOnAfterAKillAtEachStep(t *testing.T) {
	longTrial(t)
	w := serialWorld(t) // since it kills the operator
	w.Apply("c", `{replicas: 2, maxStreams: 100, keepData: true, `+image+`, `+rebalance+`, `+durable+`, `+killable+`}`)
	w.AwaitReady("c")
	l := w.newLedger(1000)
	l.write(service("c"))

	deletePods := func(namespace, selector string) {
		_, err := admin.Kubectl("", "-n", namespace, "delete", "pods", "-l", selector, "--grace-period=1", "--wait=false")
		w.Must(err)
	}
	// The pod is deleted too, or the kubelet would wait longer before each restart.
	killServer := func(pod string) {
		w.kill(pod, "launch.py")
		deletePods(w.Namespace, "statefulset.kubernetes.io/pod-name="+pod)
	}
	for _, victim := range []struct {
		name string
		kill func()
	}{
		{"the operator", func() { deletePods("sketchlog-system", "app.kubernetes.io/name=sketchlog-operator") }},
		{"shard 0", func() { killServer("c-sketchlog-0") }},
		{"the shard that comes and goes", func() { killServer("c-sketchlog-2") }},
		{"the routers and the mover", func() { deletePods(w.Namespace, "app.kubernetes.io/component in (router, mover)") }},
	} {
		for _, shards := range []int{3, 2} {
			traffic := l.KeepUsing(service("c"))
			w.atEachStep(func() { w.scale(shards) }, victim.kill)
			w.AwaitReady("c")
			w.awaitAccepted(traffic, 100)
			result := traffic.Stop()
			t.Logf("killing %s on the way to %d shards: %d of %d requests failed", victim.name, shards, len(result.Failures), result.Sent)
			l.check(w.liveRouter())
		}
	}
}

// liveRouter is a way round the Service. Once all routers have died together, the node remembers the
// unanswered connections for two minutes, and sends a new one from the same port to the dead pod.
func (w *world) liveRouter() string {
	return originOf(w.routers()[0])
}

func TestAMoveThatCannotGoOnLeavesTheOldShardsServing(t *testing.T) {
	storage := smallVolume(t, true)
	w := newWorld(t)
	w.Apply("c", `{replicas: 1, keepData: true, `+image+`, `+rebalance+`, `+storage+`}`)
	w.AwaitReady("c")
	l := w.newLedger(300)
	l.write(service("c"))
	traffic := l.KeepUsing(service("c"))

	w.Create("pvc", "test", `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-c-sketchlog-1, labels: {sketchlog.io/shards: retired}},
		spec: {storageClassName: none, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	w.scale(2)
	w.Await("c", crds.PhasePending, "ClaimUnbound", "c-sketchlog-1")
	w.scale(1)
	w.AwaitReady("c")
	w.Kubectl("", "delete", "pvc", "data-c-sketchlog-1")

	// Shard 0 has room for its own streams, but not for those of another.
	w.scale(2)
	w.AwaitReady("c")
	w.python("c-sketchlog-0", `open("/data/ballast", "wb").write(bytes(os.statvfs("/data").f_bavail * 4096 - (7 << 20)))`)
	w.scale(1)
	w.Await("c", crds.PhaseError, "ReshardingFailed", "shard 0 needs", "raise spec.storage.volume.size")
	w.scale(2)
	w.AwaitReady("c")
	w.awaitAccepted(traffic, 100)
	w.expectNoFailure(traffic)
	l.check(service("c"))

	// A shard's file says this while it may have the rows of another.
	w.python("c-sketchlog-1", `db.execute("INSERT INTO operator_state VALUES ('untidy', 1)")`)
	_, stderr := w.operator(1, "", "backup", "c", "-o", t.TempDir()+"/backup")
	w.expectText(stderr, "the number of shards is changing")
}

// One shard is restarted, and then a third is added, both under steady requests to 5,000 of the streams.
func BenchmarkResharding(b *testing.B) {
	for _, size := range []int{5000, 50000} {
		b.Run(fmt.Sprint(size, " streams"), func(b *testing.B) {
			w := serialWorld(b)
			w.Apply("c", `{replicas: 2, maxStreams: 500, `+image+`, `+rebalance+`, `+durable+`}`)
			w.AwaitReady("c")
			l := w.newLedger(5000)
			l.write(service("c"))
			for shard := range 2 { // a copy in another namespace has the same home
				w.python(fmt.Sprint("c-sketchlog-", shard), fmt.Sprintf(`
for copy in range(1, %d):
    db.execute("INSERT INTO sketchlog_streams SELECT 'copy-' || ?, stream_id, payload, last_updated FROM sketchlog_streams WHERE namespace NOT LIKE 'copy-%%'", (copy,))`, size/5000))
			}
			b.ReportMetric(l.writeDuring(service("c"), func() {
				w.Kubectl("", "delete", "pod", "c-sketchlog-1")
				w.AwaitField("pod/c-sketchlog-1", `.status.conditions[?(@.type=="Ready")].status`, "True")
			}).Longest, "restart-wait-s")
			w.AwaitReady("c")
			started := time.Now()
			b.ReportMetric(l.writeDuring(service("c"), func() {
				w.scale(3)
				w.AwaitReady("c")
			}).Longest, "move-wait-s")
			b.ReportMetric(time.Since(started).Seconds(), "move-s")
			b.ReportMetric(total(w.usageOf("c", "server")).peakMiB, "server-MiB")
			b.ReportMetric(0, "ns/op")
			if l.check(service("c")); w.rowsOn(3) != size {
				b.Errorf("the shards have %d streams", w.rowsOn(3))
			}
			w.discard("c")
		})
	}
}
