//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sketchlog.io/operator/cmd/internal/testbed"
)

// size is a benchmark's size, or a tenth of it with -test.short.
func size(full int) int {
	if testing.Short() {
		return full / 10
	}
	return full
}

// load is a kind of request, sent to each of its streams in turn.
type load struct {
	name, method, route, body string
	status, streams, requests int
}

// send makes the requests from 16 clients on kept connections.
func (l load) send(t testing.TB, origin string) {
	const clients = 16
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
	defer client.CloseIdleConnections()
	var sent atomic.Int64
	var workers sync.WaitGroup
	for range clients {
		workers.Go(func() {
			for n := sent.Add(1); n <= int64(l.requests); n = sent.Add(1) {
				if err := l.sendOne(client, fmt.Sprint(origin, "/v1/streams/s", n%int64(l.streams), l.route)); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	workers.Wait()
}

func (l load) sendOne(client *http.Client, url string) error {
	request, err := http.NewRequest(l.method, url, strings.NewReader(l.body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	reply, err := client.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if reply.StatusCode != l.status {
		return fmt.Errorf("%s: %s %s", url, reply.Status, body)
	}
	return err
}

var cpuTicks = regexp.MustCompile(`^\d+ \(.*\)(?: \S+){11} (\d+) (\d+) `)

// cpuMilliseconds is what the main process of a pod has used since its start.
func (w *world) cpuMilliseconds(pod string) (sum float64) {
	stat := w.Kubectl("", "exec", pod, "--", "python", "-c", "print(open('/proc/1/stat').read())")
	for _, field := range cpuTicks.FindStringSubmatch(stat)[1:] {
		ticks, err := strconv.ParseFloat(field, 64)
		w.Must(err)
		sum += 10 * ticks
	}
	return sum
}

// measure returns the requests a second, and the CPU of each pod for a request, in ms.
func (w *world) measure(b *testing.B, l load, origin string, pods ...string) (rate float64, cpu []float64) {
	for _, pod := range pods {
		cpu = append(cpu, w.cpuMilliseconds(pod))
	}
	started := time.Now()
	l.send(b, origin)
	rate = float64(l.requests) / time.Since(started).Seconds()
	for i, pod := range pods {
		cpu[i] = (w.cpuMilliseconds(pod) - cpu[i]) / float64(l.requests)
	}
	return rate, cpu
}

// One server and its store, beside the makers' image as it comes. Each is behind a Service.
func BenchmarkRequests(b *testing.B) {
	needsOwnNode(b, "the clients run beside the tests")
	w := serialWorld(b)
	w.Apply("c", `{`+image+`}`)
	w.Create("pod", "test", plainPod("stock", `readinessProbe: {httpGet: {path: /ready, port: 8000}, periodSeconds: 2}`))
	w.Kubectl("", "expose", "pod/stock", "--name=stock-sketchlog", "--port=8080", "--target-port=8000")
	w.awaitServing("c")
	w.awaitRoute("stock")

	for _, l := range []load{
		{"writes of 10 events", "POST", "/events", writeOf(10), http.StatusAccepted, 300, size(20_000)},
		{"to one stream", "POST", "/events", writeOf(10), http.StatusAccepted, 1, size(20_000)},
		{"writes of 1000 events", "POST", "/events", writeOf(1000), http.StatusAccepted, 300, size(6000)},
		{"reads", "GET", "/metrics", "", http.StatusOK, 300, size(12_000)},
		{"to 20000 streams", "POST", "/events", writeOf(10), http.StatusAccepted, 20_000, size(20_000)},
	} {
		b.Run(l.name, func(b *testing.B) {
			warmUp := l
			warmUp.requests = 300
			warmUp.send(b, w.clusterIP("stock-sketchlog"))
			warmUp.send(b, w.clusterIP("c-sketchlog"))

			stockRate, stockCPU := w.measure(b, l, w.clusterIP("stock-sketchlog"), "pod/stock")
			rate, cpu := w.measure(b, l, w.clusterIP("c-sketchlog"), ids(w.servers("c"))[0], w.store("c"))
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(rate, "requests/s")
			b.ReportMetric(stockRate, "stock-requests/s")
			b.ReportMetric(cpu[0], "server-CPU-ms")
			b.ReportMetric(cpu[1], "store-CPU-ms")
			b.ReportMetric(stockCPU[0], "stock-CPU-ms")
			b.ReportMetric(rate/stockRate, "rate/stock")
			b.ReportMetric((cpu[0]+cpu[1])/stockCPU[0], "CPU/stock")
		})
	}
}

// The longest that any request waits, over three restarts of each kind.
func BenchmarkStoreRestart(b *testing.B) {
	w := serialWorld(b)
	l := w.startManual()
	var killed, deleted float64
	for range 3 {
		killed = max(killed, l.useDuring(func() { w.killStore(manual) }).Longest)
		deleted = max(deleted, l.useDuring(func() { w.restartStore(manual) }).Longest)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(killed, "process-killed-s")
	b.ReportMetric(deleted, "pod-deleted-s")
}

// From `kubectl apply` until a write through the Service is accepted, three times.
func BenchmarkFirstAnswer(b *testing.B) {
	needsOwnNode(b, "the clients run beside the tests")
	var seconds []float64
	for range 3 {
		w := serialWorld(b)
		started := time.Now()
		w.Kubectl(w.example("manual.yaml"), "apply", "-f", "-")
		w.AwaitField("service/"+manual+"-sketchlog", ".spec.type", "ClusterIP")
		url := w.clusterIP(manual+"-sketchlog") + "/v1/streams/s/events"
		write := load{method: "POST", body: writeOf(1), status: http.StatusAccepted}
		client := &http.Client{Timeout: time.Second}
		w.Must(testbed.Await(b.Context(), testbed.Patience, func() error { return write.sendOne(client, url) }))
		seconds = append(seconds, time.Since(started).Seconds())
		w.Kubectl("", "delete", "slc", manual, "--cascade=foreground")
	}
	slices.Sort(seconds)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(seconds[1], "median-s")
	b.ReportMetric(seconds[2], "slowest-s")
}

// lastWrites matches the last column of the command streams. A restore counts as a write.
var lastWrites = regexp.MustCompile(`(?m)\S+$`)

// Each stream has one write of 100 events.
func BenchmarkCommands(b *testing.B) {
	needsOwnNode(b, "the clients run beside the tests")
	for _, streams := range []int{size(5000), size(200_000)} {
		b.Run(fmt.Sprint(streams), func(b *testing.B) {
			w := serialWorld(b)
			for _, name := range []string{"from", "to"} {
				w.Apply(name, `{`+image+`}`)
				w.awaitServing(name)
			}
			load{"", "POST", "/events", writeOf(100), http.StatusAccepted, streams, streams}.send(b, w.clusterIP("from-sketchlog"))

			file := filepath.Join(b.TempDir(), "backup")
			w.timeCommand(b, "status", "status", "from")
			w.timeCommand(b, "one-stream", "streams", "from", "--only", "default/s0")
			listed := w.timeCommand(b, "streams", "streams", "from")
			w.timeCommand(b, "backup", "backup", "from", "-o", file)
			w.timeCommand(b, "restore", "restore", "to", "-f", file)
			if rows := strings.Count(listed, "\n") - 1; rows != streams {
				b.Errorf("streams printed %d rows", rows)
			}
			restored := w.timeCommand(b, "folded-streams", "streams", "to")
			if lastWrites.ReplaceAllString(restored, "") != lastWrites.ReplaceAllString(listed, "") {
				b.Error("the restored streams have other counts or percentiles")
			}
			w.timeCommand(b, "restore-again", "restore", "to", "-f", file)
			load{"", "POST", "/events", writeOf(100), http.StatusAccepted, streams, streams}.send(b, w.clusterIP("from-sketchlog"))
			compared := w.timeCommand(b, "restore-over-grown", "restore", "from", "-f", file)
			if !strings.Contains(compared, fmt.Sprintf("0 streams restored, %d already there", streams)) {
				b.Error(compared)
			}

			info, err := os.Stat(file)
			w.Must(err)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(info.Size())/(1<<20), "file-MiB")
		})
	}
}

// timeCommand reports how long a command takes and its peak memory, and returns its output.
func (w *world) timeCommand(b *testing.B, name string, args ...string) string {
	var output strings.Builder
	command := w.command(args...)
	command.Stdout = &output
	started := time.Now()
	process, err := testbed.Spawn(command)
	w.Must(err)
	// The peak that comes with the exit status is at least that of this process.
	var peak float64
	for isRunning := true; isRunning; {
		select {
		case <-process.Done:
			isRunning = false
		case <-time.After(20 * time.Millisecond):
			peak = max(peak, testbed.PeakMiB(process.Process.Pid))
		}
	}
	if !process.ProcessState.Success() {
		b.Fatal(args, process.ProcessState)
	}
	b.ReportMetric(time.Since(started).Seconds(), name+"-s")
	b.ReportMetric(peak, name+"-MiB")
	return output.String()
}
