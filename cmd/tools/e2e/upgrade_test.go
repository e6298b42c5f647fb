//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/cmd/tools/internal/postgres"
	"sketchlog.io/operator/cmd/tools/internal/scene"
	"sketchlog.io/operator/cmd/tools/internal/testbed"
	"sketchlog.io/operator/crds"
)

const (
	onVolume = "storage: {volume: {size: 1Gi}}"
	durable  = "storage: {volume: {size: 1Gi}, durable: true}"
	sharded  = `sharding: {routerImage: "sketchlog-router:local", rebalance: true}`
	oldPods  = "sketchlog.io/workload in (statefulset, deployment, router, mover)"
)

// upgrade is a cluster named c, from before the operator is upgraded until after.
type upgrade struct {
	*world
	spec string
	l    worldLedger
}

// releasedCommand is a command line of the last release, with the admin's credentials.
func releasedCommand(args ...string) *testbed.Process {
	command := testbed.Command(filepath.Join(os.Getenv("RELEASED"), "sketchlog-operator"), args...)
	command.Env = append(command.Env, "KUBECONFIG="+admin.Kubeconfig)
	process, err := testbed.Spawn(command)
	if err != nil {
		panic(err)
	}
	return process
}

// Not parallel, since the last release stands in for our operator for a while.
// Each cluster is paused before the operator is upgraded, so that they can take turns.
func TestUpgradeFromTheLastRelease(t *testing.T) {
	longTrial(t)
	needsOwnNode(t, "the released operator runs beside the tests")
	system := newScene(t)
	_, err := admin.Kubectl("", "delete", "--ignore-not-found", "--cascade=foreground", "-f", testbed.Path("crds/deployment.yaml"))
	system.Must(err)
	system.Kubectl("", "apply", "-f", filepath.Join(os.Getenv("RELEASED"), "crds/crd.yaml"))
	system.Must(admin.AwaitCRD(t.Context()))
	released := releasedCommand()
	defer released.Stop(syscall.SIGKILL)

	type row struct {
		name   string
		before func(u *upgrade)
		after  func(u *upgrade)
	}
	plain := func(spec string) func(u *upgrade) { return func(u *upgrade) { u.start(spec, 100) } }
	rows := []row{
		{"one volume", plain(onVolume), (*upgrade).underWrites},
		{"durable shards with 5000 streams", func(u *upgrade) { u.start("replicas: 3, maxStreams: 5000, "+sharded+", "+durable, 5000) }, (*upgrade).underWrites},
		{"shards that are not durable", plain(`replicas: 2, networkPolicy: {}, sharding: {routerImage: "sketchlog-router:local"}, ` + onVolume), (*upgrade).underWrites},
		{"a mesh", func(u *upgrade) {
			u.setSecret("mesh", "secret=0123456789abcdef0123456789abcdef")
			u.start("replicas: 2, mesh: {secretRef: {name: mesh, key: secret}}, "+onVolume, 100)
		}, (*upgrade).underWrites},
		{"durable replicas", plain("replicas: 2, " + durable), (*upgrade).underWrites},
		{"a database", func(u *upgrade) {
			uri := strings.Replace(postgres.URI(u.startDatabase().Address), "postgresql:", "postgresql+asyncpg:", 1)
			u.setSecret("db", "uri="+uri)
			u.start("storage: {database: {uriSecretRef: {name: db, key: uri}}}", 100)
		}, (*upgrade).underWrites},
		{"in memory", plain("replicas: 1"), (*upgrade).givesUpMemory},
		{"published with no token", func(u *upgrade) {
			u.token = "letmein"
			u.start("serviceType: NodePort, "+durable, 100)
		}, (*upgrade).awaitsToken},
		{"kills at each step", plain("replicas: 2, " + sharded + ", " + durable), (*upgrade).underKills},
		{"in the middle of a move", func(u *upgrade) {
			u.start("replicas: 2, "+sharded+", "+durable, 1000)
			u.Patch("slc/c", "{spec: {replicas: 3}}")
			u.AwaitField("deployment/c-mover", ".status.replicas", "1")
		}, (*upgrade).underWrites},
		{"only claims", func(u *upgrade) {
			u.start("replicas: 2, "+sharded+", "+durable, 100)
			u.deleteCluster()
		}, (*upgrade).madeAgain},
		{"only copies", func(u *upgrade) {
			_, backup := u.startBucket()
			u.start("replicas: 2, "+sharded+", "+durable+", "+backup, 100)
			u.deleteCluster()
			u.Kubectl("", "delete", "pvc", "--all")
		}, (*upgrade).madeAgain},
	}

	upgrades := make([]*upgrade, len(rows))
	for i, r := range rows {
		u := &upgrade{world: &world{Scene: newScene(t)}}
		u.startClients()
		u.step(r.name+", under the last release", func() { r.before(u) })
		if u.Find("slc/c") != nil {
			u.Patch("slc/c", "{spec: {paused: true}}")
		}
		upgrades[i] = u
	}
	released.Stop(syscall.SIGTERM)
	system.Must(installOperator())
	for i, r := range rows {
		u := upgrades[i]
		u.step(r.name, func() { r.after(u) })
		u.Delete("slc/c", metav1.DeletePropagationBackground)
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
		backup := releasedCommand("backup", "c", "-n", u.Namespace, "-o", file, "--allow-incomplete")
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

func (u *upgrade) underKills() {
	u.during(func() {
		u.resume()
		for step := 1; step <= 3; step++ {
			u.Eventually(func() error {
				status := u.Cluster("c").Status
				_, at, _ := strings.Cut(status.Message, "step ")
				if status.Phase != crds.PhaseReady && at < fmt.Sprint(step) {
					return fmt.Errorf("the status is %s", status.Message)
				}
				return nil
			})
			u.Log("killing at", u.Cluster("c").Status.Message)
			u.Kubectl("", "delete", "pod", "-l", "sketchlog.io/workload in (servers, store, reader)", "--grace-period=1", "--wait=false")
			_, err := admin.Kubectl("", "-n", "sketchlog-system", "delete", "pod", "--all", "--grace-period=1")
			u.Must(err)
		}
	})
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
