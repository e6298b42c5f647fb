//go:build e2e

// Package e2e runs real SketchLog servers under the operator, on a cluster with a node.
// Run it with `make e2e`.
package e2e

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"sync"
	"testing"

	"sketchlog.io/operator/cmd/internal/testbed"
)

// The images that ./run builds.
const (
	serverImage     = "sketchlog-server:local"
	litestreamImage = "litestream:local"
	// otherImage is serverImage by another name, for a change of image.
	otherImage = "docker.io/library/" + serverImage
)

// image is the field of a spec.
const image = `image: "` + serverImage + `"`

var admin testbed.Admin

var fetch = flag.Bool("fetch", false, "download what the tests need, and run none")

func TestMain(m *testing.M) {
	flag.Parse()
	if *fetch {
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

// removeOperator leaves its roles and the CRD.
func removeOperator() error {
	_, err := admin.Kubectl("", "delete", "--ignore-not-found", "--cascade=foreground", "-f", testbed.Path("crds/deployment.yaml"))
	return err
}

// longTrial marks a test for which CI has no time.
func longTrial(t *testing.T) {
	if testing.Short() {
		t.Skip("a long trial, which make e2e runs")
	}
}

// needsOwnNode marks a test that cannot run on the cluster of E2E_KUBECONFIG.
func needsOwnNode(t testing.TB, why string) {
	if os.Getenv("E2E_LOAD") != "" {
		t.Skip("needs a node of our own: " + why)
	}
}
