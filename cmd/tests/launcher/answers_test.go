//go:build linux

package launcher

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gorilla/websocket"

	"sketchlog.io/operator/cmd/internal/ledger"
)

// request is one of the same that go to the stock server and to ours.
type request struct{ route, method, path, body string }

// requests makes seeded requests for every route, to few streams, so that they meet.
type requests struct {
	*rand.Rand
	states []string
}

func (r requests) stream() ledger.Stream {
	ids := []string{"checkout-v1", "checkout-v2", "checkout-v2", "a/b", "ünï 😀", "nul\x00"}
	return ledger.Stream{Namespace: []string{"default", "pay"}[r.IntN(2)], ID: ids[r.IntN(len(ids))]}
}

func (r requests) events() string {
	latencies := make([]float64, []int{0, 1, 10, 10, 10, 1000}[r.IntN(6)])
	for i := range latencies {
		latencies[i] = math.Exp(r.NormFloat64()*2+3) * []float64{1, 1, 1, 1, 1, 1, 0, -1}[r.IntN(8)]
	}
	return asJSON(map[string]any{
		"latencies": latencies,
		"uniques":   []string{fmt.Sprint("user-", r.IntN(500)), "é"}[:r.IntN(3)],
		"events":    []map[string]int{nil, {"error": 1 + r.IntN(9)}, {"ok": 1 << r.IntN(40), "error": 1}}[r.IntN(3)],
	})
}

// oddWrites are those on which two parsers could disagree.
var oddWrites = []string{
	`{"latencies": ["x"]}`, `{`, `{}`, ``, `null`, `[]`, `{"events": {"a": 0}}`, `{"latencies": [NaN]}`, `{"latencies": [1e999]}`, `{"latencies": [true]}`,
	"\ufeff" + oneEvent, `{"latencies": [1], "latencies": [2, -0]}`, `{"events": {"a": 2.0, "b": "3"}, "latencies": null, "other": 1}`,
	`{"latencies": [123456789012345678901234567890, 0.1e-2]}`, `{"latencies": ["1.5"]}`, `{"latencies": [1e999, -1e999]}`, `{"latencies": [1` + strings.Repeat(",1", 10_000) + "]}",
}

func (r requests) next() request {
	stream := r.stream()
	baseline := r.stream().ID
	at := func(method, route, query, body string) request {
		return request{method + " " + route, method, stream.URL("", r.IntN(6), route) + query, body}
	}
	switch r.IntN(60) {
	case 0, 1, 2:
		return at(http.MethodGet, "/metrics", "", "")
	case 3:
		return at(http.MethodGet, "/events", "?name=error", "")
	case 4:
		return at(http.MethodGet, "/slo/recommend", "", "")
	case 5:
		return at(http.MethodGet, "/diff", "?baseline="+url.QueryEscape(baseline), "")
	case 6:
		return at(http.MethodGet, "/anomaly", "?baseline_stream_id="+url.QueryEscape(baseline), "")
	case 7:
		return at(http.MethodPost, "/canary/analyze", "", asJSON(map[string]any{"baseline_stream_id": baseline, "error_event_name": "error"}))
	case 8:
		return at(http.MethodPost, "/slo/evaluate", "", asJSON(map[string]any{"baseline_stream_id": baseline}))
	case 9:
		return request{"aggregate", http.MethodGet, "/v1/namespaces/aggregate?namespaces=default,pay&stream_id=" + url.QueryEscape(baseline), ""}
	case 10:
		return request{"query", http.MethodPost, "/v1/query", asJSON(map[string]any{"query": `SELECT p99(latency), p50(latency) FROM "` + stream.Namespace + `/checkout-v2"`})}
	case 11:
		return at("WEBSOCKET", "/ws", "", "")
	case 12:
		return at(http.MethodPost, "/merge", "", r.states[r.IntN(len(r.states))])
	case 13, 16:
		return at(http.MethodPost, "/events", "", oddWrites[r.IntN(len(oddWrites))])
	case 15:
		return request{"POST /events", http.MethodPost, "/v1/streams/checkout-v1/events?namespace=" + stream.Namespace, r.events()}
	case 14:
		if r.IntN(3) == 0 {
			return at(http.MethodDelete, "", "", "")
		}
	}
	return at(http.MethodPost, "/events", "", r.events())
}

func asJSON(value any) string {
	text, _ := json.Marshal(value) // cannot fail for these
	return string(text)
}

// state returns the body of a merge. The arguments are those of the makers' StreamLog.
func (c *cluster) state(arguments, latencies string) string {
	return c.python(fmt.Sprintf(`import json, sketchlog
s = sketchlog.StreamLog(%s); s.add_batch(%s); s.add_unique("merged"); s.add_event("error", 3)
print(json.dumps({"state": s.to_dict()}))`, arguments, latencies))
}

func (c *cluster) openWebSocket(url string) (*websocket.Conn, int) {
	socket, response, err := websocket.DefaultDialer.Dial("ws"+strings.TrimPrefix(url, "http"), http.Header{"Cookie": {"sketchlog_auth=" + c.token}})
	if response == nil {
		c.Fatal(err)
		return nil, 0
	}
	c.must(response.Body.Close())
	return socket, response.StatusCode
}

// firstMessage opens a WebSocket, and closes it again.
func (c *cluster) firstMessage(url string) ledger.Response {
	socket, status := c.openWebSocket(url)
	if socket == nil {
		return ledger.Response{Status: status}
	}
	defer socket.Close()
	_, message, err := socket.ReadMessage()
	c.must(err)
	return ledger.Response{Status: http.StatusOK, Body: string(message)}
}

var duration = regexp.MustCompile(`"execution_time_ms":[^,}]*`)

func (c *cluster) answer(origin string, r request) (status int, body string) {
	if r.method == "WEBSOCKET" {
		reply := c.firstMessage(origin + r.path)
		return reply.Status, reply.Body
	}
	reply := c.send(r.method, origin+r.path, r.body)
	return reply.Status, duration.ReplaceAllString(reply.Body, "")
}

func TestThreeReplicasAnswerAsOneStockServer(t *testing.T) {
	forEachVersion(t, "maxStreams: 5", func(t *testing.T, c *cluster) {
		c.compareWithStock(3000)
		if c.sql("SELECT count(*) FROM slc_streams WHERE version > (SELECT count(*) FROM slc_entries WHERE name = slc_streams.name)") == "0" {
			t.Error("no stream was folded")
		}
	})
}

// compareWithStock sends the same requests to a stock server and to three of ours.
func (c *cluster) compareWithStock(count int) {
	stock := c.up(3).startStock()
	random := requests{rand.New(rand.NewPCG(1, 28)), []string{c.state("", "[1, 2, 3000]"), c.state("deterministic=True", "[-5, 0, 7]")}}
	succeeded := map[string]int{}
	for i := range count {
		r := random.next()
		wantStatus, want := c.answer(stock.origin, r)
		status, have := c.answer(c.servers[random.IntN(3)].origin, r)
		if status != wantStatus || have != want {
			c.Fatalf("request %d, %s %q:\nstock: %d %.600s\nours:  %d %.600s", i, r.method, r.path, wantStatus, want, status, have)
		}
		if status < http.StatusMultipleChoices {
			succeeded[r.route]++
		}
		if i%1000 == 999 {
			c.restartStorage()
		}
	}
	if len(succeeded) != 13 {
		c.Errorf("only these routes ever succeeded: %v", slices.Sorted(maps.Keys(succeeded)))
	}
}

func TestAHotStreamIsExactFromTheMomentOfEachReply(t *testing.T) {
	forEachStorage(t, "", func(t *testing.T, c *cluster) {
		c.up(3)
		const clients, writes = 9, 300
		var all sync.WaitGroup
		for client := range clients {
			all.Go(func() {
				for n := 1; n <= writes && !t.Failed(); n++ {
					to, from := c.servers[(client+n)%3], c.servers[(client+n+1)%3]
					c.expect(c.post(to.origin+"/v1/streams/hot/events", fmt.Sprintf(`{"events": {"client-%d": 1}}`, client)), http.StatusAccepted)
					c.expect(c.get(fmt.Sprint(from.origin, "/v1/streams/hot/events?name=client-", client)), http.StatusOK, fmt.Sprintf(`"count":%d}`, n))
				}
			})
		}
		all.Wait()
		c.expectTotal("hot", clients*writes)
	})
}

func TestAWebSocketFollowsWritesToOtherServers(t *testing.T) {
	forEachStorage(t, "", func(t *testing.T, c *cluster) {
		c.up(2)
		socket, _ := c.openWebSocket(c.servers[0].origin + "/v1/streams/a/ws")
		defer socket.Close()
		awaitMessage := func(text string) {
			c.eventually(func() error {
				_, message, err := socket.ReadMessage()
				c.must(err)
				if !strings.Contains(string(message), text) {
					return fmt.Errorf("%.100s lacks %s", message, text)
				}
				return nil
			})
		}
		awaitMessage("Stream not found")
		c.restartStorage()
		c.expect(c.post(c.servers[1].origin+"/v1/streams/a/events", oneEvent), http.StatusAccepted)
		awaitMessage(`"total_events":"1"`)
		c.expect(c.delete(c.servers[1].origin+"/v1/streams/a"), http.StatusNoContent)
		awaitMessage("Stream not found")
	})
}

func TestAWriteWithOnlyMisspeltFieldsIsRefused(t *testing.T) {
	forEachVersion(t, "", func(t *testing.T, c *cluster) {
		stream := c.up(1).servers[0].origin + "/v1/streams/a"
		for _, route := range []string{"/events", "/events?namespace=default"} { // only the first takes the shortcut
			for _, body := range []string{`{"latency": [3]}`, "\ufeff" + `{"latency": 3, "unit": "ms"}`} {
				c.expect(c.post(stream+route, body), http.StatusUnprocessableEntity, "unknown field 'latency'", "latencies, uniques, events")
			}
		}
		c.expect(c.get(stream+"/metrics"), http.StatusNotFound)
		c.expect(c.post(stream+"/events", `{"latencies": [], "unit": "ms"}`), http.StatusAccepted)
	})
}

func TestInputThatCanNeverSucceedGets422AndDisturbsNobody(t *testing.T) {
	forEachStorage(t, "", func(t *testing.T, c *cluster) {
		c.up(2)
		inBins := func(from, to int) string {
			var latencies []float64
			for i := from; i < to; i++ {
				latencies = append(latencies, 1.001*math.Pow(1.05, float64(i)))
			}
			return asJSON(map[string]any{"latencies": latencies})
		}
		c.write("wide", inBins(0, 1024))
		c.write("large", `{"events": {"a": 9223372036854775806}}`)
		bad := []request{
			{path: "new/events", body: `{"latencies": [5, 0.9801980198019803]}`},
			{path: "new/events", body: `{"latencies": [1` + strings.Repeat("0", 400) + `]}`},
			{path: "new/events", body: `{"uniques": ["\ud800"]}`},
			{path: "new/events", body: inBins(0, 1025)},
			{path: "new/events", body: `{"events": {"a": 9223372036854775807, "b": 1}}`},
			{path: "new/merge", body: c.state("hll_precision=8", "[1]")},
			{path: "new/merge", body: c.state("relative_accuracy=0.02", "[3]")},
			{path: "new/merge", body: `{"state": {"total": 1, "events": {"total": 0}, "latency": {"zero_count": 0, "count": 0, "positive": []}}}`},
			{path: strings.Repeat("long", 600) + "/merge", body: c.state("", "[1]")},
			{path: "wide/events", body: inBins(1023, 1025)},
			{path: "wide/merge", body: c.state("", "[0.001]")},
			{path: "large/events", body: `{"latencies": [1, 2]}`},
			{path: "large/merge", body: c.state("", "[1]")},
			{path: "wide/slo/evaluate", body: `{"baseline_stream_id": "\ud800"}`},
		}
		l := c.newLedger(50)
		traffic := l.KeepUsing(service)
		for range 10 {
			for _, r := range bad {
				c.expect(c.post(service+"/v1/streams/"+r.path, r.body), http.StatusUnprocessableEntity)
			}
		}
		c.stopWithNoFailure(traffic)
		c.check(l)
		c.expect(c.get(service+"/v1/streams/new/metrics"), http.StatusNotFound)
		// Up to its limits a stream still takes writes.
		c.write("wide", inBins(1000, 1024))
		c.write("wide", `{"latencies": [-1, 0]}`)
		c.expectTotal("wide", 1024+24+2)
		c.write("large", oneEvent)
		c.expectTotal("large", math.MaxInt64)
	})
}

func TestFoldsKeepStreamsSmallAndExact(t *testing.T) {
	forEachStorage(t, "maxStreams: 1", func(t *testing.T, c *cluster) {
		c.up(2)
		awaitEntries := func(events, most int) {
			c.eventually(func() error {
				count := c.sql(fmt.Sprintf("SELECT count(*) FROM slc_entries JOIN slc_streams USING (name) WHERE events = %d HAVING count(*) NOT BETWEEN 1 AND %d", events, most))
				if count != "" {
					return fmt.Errorf("the stream of %d events has %s entries", events, count)
				}
				return nil
			})
		}
		for range 300 {
			c.write("small", oneEvent)
		}
		awaitEntries(300, 128)
		for range 12 {
			c.write("large", `{"latencies": [1`+strings.Repeat(", 2", 9999)+"]}")
		}
		awaitEntries(120_000, 4)

		c.write("quiet", `{"latencies": [1], "uniques": ["someone's address"]}`)
		c.sql("UPDATE slc_streams SET unfolded_since = unfolded_since - 4000 WHERE unfolded_since > 0")
		c.eventually(func() error {
			if c.sql("SELECT count(*) FROM slc_entries WHERE length(data) < 100") != "0" {
				return fmt.Errorf("the unique is still there in clear")
			}
			return nil
		})
		c.expectTotal("small", 300)
		c.expectTotal("large", 120_000)
		c.expect(c.get(service+"/v1/streams/quiet/metrics"), http.StatusOK, `"unique_count":1,"total_events":1,`)
	})
}

func TestTheCacheFitsTheMemoryLimit(t *testing.T) {
	takeTurn(t)
	c := newCluster(t, "maxStreams: 5000, resources: {limits: {memory: 192Mi}}").up(1)
	l := c.newLedger(2000)
	l.Write(service)
	c.check(l)
	server := c.servers[0].awaitStatus("/ready", http.StatusOK)
	server.awaitMetric("sketchlog_stored_streams", 2000)
	cached := server.metric("sketchlog_active_streams")
	if cached != server.metric("sketchlog_max_streams") || cached+server.metric("sketchlog_stream_evictions_total") != 2000 {
		t.Errorf("%v streams are cached", cached)
	}
	if server.metric("sketchlog_events_ingested_total") != float64(l.Events()) {
		t.Error("the events are not counted")
	}
}
