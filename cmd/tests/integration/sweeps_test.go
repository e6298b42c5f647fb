package integration

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// startSweeping is start with sweeps so frequent that a test can wait for some.
func (r *rig) startSweeping() (stop func()) {
	r.config.ReconcileInterval = 100 * time.Millisecond
	return r.start()
}

// awaitSweeps gives the operator every chance to do something that it should not.
func (r *rig) awaitSweeps() {
	r.Helper()
	r.awaitLog("msg=sweeping", strings.Count(r.log.String(), "msg=sweeping")+4)

	// A sweep only queues the clusters. On a busy machine, one reconcile can outlast many sweeps.
	queued := r.metric("workqueue_adds_total")
	r.Eventually(func() error {
		if ended := r.metric("workqueue_work_duration_seconds_count"); ended < queued {
			return fmt.Errorf("only %d of %d reconciles have ended", ended, queued)
		}
		return nil
	})
}

// awaitQuiet waits until several sweeps in a row send no request at all.
func (r *rig) awaitQuiet() {
	r.Helper()
	r.Eventually(func() error {
		r.proxy.take()
		r.awaitSweeps()
		if requests := r.proxy.take(); len(requests) > 0 {
			return fmt.Errorf("still busy: %v", requests)
		}
		return nil
	})
}

// metric reads a counter of the operator that was started last.
func (r *rig) metric(name string) int {
	r.Helper()
	_, rest, _ := strings.Cut(r.awaitPage(r.config.MetricsBindAddress, "/metrics", 200), "\n"+name+`{name="sketchlogclusters"} `)
	value, _, _ := strings.Cut(rest, "\n")
	count, err := strconv.Atoi(value)
	r.Must(err)
	return count
}
