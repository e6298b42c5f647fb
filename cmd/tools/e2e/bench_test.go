//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func total(all []usage) (sum usage) {
	for _, used := range all {
		sum = usage{peakMiB: max(sum.peakMiB, used.peakMiB), cpuSeconds: sum.cpuSeconds + used.cpuSeconds}
	}
	return sum
}

// Each set-up gets the same events: three requests to each of 1,000 streams.
func BenchmarkSetUps(b *testing.B) {
	for _, setUp := range []struct {
		name, spec string
		origins    []string
	}{
		{"one server", "replicas: 1", slices.Repeat([]string{service("c")}, 3)},
		{"3 durable shards", "replicas: 3, " + sharding + ", " + durable, slices.Repeat([]string{service("c")}, 3)},
		{"mesh of 3", "replicas: 3, " + mesh, pods(3)},
		{"3 shards", "replicas: 3, " + sharding, slices.Repeat([]string{service("c")}, 3)},
	} {
		b.Run(setUp.name, func(b *testing.B) {
			w := serialWorld(b)
			w.createSecret()
			w.Patience = 10 * time.Minute
			w.Apply("c", `{`+image+`, `+setUp.spec+`}`)
			w.AwaitReady("c")
			components := []string{"server"}
			if w.Find("deployment/c-router") != nil {
				components = append(components, "router")
			}
			before := map[string]usage{}
			for _, component := range components {
				before[component] = total(w.usageOf("c", component))
			}

			l := w.newLedger(1000)
			l.write(setUp.origins...)
			written := time.Now()
			if setUp.name == "mesh of 3" {
				l.awaitGossip("c", 3, firstPods(3))
			}
			b.ReportMetric(time.Since(written).Round(time.Second).Seconds(), "s-until-exact")
			events := l.Events()
			for _, component := range components {
				after := total(w.usageOf("c", component))
				b.ReportMetric((after.cpuSeconds-before[component].cpuSeconds)*1e3/float64(events), component+"-CPU-ms/event")
				b.ReportMetric(after.peakMiB, component+"-MiB")
			}
			b.ReportMetric(float64(events), "events")
			b.ReportMetric(0, "ns/op")
			l.check(service("c"))
		})
	}
}

// The same request in turn through the router and straight to its only shard, one at a time.
func BenchmarkRouterLatency(b *testing.B) {
	w := serialWorld(b)
	w.Apply("c", `{`+image+`, `+sharding+`}`)
	w.AwaitReady("c")
	origins := []string{service("c"), pod("c", 0)}
	w.awaitRoute(origins...)
	var seconds [2][]float64
	for n := range 4000 {
		reply := w.call(fmt.Sprintf("%s/v1/streams/s%d/events", origins[n%2], n%99), `{"latencies": [1, 2, 3]}`)
		if reply.Status != 202 {
			b.Fatal(reply)
		}
		seconds[n%2] = append(seconds[n%2], reply.Seconds)
	}
	median := func(all []float64) float64 { return 1e3 * slices.Sorted(slices.Values(all))[len(all)/2] }
	b.ReportMetric(median(seconds[1]), "direct-ms")
	b.ReportMetric(median(seconds[0])-median(seconds[1]), "added-ms")
	b.ReportMetric(0, "ns/op")
}

// Stock pods are not waited for, since their next save would add up to a minute whatever the size.
func BenchmarkBackupAndRestore(b *testing.B) {
	for _, size := range []int{500, 5000} {
		b.Run(fmt.Sprint(size, " streams"), func(b *testing.B) {
			w := serialWorld(b)
			w.Apply("from", `{maxStreams: 5000, `+image+`, `+durable+`}`)
			w.AwaitReady("from")
			l, file := w.newLedger(size), filepath.Join(b.TempDir(), "backup")
			l.write(service("from"))
			measure := func(name string, args ...string) {
				started := time.Now()
				b.ReportMetric(w.peakMiBOf(w.command(append(args, file, "--no-wait")...)), name+"-MiB")
				b.ReportMetric(time.Since(started).Seconds(), name+"-s")
			}
			measure("backup", "backup", "from", "-o")
			for _, target := range [][2]string{{"durable", durable}, {"stock", volume}} {
				w.Apply(target[0], `{maxStreams: 5000, `+image+`, `+target[1]+`}`)
				w.AwaitReady(target[0])
				measure("restore-"+target[0], "restore", target[0], "-f")
				l.check(service(target[0]))
				w.discard(target[0])
			}
			info, err := os.Stat(file)
			w.Must(err)
			b.ReportMetric(float64(info.Size())/1024, "file-KiB")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// peakMiBOf runs a command. It samples /proc, because a child's rusage starts at its parent's size.
func (w *world) peakMiBOf(command *exec.Cmd) (peak float64) {
	for process := w.spawn(command); ; {
		select {
		case <-process.Done:
			if !command.ProcessState.Success() {
				w.Fatal(command.Args, command.ProcessState)
			}
			return peak / 1024
		case <-time.After(10 * time.Millisecond):
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", command.Process.Pid))
			if _, value, found := strings.Cut(string(status), "VmHWM:"); found {
				_, _ = fmt.Sscan(value, &peak)
			}
		}
	}
}
