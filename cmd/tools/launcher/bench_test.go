//go:build linux

package launcher

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"sketchlog.io/operator/cmd/tools/internal/bucket"
)

// throughput has 8 clients write to 300 streams for a while, and returns their requests a second.
func (s *server) throughput(events int, duration time.Duration) float64 {
	random, latencies := rand.New(rand.NewPCG(3, 18)), make([]float64, events)
	for i := range latencies {
		latencies[i] = float64(int(random.ExpFloat64()*1e4)) / 100
	}
	body, _ := json.Marshal(map[string]any{"latencies": latencies})
	var sent atomic.Int64
	var clients sync.WaitGroup
	started := time.Now()
	for range 8 {
		clients.Go(func() {
			for time.Since(started) < duration {
				s.expect(s.call(fmt.Sprintf("/v1/streams/s%d/events", sent.Add(1)%300), string(body)), http.StatusAccepted)
			}
		})
	}
	clients.Wait()
	return float64(sent.Load()) / time.Since(started).Seconds()
}

// They take turns, twice. Each turn is over a minute long, so that it has one of the stock server's saves. The better turn counts.
func BenchmarkThroughput(b *testing.B) {
	for _, events := range []int{10, 1000} {
		b.Run(fmt.Sprint(events, " events a request"), func(b *testing.B) {
			copies, best := bucket.Start(b, "127.0.0.1"), map[string]float64{}
			for turn := range 2 {
				for _, kind := range []string{"stock", "durable", "backup"} {
					s := newServer(b)
					switch kind {
					case "stock":
						s.startStock()
					case "durable":
						s.start()
					default:
						s = newPod(b, copies, fmt.Sprint("c", turn)).boot()
					}
					s.throughput(events, 2*time.Second)
					best[kind] = max(best[kind], s.throughput(events, time.Minute+5*time.Second))
					if killAll(s.process); s.sidecar != nil {
						killAll(s.sidecar)
					}
				}
			}
			for kind, rate := range best {
				b.ReportMetric(rate, kind+"-requests/s")
			}
			b.ReportMetric(best["durable"]/best["stock"], "ratio")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// Two servers have 2,500 streams each. One gets no request, and the other 100 writes a second, spread over all of them.
// The figures for an hour are six times those of ten minutes, which has two of Litestream's clean-ups.
func BenchmarkBucket(b *testing.B) {
	const window = 10 * time.Minute
	var both sync.WaitGroup
	var reporting sync.Mutex
	for _, kind := range []string{"idle", "busy"} {
		copies := bucket.Start(b, "127.0.0.1")
		s := newPod(b, copies, "c", "SKETCHLOG_MAX_STREAMS=2500").boot()
		l := s.newLedger(2500)
		l.Write(s.origin)
		s.awaitCopy()
		both.Go(func() {
			requests, bytes, ticks := copies.Requests.Load(), copies.Bytes.Load(), time.Tick(10*time.Millisecond)
			writes := 0
			for started := time.Now(); time.Since(started) < window; <-ticks {
				if kind == "busy" {
					writes++
					s.expect(l.WriteTo(s.origin, writes*997%len(l.Streams)), http.StatusAccepted)
				}
			}
			reporting.Lock()
			defer reporting.Unlock()
			hours := window.Hours()
			b.ReportMetric(float64(copies.Requests.Load()-requests)/hours, kind+"-requests/h")
			b.ReportMetric(float64(copies.Bytes.Load()-bytes)/(1<<20)/hours, kind+"-MiB/h")
			b.ReportMetric(float64(writes)/window.Seconds(), kind+"-writes/s")
			b.ReportMetric(peakMiB(strconv.Itoa(s.sidecar.Process.Pid)), kind+"-sidecar-MiB")
		})
	}
	both.Wait()
	b.ReportMetric(0, "ns/op")
}

// peakMiB adds up the peak resident memory of a process and its children.
func peakMiB(pid string) (sum float64) {
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	_, value, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(value, &sum) // a child may just have ended
	sum /= 1024
	children, _ := os.ReadFile("/proc/" + pid + "/task/" + pid + "/children")
	for child := range strings.FieldsSeq(string(children)) {
		sum += peakMiB(child)
	}
	return sum
}

func (s *server) cpuSeconds() float64 {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.process.Process.Pid))
	s.must(err)
	fields := strings.Fields(string(stat))
	user, _ := strconv.ParseFloat(fields[13], 64)
	system, _ := strconv.ParseFloat(fields[14], 64)
	return (user + system) / 100
}

// Each holds 2,500 streams for two minutes, and is asked what the kubelet would ask. Then it is stopped.
func BenchmarkIdle(b *testing.B) {
	for name, start := range map[string]func(*server) *server{"stock": (*server).startStock, "durable": (*server).start} {
		s := start(newServer(b, "SKETCHLOG_MAX_STREAMS=2500"))
		s.newLedger(2500).Write(s.origin)
		before := s.cpuSeconds()
		for range 60 {
			s.expect(s.call("/ready", ""), http.StatusOK)
			time.Sleep(2 * time.Second)
		}
		b.ReportMetric((s.cpuSeconds()-before)/120*100, name+"-%core")
		stopping := time.Now()
		s.stop(syscall.SIGTERM)
		b.ReportMetric(time.Since(stopping).Seconds(), name+"-stop-s")
	}
	b.ReportMetric(0, "ns/op")
}
