//go:build linux

package launcher

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/cmd/internal/ledger"
	"sketchlog.io/operator/cmd/internal/loopback"
	"sketchlog.io/operator/cmd/internal/postgres"
)

const (
	withDatabase = "storage: {database: {uriSecretRef: {name: db, key: uri}}}"
	withCA       = "storage: {database: {uriSecretRef: {name: db, key: uri}, caSecretRef: {name: db, key: ca}}}"
)

// newOnDatabase starts only the database.
func newOnDatabase(t testing.TB, spec string) *cluster {
	c := newCluster(t, withDatabase+", "+spec)
	c.database = postgres.Start(t, "127.0.0.1")
	return c.useURI(postgres.URI(c.database.Address))
}

// useURI edits the Secret, which reaches the servers that run.
func (c *cluster) useURI(uri string) *cluster {
	c.secrets["db"] = map[string]string{"uri": uri, "ca": string(c.database.CA)}
	for _, server := range c.servers {
		server.fillVolumes()
	}
	return c
}

// addSetting stands for the operator.
func (c *cluster) addSetting(key, value string) *cluster {
	c.must(unstructured.SetNestedField(loopback.Find(c.objects, "ConfigMap", c.name+"-config").Object, value, "data", key))
	for _, server := range c.servers {
		server.fillVolumes()
	}
	return c
}

// neighbour returns another cluster that is given the same database.
func (c *cluster) neighbour(name string) *cluster {
	other := newCluster(c.TB, "")
	other.name = name
	other.database = c.database
	return other.edit(withDatabase).useURI(c.secrets["db"]["uri"])
}

// startUnready starts a server that is not in the Service yet.
func (c *cluster) startUnready() *pod {
	c.servers = append(c.servers, c.newServer().start())
	return c.servers[len(c.servers)-1]
}

// startReleasedServer runs the makers' server on the database, as an earlier release did.
func (c *cluster) startReleasedServer() *pod {
	c.everywhere = []string{"SKETCHLOG_DB_URI=" + strings.Replace(c.secrets["db"]["uri"], "postgresql:", "postgresql+asyncpg:", 1)}
	defer func() { c.everywhere = nil }()
	return c.startStock()
}

// useDuring fails unless every request from before a change until after it succeeds, and counts once.
func (c *cluster) useDuring(l *ledger.Ledger, change func(traffic *ledger.Traffic)) {
	c.Helper()
	traffic := l.KeepUsing(service)
	c.awaitTraffic(traffic, 200)
	change(traffic)
	c.awaitTraffic(traffic, 200)
	result := c.stopWithNoFailure(traffic)
	c.check(l)
	c.Logf("%d requests, of which the longest took %.1f s", result.Sent, result.Longest)
}

func TestURIsAsPeopleHaveThem(t *testing.T) {
	takeTurn(t)
	c := newOnDatabase(t, "").edit(withCA).up(1)
	c.write("a", oneEvent)
	uri := postgres.URI(c.database.Address)
	rest := strings.TrimPrefix(uri, "postgresql://")
	for _, form := range []string{
		uri + "\n",
		"\ufeff" + uri + "\r\n",
		"postgres://" + rest + "?sslmode=verify-full",
		"postgresql+asyncpg://" + rest + "?ssl=require",
		uri + "?sslmode=disable&connect_timeout=10&channel_binding=prefer&application_name=mine",
		"postgresql://app:" + postgres.Password + "@" + c.database.Address + "/app?ssl=true",
	} {
		c.expectText(c.useURI(form).ask(`{"operation": "usage"}`), `"streams": 1`)
	}
	c.database.Await("SELECT count(*), bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE usename = 'app'", "4 t")
}

func TestANewServerNamesWhatIsWrongWithItsDatabase(t *testing.T) {
	mostlyWaits(t)
	c := newOnDatabase(t, "")
	uri := postgres.URI(c.database.Address)
	standby := c.database.StartStandby()
	c.database.SQL("CREATE USER guest PASSWORD 'hidden'")
	server := c.useURI("").startUnready()
	for _, fault := range []struct {
		uri    string
		status int
	}{
		{"mysql://app:hidden@db/app", http.StatusBadRequest},
		{postgres.URI(c.freeAddress()), http.StatusFailedDependency},
		{"postgresql://app:hidden/app", http.StatusBadRequest},
		{strings.Replace(uri, "hidden", "hidden-2", 1), http.StatusUnauthorized},
		{"postgresql://app:hidden@" + strings.Repeat("long-name.", 9) + "example:${PORT}/app", http.StatusBadRequest},
		{uri + "-2", http.StatusNotFound},
		{strings.Replace(postgres.URI(c.database.StartPgBouncer()), "hidden", "hidden-2", 1), http.StatusUnauthorized},
		{"postgresql://guest:hidden@" + c.database.Address + "/app", http.StatusForbidden},
		{uri + "?schema=public", http.StatusBadRequest},
		{uri + "?sslmode=verify-full", http.StatusUpgradeRequired},
		{postgres.URI(standby.Address), http.StatusLocked},
	} {
		c.useURI(fault.uri)
		server.awaitStatus("/ready", fault.status)
	}
	c.database.Set("fsync", "off")
	c.useURI(uri)
	server.awaitStatus("/ready", http.StatusPreconditionFailed)
	c.database.Set("fsync", "on")
	c.admit(server).write("a", oneEvent)
	log, err := os.ReadFile(filepath.Join(server.folder, "sketchlog.log"))
	if err != nil || strings.Contains(string(log), "hidden") {
		t.Error(err, string(log))
	}
}

func TestTenServersStartAtOnceOnWhatAReleasedServerSaved(t *testing.T) {
	takeTurn(t)
	c := newOnDatabase(t, "")
	released := c.startReleasedServer()
	l := c.newLedger(350)
	l.Write(released.origin, released.origin)
	c.expect(c.post(released.origin+"/v1/streams/damaged/events", oneEvent), http.StatusAccepted)
	released.main().Stop(syscall.SIGTERM)
	// Not the ledger's answers: that server never saves a write that comes in the middle of its minutely save.
	answersOf := func(origin string) (all []string) {
		for _, stream := range l.Streams {
			reply := c.get(stream.URL(origin, 0, "/metrics"))
			c.expect(reply, http.StatusOK)
			all = append(all, reply.Body)
		}
		return all
	}
	released = c.startReleasedServer()
	answers := answersOf(released.origin)
	released.kill()
	c.sql("UPDATE sketchlog_streams SET payload = substr(payload, 1, 99) WHERE stream_id = 'damaged'")
	const table = "SELECT count(*), md5(string_agg(md5(payload), '' ORDER BY namespace, stream_id)) FROM sketchlog_streams"
	before := c.sql(table)

	c.up(10)
	if !slices.Equal(answersOf(service), answers) {
		t.Error("the answers differ")
	}
	c.expect(c.get(service+"/v1/streams/damaged/metrics"), http.StatusInternalServerError, "is damaged")
	c.expect(l.Delete(service, 0), http.StatusNoContent)
	c.expect(c.get(l.Streams[0].URL(c.admit(c.newServer().launch()).origin, 0, "/metrics")), http.StatusNotFound)
	c.expectText(c.sql(table), before)
}

// addStandby starts a synchronous standby. Servers reach the primary through the
// returned link, which a failover points at the standby.
func (c *cluster) addStandby() (*postgres.Server, *link) {
	standby := c.database.StartStandby()
	c.database.Set("synchronous_standby_names", "*")
	link := c.newLink(c.database.Address)
	c.useURI(postgres.URI(link.address))
	return standby, link
}

func TestAFailoverToASynchronousStandbyFailsNoRequest(t *testing.T) {
	takeTurn(t)
	c := newOnDatabase(t, fewCached)
	standby, link := c.addStandby()
	l := c.up(3).newLedger(60)
	c.useDuring(l, func(*ledger.Traffic) {
		c.database.Kill()
		link.target.Store(standby.Address)
		c.servers[0].awaitLog("is read-only, or a standby")
		standby.SQL("SELECT pg_promote()")
	})
}

func TestAPrimaryThatIsOnlyMadeReadOnlyIsLeft(t *testing.T) {
	takeTurn(t)
	c := newOnDatabase(t, fewCached)
	standby, link := c.addStandby()
	l := c.up(3).newLedger(60)
	c.useDuring(l, func(*ledger.Traffic) {
		c.database.Set("default_transaction_read_only", "on")
		c.database.Await("SELECT count(*) FROM pg_stat_activity WHERE backend_xid IS NOT NULL", "0")
		link.target.Store(standby.Address)
		standby.SQL("SELECT pg_promote()")
	})
}

func TestAWriteIsNotAcceptedUntilTheSynchronousStandbyHasIt(t *testing.T) {
	mostlyWaits(t)
	c := newOnDatabase(t, "").up(1)
	c.write("a", oneEvent)
	c.database.Set("synchronous_standby_names", "missing")
	answered := make(chan ledger.Response)
	go func() { answered <- c.post(service+"/v1/streams/a/events", oneEvent) }()
	// After a restart the commit is visible, though no standby has it.
	c.database.Await("SELECT count(*) > 0 FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE wait_event = 'SyncRep' AND locktype = 'advisory'", "t")
	c.restartStorage()
	c.expect(<-answered, http.StatusGatewayTimeout)
	c.database.Set("synchronous_standby_names", "")
	c.write("a", oneEvent)
	c.expectTotal("a", 3)
}

func TestADroppedNetworkFailsNoRequest(t *testing.T) {
	takeTurn(t)
	c := newOnDatabase(t, fewCached)
	link := c.newLink(c.database.Address)
	l := c.useURI(postgres.URI(link.address)).up(3).newLedger(60)
	c.useDuring(l, func(traffic *ledger.Traffic) {
		for range 3 { // so that some transaction is cut off with its locks
			link.isCut.Store(true)
			c.servers[0].awaitMetric("sketchlog_store_up", 0)
			link.isCut.Store(false)
			c.servers[0].awaitMetric("sketchlog_store_up", 1)
			c.awaitTraffic(traffic, 500)
		}
	})
}

func TestAFrozenServerHoldsUpNoOther(t *testing.T) {
	takeTurn(t)
	c := newOnDatabase(t, "").up(1)
	frozen := c.newServer().launch().awaitStatus("/ready", http.StatusOK)
	l := c.newLedger(8)
	traffic := l.KeepWriting(frozen.origin)
	c.eventually(func() error {
		c.must(frozen.main().Process.Signal(syscall.SIGSTOP))
		if c.sql("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") != "0" {
			return nil
		}
		return errors.Join(frozen.main().Process.Signal(syscall.SIGCONT), errors.New("it has no lock"))
	})
	for _, stream := range l.Streams {
		c.expect(c.post(stream.URL(service, 0, "/events"), `{"uniques": ["adds no event"]}`), http.StatusAccepted)
	}
	c.must(frozen.main().Process.Signal(syscall.SIGCONT))
	c.awaitTraffic(traffic, 100)
	c.stopWithNoFailure(traffic)
	c.check(l)
}

func TestBehindPgBouncer(t *testing.T) {
	takeTurn(t)
	c := newOnDatabase(t, fewCached)
	l := c.useURI(postgres.URI(c.database.StartPgBouncer())).up(3).newLedger(60)
	c.useDuring(l, func(traffic *ledger.Traffic) {
		c.awaitTraffic(traffic, 2000)
		c.restartStorage()
	})
}

func TestAStreamThatAllServersWriteReadAndDelete(t *testing.T) {
	forEachStorage(t, "", func(t *testing.T, c *cluster) {
		c.up(3)
		// Each write has an event of its own, and a pair that must never part.
		const writes = 1500
		inParallel(writes, func(n int) {
			stream := c.servers[n%3].origin + "/v1/streams/hot"
			c.expect(c.post(stream+"/events", fmt.Sprintf(`{"latencies": [1, 1000], "uniques": ["%d"]}`, n)), http.StatusAccepted)
			reply := c.get(c.servers[(n+1)%3].origin + "/v1/streams/hot/metrics")
			_, total, _ := strings.Cut(reply.Body, `"total_events":`)
			total, _, _ = strings.Cut(total, ",")
			if reply.Status != http.StatusNotFound && (total == "" || total[len(total)-1]%2 != 0) {
				t.Error(reply)
			}
			if n%200 < 3 && n < 1000 && !slices.Contains([]int{http.StatusNoContent, http.StatusNotFound}, c.delete(stream).Status) {
				t.Error("a deletion failed")
			}
		})
		var total int
		_, err := fmt.Sscan(c.sql("SELECT events FROM slc_streams"), &total)
		c.must(err)
		if total < 2*500 || total > 2*(writes-800) {
			t.Errorf("%d events are left", total)
		}
		c.expectTotal("hot", total)
		c.expectText(c.ask(`{"operation": "usage"}`), `"streams": 1,`)
	})
}

func TestOnAReadOnlyDatabaseReadsGoOn(t *testing.T) {
	mostlyWaits(t)
	c := newOnDatabase(t, "").up(1)
	server := c.servers[0]
	c.write("a", oneEvent)
	c.database.Set("default_transaction_read_only", "on")
	c.expect(c.post(service+"/v1/streams/a/events", oneEvent), http.StatusServiceUnavailable, "is read-only")
	server.awaitStatus("/ready", http.StatusLocked).expectTotal("a", 1)
	c.database.Set("default_transaction_read_only", "off")
	server.awaitStatus("/ready", http.StatusOK).write("a", oneEvent)
	c.expectTotal("a", 2)
}

func TestAWriteThatNeverGetsToItsCommitIsKnownNotToCount(t *testing.T) {
	mostlyWaits(t)
	c := newOnDatabase(t, "").up(1)
	c.write("a", oneEvent)
	release := c.database.Hold("SELECT 1 FROM slc_streams FOR UPDATE")
	c.expect(c.post(service+"/v1/streams/a/events", oneEvent), http.StatusServiceUnavailable, "lock timeout")
	release()
	c.servers[0].awaitStatus("/ready", http.StatusOK).expectTotal("a", 1)
}

// The statistics are from a time when there was next to nothing.
func TestNoRequestReadsAllEntries(t *testing.T) {
	takeTurn(t)
	c := newOnDatabase(t, "").up(1)
	c.write("a", oneEvent)
	c.sql("ANALYZE")
	l := c.newLedger(30)
	l.Write(service)
	c.check(l)
	c.client.CloseIdleConnections() // or the server would wait for them
	c.servers[0].stop()
	c.database.Await("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'sketchlog'", "0")
	c.database.Await("SELECT seq_tup_read, idx_tup_fetch BETWEEN 30 AND 300 FROM pg_stat_user_tables WHERE relname = 'slc_entries'", "0 t")
}

func TestAFullDatabaseGoesOnReadingUntilItHasRoom(t *testing.T) {
	t.Parallel()
	for name, makeRoom := range map[string]func(c *cluster, ballast string, streams int){
		"a larger disk": func(c *cluster, ballast string, _ int) { c.must(os.Remove(ballast)) },
		"deletions":     func(c *cluster, _ string, streams int) { c.deleteFillers(streams / 2) },
		// The dump needs the deleted rows until it ends, and has a lock on each table.
		"deletions beside pg_dump": func(c *cluster, _ string, streams int) {
			finish := c.database.StartDump()
			c.deleteFillers(streams / 2)
			const vacuums = "SELECT vacuum_count FROM pg_stat_user_tables WHERE relname = 'slc_entries'"
			c.database.Await("SELECT ("+vacuums+") > 2 + "+c.sql(vacuums)+" OR EXISTS (SELECT FROM pg_locks WHERE NOT granted)", "t")
			c.expect(c.get(fmt.Sprintf("%s/v1/streams/filler-%d/metrics", service, streams-1)), http.StatusOK)
			c.expect(c.get(c.servers[0].origin+"/ready"), http.StatusInsufficientStorage)
			finish()
		},
	} {
		t.Run(name, func(t *testing.T) {
			mostlyWaits(t)
			c := newOnDatabase(t, "")
			ballast := filepath.Join(c.database.OnSmallDisk(), "ballast")
			c.must(os.WriteFile(ballast, make([]byte, 16<<20), 0o600))
			l := c.up(1).newLedgerBesideFillers()
			l.Write(service)
			streams := c.fillWithStreams()
			c.servers[0].awaitStatus("/ready", http.StatusInsufficientStorage)
			c.expect(l.Delete(service, 0), http.StatusNoContent)
			c.check(l)
			makeRoom(c, ballast, streams)
			c.servers[0].awaitStatus("/ready", http.StatusOK)
			c.expect(c.writeTo("other", "a"), http.StatusAccepted) // so that default would be refused, if the disk still passed for full
			body := largeWrite()
			for i := range streams / 5 {
				// The room of the later deletions is freed once a write has failed.
				c.eventually(func() error {
					return statusIs(c.post(fmt.Sprintf("%s/v1/streams/new-%d/events", service, i), body), http.StatusAccepted)
				})
			}
			c.check(l)
		})
	}
}

// The database is set to acknowledge commits early, which the servers must override.
func TestPowerCutsOfADatabase(t *testing.T) {
	takeTurn(t)
	c := newCluster(t, withDatabase+", "+fewCached)
	c.database = postgres.Start(t, "127.0.0.1", "--wal-segsize=1", "--set=synchronous_commit=off")
	l := c.useURI(postgres.URI(c.database.Address)).up(2).newLedger(40)
	log := c.database.LogFolder()
	c.useDuring(l, func(traffic *ledger.Traffic) {
		c.database.Kill()
		for round := range 3 {
			var synced string
			synced, c.database.Variables = c.diskThatForgets(log)
			c.database.Up()
			c.awaitTraffic(traffic, 50+40*round)
			c.database.Kill()
			c.must(os.RemoveAll(log))
			c.must(os.CopyFS(log, os.DirFS(synced)))
		}
		c.database.Variables = nil
		c.database.Up()
	})
}

func TestACacheDoesNotOutliveARestoreOfTheDatabase(t *testing.T) {
	takeTurn(t)
	c := newOnDatabase(t, "").up(2)
	c.write("a", oneEvent)
	earlier := c.database.StartStandby()
	earlier.SQL("SELECT pg_promote()")
	c.write("a", oneEvent)
	c.expectTotal("a", 2)

	c.useURI(postgres.URI(earlier.Address))
	earlier.Await("SELECT count(*) FROM pg_stat_activity WHERE usename = 'app'", "2") // though the old one still runs
	c.write("a", `{"latencies": [1, 2, 3]}`)                                          // which gets the version that the caches have
	c.expectTotal("a", 4)
}

func TestADatabaseThatHasLostItsTablesIsNotFilledAnew(t *testing.T) {
	mostlyWaits(t)
	c := newOnDatabase(t, "").up(1)
	c.write("a", oneEvent)
	c.addSetting("SKETCHLOG_EXPECTS_DATA", "true").sql("DROP TABLE slc_state, slc_streams, slc_entries, slc_writers, slc_namespaces, slc_keys")
	server := c.startUnready().awaitStatus("/ready", http.StatusGone)
	c.sql("CREATE TABLE slc_state (name text, value text)") // as pg_restore begins
	server.awaitLog("has only a part of its tables")
	c.sql("DROP TABLE slc_state")
	c.addSetting("SKETCHLOG_EXPECTS_DATA", "").admit(server)
	c.expect(c.get(c.servers[0].origin+"/v1/streams/a/metrics"), http.StatusNotFound)
}

func TestADatabaseServesOneCluster(t *testing.T) {
	mostlyWaits(t)
	c := newOnDatabase(t, "").addSetting("SKETCHLOG_CLUSTER_UID", "first").up(1)
	c.write("a", oneEvent)
	stranger := c.neighbour("other").startUnready()
	namesake := c.neighbour("c").addSetting("SKETCHLOG_CLUSTER_UID", "second").startUnready()
	stranger.awaitStatus("/ready", http.StatusConflict).awaitLog("belongs to the cluster ns/c")
	namesake.awaitStatus("/ready", http.StatusConflict)

	// While nobody can write, the first one's silence gives its namesake no right.
	c.database.Set("default_transaction_read_only", "on")
	c.servers[0].awaitStatus("/ready", http.StatusLocked)
	c.database.Set("default_transaction_read_only", "off")
	c.servers[0].awaitStatus("/ready", http.StatusOK)
	namesake.awaitStatus("/ready", http.StatusConflict)

	// A cluster that is deleted and made again finds its streams.
	c.servers[0].kill()
	namesake.awaitStatus("/ready", http.StatusOK).expectTotal("a", 1)
	c.expect(c.get(stranger.origin+"/ready"), http.StatusConflict)

	c.sql("UPDATE slc_state SET value = 'ns/other' WHERE name = 'cluster'")
	stranger.awaitStatus("/ready", http.StatusOK)
	c.expect(c.post(namesake.origin+"/v1/streams/a/events", oneEvent), http.StatusServiceUnavailable, "belongs to the cluster ns/other")
	stranger.expectTotal("a", 1)
}

func TestEachUserWithASchemaOfItsOwnHasItsOwnStreams(t *testing.T) {
	takeTurn(t)
	c := newOnDatabase(t, "").up(1)
	c.write("a", oneEvent)
	c.database.SQL("CREATE USER guest PASSWORD 'hidden'", "CREATE SCHEMA AUTHORIZATION guest")
	other := c.neighbour("other").useURI("postgresql://guest:hidden@" + c.database.Address + "/app").up(1)
	other.expect(other.get(service+"/v1/streams/a/metrics"), http.StatusNotFound)

	c.sql("REVOKE ALL ON guest.slc_entries FROM guest")
	other.servers[0].awaitLog("does not let this user make or use the tables")
}

func TestABackupCarriesStreamsToADatabaseAndBack(t *testing.T) {
	takeTurn(t)
	from := newCluster(t, "").up(1)
	l := from.newLedger(90)
	l.Write(service, service)
	answers := l.Check(service)
	for i, to := range []*cluster{newOnDatabase(t, "").up(1), newCluster(t, "").up(1)} {
		streams := from.export()
		for range 2 {
			to.expectText(to.restore(fmt.Sprint(i), streams), `{"holds": [`)
		}
		if !slices.Equal(l.Check(to.servers[0].origin), answers) {
			t.Error("the answers differ")
		}
		from = to
	}
}
