//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"sketchlog.io/operator/cmd/internal/ledger"
)

// awaitWarning waits until the status has one with the text, or until it has none.
func (w *world) awaitWarning(cluster, text string, isWanted bool) {
	w.Helper()
	w.Eventually(func() error {
		warnings := w.Cluster(cluster).Status.Warnings
		if strings.Contains(strings.Join(warnings, "\n"), text) != isWanted {
			return fmt.Errorf("the warnings are %q", warnings)
		}
		return nil
	})
}

// awaitAnswerTo asks each server of the cluster c until a token gets the status.
func (w *world) awaitAnswerTo(token string, want int) {
	w.Helper()
	started := time.Now()
	for _, origin := range w.origins("c") {
		w.Eventually(func() error {
			if reply := w.sendAs(token, "GET", origin+"/v1/namespaces", ""); reply.Status != want {
				return fmt.Errorf("%s with the token %s: %v", origin, token, reply)
			}
			return nil
		})
	}
	w.Logf("every server answers %s with %d after %.0f s", token, want, time.Since(started).Seconds())
}

func TestTokensChangeWithNoRestart(t *testing.T) {
	w := newWorld(t)
	const lasting = `"team": ["default", "team-a", "streams"]`
	w.token = "team"
	w.setSecret("metrics", "token=main-1")
	w.setSecret("teams", `tokens={`+lasting+`, "old": ["pay"]}`)
	w.Apply("c", `{`+image+`, replicas: 2, maxStreamsPerNamespace: 10, auth: {`+mainToken+`, `+teamTokens+`}}`)
	l := w.startLedger("c", 30)
	l.Pace = 300 * time.Millisecond
	pods := append(ids(w.servers("c")), w.store("c"))
	// The kubelet looks at a pod's Secrets once a minute, and whenever the pod changes.
	hurry := func() {
		w.Kubectl("", "annotate", "--overwrite", "pods", "-l", "app.kubernetes.io/instance=c", "poked="+time.Now().Format(time.RFC3339Nano))
	}

	l.useDuring(func() {
		w.step("new tokens", func() {
			w.setSecret("metrics", "token=main-2")
			w.setSecret("teams", `tokens={`+lasting+`, "new": ["pay"]}`)
			w.awaitAnswerTo("old", http.StatusUnauthorized)
			w.awaitAnswerTo("main-1", http.StatusUnauthorized)
			w.awaitAnswerTo("main-2", http.StatusOK)
			w.expectNoRestarts(pods)
		})
		w.step("a trailing comma, and a server that starts with it", func() {
			w.setSecret("teams", `tokens={`+lasting+`,}`)
			hurry()
			w.awaitWarning("c", "spec.auth.namespaceTokensSecretRef: the Secret is not JSON", true)
			w.Kubectl("", "scale", "slc/c", "--replicas=3")
			w.awaitServers("c", 3)
			w.awaitAnswerTo("new", http.StatusOK)
			w.setSecret("teams", `tokens={`+lasting+`}`)
			hurry()
			w.awaitWarning("c", "not JSON", false)
		})
	})
	w.step("a namespace at its limit", func() {
		l.write()
		w.expect(w.send("POST", service("c")+"/v1/streams/more/events", writeOf(1)), http.StatusInsufficientStorage, "maxStreamsPerNamespace")
		w.awaitWarning("c", "the namespace 'default' is refused new streams", true)
		w.AwaitReady("c")
		w.expectText(w.succeeds("status", "c"), "is refused new streams", "LARGEST NAMESPACES", "team-a")
		w.expectText(w.succeeds("streams", "c", "--only", "default/plain"), "P99", "plain-0")
	})
}

// agentScript runs the makers' agent on 50 streams until a file exists, and prints its rounds.
// Its settings are the defaults, but it hardly pauses between rounds, so that some meet each step of a rollout.
const agentScript = `
import http.server, os, sys, threading, time
from sketchlog import agent

class Target(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nlatency 12\n")

target = http.server.HTTPServer(("127.0.0.1", 0), Target)
threading.Thread(target=target.serve_forever, daemon=True).start()
runner = agent.SketchLogAgent(agent.AgentConfig(
    agent.ServerConfig(sys.argv[1]),
    [agent.PrometheusTarget("app", f"http://127.0.0.1:{target.server_port}")],
    [agent.StreamMapping("latency", f"agent-{n}", agent.MappingKind.LATENCY) for n in range(50)]))
rounds = 0
while not os.path.exists("/dev/shm/stop"):
    runner.run_once()
    rounds += 1
    time.sleep(0.2)
print(rounds)`

func TestTheMakersAgentLosesNothingInARollout(t *testing.T) {
	longTrial(t)
	w := newWorld(t)
	w.startManual()
	var output string
	ended := make(chan error)
	go func() {
		var err error
		output, err = admin.Kubectl("", "-n", w.Namespace, "exec", "client", "--", "python", "-c", agentScript, service(manual))
		ended <- err
	}()
	w.Eventually(func() error {
		if reply := w.get(service(manual) + "/v1/streams/agent-49/metrics"); reply.Status != http.StatusOK {
			return fmt.Errorf("the agent has not started: %v", reply)
		}
		return nil
	})
	w.rollOut("{maxStreams: 77}")
	w.Kubectl("", "exec", "client", "--", "python", "-c", "open('/dev/shm/stop', 'w')")
	w.Must(<-ended)
	var rounds int
	_, err := fmt.Sscan(output, &rounds)
	w.Must(err)
	t.Log(rounds, "rounds")
	for n := range 50 {
		w.expectTotal(service(manual), fmt.Sprint("agent-", n), rounds)
	}
}

func TestClientsThatRetryWithAKeyAreExactUnderKills(t *testing.T) {
	longTrial(t)
	w := newWorld(t)
	w.startManual()
	retrier := &ledger.Retrier{SendWithKey: func(key, method, url, body string) ledger.Response {
		c := <-w.clients
		defer func() { w.clients <- c }()
		return c.sendWith(map[string]string{"Idempotency-Key": key}, method, url, body)
	}}
	l := worldLedger{ledger.New(t, 30, parallelCalls, retrier.Send), w, manual}.in("keyed")
	l.useDuring(func() {
		for range *kills {
			server := ids(w.servers(manual))[0]
			w.kill(server, "sketchlog")
			w.Kubectl("", "delete", server, "--grace-period=1") // only a container's first restart is at once
			w.awaitServers(manual, 3)
		}
	})
	t.Logf("%d kills, and %d tries in doubt", *kills, retrier.InDoubt.Load())
}
