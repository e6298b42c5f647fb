package integration

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"sketchlog.io/operator/cmd/internal/testbed"
	"sketchlog.io/operator/crds"
)

func TestTheStatusCommand(t *testing.T) {
	r := newRig(t)
	stop := r.start()
	r.ready("{sharding: {}, disruptionBudget: {}}")
	r.Apply("bad", `{image: "x:missing"}`)
	r.Await("bad", crds.PhaseError, "ImagePullFailed")
	screen := func(user *rig, wantStatus int, line string) string {
		stdout, stderr := r.run(wantStatus, "", user.connected("status "+line+" -n "+r.Namespace))
		return regexp.MustCompile(" +").ReplaceAllString(stdout+stderr, " ")
	}

	reader := r.asReader()
	t.Log(screen(reader, 0, ""))
	one := screen(reader, 0, "c")
	r.expectText(one, "/c: Ready (Available)", "Deployment/c-sketchlog present: 1 of 1 ready", "Deployment/c-store present: 1 of 1 ready", "PodDisruptionBudget/c-sketchlog present",
		"\n "+r.anyPod()+" yes Running", "\n "+r.storePod()+" yes Running", claimName+" Bound 1Gi", "Warning: spec.sharding")
	if strings.Contains(one, "bad") || strings.Contains(one, "Cure") {
		t.Error(one)
	}
	r.expectText(screen(reader, 0, ""), "/c: Ready", "/bad: Error (ImagePullFailed)", "Cure: Mend image", " no ImagePullBackOff")
	r.expectText(screen(reader, 1, "none"), `no SketchLogCluster named "none"`)
	r.expectText(r.Kubectl("", "get", "slc", "-o", "wide"), "REASON", "ImagePullFailed")

	// Other tests have clusters too, so this one has a name of its own.
	r.Apply(r.Namespace, `{image: "x:missing"}`)
	r.Await(r.Namespace, crds.PhaseError, "ImagePullFailed")
	var all struct {
		Clusters []struct{ Namespace, Cure string }
	}
	stdout, _ := r.run(0, "", r.connected("status -A -o json "+r.Namespace))
	if r.Must(json.Unmarshal([]byte(stdout), &all)); len(all.Clusters) != 1 || all.Clusters[0].Namespace != r.Namespace || all.Clusters[0].Cure == "" {
		t.Errorf("%+v", all)
	}

	// With no operator, an old Ready does not count. The view role does not cover ServiceMonitors.
	stop()
	r.Apply("c", "{monitoring: {}, networkPolicy: {}}")
	r.expectText(screen(reader, 1, "c"), "Pending (NotObserved)", "NetworkPolicy/c-sketchlog missing", "PodDisruptionBudget/c-sketchlog unwanted",
		"ServiceMonitor/c-sketchlog unknown", "error: cannot show servicemonitors")
}

func TestTheBinaryIsAKubectlPlugin(t *testing.T) {
	r := newRig(t)
	r.Apply("c", "{}")
	r.Apply("other", "{}")
	r.asReader()
	folder := t.TempDir()
	for _, name := range []string{"kubectl-sketchlog", "kubectl_complete-sketchlog"} {
		r.Must(os.Symlink(binary, filepath.Join(folder, name)))
	}
	kubectl, err := testbed.Tool("kubectl")
	r.Must(err)
	for line, want := range map[string]string{
		"sketchlog status -n NS c":                                       "/c: Pending (NotObserved)",
		"sketchlog status -n NS c --as system:serviceaccount:NS:view":    "/c: Pending (NotObserved)",
		"sketchlog status -n NS c --as nobody":                           `User "nobody" cannot list`,
		"sketchlog status -n NS c --as nobody --as-group system:masters": "/c: Pending (NotObserved)",
		"sketchlog status --as-group system:masters":                     "need --as",
		"__complete sketchlog status -n NS o":                            "other\n:4\n",
		"__complete sketchlog backup -n NS c":                            "c\n:4\n",
		"__complete sketchlog res":                                       "restore\t",
	} {
		command := testbed.Command(kubectl, strings.Fields(strings.ReplaceAll(line, "NS", r.Namespace))...)
		command.Env = append(command.Env, "PATH="+folder, "KUBECONFIG="+r.Admin.Kubeconfig)
		output, _ := command.CombinedOutput() // some are meant to fail
		r.expectText(string(output), want)
	}
}

func TestAnInterruptEndsARestoreThatWaitsOnAPipe(t *testing.T) {
	r := newRig(t)
	command := r.command(r.connected("restore c -f -"))
	stdin, err := command.StdinPipe()
	r.Must(err)
	command.Stderr = r.log
	process, err := testbed.Spawn(command)
	r.Must(err)
	defer process.Stop(syscall.SIGKILL)
	// This is more than a pipe holds, so the command is reading by the time that it is written.
	_, err = stdin.Write(bytes.Repeat([]byte(" "), 1<<20))
	r.Must(err)
	r.Must(process.Process.Signal(os.Interrupt))
	r.awaitLog("interrupted", 1)
}
