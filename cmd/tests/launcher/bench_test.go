//go:build linux

package launcher

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sketchlog.io/operator/cmd/internal/testbed"
)

const clients = 16

// bodies returns writes of so many latencies each, from 1 ms to 10 s.
func bodies(events int) (all []string) {
	random := rand.New(rand.NewPCG(3, 18))
	for range 97 {
		latencies := make([]float64, events)
		for i := range latencies {
			latencies[i] = math.Round(math.Pow(10_000, random.Float64())*100) / 100
		}
		all = append(all, asJSON(map[string]any{"latencies": latencies}))
	}
	return all
}

// load is requests to streams that are picked at random. With no bodies they are reads.
type load struct {
	streams int
	bodies  []string
}

// inParallel has the clients make so many requests between them.
func inParallel(requests int, send func(n int)) {
	var next atomic.Int64
	var all sync.WaitGroup
	for range clients {
		all.Go(func() {
			for n := int(next.Add(1)) - 1; n < requests; n = int(next.Add(1)) - 1 {
				send(n)
			}
		})
	}
	all.Wait()
}

func (c *cluster) fill(origin string, streams int, bodies []string) {
	inParallel(streams, func(n int) {
		c.expect(c.post(fmt.Sprintf("%s/v1/streams/s%d/events", origin, n), bodies[n%len(bodies)]), http.StatusAccepted)
	})
}

func (c *cluster) put(origin string, l load, requests int) {
	inParallel(requests, func(n int) {
		stream := fmt.Sprintf("%s/v1/streams/s%d", origin, rand.IntN(l.streams))
		if l.bodies == nil {
			c.expect(c.get(stream+"/metrics"), http.StatusOK)
		} else {
			c.expect(c.post(stream+"/events", l.bodies[n%len(l.bodies)]), http.StatusAccepted)
		}
	})
}

// cost is the time that requests took, and the CPU of the server and of its storage, in seconds.
type cost struct {
	seconds float64
	cpu     [2]float64
}

func (total *cost) add(work func(), meters ...func() float64) {
	for i, cpuSeconds := range meters {
		total.cpu[i] -= cpuSeconds()
	}
	started := time.Now()
	work()
	total.seconds += time.Since(started).Seconds()
	for i, cpuSeconds := range meters {
		total.cpu[i] += cpuSeconds()
	}
}

// The stock server and ours take short turns, and all of them count. A warm-up lets the folds begin, where the streams are few.
func BenchmarkBesideStock(b *testing.B) {
	for _, trial := range []struct {
		name          string
		newCluster    func(testing.TB, string) *cluster
		spec          string
		load          load
		warmUp, turns int
	}{
		{"10 events to 300 streams", newCluster, "", load{300, bodies(10)}, 30_000, 2000},
		{"10 events to one stream", newCluster, "", load{1, bodies(10)}, 1000, 2000},
		{"10 events to 20000 streams", newCluster, "", load{20_000, bodies(10)}, 30_000, 2000},
		// As many streams cost once their folds have begun: each fold must load its stream.
		{"10 events to 300 streams with no cache", newCluster, "maxStreams: 1", load{300, bodies(10)}, 70_000, 2000},
		{"1000 events to 300 streams", newCluster, "", load{300, bodies(1000)}, 10_000, 1000},
		{"reads of 300 streams", newCluster, "", load{300, nil}, 3000, 2000},
		{"PostgreSQL, 10 events to 300 streams", newOnDatabase, "", load{300, bodies(10)}, 30_000, 2000},
		{"PostgreSQL, 10 events to one stream", newOnDatabase, "", load{1, bodies(10)}, 1000, 1000},
		{"PostgreSQL, 10 events to 20000 streams", newOnDatabase, "", load{20_000, bodies(10)}, 10_000, 1000},
		{"PostgreSQL, 1000 events to 300 streams", newOnDatabase, "", load{300, bodies(1000)}, 10_000, 600},
		{"PostgreSQL, reads of 300 streams", newOnDatabase, "", load{300, nil}, 3000, 1000},
	} {
		b.Run(trial.name, func(b *testing.B) {
			c := trial.newCluster(b, trial.spec).up(1)
			stock := c.startStock()
			c.fill(stock.origin, trial.load.streams, bodies(100))
			c.fill(service, trial.load.streams, bodies(100))
			c.put(service, trial.load, trial.warmUp)
			const rounds = 20
			var theirs, ours cost
			for range rounds {
				theirs.add(func() { c.put(stock.origin, trial.load, trial.turns/4) }, stock.cpuSeconds)
				ours.add(func() { c.put(service, trial.load, trial.turns) }, c.servers[0].cpuSeconds, c.storageCPUSeconds)
			}
			requests, stockRequests := float64(rounds*trial.turns), float64(rounds*trial.turns/4)
			cpu, stockCPU := (ours.cpu[0]+ours.cpu[1])/requests, theirs.cpu[0]/stockRequests
			b.ReportMetric(stockRequests/theirs.seconds, "stock-requests/s")
			b.ReportMetric(requests/ours.seconds, "requests/s")
			b.ReportMetric(requests/ours.seconds/(stockRequests/theirs.seconds), "rate-ratio")
			b.ReportMetric(stockCPU*1000, "stock-cpu-ms")
			b.ReportMetric(cpu*1000, "cpu-ms")
			b.ReportMetric(cpu/stockCPU, "cpu-ratio")
			b.ReportMetric(ours.cpu[1]/(ours.cpu[0]+ours.cpu[1]), "storage-share")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// One client, and the median of 100 requests to as many streams, each of which has had 200 writes of 10 events.
func BenchmarkRoutes(b *testing.B) {
	const streams = 100
	c := newCluster(b, "").up(2)
	stock := c.startStock()
	for _, origin := range []string{stock.origin, c.servers[1].origin} {
		for range 200 {
			c.fill(origin, streams, bodies(10))
		}
	}
	baseline := `{"baseline_stream_id": "s0"}`
	for _, r := range []request{
		{"first-read", http.MethodGet, "/v1/streams/s#/metrics", ""},
		{"metrics", http.MethodGet, "/v1/streams/s#/metrics", ""},
		{"event-count", http.MethodGet, "/v1/streams/s#/events?name=a", ""},
		{"slo-recommend", http.MethodGet, "/v1/streams/s#/slo/recommend", ""},
		{"query", http.MethodPost, "/v1/query", `{"query": "SELECT p99(latency) FROM s#"}`},
		{"diff", http.MethodGet, "/v1/streams/s#/diff?baseline=s0", ""},
		{"anomaly", http.MethodGet, "/v1/streams/s#/anomaly?baseline_stream_id=s0", ""},
		{"canary", http.MethodPost, "/v1/streams/s#/canary/analyze", baseline},
		{"slo-evaluate", http.MethodPost, "/v1/streams/s#/slo/evaluate", baseline},
		{"aggregate", http.MethodGet, "/v1/namespaces/aggregate?namespaces=default,pay&stream_id=s#", ""},
		{"websocket", "WEBSOCKET", "/v1/streams/s#/ws", ""},
		{"write", http.MethodPost, "/v1/streams/s#/events", bodies(10)[0]},
		{"merge", http.MethodPost, "/v1/streams/s#/merge", c.state("", "range(1, 1000)")},
		{"delete", http.MethodDelete, "/v1/streams/s#", ""},
	} {
		b.Run(r.route, func(b *testing.B) {
			for unit, origin := range map[string]string{"stock-ms": stock.origin, "ms": c.servers[0].origin} {
				var times []float64
				for n := range streams {
					number := strings.NewReplacer("s#", fmt.Sprint("s", n))
					started := time.Now()
					status, body := c.answer(origin, request{r.route, r.method, number.Replace(r.path), number.Replace(r.body)})
					times = append(times, time.Since(started).Seconds()*1000)
					if status >= http.StatusMultipleChoices {
						b.Fatal(status, body)
					}
				}
				slices.Sort(times)
				b.ReportMetric(times[streams/2], unit)
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

// Each stream gets one write. Then some are read, and the store is killed.
func BenchmarkManyStreams(b *testing.B) {
	const streams = 200_000
	c := newCluster(b, "").up(1)
	c.fill(service, streams, bodies(100))
	c.put(service, load{streams, nil}, 20_000)
	b.ReportMetric(peakMiB(c.store.main().Process.Pid), "store-MiB")
	b.ReportMetric(peakMiB(c.servers[0].main().Process.Pid), "server-MiB")
	files, _ := filepath.Glob(c.file() + "*")
	var bytes int64
	for _, file := range files {
		info, err := os.Stat(file)
		c.must(err)
		bytes += info.Size()
	}
	b.ReportMetric(float64(bytes)/(1<<20), "disk-MiB")

	c.store.kill()
	c.store.launch()
	b.ReportMetric(c.get(service+"/v1/streams/s0/metrics").Seconds, "restart-s")
	b.ReportMetric(0, "ns/op")
}

// An hour's worth of 100 writes a second to 300 streams, at ten times that rate. So autovacuum looks ten times as often too.
func BenchmarkDatabaseSize(b *testing.B) {
	c := newOnDatabase(b, "")
	c.database.Set("autovacuum_naptime", "6s")
	c.up(1)
	writes := load{300, bodies(10)}
	ticks := time.Tick(time.Second)
	for part := 1; part <= 6; part++ {
		for range 60 {
			c.put(service, writes, 1000)
			<-ticks
		}
		size, err := strconv.ParseFloat(c.sql("SELECT pg_database_size('app')"), 64)
		c.must(err)
		b.ReportMetric(size/(1<<20), fmt.Sprintf("MiB-after-%d0-min", part))
	}
	b.ReportMetric(0, "ns/op")
}

// peakMiB adds up the peak resident memory of a process and its children.
func peakMiB(pid int) float64 {
	sum := testbed.PeakMiB(pid)
	for _, child := range childrenOf(pid) {
		sum += peakMiB(child)
	}
	return sum
}

func childrenOf(pid int) (children []int) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, thread := range threads {
		list, _ := os.ReadFile(thread)
		for text := range strings.FieldsSeq(string(list)) {
			child, _ := strconv.Atoi(text)
			children = append(children, child)
		}
	}
	return children
}

func (p *pod) cpuSeconds() float64 { return cpuSecondsOf(p.main().Process.Pid) }

func (c *cluster) storageCPUSeconds() float64 {
	if c.database != nil {
		return cpuSecondsOf(c.database.Pid())
	}
	return c.store.cpuSeconds()
}

// cpuSecondsOf adds up a process and its children, also those that have ended.
func cpuSecondsOf(pid int) (sum float64) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil { // a child has just ended
		return 0
	}
	for _, field := range strings.Fields(string(stat))[13:17] {
		ticks, _ := strconv.ParseFloat(field, 64)
		sum += ticks / 100
	}
	for _, child := range childrenOf(pid) {
		sum += cpuSecondsOf(child)
	}
	return sum
}
