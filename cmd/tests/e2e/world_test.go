//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"sketchlog.io/operator/cmd/internal/scene"
	"sketchlog.io/operator/cmd/internal/testbed"
)

// world is a scene with a client pod in it, so that requests pass through Services as a user's do.
// Its namespace enforces the restricted Pod Security level.
type world struct {
	*scene.Scene
	// token goes with each request.
	token   string
	clients chan client
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	return serialWorld(t)
}

// serialWorld is for tests that need the operator or the machine's processors to themselves.
func serialWorld(t testing.TB) *world {
	if err := install(); err != nil {
		t.Fatal(err)
	}
	w := &world{Scene: newScene(t)}
	w.startClients()
	return w
}

func newScene(t testing.TB) *scene.Scene {
	s := scene.New(t, admin)
	t.Cleanup(func() {
		if t.Failed() {
			state, _ := admin.Kubectl("", "-n", s.Namespace, "get", "slc,pods,pvc", "-o", "wide")
			warnings, _ := admin.Kubectl("", "-n", s.Namespace, "events", "--types=Warning")
			logs, _ := admin.Kubectl("", "-n", s.Namespace, "logs", "-l", "app.kubernetes.io/instance", "--all-containers", "--prefix", "--ignore-errors", "--tail", "10")
			t.Log(state, warnings, logs)
		}
		_, _ = admin.Kubectl("", "delete", "namespace", s.Namespace, "--wait=false")
	})
	return s
}

// step takes one step of a long test. Each builds on those before it, so a failure ends the test.
func (w *world) step(name string, take func()) {
	w.Helper()
	w.Log(time.Now().Format(time.TimeOnly), name)
	take()
	if w.Failed() {
		w.FailNow()
	}
}

func (w *world) spawn(command *exec.Cmd) {
	process, err := testbed.Spawn(command)
	w.Must(err)
	w.Cleanup(func() { process.Stop(syscall.SIGKILL) })
}

// example returns a file of crds/examples that uses our build of the image.
func (w *world) example(name string) string {
	text, err := os.ReadFile(testbed.Path("crds/examples/" + name))
	w.Must(err)
	return strings.NewReplacer(
		"sketchlog/sketchlog:latest", serverImage,
		"ghcr.io/sbalavignesh123/sketchlog:1.2.5", serverImage,
		"namespace: monitoring", "namespace: "+w.Namespace,
	).Replace(string(text))
}

// manual is the name of the manual's example.
const manual = "production"

// startManual applies the manual's example, and writes to some streams.
func (w *world) startManual() worldLedger {
	w.Helper()
	w.Kubectl(w.example("manual.yaml"), "apply", "-f", "-")
	return w.startLedger(manual, 150)
}

func (w *world) setSecret(name string, entries ...string) {
	args := []string{"create", "secret", "generic", name, "--dry-run=client", "-o", "yaml"}
	for _, entry := range entries {
		args = append(args, "--from-literal="+entry)
	}
	w.Kubectl(w.Kubectl("", args...), "apply", "-f", "-")
}

func (w *world) expectText(text string, wants ...string) {
	w.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			w.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

// command is a command line of the real binary, with the admin's credentials.
func (w *world) command(args ...string) *exec.Cmd {
	command := testbed.Command(testbed.Path(".build/sketchlog-operator"), append(args, "-n", w.Namespace)...)
	command.Env = append(command.Env, "KUBECONFIG="+admin.Kubeconfig)
	return command
}

// operator runs a command that must end with an exit status.
func (w *world) operator(wantStatus int, stdin string, args ...string) (stdout, stderr string) {
	w.Helper()
	var out, errs strings.Builder
	command := w.command(args...)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(stdin), &out, &errs
	if err := command.Run(); command.ProcessState.ExitCode() != wantStatus {
		w.Fatalf("%v: %v, want exit status %d\n%s%s", args, err, wantStatus, &out, &errs)
	}
	if strings.Contains(errs.String(), "level=ERROR") {
		w.Errorf("%v logs an error:\n%s", args, &errs)
	}
	return out.String(), errs.String()
}

// succeeds runs a command, and returns all that it prints.
func (w *world) succeeds(args ...string) string {
	w.Helper()
	stdout, stderr := w.operator(0, "", args...)
	return stdout + stderr
}

// refused runs a command that must fail, with a text in its error.
func (w *world) refused(want string, args ...string) {
	w.Helper()
	_, stderr := w.operator(1, "", args...)
	w.expectText(stderr, want)
}
