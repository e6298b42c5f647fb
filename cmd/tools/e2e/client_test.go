//go:build e2e

package e2e

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"syscall"

	"sketchlog.io/operator/cmd/tools/internal/ledger"
	"sketchlog.io/operator/cmd/tools/internal/scene"
	"sketchlog.io/operator/cmd/tools/internal/testbed"
)

//go:embed client.py
var clientScript string

// parallelCalls is how many requests a world can have under way.
const parallelCalls = 3

// world is a scene with a client pod in it, so that requests pass through Services as a user's do.
type world struct {
	*scene.Scene
	token, cookie string
	clients       chan client
}

type client struct {
	requests  *json.Encoder
	responses *json.Decoder
}

func withClient(s *scene.Scene) *world {
	s.Kubectl("", "wait", "--for=create", "serviceaccount/default")
	s.Create("pod", "test", `{apiVersion: v1, kind: Pod, metadata: {name: client}, spec: {terminationGracePeriodSeconds: 0,
		securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}},
		containers: [{name: client, image: "`+imageA+`", command: [python, -c, "import signal; signal.pause()"],
		securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]}}`)
	s.AwaitField("pod/client", ".status.phase", "Running")

	w := &world{Scene: s, clients: make(chan client, parallelCalls)}
	for range parallelCalls {
		w.clients <- w.startPython(clientScript)
	}
	return w
}

// startPython runs a script in the client pod until the test ends.
func (w *world) startPython(script string) client {
	kubectl, err := testbed.Tool("kubectl")
	w.Must(err)
	command := testbed.Command(kubectl, "--kubeconfig", admin.Kubeconfig, "--cache-dir", w.TempDir(), "-n", w.Namespace, "exec", "-i", "client", "--", "python", "-c", script)
	command.Stderr = os.Stderr
	stdin, err := command.StdinPipe()
	w.Must(err)
	stdout, err := command.StdoutPipe()
	w.Must(err)
	w.spawn(command)
	return client{json.NewEncoder(stdin), json.NewDecoder(stdout)}
}

func (w *world) spawn(command *exec.Cmd) *testbed.Process {
	process, err := testbed.Spawn(command)
	w.Must(err)
	w.Cleanup(func() { process.Stop(syscall.SIGKILL) })
	return process
}

// send makes one request on a new connection. The method WEBSOCKET returns the first message.
func (w *world) send(method, url, body string) (reply ledger.Response) {
	c := <-w.clients
	defer func() { w.clients <- c }()
	headers := map[string]string{"Content-Type": "application/json", "X-SketchLog-Auth-Token": w.token, "X-SketchLog-Cluster-Token": meshSecret}
	if w.cookie != "" {
		headers["Cookie"] = w.cookie
	}
	if c.requests.Encode([]any{method, url, body, headers}) != nil || c.responses.Decode(&reply) != nil {
		return ledger.Response{Body: "the client pod is gone"}
	}
	return reply
}

// call sends a GET or, with a body, a POST.
func (w *world) call(url, body string) ledger.Response {
	if body == "" {
		return w.send("GET", url, "")
	}
	return w.send("POST", url, body)
}

func service(cluster string) string { return "http://" + cluster + "-sketchlog:8080" }

func pod(cluster string, ordinal int) string {
	return fmt.Sprintf("http://%[1]s-sketchlog-%[2]d.%[1]s-peers:8000", cluster, ordinal)
}

// awaitRoute waits for DNS and kube-proxy, which learn of a ready pod a moment after we do.
func (w *world) awaitRoute(origins ...string) {
	w.Helper()
	for _, origin := range origins {
		w.Eventually(func() error {
			if reply := w.call(origin+"/ready", ""); reply.Status != 200 {
				return fmt.Errorf("%s: %v", origin, reply)
			}
			return nil
		})
	}
}

// usage is what the main process of a pod has used since its start.
type usage struct{ peakMiB, cpuSeconds float64 }

var procFields = regexp.MustCompile(`(?s)^\d+ \(.*?\)(?: \S+){11} (\d+) (\d+) .*VmHWM:\s+(\d+)`)

// usageOf returns that of each pod of a component, "server" or "router".
func (w *world) usageOf(cluster, component string) (all []usage) {
	w.Helper()
	for _, pod := range w.List("pod", "app.kubernetes.io/instance="+cluster+",app.kubernetes.io/component="+component) {
		if pod.GetDeletionTimestamp() != nil {
			continue
		}
		command := []string{"python", "-c", "print(open('/proc/1/stat').read(), open('/proc/1/status').read())"}
		if component == "router" {
			command = []string{"cat", "/proc/1/stat", "/proc/1/status"}
		}
		match := procFields.FindStringSubmatch(w.Kubectl("", append([]string{"exec", pod.GetName(), "--"}, command...)...))
		number := func(i int) float64 {
			value, err := strconv.ParseFloat(match[i], 64)
			w.Must(err)
			return value
		}
		all = append(all, usage{peakMiB: number(3) / 1024, cpuSeconds: (number(1) + number(2)) / 100})
	}
	if len(all) == 0 {
		w.Fatalf("%s has no %s", cluster, component)
	}
	return all
}
