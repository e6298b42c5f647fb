//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestInputThatCanNeverSucceedDisturbsNoOtherRequest(t *testing.T) {
	w := newWorld(t)
	l := w.startManual()
	stream := service(manual) + "/v1/streams/refused"
	bad := []string{
		`{"latencies": [5, 0.9801980198019803]}`,
		`{"latencies": [1` + strings.Repeat("0", 400) + `]}`,
		`{"uniques": ["\ud800"]}`,
		`{"events": {"a": 9223372036854775807, "b": 1}}`,
	}
	l.useDuring(func() {
		for range 25 {
			for _, body := range bad {
				w.expect(w.send("POST", stream+"/events", body), 422)
			}
		}
	})
	w.expect(w.get(stream+"/metrics"), 404)
}

// impatientWrites sends so many writes of one event to a host, and gives up after 3 s, as the makers' clients do.
const impatientWrites = `
import http.client, select, sys
connections = [http.client.HTTPConnection(sys.argv[1]) for _ in range(int(sys.argv[2]))]
for connection in connections:
    connection.request("POST", "/v1/streams/impatient/events", b'{"latencies": [1]}', {"Content-Type": "application/json"})
answered, _, _ = select.select([connection.sock for connection in connections], [], [], 3)
assert not answered, f"{len(answered)} writes did not wait"
`

func TestWaitingIsBoundedAndOutlastsTheClient(t *testing.T) {
	const mostWaiting = 1000
	w := newWorld(t)
	l := w.startManual()
	origins := w.origins(manual)
	crowded, other := origins[0], origins[1]
	latecomer := w.startClient(0) // the world's own clients will all be waiting
	awaitWaiting := func(requests int) {
		w.Eventually(func() error {
			metrics := latecomer.send("", "GET", crowded+"/metrics", "").Body
			if !strings.Contains(metrics, fmt.Sprintf("\nsketchlog_waiting_requests %d.0\n", requests)) {
				return fmt.Errorf("want %d waiting requests, have %s", requests, metrics)
			}
			return nil
		})
	}
	w.Patch("slc/"+manual, `{spec: {paused: true}}`)
	w.AwaitReady(manual)
	traffic := l.KeepUsing(other)
	w.awaitRequests(traffic)

	store := w.store(manual)
	w.Kubectl("", "scale", "deployment/"+manual+"-store", "--replicas=0")
	w.Kubectl("", "wait", "--for=delete", store)
	w.Kubectl("", "exec", "client", "--", "python", "-c", impatientWrites, strings.TrimPrefix(crowded, "http://"), fmt.Sprint(mostWaiting))
	awaitWaiting(mostWaiting)
	w.expect(latecomer.send("", "POST", crowded+"/v1/streams/impatient/events", writeOf(1)), 503, "too many requests are waiting")

	w.Patch("slc/"+manual, `{spec: {paused: false}}`)
	awaitWaiting(0)
	w.awaitRequests(traffic)
	if failures := traffic.Stop().Failures; len(failures) > 0 {
		t.Errorf("the other server failed %d requests, the first with %v", len(failures), failures[0])
	}
	l.check()
	w.expectTotal(service(manual), "impatient", mostWaiting)
}
