package testbed

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// CRDSource is where another project publishes a CRD: a Go module, and a file or folder in it.
type CRDSource struct{ module, path string }

// The CRDs of the optional kinds.
var (
	ServiceMonitorCRD = CRDSource{prometheusOperator, "example/prometheus-operator-crd/monitoring.coreos.com_servicemonitors.yaml"}
	PrometheusRuleCRD = CRDSource{prometheusOperator, "example/prometheus-operator-crd/monitoring.coreos.com_prometheusrules.yaml"}
	HTTPRouteCRD      = CRDSource{gatewayAPI, "config/crd/standard/gateway.networking.k8s.io_httproutes.yaml"}
	GatewayAPICRDs    = CRDSource{gatewayAPI, "config/crd/standard"}
)

const (
	prometheusOperator = "github.com/prometheus-operator/prometheus-operator@v0.94.0"
	gatewayAPI         = "sigs.k8s.io/gateway-api@v1.6.3"
)

// Fetch downloads the module, unless Go's cache has it, and returns the path of the CRD.
func (s CRDSource) Fetch() (string, error) {
	download := exec.Command("go", "mod", "download", "-json", s.module)
	download.Dir = os.TempDir() // outside our module, whose go.sum must not change
	output, err := download.Output()
	if err != nil {
		return "", fmt.Errorf("go mod download %s: %w: %s", s.module, err, output)
	}
	var module struct{ Dir string }
	err = json.Unmarshal(output, &module)
	return filepath.Join(module.Dir, s.path), err
}

// InstallCRDs returns once the CRDs, each a single file, are served.
func (a Admin) InstallCRDs(sources ...CRDSource) error {
	for _, source := range sources {
		path, err := source.Fetch()
		if err != nil {
			return err
		}
		if _, err := a.Kubectl("", "apply", "--server-side", "-f", path); err != nil {
			return err
		}
		// kubectl wait fails while a new CRD has no conditions yet.
		if err := Await(context.Background(), Patience, func() error {
			_, err := a.Kubectl("", "wait", "--for=condition=Established", "-f", path)
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}
