//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"sketchlog.io/operator/cmd/internal/postgres"
	"sketchlog.io/operator/crds"
)

// inExample is the name of the cluster in postgres.yaml.
const inExample = "metrics"

// startDatabase starts one that the pods can reach, and makes the Secrets that CloudNativePG would.
func (w *world) startDatabase() *postgres.Server {
	needsOwnNode(w, "the database runs beside the tests")
	database := postgres.Start(w.TB, "10.244.0.1")
	w.setSecret("metrics-db-app", "uri="+postgres.URI(database.Address))
	w.setSecret("metrics-db-ca", "ca.crt="+string(database.CA))
	return database
}

func TestServersOnPostgres(t *testing.T) {
	w := newWorld(t)
	database := w.startDatabase()
	w.Kubectl(w.example("postgres.yaml")+"  "+image, "apply", "-f", "-")
	l := w.startLedger(inExample, 150)
	servers := ids(w.servers(inExample))
	if len(w.stores(inExample)) > 0 || w.Find(claimOf(inExample)) != nil {
		t.Error("there is a store or a claim")
	}

	w.step("the database is killed", func() {
		l.useDuring(func() {
			database.Kill()
			database.Up()
		})
		w.expectNoRestarts(servers)
	})
	w.step("the servers are replaced", func() {
		l.useDuring(func() {
			w.Patch("slc/"+inExample, `{spec: {maxStreams: 40}}`)
			w.AwaitGone(servers...)
		})
	})
	w.step("status", func() { w.expectText(w.succeeds("status", inExample), "STREAMS", "the database's") })
}

// watchNewConnections asks for /health until the returned function is called, which gives the longest time between two answers.
func (w *world) watchNewConnections(origin string) func() time.Duration {
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Second}
	ctx, stop := context.WithCancel(w.Context())
	result := make(chan time.Duration, 1)
	go func() {
		var longest time.Duration
		answered := time.Now()
		wait.UntilWithContext(ctx, func(context.Context) {
			reply, err := client.Get(origin + "/health")
			longest = max(longest, time.Since(answered))
			if err == nil {
				answered = time.Now()
				_ = reply.Body.Close()
			}
		}, 100*time.Millisecond)
		result <- longest
	}()
	return func() time.Duration {
		stop()
		return <-result
	}
}

func TestEachFaultOfADatabaseIsNamedAndPasses(t *testing.T) {
	longTrial(t)
	w := newWorld(t)
	database := w.startDatabase()
	w.Kubectl(strings.Replace(w.example("postgres.yaml"), "replicas: 3", "replicas: 2", 1)+"  "+image, "apply", "-f", "-")
	l := w.startLedger(inExample, 60)
	servers := ids(w.servers(inExample))
	named := func(reason string, cause func()) {
		w.step(reason, func() {
			cause()
			started := time.Now()
			w.Await(inExample, crds.PhaseError, reason)
			t.Logf("%s after %.0f s", reason, time.Since(started).Seconds())
		})
	}
	readsGoOn := func() {
		w.AwaitField("service/"+inExample+"-sketchlog", ".spec.publishNotReadyAddresses", "true")
		w.Eventually(func() error {
			reply := w.get(service(inExample) + "/health")
			if reply.Status != http.StatusOK {
				return fmt.Errorf("%v", reply)
			}
			return nil
		})
		l.Check(service(inExample))
	}
	recovers := func() {
		l.write()
		l.check()
		w.AwaitField("service/"+inExample+"-sketchlog", ".spec.publishNotReadyAddresses", "")
	}

	named("DatabaseUnreachable", database.Kill)
	database.Up()
	recovers()

	named("DatabaseLoginRefused", func() {
		database.SQL("ALTER USER app PASSWORD 'hidden-2'", "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'app'")
	})
	w.setSecret("metrics-db-app", "uri=postgres://app:hidden-2@"+database.Address+"/app\n")
	recovers()

	longestGap := w.watchNewConnections(w.clusterIP(inExample + "-sketchlog"))
	named("DatabaseReadOnly", func() { database.Set("default_transaction_read_only", "on") })
	readsGoOn()
	t.Logf("new connections had no answer for %v at most", longestGap())
	database.Set("default_transaction_read_only", "off")
	recovers()

	ballast := filepath.Join(database.OnSmallDisk(), "ballast")
	named("DatabaseFull", func() {
		_ = os.WriteFile(ballast, make([]byte, 32<<20), 0o600) // as much as fits
		for _, origin := range w.origins(inExample) {          // a server knows of it once a write of its own has failed
			w.Eventually(func() error {
				reply := w.send("POST", origin+"/v1/streams/large/events", writeOf(10_000))
				if reply.Status != http.StatusInsufficientStorage {
					return fmt.Errorf("%v", reply)
				}
				return nil
			})
		}
	})
	readsGoOn()
	w.Must(os.Remove(ballast))
	recovers()

	w.expectNoRestarts(servers)
	said := w.Kubectl("", "events") + w.Kubectl("", "logs", "-l", "sketchlog-cluster", "--tail=-1")
	if strings.Contains(said, "hidden") {
		t.Error(said)
	}
}

func TestABackupFileCarriesAClusterToPostgresAndBack(t *testing.T) {
	longTrial(t)
	w := newWorld(t)
	w.startDatabase()
	w.Apply("c", "{"+image+"}")
	l := w.startLedger("c", 100)
	for _, storage := range []string{"{database: {uriSecretRef: {name: metrics-db-app, key: uri}}}", "null"} {
		w.step("to the storage "+storage, func() {
			w.Patch("slc/c", "{spec: {storage: "+storage+"}}")
			w.Await("c", crds.PhasePending, "WouldLoseData", "sketchlog-operator backup")
			file := filepath.Join(t.TempDir(), "backup")
			w.succeeds("backup", "c", "-o", file)
			old := ids(w.servers("c"))
			w.Patch("slc/c", "{spec: {keepData: false}}")
			w.AwaitGone(old...)
			w.AwaitReady("c")
			w.Patch("slc/c", "{spec: {keepData: null}}")
			w.AwaitReady("c")
			w.succeeds("restore", "c", "-f", file)
			l.check()
			l.write()
		})
		if storage != "null" {
			w.Kubectl("", "delete", claimOf("c"))
		}
	}
}
