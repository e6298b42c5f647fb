//go:build e2e

// Package e2e runs real SketchLog servers under the operator, on a cluster with a node.
// Run it with `make e2e`.
package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"sketchlog.io/operator/cmd/tools/internal/scene"
	"sketchlog.io/operator/cmd/tools/internal/testbed"
)

const imageA, imageB, routerImage, litestreamImage = "sketchlog-server:a", "sketchlog-server:b", "sketchlog-router:local", "litestream:local"

var admin testbed.Admin

var fetch = flag.Bool("fetch", false, "download what the tests need, and run none")

func TestMain(m *testing.M) {
	if flag.Parse(); *fetch {
		for _, source := range []testbed.CRDSource{testbed.ServiceMonitorCRD, testbed.HTTPRouteCRD} {
			if _, err := source.Fetch(); err != nil {
				log.Fatal(err)
			}
		}
		return
	}
	kubeconfig := os.Getenv("E2E_KUBECONFIG")
	if kubeconfig == "" {
		log.Fatal("E2E_KUBECONFIG is not set; run make e2e")
	}
	var err error
	if admin, err = testbed.Connect(kubeconfig); err != nil {
		log.Fatal(err)
	}
	status := m.Run()
	if status != 0 {
		logs, _ := admin.Kubectl("", "-n", "sketchlog-system", "logs", "-l", "app.kubernetes.io/name=sketchlog-operator", "--tail", "100")
		fmt.Print(logs)
	}
	os.Exit(status)
}

var install = sync.OnceValue(installOperator)

// installOperator takes the README's steps.
func installOperator() error {
	if err := admin.InstallCRDs(testbed.ServiceMonitorCRD); err != nil { // for the production example
		return err
	}
	if _, err := admin.Kubectl("", "apply", "-k", testbed.Path("crds")); err != nil {
		return err
	}
	if _, err := admin.Kubectl("", "-n", "sketchlog-system", "rollout", "status", "deployment/sketchlog-operator", "--timeout", "3m"); err != nil {
		return err
	}
	return admin.AwaitCRD(context.Background())
}

func newScene(t testing.TB) *scene.Scene {
	s := scene.New(t, admin)
	t.Cleanup(func() {
		if t.Failed() {
			state, _ := admin.Kubectl("", "-n", s.Namespace, "get", "slc,pods", "-o", "wide")
			warnings, _ := admin.Kubectl("", "-n", s.Namespace, "events", "--types=Warning")
			t.Log(state, warnings)
		}
		_, _ = admin.Kubectl("", "delete", "namespace", s.Namespace, "--wait=false")
	})
	return s
}

// longTrial marks a test that takes over a minute, and for which CI has no time.
func longTrial(t *testing.T) {
	if testing.Short() {
		t.Skip("a long trial, which make e2e runs")
	}
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	return serialWorld(t)
}

// serialWorld is for tests that need the machine's processors to themselves.
func serialWorld(t testing.TB) *world {
	if err := install(); err != nil {
		t.Fatal(err)
	}
	return withClient(newScene(t))
}

// command is a command line of the real binary, with the admin's credentials.
func (w *world) command(args ...string) *exec.Cmd {
	command := testbed.Command(testbed.Path(".build/sketchlog-operator"), append(args, "-n", w.Namespace)...)
	command.Env = append(command.Env, "KUBECONFIG="+admin.Kubeconfig)
	return command
}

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

func (w *world) post(origin, stream string, events int) {
	w.Helper()
	body := `{"latencies": [1` + strings.Repeat(", 1", events-1) + `]}`
	if reply := w.call(origin+"/v1/streams/"+stream+"/events", body); reply.Status != 202 {
		w.Fatalf("posting to %s: %v", origin, reply)
	}
}

// awaitTotal waits until all the origins count this many events in a stream, in one round of asking.
func (w *world) awaitTotal(stream string, want int, origins ...string) {
	w.Helper()
	w.Eventually(func() (err error) {
		for _, origin := range origins {
			var metrics struct {
				Total int `json:"total_events"`
			}
			reply := w.call(origin+"/v1/streams/"+stream+"/metrics", "")
			if json.Unmarshal([]byte(reply.Body), &metrics) != nil || metrics.Total != want {
				err = fmt.Errorf("%s: want %d events, have %v", origin, want, reply)
			}
			if metrics.Total > want {
				w.Fatalf("%s counts %d events, but only %d were sent", origin, metrics.Total, want)
			}
		}
		return err
	})
}

// example returns a file of crds/examples that uses our builds of the images.
func (w *world) example(name string) string {
	text, err := os.ReadFile(testbed.Path("crds/examples/" + name))
	w.Must(err)
	return strings.NewReplacer("sketchlog/sketchlog:latest", imageA, "ghcr.io/sbalavignesh123/sketchlog:1.2.5", imageA,
		"sharding: {rebalance: true}", rebalance, "namespace: monitoring", "namespace: "+w.Namespace).Replace(string(text))
}
