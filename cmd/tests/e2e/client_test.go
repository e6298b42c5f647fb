//go:build e2e

package e2e

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"sketchlog.io/operator/cmd/internal/ledger"
	"sketchlog.io/operator/cmd/internal/testbed"
)

//go:embed client.py
var clientScript string

// parallelCalls is how many requests a world can have under way.
const parallelCalls = 3

// client is one run of client.py.
type client struct {
	requests  *json.Encoder
	responses *json.Decoder
}

// plainPod is a pod of the server's image that passes the restricted level. The fields are its container's.
func plainPod(name, fields string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %[1]s, labels: {run: %[1]s}}, spec: {terminationGracePeriodSeconds: 0,
		securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}},
		containers: [{name: %[1]s, %s, %s, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]}}`, name, image, fields)
}

func (w *world) startClients() {
	w.Kubectl("", "wait", "--for=create", "serviceaccount/default", "--timeout=4m")
	w.Create("pod", "test", plainPod("client", `command: [python, -c, "import signal; signal.pause()"]`))
	w.AwaitField("pod/client", ".status.phase", "Running")
	w.clients = make(chan client, parallelCalls)
	for range parallelCalls {
		w.clients <- w.startClient(0)
	}
}

// startClient runs client.py in the client pod until the test ends.
func (w *world) startClient(keptConnections int) client {
	kubectl, err := testbed.Tool("kubectl")
	w.Must(err)
	command := testbed.Command(kubectl, "--kubeconfig", admin.Kubeconfig, "--cache-dir", w.TempDir(), "-n", w.Namespace,
		"exec", "-i", "client", "--", "python", "-c", clientScript, fmt.Sprint(keptConnections))
	command.Stderr = os.Stderr
	stdin, err := command.StdinPipe()
	w.Must(err)
	stdout, err := command.StdoutPipe()
	w.Must(err)
	w.spawn(command)
	return client{json.NewEncoder(stdin), json.NewDecoder(stdout)}
}

// send makes one request. The method WEBSOCKET returns the first message.
func (c client) send(token, method, url, body string) ledger.Response {
	headers := map[string]string{}
	if token != "" {
		headers["X-SketchLog-Auth-Token"] = token
	}
	return c.sendWith(headers, method, url, body)
}

func (c client) sendWith(headers map[string]string, method, url, body string) (reply ledger.Response) {
	headers["Content-Type"] = "application/json"
	if c.requests.Encode([]any{method, url, body, headers}) != nil || c.responses.Decode(&reply) != nil {
		return ledger.Response{Body: "the client pod is gone"}
	}
	return reply
}

// sendAs makes one request on a new connection.
func (w *world) sendAs(token, method, url, body string) ledger.Response {
	c := <-w.clients
	defer func() { w.clients <- c }()
	return c.send(token, method, url, body)
}

func (w *world) send(method, url, body string) ledger.Response {
	return w.sendAs(w.token, method, url, body)
}

func (w *world) get(url string) ledger.Response { return w.send("GET", url, "") }

// expect checks a reply's status, and texts in its body.
func (w *world) expect(reply ledger.Response, status int, texts ...string) {
	w.Helper()
	if reply.Status != status {
		w.Errorf("want %d, have %.300v", status, reply)
		return
	}
	w.expectText(reply.Body, texts...)
}

// writeOf is the body of a write of so many events.
func writeOf(events int) string {
	latencies := make([]string, events)
	for i := range latencies {
		latencies[i] = fmt.Sprint(1+i*37%997, ".25")
	}
	return `{"latencies": [` + strings.Join(latencies, ", ") + `]}`
}

func (w *world) post(origin, stream string, events int) {
	w.Helper()
	w.expect(w.send("POST", origin+"/v1/streams/"+stream+"/events", writeOf(events)), 202)
}

func (w *world) expectTotal(origin, stream string, events int) {
	w.Helper()
	w.expect(w.get(origin+"/v1/streams/"+stream+"/metrics"), 200, fmt.Sprintf(`"total_events":%d,`, events))
}

func service(cluster string) string { return "http://" + cluster + "-sketchlog:8080" }

func (w *world) awaitServing(cluster string) {
	w.Helper()
	w.AwaitReady(cluster)
	w.awaitRoute(cluster)
}

// awaitRoute waits for DNS and kube-proxy, which learn of a ready pod a moment after we do.
func (w *world) awaitRoute(cluster string) {
	w.Helper()
	w.Eventually(func() error {
		if reply := w.get(service(cluster) + "/ready"); reply.Status != 200 {
			return fmt.Errorf("%s: %v", service(cluster), reply)
		}
		return nil
	})
}
