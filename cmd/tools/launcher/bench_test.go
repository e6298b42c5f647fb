//go:build linux

package launcher

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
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

// The two take turns, twice. Each turn is over a minute long, so that it has one of the stock server's saves. The better turn counts.
func BenchmarkThroughput(b *testing.B) {
	for _, events := range []int{10, 1000} {
		b.Run(fmt.Sprint(events, " events a request"), func(b *testing.B) {
			var rates [2][]float64
			for range 2 {
				for i, start := range []func(*server) *server{(*server).startStock, (*server).start} {
					s := start(newServer(b))
					s.throughput(events, 2*time.Second)
					rates[i] = append(rates[i], s.throughput(events, time.Minute+5*time.Second))
					s.stop(syscall.SIGKILL)
				}
			}
			stock, durable := slices.Max(rates[0]), slices.Max(rates[1])
			b.ReportMetric(stock, "stock-requests/s")
			b.ReportMetric(durable, "durable-requests/s")
			b.ReportMetric(durable/stock, "ratio")
			b.ReportMetric(0, "ns/op")
		})
	}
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
