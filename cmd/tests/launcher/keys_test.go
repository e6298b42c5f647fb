//go:build linux

package launcher

import (
	"math/rand/v2"
	"net/http"
	"testing"

	"sketchlog.io/operator/cmd/internal/ledger"
)

func (c *cluster) sendWithKey(key, method, url, body string) ledger.Response {
	return c.sendWith(map[string]string{"Idempotency-Key": key}, method, url, body)
}

func TestAKeyCountsOnceOnEveryReplica(t *testing.T) {
	forEachVersion(t, "", func(_ *testing.T, c *cluster) {
		c.up(2)
		state := c.state("", "[1, 2]")
		for _, server := range c.servers {
			stream := server.origin + "/v1/streams/a"
			c.expect(c.sendWithKey("invalid at first", "POST", stream+"/events", `{"latencies": "x"}`), http.StatusUnprocessableEntity)
			inParallel(32, func(int) { c.expect(c.sendWithKey("events", "POST", stream+"/events", oneEvent), http.StatusAccepted) })
			c.expect(c.sendWithKey("merge", "POST", stream+"/merge", state), http.StatusAccepted)
			c.expect(c.sendWithKey("events", "POST", stream+"/events", `{"latencies": [2]}`), http.StatusUnprocessableEntity, "Idempotency-Key")
			c.expect(c.sendWithKey("events", "POST", stream+"2/events", oneEvent), http.StatusUnprocessableEntity, "Idempotency-Key")
			c.expect(c.sendWithKey("events", "DELETE", stream, ""), http.StatusUnprocessableEntity, "Idempotency-Key")
			c.expect(c.sendWithKey("events", "POST", server.origin+"/v1/namespaces/pay/streams/a/events", `{"latencies": [3]}`), http.StatusAccepted)
			c.restartStorage()
		}
		c.expect(c.sendWithKey("invalid at first", "POST", service+"/v1/namespaces/default/streams/a/events", oneEvent), http.StatusAccepted)
		c.expectTotal("a", 2+5) // the state has three named events too
		c.expect(c.get(namespaces+"/pay/streams/a/metrics"), http.StatusOK, `"total_events":1,`)
	})
}

func TestClientsThatRetryWithAKeyAreExactUnderKills(t *testing.T) {
	forEachStorage(t, "", func(t *testing.T, c *cluster) {
		c.up(3)
		random := rand.New(rand.NewPCG(3, 3))
		client := &ledger.Retrier{SendWithKey: c.sendWithKey}
		l := ledger.New(t, 60, 16, client.Send)
		traffic := l.KeepUsing(service)
		for range *kills {
			c.awaitTraffic(traffic, 50+random.IntN(400))
			server := c.servers[random.IntN(3)]
			server.kill()
			c.admit(server.launch())
			c.client.CloseIdleConnections() // so that it gets its share again
		}
		result := c.stopWithNoFailure(traffic)
		c.check(l)
		t.Logf("%d kills: %d requests, and %d tries in doubt", *kills, result.Sent, client.InDoubt.Load())
		if client.InDoubt.Load() == 0 {
			t.Error("no kill met a write")
		}
	})
}
