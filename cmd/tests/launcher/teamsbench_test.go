//go:build linux

package launcher

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sketchlog.io/operator/cmd/internal/ledger"
)

// fillLikeProduction gives 5,000 streams, whose ids start with s, a state and then up to 111 writes each, as between two folds.
func (c *cluster) fillLikeProduction() {
	const streams = 5000
	state := c.state("", "[10_000 ** (i / 2000) for i in range(2000)]")
	inParallel(streams, func(n int) {
		c.expect(c.post(fmt.Sprintf("%s/v1/streams/s%d/merge", service, n), state), http.StatusAccepted)
	})
	for turn := range 111 {
		c.fill(service, streams*(111-turn)/111, bodies(10))
	}
}

// beside keeps one client writing to another namespace during the work. It returns the time of both, in seconds.
func (c *cluster) beside(work func()) (took, longestWrite float64) {
	l := ledger.New(c.TB, 1, 1, c.send)
	l.Streams[0].Namespace = "beside"
	l.Pace = 10 * time.Millisecond
	traffic := l.KeepWriting(service)
	started := time.Now()
	work()
	return time.Since(started).Seconds(), c.stopWithNoFailure(traffic).Longest
}

// Apart from those of fillLikeProduction, each stream has one write of 100 events.
func BenchmarkNamespaces(b *testing.B) {
	for _, storage := range []struct {
		name       string
		newCluster func(testing.TB, string) *cluster
	}{{"store", newCluster}, {"PostgreSQL", newOnDatabase}} {
		b.Run(storage.name, func(b *testing.B) {
			c := storage.newCluster(b, "").up(1)
			writes := bodies(100)
			c.fill(service, 5000, writes)
			c.timeRemoval(b, "5000")
			c.fillLikeProduction()
			b.Run("5000", c.timeRoutes)
			inParallel(195_000, func(n int) { c.write(fmt.Sprint("t", n), writes[n%len(writes)]) })
			b.Run("200000", c.timeRoutes)
			c.timeRemoval(b, "200000")
		})
	}
}

func (c *cluster) timeRoutes(b *testing.B) {
	for unit, route := range map[string]string{"namespaces-ms": "", "page-ms": "/default/streams?after=s#", "page-of-1000-ms": "/default/streams?limit=1000&after=s2#"} {
		var times []float64
		for n := range 51 {
			reply := c.get(namespaces + strings.Replace(route, "#", fmt.Sprint(10+n), 1))
			c.expect(reply, http.StatusOK)
			times = append(times, reply.Seconds*1000)
		}
		slices.Sort(times)
		b.ReportMetric(times[25], unit)
	}
	var reply ledger.Response
	took, longest := c.beside(func() { reply = c.fetchScrape(namespaces + "/default/prometheus?prefix=s") })
	c.must(statusIs(reply, http.StatusOK))
	b.ReportMetric(took, "scrape-s")
	b.ReportMetric(longest*1000, "longest-write-ms")
	b.ReportMetric(float64(len(reply.Body))/mebibyte, "scrape-MiB")
	b.ReportMetric(peakMiB(c.servers[0].main().Process.Pid), "server-MiB")
	b.ReportMetric(0, "ns/op")
}

func (c *cluster) timeRemoval(b *testing.B, streams string) {
	b.Run("removal of "+streams, func(b *testing.B) {
		c.client.Timeout = 0
		took, longest := c.beside(func() { c.expect(c.delete(namespaces+"/default"), http.StatusNoContent) })
		b.ReportMetric(took, "s")
		b.ReportMetric(longest*1000, "longest-write-ms")
		b.ReportMetric(0, "ns/op")
	})
}

// One team's 16 clients write as fast as they can: alone, and then beside 300 of another team's WebSockets or stalled uploads.
func BenchmarkBesideAGreedyTeam(b *testing.B) {
	for name, takeAll := range map[string]func(*cluster){
		"WebSockets": func(c *cluster) { c.watchMany("pay", 300) },
		"uploads":    func(c *cluster) { c.stallUploads("pay", 300) },
	} {
		b.Run(name, func(b *testing.B) {
			c := newCluster(b, withTeams).withPayAndShop().up(1)
			c.expect(c.post(namespaces+"/pay/streams/a/events", bodies(1000)[0]), http.StatusAccepted)
			var alone, beside cost
			writes := func() { c.put(service, load{300, bodies(10)}, 30_000) }
			writes()
			alone.add(writes)
			memory := peakMiB(c.servers[0].main().Process.Pid)
			takeAll(c)
			beside.add(writes)
			b.ReportMetric(alone.seconds/beside.seconds, "rate-ratio")
			b.ReportMetric(peakMiB(c.servers[0].main().Process.Pid)-memory, "more-MiB")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// Writes of 10 events to 300 streams, in turns with and without a key.
func BenchmarkKeys(b *testing.B) {
	c := newCluster(b, "").up(1)
	writes := load{300, bodies(10)}
	c.put(service, writes, 30_000)
	var plain, keyed cost
	var keys atomic.Int64
	for range 20 {
		plain.add(func() { c.put(service, writes, 2000) })
		keyed.add(func() {
			inParallel(2000, func(n int) {
				url := fmt.Sprintf("%s/v1/streams/s%d/events", service, n%writes.streams)
				c.expect(c.sendWithKey(fmt.Sprint(keys.Add(1)), http.MethodPost, url, writes.bodies[n%len(writes.bodies)]), http.StatusAccepted)
			})
		})
	}
	b.ReportMetric(plain.seconds/keyed.seconds, "rate-ratio")
	b.ReportMetric(0, "ns/op")
}
