package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"sketchlog.io/operator/cmd/internal/scene"
	"sketchlog.io/operator/cmd/internal/testbed"
	"sketchlog.io/operator/reconcile"
)

// command builds a command line of the real binary, in which VARIABLE=value words are its environment.
func (r *rig) command(line string) *exec.Cmd {
	command := testbed.Command(binary)
	for word := range strings.FieldsSeq(line) {
		if name, _, assigns := strings.Cut(word, "="); assigns && name == strings.ToUpper(name) {
			command.Env = append(command.Env, word)
		} else {
			command.Args = append(command.Args, word)
		}
	}
	command.Dir = r.TempDir()
	return command
}

// connected adds what takes a command line through the proxy.
func (r *rig) connected(line string) string {
	return fmt.Sprintf("%s --api-server %s --ca-file %s KUBE_TOKEN=%s", line, r.proxy.URL, r.plane.CAFile, r.config.Token)
}

func (r *rig) run(wantStatus int, stdin, line string) (stdout, stderr string) {
	r.Helper()
	var out, errs buffer
	command := r.command(line)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(stdin), &out, &errs
	if err := command.Run(); command.ProcessState.ExitCode() != wantStatus {
		r.Fatalf("%.100s: %v, want exit status %d\n%s%s", line, err, wantStatus, &out, &errs)
	}
	return out.String(), errs.String()
}

// spawn runs the binary on the rig's namespace. Both its streams go to the rig's log.
func (r *rig) spawn(line string) *testbed.Process {
	command := r.command(r.connected(line + " -n " + r.Namespace))
	command.Stdout, command.Stderr = r.log, r.log
	process, err := testbed.Spawn(command)
	r.Must(err)
	r.Cleanup(func() { process.Stop(syscall.SIGKILL) })
	return process
}

func TestOnceAndDryRun(t *testing.T) {
	r := newRig(t)
	elsewhere := scene.New(t, r.Admin)
	elsewhere.Apply("c", "{}")
	r.Apply("c", "{}")
	here := " OPERATOR_NAMESPACE=" + r.Namespace

	for _, line := range []string{"--dry-run" + here, "DRY_RUN=true" + here, "--dry-run DRY_RUN=junk OPERATOR_NAMESPACE=other --namespace " + r.Namespace} {
		stdout, _ := r.run(0, "", r.connected("--once "+line))
		var headers []string
		for row := range strings.Lines(stdout) {
			if !strings.HasPrefix(row, "    + ") {
				headers = append(headers, row)
			}
		}
		want := "[dry-run] ConfigMap NS/c-config\n[dry-run] Deployment NS/c-sketchlog\n[dry-run] Service NS/c-sketchlog\n[dry-run] ConfigMap NS/c-scripts\n" +
			"[dry-run] PersistentVolumeClaim NS/data-c-sketchlog-0\n[dry-run] Deployment NS/c-store\n[dry-run] Service NS/c-store\n[dry-run] Status NS/c → Ready\n"
		if have := strings.Join(headers, ""); have != strings.ReplaceAll(want, "NS", r.Namespace) {
			t.Errorf("%s:\n%s", line, stdout)
		}
	}
	r.expectNoWrites()

	stdout, stderr := r.run(0, "", r.connected("--once --dry-run=false DRY_RUN=true"+here))
	r.expectText(stderr, "level=INFO", "cluster="+r.Namespace+"/c", "reason=Created")
	if stdout != "" || r.Find(deployment) == nil || elsewhere.Find(deployment) != nil {
		t.Errorf("want children in one namespace only, and no output: %s", stdout)
	}

	r.Apply("bad", "{resources: {limits: {gpu: 1}}}")
	r.Apply("good", "{}")
	_, stderr = r.run(1, "", r.connected("--once --log-level error"+here))
	if want := "error: SketchLogCluster " + r.Namespace + "/bad: spec.resources.limits.gpu: unknown resource"; !strings.HasPrefix(stderr, want) {
		t.Errorf("stderr: %s", stderr)
	}
	r.Get("deployment/good-sketchlog")
	r.run(1, "", r.connected("--once --dry-run"+here))
}

func TestADryRunThatKeepsRunning(t *testing.T) {
	r := newRig(t)
	r.converge("{}")
	r.proxy.take()
	r.spawn("--dry-run --leader-elect")
	r.awaitLog("/c → Ready", 1)
	r.Patch(configMap, "{data: {alpha: x}}")
	r.awaitLog("~ data.alpha: x → 0.01", 1)
	r.expectNoWrites()
}

func TestIntervalsLogsAndSignals(t *testing.T) {
	t.Parallel()
	for line, signal := range map[string]syscall.Signal{
		"RECONCILE_INTERVAL=0.05":                         syscall.SIGTERM,
		"RECONCILE_INTERVAL=1h --reconcile-interval=50ms": syscall.SIGINT,
	} {
		t.Run(line, func(t *testing.T) {
			r := newRig(t)
			process := r.spawn(line + " --log-level debug --log-format json --status-heartbeat 0 --workers 2")
			r.awaitLog(`"msg":"sweeping"`, 10)
			r.ready("{replicas: 0}")
			if status := process.Stop(signal); status != 0 {
				t.Errorf("exit status %d", status)
			}
			r.expectText(r.log.String(), `"cluster":"`+r.Namespace+`/c"`, `"reflector":`, `"msg":"stopped"`)
			for row := range strings.Lines(r.log.String()) {
				if !json.Valid([]byte(row)) || strings.Contains(row, operatorToken) {
					t.Errorf("in the log: %s", row)
				}
			}
		})
	}
}

func TestTheConnectionOrder(t *testing.T) {
	r := newRig(t)
	good, err := r.plane.WriteKubeconfig(r.Namespace, operatorToken)
	r.Must(err)
	stale, err := r.plane.WriteKubeconfig(r.Namespace+"-stale", "expired")
	r.Must(err)
	homeWith := func(kubeconfig string) string {
		home := t.TempDir()
		r.Must(os.Mkdir(filepath.Join(home, ".kube"), 0o700))
		r.Must(os.Symlink(kubeconfig, filepath.Join(home, ".kube", "config")))
		return " HOME=" + home
	}
	host, port, _ := net.SplitHostPort(strings.TrimPrefix(r.plane.URL, "https://"))
	inCluster := " KUBERNETES_SERVICE_HOST=" + host + " KUBERNETES_SERVICE_PORT_HTTPS=" + port + " --ca-file " + r.plane.CAFile
	token := " KUBE_TOKEN=" + operatorToken

	for _, test := range []struct {
		line   string
		status int
	}{
		{homeWith(good), 0},
		{inCluster + token, 0},
		{inCluster + homeWith(good), 1},
		{"KUBECONFIG=" + good + inCluster + homeWith(stale), 0},
		{"--kubeconfig " + good + " KUBECONFIG=" + stale, 0},
		{"--kubeconfig " + stale, 1},
		{"--kubeconfig " + stale + token, 0},
		{"KUBECONFIG=" + stale + ":" + good + " --context " + r.Namespace, 0},
		{"--kubeconfig " + good + " --api-server " + r.plane.URL + " --ca-file " + r.plane.CAFile, 1},
		{"--api-server " + r.plane.URL + token, 1},
	} {
		r.run(test.status, "", test.line+" --once -n "+r.Namespace)
	}
}

func TestDiffCommand(t *testing.T) {
	r := newRig(t)
	r.converge("{}")
	diff := r.connected("diff -f -")
	stdout, _ := r.run(0, r.Manifest("c", "{}"), diff)
	r.expectText(stdout, "Summary: 0 of 1 clusters would change")

	unplaced := strings.Replace(r.Manifest("c", "{maxStreams: 5}"), ", namespace: "+r.Namespace, "", 1)
	stdout, _ = r.run(1, unplaced, diff+" -n "+r.Namespace)
	if want := "objects: 0 created, 2 configured, 0 deleted; pod restarts: 1\n"; !strings.HasSuffix(stdout, want) || strings.Contains(stdout, "\x1b") {
		t.Error(stdout)
	}

	stdout, _ = r.run(1, r.Manifest("c", "{replicas: 0}"), diff+" -o json")
	var parsed struct{ Clusters []reconcile.Diff }
	r.Must(json.Unmarshal([]byte(stdout), &parsed))
	if change := parsed.Clusters[0].Objects[1].Changes[0]; change != (reconcile.Change{Path: "spec.replicas", From: 1.0, To: 0.0}) {
		t.Errorf("%+v", change)
	}

	_, stderr := r.run(2, r.Manifest("c", "{podTemplate: {spec: {dnsPolicy: x}}}"), diff)
	r.expectText(stderr, "error: stdin:1: Deployment")
	_, stderr = r.run(2, unplaced+"\n---\n"+strings.Replace(r.Manifest("c", "{}"), r.Namespace, "default", 1), diff)
	r.expectText(stderr, "default/c is given twice")
	r.run(2, "junk", diff)
	r.run(2, "", "diff --nonsense")
	r.run(2, r.Manifest("c", "{}"), "diff -f -")
}

func TestDiffColoursOnlyATerminal(t *testing.T) {
	r := newRig(t)
	for environment, want := range map[string]bool{"": true, "NO_COLOR=1": false} {
		terminal, tty, err := pty.Open()
		r.Must(err)
		command := r.command(r.connected("diff -f - " + environment))
		command.Stdin, command.Stdout = strings.NewReader(r.Manifest("c", "{}")), tty
		process, err := testbed.Spawn(command)
		r.Must(errors.Join(err, tty.Close()))
		output, _ := io.ReadAll(terminal) // ends with an error, once the other side is closed
		<-process.Done
		r.Must(terminal.Close())
		if !strings.Contains(string(output), "Summary") || strings.Contains(string(output), "\x1b[32m    +") != want {
			t.Errorf("%q: %q", environment, output)
		}
	}
}

func TestAnotherModuleCanEmbedTheOperator(t *testing.T) {
	r := newRig(t)
	folder := t.TempDir()
	module := strings.Replace(string(readFile(t, testbed.Path("go.mod"))), "module sketchlog.io/operator", "module example.com/embedder", 1)
	for name, text := range map[string]string{
		"go.mod": module + "require sketchlog.io/operator v0.0.0\nreplace sketchlog.io/operator => " + strconv.Quote(testbed.Path(".")),
		"go.sum": string(readFile(t, testbed.Path("go.sum"))),
		"main.go": `package main
			import ("context"; "sketchlog.io/operator/reconcile")
			func main() {
				config, _ := reconcile.ConfigFromEnv()
				operator, err := reconcile.New(config)
				if err == nil { err = operator.RunOnce(context.Background()) }
				if err != nil { panic(err) }
			}`,
	} {
		r.Must(os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	r.Apply("c", "{}")
	command := exec.Command("go", "run", ".")
	command.Dir = folder
	command.Env = append(os.Environ(), "KUBECONFIG="+r.Admin.Kubeconfig, "KUBE_TOKEN="+operatorToken, "OPERATOR_NAMESPACE="+r.Namespace, "DRY_RUN=")
	_, err := testbed.Run(command)
	r.Must(err)
	r.Get(deployment)
}
