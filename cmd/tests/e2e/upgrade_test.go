//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/semaphore"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/cmd/internal/scene"
	"sketchlog.io/operator/cmd/internal/testbed"
	"sketchlog.io/operator/crds"
)

const (
	lastRelease = "66ca90e"
	routerImage = "sketchlog-router:local"

	onVolume = "storage: {volume: {size: 1Gi}}"
	durable  = "storage: {volume: {size: 1Gi}, durable: true}"
	sharded  = `sharding: {routerImage: "` + routerImage + `", rebalance: true}`
	unmoved  = `sharding: {routerImage: "` + routerImage + `"}`
	oldPods  = "sketchlog.io/workload in (statefulset, deployment, router, mover)"
)

// upgrade is a cluster named c, from before the operator is upgraded until after.
type upgrade struct {
	*world
	spec string
	l    worldLedger
	// past is the ledger as it was at a time, which restoreFrom names.
	past        worldLedger
	restoreFrom string
}

// releasedCommand is a command line of a release, with the admin's credentials.
func (u *upgrade) releasedCommand(release string, args ...string) *testbed.Process {
	command := testbed.Command(filepath.Join(releaseFolder(release), "sketchlog-operator"), append(args, "--namespace", u.Namespace)...)
	command.Env = append(command.Env, "KUBECONFIG="+admin.Kubeconfig)
	process, err := testbed.Spawn(command)
	u.Must(err)
	return process
}

func releaseFolder(release string) string {
	return filepath.Join(os.Getenv("CACHE"), "released-"+release)
}

type upgradeCase struct {
	name, release string
	before, after func(u *upgrade)
}

// Not parallel with other tests, since the releases stand in for our operator for a while.
// Each cluster is paused before the operator is upgraded, so that they can take turns.
func TestUpgrades(t *testing.T) {
	longTrial(t)
	needsOwnNode(t, "the released operators run beside the tests")
	system := newScene(t)
	system.Must(removeOperator())
	system.Kubectl("", "apply", "-f", filepath.Join(releaseFolder(lastRelease), "crds/crd.yaml"))
	system.Must(admin.AwaitCRD(t.Context()))

	const atOnce = 3
	turns := semaphore.NewWeighted(atOnce)
	installed := make(chan struct{})
	var prepared, ended sync.WaitGroup
	for _, c := range upgradeCases() {
		prepared.Add(1)
		ended.Go(func() {
			markPrepared := sync.OnceFunc(prepared.Done)
			defer markPrepared()
			t.Run(c.name, func(t *testing.T) {
				u := &upgrade{world: &world{Scene: newScene(t)}}
				u.inTurn(turns, 1, func() { u.prepare(c) })
				markPrepared()
				<-installed
				weight := int64(1)
				if strings.HasPrefix(c.name, "kills") { // of the operator too
					weight = atOnce
				}
				u.inTurn(turns, weight, func() { c.after(u) })
			})
		})
	}
	prepared.Wait()
	err := installOperator()
	close(installed)
	ended.Wait()
	system.Must(err)
}

func (u *upgrade) inTurn(turns *semaphore.Weighted, weight int64, work func()) {
	u.Must(turns.Acquire(u.Context(), weight))
	defer turns.Release(weight)
	u.step("its turn", work)
}

func (u *upgrade) prepare(c upgradeCase) {
	u.startClients()
	operator := u.releasedCommand(c.release)
	defer operator.Stop(syscall.SIGTERM)
	c.before(u)
	if u.Find("slc/c") != nil {
		u.Patch("slc/c", "{spec: {paused: true}}")
	}
}

func upgradeCases() []upgradeCase {
	plain := func(spec string) func(u *upgrade) { return func(u *upgrade) { u.start(spec, 100) } }
	mesh := func(u *upgrade) {
		u.setSecret("mesh", "secret=0123456789abcdef0123456789abcdef")
		u.start("replicas: 2, mesh: {secretRef: {name: mesh, key: secret}}, "+onVolume, 100)
	}
	return []upgradeCase{
		{"one volume", lastRelease, plain(onVolume), (*upgrade).underWrites},
		{"durable shards with 5000 streams", lastRelease, func(u *upgrade) { u.start("replicas: 3, maxStreams: 5000, "+sharded+", "+durable, 5000) }, (*upgrade).underWrites},
		{"shards that are not durable", lastRelease, plain("replicas: 2, networkPolicy: {}, " + unmoved + ", " + onVolume), (*upgrade).underWrites},
		{"a mesh", lastRelease, mesh, (*upgrade).underWrites},
		{"durable replicas", lastRelease, plain("replicas: 2, " + durable), (*upgrade).underWrites},
		{"a database", lastRelease, func(u *upgrade) {
			u.setSecret("db", "uri="+u.startReleasedDatabase())
			u.start("storage: {database: {uriSecretRef: {name: db, key: uri}}}", 100)
		}, (*upgrade).underWrites},
		{"in memory", lastRelease, plain("replicas: 1"), (*upgrade).givesUpMemory},
		{"published with no token", lastRelease, func(u *upgrade) {
			u.token = "letmein"
			u.start("serviceType: NodePort, "+durable, 100)
		}, (*upgrade).awaitsToken},
		{"kills at each step", lastRelease, plain("replicas: 2, " + sharded + ", " + durable), (*upgrade).underKills},
		{"in the middle of a move", lastRelease, func(u *upgrade) {
			u.start("replicas: 2, "+sharded+", "+durable, 1000)
			u.Patch("slc/c", "{spec: {replicas: 3}}")
			u.AwaitField("deployment/c-mover", ".status.replicas", "1")
		}, (*upgrade).underWrites},
		{"a claim with no room", lastRelease, plain("storage: {volume: {size: 32Mi, storageClassName: small}, durable: true}"), (*upgrade).awaitsRoom},
		{"one volume of the first release", "002cbb1", plain(onVolume), (*upgrade).underWrites},
		{"a mesh of the first release", "002cbb1", mesh, (*upgrade).underWrites},
		{"shards of the second release", "82fc210", plain("replicas: 2, " + unmoved + ", " + onVolume), (*upgrade).underWrites},
		{"only claims", lastRelease, func(u *upgrade) {
			u.start("replicas: 2, "+sharded+", "+durable, 100)
			u.deleteCluster()
		}, (*upgrade).madeAgain},
		{"no replicas", lastRelease, func(u *upgrade) {
			u.start("replicas: 2, "+durable, 100)
			u.Patch("slc/c", "{spec: {replicas: 0}}")
			u.AwaitGone("pod/c-sketchlog-0", "pod/c-sketchlog-1")
		}, (*upgrade).scaledUp},
		{"claims from snapshots", lastRelease, func(u *upgrade) {
			u.start("replicas: 2, "+sharded+", "+durable, 100)
			snapshots := []string{u.snapshot(0), u.snapshot(1)}
			u.deleteCluster()
			u.Kubectl("", "delete", "pvc", "--all")
			for ordinal, snapshot := range snapshots {
				u.createClaimFrom(snapshot, ordinal)
			}
		}, (*upgrade).madeAgain},
		{"a time before the upgrade", lastRelease, (*upgrade).startWithAPast, (*upgrade).restoresThePast},
		{"only copies", lastRelease, func(u *upgrade) {
			_, backup := u.startBucket()
			u.start("replicas: 2, "+sharded+", "+durable+", "+backup, 100)
			u.deleteCluster()
			u.Kubectl("", "delete", "pvc", "--all")
		}, (*upgrade).madeAgain},
	}
}

func (u *upgrade) start(spec string, streams int) {
	u.spec = "{" + image + ", " + spec + "}"
	u.Apply("c", u.spec)
	u.l = u.startLedger("c", streams)
}

func (u *upgrade) deleteCluster() {
	u.Delete("slc/c", metav1.DeletePropagationForeground)
	u.AwaitGone("slc/c")
}

func (u *upgrade) resume() { u.Patch("slc/c", "{spec: {paused: false}}") }

func (u *upgrade) awaitEnd() {
	u.Helper()
	u.AwaitReady("c")
	u.AwaitGone(append(ids(u.List("pod", oldPods)), "statefulset/c-sketchlog", "deployment/c-router", "service/c-peers", "service/c-shard-0", "deployment/c-reader-1")...)
}

// during keeps writing. A write may fail only in a way that leaves the ledger exact.
func (u *upgrade) during(change func()) {
	u.Helper()
	const identity = ".spec['clusterIP', 'ports']"
	before := scene.Field(u.Get("service/c-sketchlog"), identity)
	traffic := u.l.KeepWriting(service("c"))
	u.awaitRequests(traffic)
	change()
	u.awaitEnd()
	u.awaitRequests(traffic)
	result := traffic.Stop()
	u.Logf("%d of %d writes failed, and the longest took %.1f s: %.300s", len(result.Failures), result.Sent, result.Longest, fmt.Sprint(result.Failures))
	u.l.check()
	u.Expect("service/c-sketchlog", identity, before)
}

// underWrites also has a backup file of the old cluster restored, which must count nothing twice.
func (u *upgrade) underWrites() {
	u.Await("c", crds.PhasePending, "Paused")
	file := filepath.Join(u.TempDir(), "backup")
	isBackedUp := strings.Contains(u.spec, "rebalance") && u.Find("deployment/c-mover") == nil
	if isBackedUp {
		backup := u.releasedCommand(lastRelease, "backup", "c", "-o", file, "--allow-incomplete")
		<-backup.Done
	}
	u.during(u.resume)
	if isBackedUp {
		u.succeeds("restore", "c", "-f", file)
		u.l.check()
	}
}

func (u *upgrade) givesUpMemory() {
	u.resume()
	u.Await("c", crds.PhasePending, "EarlierRelease", "only in memory")
	u.l.Check(service("c"))
	u.Patch("slc/c", "{spec: {keepData: false}}")
	u.awaitEnd()
	u.startLedger("c", 10).check()
}

func (u *upgrade) awaitsToken() {
	u.during(func() {
		u.resume()
		u.Await("c", crds.PhaseError, "SecretMissing", "c-token")
		u.expect(u.sendAs("", "GET", u.l.Streams[0].URL(service("c"), 0, "/metrics"), ""), 200)
		u.setSecret("c-token", "token="+u.token)
	})
}

func (u *upgrade) awaitsRoom() {
	inOldPod := func(script string) {
		u.Kubectl("", "exec", "c-sketchlog-0", "-c", "sketchlog", "--", "python", "-c", "import os, shutil; "+script)
	}
	inOldPod(`os.posix_fallocate(os.open("/data/junk", os.O_CREAT | os.O_WRONLY), 0, shutil.disk_usage("/data").free - (8 << 20))`)
	u.during(func() {
		u.resume()
		u.Await("c", crds.PhasePending, "Upgrading", "has room for the streams of all claims")
		u.Expect("statefulset/c-sketchlog", ".status.readyReplicas", "1")
		inOldPod(`os.remove("/data/junk")`)
	})
}

// underKills kills the operator and every pod, old and new.
func (u *upgrade) underKills() {
	u.Patch("service/c-peers", "{metadata: {finalizers: [test/step-4]}}") // which is otherwise over at once
	u.during(func() {
		u.resume()
		defer u.Patch("service/c-peers", "{metadata: {finalizers: null}}")
		for step := 1; step <= 4; step++ {
			u.Eventually(func() error {
				status := u.Cluster("c").Status
				_, at, _ := strings.Cut(status.Message, "step ")
				if at < fmt.Sprint(step) {
					return fmt.Errorf("the status is %s", status.Message)
				}
				return nil
			})
			u.Log("killing at", u.Cluster("c").Status.Message)
			u.Kubectl("", "delete", "pod", "-l", "sketchlog.io/workload in (servers, store, reader, statefulset, router)", "--grace-period=1", "--wait=false")
			_, err := admin.Kubectl("", "-n", "sketchlog-system", "delete", "pod", "--all", "--grace-period=1")
			u.Must(err)
		}
	})
}

// snapshot returns the files of a claim, which its pod has open.
func (u *upgrade) snapshot(ordinal int) string {
	const pack = `import base64, pathlib; print({file.name: base64.b64encode(file.read_bytes()) for file in pathlib.Path("/data").iterdir() if file.is_file()})`
	return u.Kubectl("", "exec", fmt.Sprint("c-sketchlog-", ordinal), "-c", "sketchlog", "--", "python", "-c", pack)
}

// createClaimFrom gives the claim no labels, as a user would who makes it from a snapshot.
func (u *upgrade) createClaimFrom(snapshot string, ordinal int) {
	claim := fmt.Sprint("data-c-sketchlog-", ordinal)
	u.Create("pvc", "test", `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: `+claim+`}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	pod := plainPod("copier", `command: [python, -c, "import signal; signal.pause()"], volumeMounts: [{name: data, mountPath: /data}]`)
	u.Create("pod", "test", strings.Replace(pod, "spec: {", "spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: "+claim+"}}], ", 1))
	u.AwaitField("pod/copier", ".status.phase", "Running")
	const unpack = `import ast, base64, pathlib; [pathlib.Path("/data", name).write_bytes(base64.b64decode(text)) for name, text in ast.literal_eval(input()).items()]`
	u.Kubectl(" "+snapshot, "exec", "-i", "copier", "--", "python", "-c", unpack) // with no space, Kubectl would take it for YAML
	u.Kubectl("", "delete", "pod", "copier")
}

func (u *upgrade) scaledUp() {
	u.resume()
	u.AwaitGone("statefulset/c-sketchlog")
	u.Patch("slc/c", "{spec: {replicas: 1}}")
	u.awaitEnd()
	u.l.check()
}

func (u *upgrade) startWithAPast() {
	b, backup := u.startBucket()
	u.start("replicas: 2, "+sharded+", "+durable+", "+backup, 100)
	u.deleteCluster() // whose pods upload all as they stop
	u.Apply("c", u.spec)
	for shard := range 2 {
		u.awaitCompaction(b.Folder(fmt.Sprint(u.Namespace, "/c/", shard)))
	}
	u.past = u.l
	u.restoreFrom = fmt.Sprintf("%s, restoreFrom: {cluster: c, time: %q}", backup, time.Now().UTC().Format(time.RFC3339Nano))
	u.l = u.newLedger("c", 100).in("later")
	u.l.write()
}

// awaitCompaction returns once a copy's uploads are in its files of a minute each. After five minutes, a restore can end only where one of those does.
func (u *upgrade) awaitCompaction(folder string) {
	lastTransaction := func(level string) string {
		files, _ := filepath.Glob(filepath.Join(folder, level, "*.ltx"))
		if len(files) == 0 {
			return ""
		}
		_, last, _ := strings.Cut(filepath.Base(slices.Max(files)), "-")
		return last
	}
	uploaded := lastTransaction("0000")
	u.Eventually(func() error {
		compacted := lastTransaction("0001")
		if uploaded == "" || compacted < uploaded {
			return fmt.Errorf("%s has uploads up to %q, and compactions up to %q", folder, uploaded, compacted)
		}
		return nil
	})
}

func (u *upgrade) restoresThePast() {
	u.during(u.resume)
	u.past.check()
	u.awaitCopy("c")
	u.Apply("past", "{"+image+", "+u.restoreFrom+"}")
	u.past.on("past").check()
	u.expect(u.get(u.l.Streams[0].URL(service("past"), 0, "/metrics")), 404)
}

// madeAgain also shows that what was taken in is not read a second time.
func (u *upgrade) madeAgain() {
	u.Apply("c", u.spec)
	u.l.check()
	for i := range 10 {
		u.expect(u.l.Delete(service("c"), i), 204)
	}
	u.deleteCluster()
	if strings.Contains(u.spec, "backup") {
		u.Kubectl("", "delete", "pvc", "--all")
	}
	u.Apply("c", u.spec)
	u.l.check()
}
