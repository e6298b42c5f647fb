//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

func TestEveryReplicaGivesTheWholeAnswer(t *testing.T) {
	w := newWorld(t)
	l := w.startManual()
	expectExact := func() {
		origins := w.origins(manual)
		if len(origins) != 3 {
			t.Fatalf("the servers are %v", origins)
		}
		l.Write(origins...)
		for _, origin := range origins {
			l.Check(origin)
		}
	}
	w.step("the ledger, through each server", expectExact)
	w.step("each route, right after a write through another server", func() { w.expectWholeAnswers(w.origins(manual)) })
	w.step("more streams than maxStreams", func() {
		w.rollOut(`{maxStreams: 10}`)
		expectExact()
		w.expectText(w.get(service(manual)+"/metrics").Body, "\nsketchlog_max_streams 10.0\n")
	})
}

var varying = regexp.MustCompile(`"(execution_time_ms|memory_footprint_bytes)":[^,}]*`)

func (w *world) expectWholeAnswers(origins []string) {
	const candidate, baseline = "/v1/streams/checkout-v2", `{"baseline_stream_id": "checkout-v1"}`
	// same wants one answer from all servers, and returns it.
	same := func(status int, method, path, body string, texts ...string) (answer string) {
		w.Helper()
		for i, origin := range origins {
			reply := w.send(method, origin+path, body)
			w.expect(reply, status, texts...)
			have := varying.ReplaceAllString(reply.Body, "")
			if i > 0 && have != answer {
				w.Errorf("%s %s: one server answers %.300s, and another %.300s", method, path, answer, have)
			}
			answer = have
		}
		return answer
	}

	// Only the last server sees the slow requests.
	for i, latency := range []string{"10", "10", "2000"} {
		w.post(origins[(i+1)%3], "checkout-v1", 5)
		w.expect(w.send("POST", origins[i]+candidate+"/events", `{"latencies": [`+strings.Repeat(latency+", ", 99)+latency+`]}`), 202)
		total := 100 * (i + 1)

		same(200, "GET", candidate+"/metrics", "", fmt.Sprintf(`"total_events":%d,`, total))
		same(101, "WEBSOCKET", candidate+"/ws", "", fmt.Sprintf(`"total_events":"%d"`, total))
		same(200, "GET", "/v1/namespaces/aggregate?namespaces=default,other&stream_id=checkout-v2", "", fmt.Sprintf(`"total_events":%d,`, total))
		same(200, "POST", candidate+"/slo/evaluate", baseline, fmt.Sprintf(`"current_events":%d,`, total))
		same(200, "POST", candidate+"/canary/analyze", baseline)
		same(200, "GET", candidate+"/diff?baseline=checkout-v1", "")
		same(200, "GET", candidate+"/anomaly?baseline_stream_id=checkout-v1", "")
	}
	_, value, _ := strings.Cut(same(200, "POST", "/v1/query", `{"query": "SELECT p99(latency) FROM checkout-v2"}`), `"value":`)
	var p99 float64
	if _, err := fmt.Sscan(value, &p99); err != nil || p99 < 1980 || p99 > 2020 {
		w.Errorf("p99 is %s, want 2000 within a hundredth", value)
	}

	w.expect(w.send("DELETE", origins[0]+candidate, ""), 204)
	same(404, "GET", candidate+"/metrics", "")
	same(101, "WEBSOCKET", candidate+"/ws", "", "Stream not found")
	w.post(origins[1], "checkout-v2", 2)
	same(200, "GET", candidate+"/metrics", "", `"total_events":2,`)
}
