//go:build linux

package launcher

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"sketchlog.io/operator/cmd/tools/internal/bucket"
)

// writeInTurn has 8 clients write to the streams one after another, for as long as goOn allows. It returns how many requests they sent.
func (s *server) writeInTurn(streams int64, events int, goOn func(request int64) bool) int64 {
	random, latencies := rand.New(rand.NewPCG(3, 18)), make([]float64, events)
	for i := range latencies {
		latencies[i] = math.Round(math.Pow(10_000, random.Float64())*100) / 100 // from 1 ms to 10 s
	}
	body, _ := json.Marshal(map[string]any{"latencies": latencies})
	var requests, sent atomic.Int64
	var clients sync.WaitGroup
	for range 8 {
		clients.Go(func() {
			for n := requests.Add(1); goOn(n); n = requests.Add(1) {
				s.expect(s.call(fmt.Sprintf("/v1/streams/s%d/events", n%streams), string(body)), http.StatusAccepted)
				sent.Add(1)
			}
		})
	}
	clients.Wait()
	return sent.Load()
}

// throughput returns the requests a second.
func (s *server) throughput(streams int64, events int, duration time.Duration) float64 {
	started := time.Now()
	sent := s.writeInTurn(streams, events, func(int64) bool { return time.Since(started) < duration })
	return float64(sent) / time.Since(started).Seconds()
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
					s.throughput(300, events, 2*time.Second)
					best[kind] = max(best[kind], s.throughput(300, events, time.Minute+5*time.Second))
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

// One durable server gets streams of 1,000 latencies each, spread from 1 ms to 10 s. Then all of them are written to in turn.
func BenchmarkSizing(b *testing.B) {
	for _, size := range []struct{ streams, maxStreams int64 }{{1000, 1000}, {5000, 5000}, {20_000, 1000}} {
		b.Run(fmt.Sprintf("%d streams, maxStreams %d", size.streams, size.maxStreams), func(b *testing.B) {
			s := newServer(b, fmt.Sprint("SKETCHLOG_MAX_STREAMS=", size.maxStreams), fmt.Sprint("SKETCHLOG_NAMESPACE_QUOTA_MB=", size.maxStreams)).start()
			s.writeInTurn(size.streams, 1000, func(sent int64) bool { return sent <= size.streams })
			b.ReportMetric(10*s.throughput(size.streams, 10, 20*time.Second), "events/s-in-tens")
			b.ReportMetric(1000*s.throughput(size.streams, 1000, 20*time.Second), "events/s-in-thousands")
			b.ReportMetric(peakMiB(strconv.Itoa(s.process.Process.Pid)), "memory-MiB")
			files, _ := filepath.Glob(s.file() + "*")
			var bytes int64
			for _, file := range files {
				info, err := os.Stat(file)
				s.must(err)
				bytes += info.Size()
			}
			b.ReportMetric(float64(bytes)/(1<<20), "disk-MiB")
			b.ReportMetric(0, "ns/op")
		})
	}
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
