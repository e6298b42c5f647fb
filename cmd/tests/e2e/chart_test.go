//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"sketchlog.io/operator/cmd/internal/testbed"
)

// Not parallel, since it replaces the operator for a while.
func TestHelmTakesOverUpgradesUninstallsAndInstalls(t *testing.T) {
	w := serialWorld(t)
	system := *w.Scene
	system.Namespace = "sketchlog-system"
	helm := func(args ...string) {
		t.Helper()
		_, err := admin.Helm(append(args, "--namespace", system.Namespace, "--wait", "--timeout", "3m")...)
		w.Must(err)
	}
	t.Cleanup(func() {
		helm("uninstall", "sketchlog-operator", "--ignore-not-found")
		w.Must(installOperator())
	})
	const crd, operator = "crd/sketchlogclusters.sketchlog.io", "deployment/sketchlog-operator"
	shortNames := func() string { return w.Kubectl("", "get", crd, "-o", "jsonpath={.spec.names.shortNames[*]}") }

	w.Apply("c", `{`+image+`}`)
	l := w.startLedger("c", 10)
	pods := func() []string { return ids(w.List("pod", "app.kubernetes.io/instance=c")) }
	before, template := pods(), system.Get(operator).Object["spec"]

	t.Log("taking over the plain manifests")
	chart := testbed.Path("crds/chart")
	helm("install", "sketchlog-operator", chart, "--take-ownership", "--server-side=false")
	system.Expect(operator, `.metadata.labels.app\.kubernetes\.io/managed-by`, "Helm")
	if diff := cmp.Diff(template, system.Get(operator).Object["spec"]); diff != "" {
		t.Errorf("the take-over changed the operator's Deployment:\n%s", diff)
	}

	t.Log("upgrading to a chart with another CRD")
	newer := t.TempDir()
	w.Must(os.CopyFS(newer, os.DirFS(chart)))
	text, err := os.ReadFile(filepath.Join(newer, "files/crd.yaml"))
	w.Must(err)
	w.Must(os.WriteFile(filepath.Join(newer, "files/crd.yaml"), []byte(strings.Replace(string(text), "shortNames: [slc]", "shortNames: [slc, newer]", 1)), 0o600))
	helm("upgrade", "sketchlog-operator", newer, "--set", "replicas=1,flags.logFormat=json")
	if have := shortNames(); have != "slc newer" {
		t.Errorf("after the upgrade, the CRD's short names are %q", have)
	}
	w.Eventually(func() error {
		reply := w.get("http://sketchlog-operator.sketchlog-system:8080/metrics")
		operators := len(system.List("pod", ""))
		if operators != 1 || !strings.Contains(reply.Body, "sketchlog_operator_leader 1") {
			return fmt.Errorf("want one pod that leads, have %d and %v", operators, reply)
		}
		return nil
	})
	helm("rollback", "sketchlog-operator")
	if have := shortNames(); have != "slc" {
		t.Errorf("after the rollback, the CRD's short names are %q", have)
	}

	t.Log("uninstalling")
	helm("uninstall", "sketchlog-operator", "--cascade", "foreground")
	system.AwaitGone(operator)
	if deleted := w.Kubectl("", "get", crd, "-o", "jsonpath={.metadata.deletionTimestamp}"); deleted != "" {
		t.Fatal("the CRD is being deleted")
	}
	l.Check(service("c"))

	t.Log("installing for one namespace")
	helm("install", "sketchlog-operator", chart, "--set", "replicas=1,watchNamespace="+w.Namespace)
	w.Kubectl("", "delete", "configmap", "c-config")
	w.AwaitField("configmap/c-config", ".metadata.name", "c-config")
	l.Check(service("c"))
	if diff := cmp.Diff(before, pods()); diff != "" {
		t.Errorf("pods were replaced:\n%s", diff)
	}
}
