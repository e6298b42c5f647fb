//go:build linux

package launcher

import (
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"sketchlog.io/operator/cmd/internal/bucket"
)

const mebibyte = 1 << 20

// Two clusters have 2,500 streams each. One gets no request, and the other 100 writes of 10 events a second, to streams picked at random.
// Each stream has had between 128 and 255 writes before, so that folds come as evenly as they do in the long run.
// The figures for an hour are six times those of ten minutes. What comes less often is 18 whole files a day.
func BenchmarkBucket(b *testing.B) {
	const streams = 2500
	const window = 10 * time.Minute
	writes := load{streams, bodies(10)}
	idleBucket, busyBucket := bucket.Start(b, "127.0.0.1"), bucket.Start(b, "127.0.0.1")
	idle := newBackedUp(b, idleBucket, "c", "").up(1)
	idle.fill(service, streams, writes.bodies)
	busy := newBackedUp(b, busyBucket, "c", "").edit("").up(1)
	for turn := range 255 {
		busy.fill(service, min(streams, streams*(255-turn)/128), writes.bodies)
	}
	busy.store.stop()
	busy.edit(backupTo(busyBucket, bucket.URL)).boot().awaitCopy().awaitFiles(busyBucket, "0009", 1)
	idle.awaitCopy()
	whole := mebibytesIn(busyBucket, "0000/0000000000000001-0000000000000001.ltx")
	busy.awaitFiles(busyBucket, "0001", 1)

	report := func(kind string, c *cluster, copies *bucket.Bucket) func() {
		requests, bytes := copies.Requests.Load(), copies.Bytes.Load()
		sidecar := c.store.processes["backup"].Process.Pid
		cpu := cpuSecondsOf(sidecar)
		return func() {
			b.ReportMetric(float64(copies.Requests.Load()-requests)/window.Hours(), kind+"-requests/h")
			b.ReportMetric(float64(copies.Bytes.Load()-bytes)/mebibyte/window.Hours(), kind+"-MiB/h")
			b.ReportMetric((cpuSecondsOf(sidecar)-cpu)/window.Seconds()*100, kind+"-sidecar-%core")
			b.ReportMetric(peakMiB(sidecar), kind+"-sidecar-MiB")
		}
	}
	reportIdle, reportBusy := report("idle", idle, idleBucket), report("busy", busy, busyBucket)
	merged := mebibytesIn(busyBucket, "0001")
	var sending sync.WaitGroup
	ticks := time.Tick(100 * time.Millisecond)
	for range int(window / (100 * time.Millisecond)) {
		sending.Go(func() { busy.put(service, writes, 10) })
		<-ticks
	}
	sending.Wait()
	reportIdle()
	reportBusy()

	// At its fullest a week's copy has 30 hours of merged files, 15 snapshots, five minutes of uploads,
	// and 17 times in its history with two files each.
	perHour := (mebibytesIn(busyBucket, "0001") - merged) / window.Hours()
	b.ReportMetric(whole, "snapshot-MiB")
	b.ReportMetric(perHour, "merged-MiB/h")
	b.ReportMetric((30*perHour+(15+2*17)*whole+mebibytesIn(busyBucket, "0000"))/1024, "week-GiB")
	b.ReportMetric(0, "ns/op")
}

func mebibytesIn(b *bucket.Bucket, folder string) (sum float64) {
	_ = filepath.WalkDir(b.Folder("ns/c/store/"+folder), func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil // an object may just have been deleted
		}
		info, err := entry.Info()
		if err == nil {
			sum += float64(info.Size()) / mebibyte
		}
		return nil
	})
	return sum
}

// The streams each have one write of 100 events. The times are from the start of the store's pod.
func BenchmarkLostClaim(b *testing.B) {
	for _, streams := range []int{5000, 200_000} {
		b.Run(fmt.Sprint(streams), func(b *testing.B) {
			copies := bucket.Start(b, "127.0.0.1")
			c := newBackedUp(b, copies, "c", "").edit("").up(1)
			c.fill(service, streams, bodies(100))
			c.store.stop()
			c.edit(backupTo(copies, bucket.URL))

			started := time.Now()
			c.boot().store.awaitStatus("/ready", http.StatusOK)
			b.ReportMetric(time.Since(started).Seconds(), "first-ready-s")

			c.loseClaim()
			started = time.Now()
			c.boot()
			b.ReportMetric(time.Since(started).Seconds(), "serves-s")
			var peak float64
			c.eventually(func() error {
				peak = max(peak, peakMiB(c.store.processes["backup"].Process.Pid))
				return statusIs(c.get(c.store.origin+"/ready"), http.StatusOK)
			})
			b.ReportMetric(time.Since(started).Seconds(), "ready-s")
			b.ReportMetric(peak, "sidecar-MiB")
			if !strings.Contains(c.ask(`{"operation": "usage"}`), fmt.Sprintf(`"streams": %d,`, streams)) {
				b.Error("some streams are gone")
			}

			started = time.Now()
			c.exportAt(now())
			b.ReportMetric(time.Since(started).Seconds(), "fetch-s")
			b.ReportMetric(0, "ns/op")
		})
	}
}
