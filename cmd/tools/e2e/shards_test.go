//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"sketchlog.io/operator/cmd/tools/internal/ledger"
	"sketchlog.io/operator/crds"
)

const sharding = `sharding: {routerImage: "` + routerImage + `"}`

func TestTheManualsExampleWithShardsIsExact(t *testing.T) {
	longTrial(t)
	w := serialWorld(t)
	w.Kubectl(w.example("manual.yaml")+"  "+sharding+"\n  "+volume+"\n", "apply", "-f", "-")
	w.AwaitReady("production")
	l := w.newLedger(5000)
	l.write(service("production"))
	l.check(service("production"))
	for component, limit := range map[string]float64{"server": 512, "router": 32} {
		for _, used := range w.usageOf("production", component) {
			if t.Logf("a %s peaked at %.0f MiB", component, used.peakMiB); used.peakMiB >= limit {
				t.Errorf("that is over %.0f MiB", limit)
			}
		}
	}
	w.discard("production")
}

// Saved streams are where this mapping put them, so it can never change.
func TestAStreamsHomeIsAStoredFormat(t *testing.T) {
	w := newWorld(t)
	w.Apply("c", `{replicas: 3, `+image+`, `+sharding+`}`)
	w.AwaitReady("c")
	w.awaitRoute(service("c"))
	homes := map[string]int{"pay": 2, "pay/v1": 2, "pay/v2": 2, "checkout": 0, "a": 0, "b": 2, "ünï": 1, "😀": 1, "a b": 2, "/x": 0}
	for _, s := range w.newLedger(100).Streams {
		homes[s.ID] = s.Home(3)
	}
	for id, home := range homes {
		for spelling := range 6 {
			address := ledger.Stream{Namespace: "default", ID: id}.URL(service("c"), spelling, "/metrics")
			if have := w.call(address, "").Pod; have != fmt.Sprintf("%s/c-sketchlog-%d", w.Namespace, home) {
				t.Errorf("%s is answered by %q, not shard %d", address, have, home)
			}
		}
	}
	if reply := w.call(service("c")+"/v1/streams/%FF/events", `{"latencies": [1]}`); reply.Status != 400 {
		t.Errorf("an id that is not UTF-8: %v", reply)
	}
}

func TestEveryRouteAnswersAsOneServerWould(t *testing.T) {
	w := newWorld(t)
	w.createSecret()
	w.token = "letmein"
	const auth = "auth: {tokenSecretRef: {name: metrics, key: token}}"
	w.Apply("one", `{`+image+`, `+auth+`}`)
	w.Apply("many", `{replicas: 3, `+image+`, `+auth+`, `+sharding+`}`)
	w.AwaitReady("one")
	w.AwaitReady("many")
	w.awaitRoute(service("one"), service("many"))

	varying := regexp.MustCompile(`"execution_time_ms":[^,}]*`)
	same := func(want int, method, path, body string) string {
		t.Helper()
		one, many := w.send(method, service("one")+path, body), w.send(method, service("many")+path, body)
		if one.Status != want || many.Status != want || varying.ReplaceAllString(one.Body, "") != varying.ReplaceAllString(many.Body, "") {
			t.Errorf("%s %s %.200s: want %d\none:  %.200v\nmany: %.200v", method, path, body, want, one, many)
		}
		return one.Body
	}
	for i, s := range w.newLedger(2 * len(ledger.AwkwardIDs)).Streams {
		s.ID = s.ID[:min(len(s.ID), 200)]
		baseline, twin := ledger.Stream{Namespace: s.Namespace, ID: s.ID + "/old"}, ledger.Stream{Namespace: "other", ID: s.ID}
		route := func(route string) string { return s.URL("", i, route) }
		for n, target := range []ledger.Stream{s, baseline, twin} {
			same(202, "POST", target.URL("", i+n, "/events"), fmt.Sprintf(`{"latencies": [%d, 20, 300], "uniques": ["u"], "events": {"hit": %d}}`, i+n+1, i+1))
		}
		same(202, "POST", route("/merge"), `{"state": `+regexp.MustCompile(`,"metrics":.*}`).ReplaceAllString(same(101, "WEBSOCKET", route("/ws"), ""), "}")+"}")
		for _, get := range []string{"/metrics", "/events?name=hit", "/slo/recommend", "/diff?baseline=%s", "/anomaly?baseline_stream_id=%s"} {
			same(200, "GET", route(strings.ReplaceAll(get, "%s", url.QueryEscape(baseline.ID))), "")
		}
		for _, post := range []string{"/canary/analyze", "/slo/evaluate"} {
			same(200, "POST", route(post), `{"baseline_stream_id": `+asciiJSON(baseline.ID)+`}`)
		}
		same(200, "GET", "/v1/namespaces/aggregate?stream_id=x&namespaces=other,"+s.Namespace+"&stream_id="+url.QueryEscape(s.ID), "")
		for _, sql := range []string{`SELECT p99(latency) FROM "%s"`, "select p50(a from b) as \"x FROM y\"\n\tfrom  \"%s\" group  by z", `SELECT p95(latency) FROM "%s" HAVING p95 > 0`} {
			sql = fmt.Sprintf(sql, s.Namespace+"/"+s.ID)
			plain, _ := json.Marshal(sql)
			for _, text := range []string{string(plain), strings.ReplaceAll(asciiJSON(sql), "/", `\/`)} {
				// The server refuses some clauses, but the router must have found the stream's home first.
				want := w.call(service("one")+"/v1/query", `{"query": `+text+`}`).Status
				if same(want, "POST", "/v1/query", `{"query": `+text+`}`); want == 404 {
					t.Errorf("%s finds no stream", sql)
				}
			}
		}
		same(204, "DELETE", route(""), "")
		same(404, "GET", route("/metrics"), "")
	}

	for _, id := range []string{"a", "b", "b/c", "two%20words"} {
		same(202, "POST", "/v1/streams/"+id+"/events", `{"latencies": [1]}`)
	}
	for _, from := range []string{"a", "b", "'b'", "default/b/c", "two   words"} {
		same(200, "POST", "/v1/query", `{"query": "SELECT p99(latency) FROM `+from+`"}`)
	}
	same(202, "POST", "/v1/streams/100%/events", `{"latencies": [1]}`)
	same(200, "GET", "/v1/streams/100%25/metrics", "")
	same(422, "POST", "/v1/query", `{"query": "SELECT"}`)
	for _, from := range []string{"a", "b"} { // they have different homes
		sql := `"SELECT p99(latency) FROM ` + from + `"`
		same(200, "POST", "/v1/query", `{"panel": {"query": "A"}, "tags": ["query", "]"], "query": `+sql+`, "more": {"query": "B"}}`)
		same(200, "POST", "/v1/query", `{"query": "A", "note": "`+strings.Repeat("x", 50_000)+`", "\u0071uery": `+sql+`}`)
	}
	same(422, "POST", "/v1/query", `{"panel": {"query": "SELECT p99(latency) FROM b"}}`)
	if reply := w.call(service("many")+"/v1/query", `{"note": "`+strings.Repeat("x", 70_000)+`", "query": "SELECT p99(latency) FROM b"}`); reply.Status != 422 {
		t.Errorf("a query that is too long: %v", reply)
	} else {
		w.expectText(reply.Body, "The router cannot read this query")
	}
	w.cookie = "a=" + strings.Repeat("b", 17_000)
	same(200, "GET", "/v1/streams/b/metrics", "")
	w.cookie = ""
	same(200, "GET", "/health", "")
	if reply := w.call(service("many")+"/v1/streams/a/diff?baseline=b", ""); reply.Status != 404 {
		t.Errorf("comparing streams of two shards: %v", reply)
	}
	w.token = "wrong"
	same(401, "GET", "/v1/streams/a/metrics", "")
}

func TestAnImageChangeUnderLoadLosesNoEvent(t *testing.T) {
	w := serialWorld(t)
	w.Apply("c", `{replicas: 3, `+image+`, `+sharding+`, `+volume+`, `+uncachedDNS(t)+`}`)
	w.AwaitReady("c")
	l := w.newLedger(300)
	l.write(service("c"))

	l.writeDuring(service("c"), func() {
		w.Apply("c", `{replicas: 3, image: "`+imageB+`", `+sharding+`, `+volume+`, `+uncachedDNS(t)+`}`)
		w.AwaitReady("c")
		routers := w.List("pod", "app.kubernetes.io/component=router")
		w.Kubectl("", "rollout", "restart", "deployment/c-router")
		w.AwaitGone("pod/"+routers[0].GetName(), "pod/"+routers[1].GetName())
	})
	l.check(service("c"))

	// Another number waits; 0 and back is fine.
	w.Kubectl("", "scale", "slc/c", "--replicas=0")
	w.AwaitReady("c")
	w.Kubectl("", "scale", "slc/c", "--replicas=2")
	w.Await("c", crds.PhasePending, "WouldStrandStreams", "3 shards")
	w.Kubectl("", "scale", "slc/c", "--replicas=3")
	w.AwaitReady("c")
	l.check(service("c"))
}

func TestARouterThatFailsIsNamed(t *testing.T) {
	w := newWorld(t)
	w.Apply("image", `{`+image+`, sharding: {routerImage: "sketchlog.invalid/router:1"}}`)
	// This server answers as another pod, as one would that had taken over the shard's address.
	w.Apply("impostor", `{`+image+`, `+sharding+`, podTemplate: {spec: {containers: [{name: sketchlog, env: [{name: SKETCHLOG_SHARD, value: other}]}]}}}`)
	w.Await("image", crds.PhaseError, "ImagePullFailed", "image-router-", "sketchlog.invalid/router:1")
	w.AwaitField("slc/impostor", ".status.readyReplicas", "1")
	w.Await("impostor", crds.PhasePending, "PodNotReady", "impostor-router-", "503")
}
