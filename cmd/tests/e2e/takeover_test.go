//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sketchlog.io/operator/cmd/internal/scene"
	"sketchlog.io/operator/cmd/internal/testbed"
	"sketchlog.io/operator/crds"
)

const runPythonOperator = `
import os, sys
from sketchlog.k8s_operator import OperatorConfig, SketchLogOperator
SketchLogOperator(OperatorConfig(api_server=sys.argv[1], ca_cert_path=sys.argv[2], namespace=sys.argv[3], token=os.environ["TOKEN"])).run_once()
`

// Not parallel, since it removes our operator for a while.
func TestTakeoverFromTheRealPythonOperator(t *testing.T) {
	s := newScene(t)
	_, err := admin.Kubectl("", "delete", "--ignore-not-found", "--cascade=foreground", "-f", testbed.Path("crds/deployment.yaml"))
	s.Must(err)
	s.Kubectl("", "apply", "-f", testbed.Path("crds/crd.yaml"))
	s.Must(admin.AwaitCRD(t.Context()))
	s.Apply("old", `{`+image+`, serviceType: NodePort}`)
	// What the Python operator's pods need.
	s.Kubectl("", "label", "namespace", s.Namespace, "--overwrite", "pod-security.kubernetes.io/enforce=baseline")
	s.Kubectl("", "create", "serviceaccount", "old-sa")

	s.Kubectl("", "create", "serviceaccount", "python")
	s.Kubectl("", "create", "rolebinding", "python", "--clusterrole", "cluster-admin", "--serviceaccount", s.Namespace+":python")
	token, err := admin.Token(s.Namespace, "python")
	s.Must(err)
	caFile := filepath.Join(t.TempDir(), "ca.crt")
	s.Must(os.WriteFile(caFile, admin.Config.CAData, 0o600))
	python := testbed.Command(filepath.Join(os.Getenv("SKETCHLOG"), "bin/python"), "-c", runPythonOperator, admin.Config.Host, caFile, s.Namespace)
	python.Env = append(python.Env, "TOKEN="+token)
	_, err = testbed.Run(python)
	s.Must(err)
	s.Expect("deployment/old-sketchlog", ".spec.template.spec.serviceAccountName", "old-sa")
	// It probes port 8080, and the makers' image listens on 8000.
	s.Patch("deployment/old-sketchlog", `[{op: add, path: /spec/template/spec/containers/0/command,
		value: [uvicorn, "sketchlog.server:app", --host, 0.0.0.0, --port, "8080"]}]`)
	s.Kubectl("", "rollout", "status", "deployment/old-sketchlog", "--timeout=4m")
	w := &world{Scene: s, token: "letmein"}
	w.startClients()
	w.awaitRoute("old")
	w.post(service("old"), "s", 2)

	identity := func() (facts []string) {
		for _, id := range []string{"configmap/old-config", "deployment/old-sketchlog", "service/old-sketchlog"} {
			for _, path := range []string{".metadata.uid", ".spec.clusterIP", `.spec.ports[?(@.name=="http")].nodePort`, `.spec.ports[?(@.name=="grpc")].nodePort`} {
				facts = append(facts, scene.Field(s.Get(id), path))
			}
		}
		return facts
	}
	before := strings.Join(identity(), " ")

	s.Must(installOperator())
	w.step("it waits while the old servers have streams", func() {
		w.Await("old", crds.PhasePending, "WouldLoseData", "set spec.keepData to false")
		w.expectTotal(service("old"), "s", 2)
	})
	w.step("with keepData: false it adopts the objects", func() {
		w.setSecret("old-token", "token="+w.token)
		preview, _ := w.operator(1, w.Manifest("old", `{`+image+`, serviceType: NodePort, keepData: false}`), "diff", "-f", "-")
		w.expectText(preview, "serviceAccountName: old-sa → default", "ports[http].containerPort: 8080 → 8000", "adopted in place")
		w.Patch("slc/old", `{spec: {keepData: false}}`)
		w.awaitServers("old", 1)
		if after := strings.Join(identity(), " "); after != before {
			t.Errorf("UIDs, address and node ports were %s, and are %s", before, after)
		}
		w.Expect("deployment/old-sketchlog", ".spec.template.spec.containers[0].readinessProbe.initialDelaySeconds", "")
		// The old pod stops at once, perhaps before kube-proxy has dropped it. One good answer could be luck.
		for range 20 {
			w.awaitRoute("old")
		}
		w.startLedger("old", 30).check()
	})
}
