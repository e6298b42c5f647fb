//go:build linux

package launcher

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"
)

const (
	withToken = "auth: {tokenSecretRef: {name: s, key: token}}"
	withTeams = "auth: {tokenSecretRef: {name: s, key: token}, namespaceTokensSecretRef: {name: s, key: teams}}"
)

func TestTokensAsPeopleSaveThem(t *testing.T) {
	takeTurn(t)
	c := newCluster(t, withTeams)
	for _, secret := range []struct{ token, want string }{
		{"", "TokenEmpty: "},
		{"\n", "TokenEmpty: "},
		{"hidden\nsecond", "TokenInvalid: "},
	} {
		c.secrets["s"] = map[string]string{"token": secret.token, "teams": ""}
		server := c.newServer()
		server.expectRefusal(secret.want)
		if strings.Contains(server.log(), "hidden") {
			t.Error(server.log())
		}
	}
	open := newCluster(t, "")
	open.everywhere = []string{"SKETCHLOG_AUTH_TOKEN=from a Secret in envFrom"}
	open.newServer().expectRefusal("TokenInvalid: ", "spec.auth")

	c.secrets["s"] = map[string]string{"token": "\ufeffmain\r\n", "teams": "\ufeff{\"team\": [\"default\"]}\r\n"} // as Notepad saves them
	c.up(1)
	for token, want := range map[string]int{"": 401, "wrong": 401, "main": 202, "team": 202} {
		c.token = token
		c.expect(c.post(service+"/v1/streams/a/events", oneEvent), want)
	}
}

func TestATeamTouchesOnlyItsOwnStreams(t *testing.T) {
	takeTurn(t)
	c := newCluster(t, withTeams)
	c.secrets["s"] = map[string]string{"token": "main", "teams": `{"team": ["default"]}`}
	c.token = "main"
	c.up(1).write("a", oneEvent)
	c.expect(c.post(service+"/v1/namespaces/pay/streams/a/events", oneEvent), http.StatusAccepted)
	origin, baseline, state := c.servers[0].origin, `{"baseline_stream_id": "a"}`, c.state("", "[1]")

	forbidden := []request{
		{method: http.MethodGet, path: "/v1/namespaces/aggregate?namespaces=default,pay&stream_id=a"},
		{method: http.MethodPost, path: "/v1/query", body: `{"query": "SELECT p99(latency) FROM pay/a"}`},
	}
	for _, r := range []request{
		{"/metrics?", http.MethodGet, "", ""},
		{"/events?name=x&", http.MethodGet, "", ""},
		{"/diff?baseline=a&", http.MethodGet, "", ""},
		{"/anomaly?baseline_stream_id=a&", http.MethodGet, "", ""},
		{"/slo/recommend?", http.MethodGet, "", ""},
		{"/ws?", "WEBSOCKET", "", ""},
		{"/slo/evaluate?", http.MethodPost, "", baseline},
		{"/canary/analyze?", http.MethodPost, "", baseline},
		{"/events?", http.MethodPost, "", oneEvent},
		{"/merge?", http.MethodPost, "", state},
		{"?", http.MethodDelete, "", ""},
	} {
		forbidden = append(forbidden,
			request{method: r.method, path: "/v1/streams/a" + r.route + "namespace=pay", body: r.body},
			request{method: r.method, path: "/v1/namespaces/pay/streams/a" + r.route + "namespace=default", body: r.body})
	}
	c.token = "team"
	for _, r := range forbidden {
		status, body := c.answer(origin, r)
		if status != http.StatusForbidden {
			t.Errorf("%s %s: %d %.100s", r.method, r.path, status, body)
		}
	}
	c.expect(c.firstMessage(origin+"/v1/streams/a/ws"), http.StatusOK, `"total_events":"1"`)
	c.expect(c.post(origin+"/v1/query", `{"query": "SELECT p99(latency) FROM a"}`), http.StatusOK)
	c.token = ""
	c.expect(c.firstMessage(origin+"/v1/streams/a/ws"), http.StatusForbidden)
	c.token = "main"
	c.expect(c.get(origin+"/v1/namespaces/pay/streams/a/metrics"), http.StatusOK, `"total_events":1,`)
}

func TestTheStoresPortAsksForTheToken(t *testing.T) {
	mostlyWaits(t)
	c := newCluster(t, withTeams)
	c.secrets["s"] = map[string]string{"token": "main", "teams": `{"team": ["default"]}`}
	server := c.up(1).servers[0]
	const usage = `{"operation": "usage"}`
	c.expectText(c.ask(usage), `"streams": 0`)

	server.extra = []string{"SKETCHLOG_CLUSTER=ns/other"}
	c.expectText(c.ask(usage), "the store of another cluster")
	server.extra = []string{"SKETCHLOG_TOKEN_FILE="}
	c.expectText(c.ask(usage), "refuses this pod's token")
	server.extra = nil
	c.secrets["s"]["token"] = "team"
	server.fillVolumes()
	c.expectText(c.ask(usage), "refuses this pod's token")

	// An empty Secret opens nothing.
	c.secrets["s"]["token"] = ""
	server.fillVolumes()
	c.store.fillVolumes()
	c.expectText(c.ask(usage), "refuses this pod's token")
}

func TestRunningServersOutlastANewToken(t *testing.T) {
	takeTurn(t)
	c := newCluster(t, "").up(1)
	c.token = "first"
	l := c.newLedger(100)
	traffic := l.KeepUsing(service)
	for _, token := range []string{"first", "second"} {
		c.secrets["s"] = map[string]string{"token": token}
		c.store.stop()
		c.store = c.edit(withToken).newStore().start()
		c.awaitTraffic(traffic, 200)
		c.newServer().launch().awaitStatus("/ready", http.StatusOK)
	}
	c.stopWithNoFailure(traffic)
	c.check(l)
}

// mount stands for the kubelet's update of a key of the Secret, in some pods.
func (c *cluster) mount(key, value string, pods ...*pod) {
	c.secrets["s"][key] = value
	for _, p := range pods {
		if p != nil {
			p.fillVolumes()
		}
	}
}

func (c *cluster) awaitAnswerTo(token string, want int) {
	c.Helper()
	for _, server := range c.servers {
		c.eventually(func() error { return statusIs(c.as(token, "GET", server.origin+"/v1/namespaces", ""), want) })
	}
}

func TestTokensChangeWithNoRestart(t *testing.T) {
	forEachStorage(t, withTeams, func(t *testing.T, c *cluster) {
		const lasting = `"team": ["default", "team-a", "streams"]`
		c.secrets["s"] = map[string]string{"token": "first", "teams": `{` + lasting + `, "revoked": ["default"]}`}
		c.token = "team"
		l := c.up(2).newLedger(30)
		l.Pace = 20 * time.Millisecond
		traffic := l.KeepUsing(service)
		closings := map[string]chan error{}
		for _, token := range []string{"first", "revoked", "team"} {
			_, closings[token], _ = c.watch(token, c.servers[0].origin+"/v1/streams/a/ws")
		}

		c.mount("teams", `{`+lasting+`, "added": ["pay"]}`, c.servers...)
		c.mount("token", "second", c.servers...) // the store's node hears of it later
		for token, want := range map[string]int{"first": 401, "revoked": 401, "second": 200, "added": 200} {
			c.awaitAnswerTo(token, want)
		}
		if c.store != nil {
			c.restartStorage()
			c.store.fillVolumes()
		}
		for _, token := range []string{"first", "revoked"} {
			if err := <-closings[token]; !websocket.IsCloseError(err, websocket.ClosePolicyViolation) {
				t.Error(token, err)
			}
		}

		c.mount("teams", `{`+lasting+`, "hidden": ["pay"],}`, c.servers...)
		c.servers[0].awaitNotice("spec.auth.namespaceTokensSecretRef: the Secret is not JSON")
		late := c.newServer().launch()
		c.servers = append(c.servers, late)
		c.awaitAnswerTo("added", http.StatusOK)
		c.admit(late)

		c.mount("token", "", append(c.servers, c.store)...)
		late.awaitNotice("the token in the Secret is empty")
		for token, want := range map[string]int{"": 401, "hidden": 401, "revoked": 401, "second": 200} {
			c.awaitAnswerTo(token, want)
		}
		c.awaitTraffic(traffic, 50)
		c.stopWithNoFailure(traffic)
		c.check(l)
		if len(closings["team"]) > 0 || strings.Contains(late.log(), "hidden") {
			t.Error("a WebSocket has closed, or a token is in the log")
		}
	})
}
