package integration

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sketchlog.io/operator/cmd/tools/internal/testbed"
	"sketchlog.io/operator/crds"
)

func TestTheStatusCommand(t *testing.T) {
	r := newRig(t)
	stop := r.start()
	r.ready("{replicas: 2, " + mesh + ", " + volume + "}")
	r.ready("{replicas: 1, " + mesh + ", " + volume + ", disruptionBudget: {}}")
	r.Apply("bad", `{image: "x:missing"}`)
	r.Await("bad", crds.PhaseError, "ImagePullFailed")
	screen := func(user *rig, wantStatus int, line string) string {
		stdout, stderr := r.run(wantStatus, "", user.connected("status "+line+" -n "+r.Namespace))
		return regexp.MustCompile(" +").ReplaceAllString(stdout+stderr, " ")
	}

	reader := r.asReader()
	t.Log(screen(reader, 0, ""))
	one := screen(reader, 0, "c")
	r.expectText(one, "/c: Ready (Available)", "StatefulSet/c-sketchlog present: 1 of 1 ready", "PodDisruptionBudget/c-sketchlog present", "\n c-sketchlog-0 yes Running",
		"data-c-sketchlog-0 Pending 1Gi - c-sketchlog-0", "data-c-sketchlog-1 Pending 1Gi - -", "Warning: spec.storage: no pod mounts")
	if strings.Contains(one, "bad") || strings.Contains(one, "Cure") {
		t.Error(one)
	}
	r.expectText(screen(reader, 0, ""), "/c: Ready", "/bad: Error (ImagePullFailed)", "Cure: Mend image", " no ImagePullBackOff")
	r.expectText(screen(reader, 1, "none"), `no SketchLogCluster named "none"`)
	r.expectText(r.Kubectl("", "get", "slc", "-o", "wide"), "REASON", "ImagePullFailed")

	var all struct {
		Clusters []struct{ Namespace, Cure string }
	}
	r.Must(json.Unmarshal([]byte(screen(r, 0, "bad -A -o json")), &all))
	if !strings.Contains(all.Clusters[0].Namespace, "test-") || all.Clusters[0].Cure == "" {
		t.Errorf("%+v", all)
	}

	// With no operator, an old Ready does not count. The view role does not cover ServiceMonitors.
	stop()
	r.Apply("c", "{monitoring: {}}")
	r.expectText(screen(reader, 1, "c"), "Pending (NotObserved)", "Deployment/c-sketchlog missing", "StatefulSet/c-sketchlog unwanted", "PodDisruptionBudget/c-sketchlog unwanted",
		"ServiceMonitor/c-sketchlog unknown", "error: cannot show servicemonitors")
}

func TestTheBinaryIsAKubectlPlugin(t *testing.T) {
	r := newRig(t)
	r.Apply("c", "{}")
	folder := t.TempDir()
	r.Must(os.Symlink(binary, filepath.Join(folder, "kubectl-sketchlog")))
	kubectl, err := testbed.Tool("kubectl")
	r.Must(err)
	command := testbed.Command(kubectl, "sketchlog", "status", "-n", r.Namespace)
	command.Env = append(command.Env, "PATH="+folder, "KUBECONFIG="+r.Admin.Kubeconfig)
	output, err := testbed.Run(command)
	r.Must(err)
	r.expectText(output, "/c: Pending (NotObserved)")
}
