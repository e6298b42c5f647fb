// Package integration tests the operator from outside, on a real kube-apiserver with the real
// controllers, under the shipped RBAC. Run it with `make test`.
package integration

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/cmd/internal/testbed"
)

// What the tests share. Those that break the control plane start one of their own.
var (
	plane         *testbed.Plane
	operatorToken string
	binary        string
	whySkipped    string
)

var patience = flag.Duration("patience", testbed.Patience, "how long a test waits for anything")

func TestMain(m *testing.M) {
	flag.Parse()
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	if err := testbed.CheckTools(); err != nil && os.Getenv(testbed.ToolsVariable) != "" {
		return err
	} else if err != nil {
		whySkipped = "skipped the control-plane tests: they need etcd, kube-apiserver, kube-controller-manager and kubectl, which `make test` fetches"
		fmt.Println(whySkipped)
		// go test hides what a passing package prints.
		if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
			fmt.Fprintln(terminal, whySkipped)
		}
		m.Run()
		return nil
	}

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var err error
	plane, err = testbed.Start(ctx)
	defer plane.Stop()
	if err != nil {
		return err
	}
	if operatorToken, err = plane.Install(ctx); err != nil {
		return err
	}
	if err := plane.InstallCRDs(testbed.HTTPRouteCRD, testbed.ServiceMonitorCRD); err != nil {
		return err
	}
	if err := plane.StartControllers(ctx); err != nil {
		return err
	}
	binary = filepath.Join(plane.Dir, "sketchlog-operator")
	if _, err := testbed.Run(exec.Command("go", "build", "-o", binary, testbed.Path("cmd/sketchlog-operator"))); err != nil {
		return err
	}

	if !given("test.parallel") {
		_ = flag.Set("test.parallel", "6") // the tests mostly wait
	}
	if m.Run() != 0 || given("test.run") || given("test.skip") || given("test.list") {
		return nil // the test runner has the exit status
	}
	return checkEveryRightWasUsed(ctx)
}

func given(name string) (found bool) {
	flag.Visit(func(f *flag.Flag) { found = found || f.Name == name })
	return found
}

// checkEveryRightWasUsed holds the shipped roles against the API server's log of the whole suite.
func checkEveryRightWasUsed(ctx context.Context) error {
	requests, err := plane.Audit().Next()
	if err != nil {
		return err
	}
	// The log cannot show this one; TestAMissingRightIsNamed does.
	used := map[string]bool{"update sketchlogclusters/finalizers": true}
	for _, request := range requests {
		if request.Agent == "sketchlog-operator" {
			used[request.Verb+" "+request.Resource] = true
			used["create "+request.Resource] = used["create "+request.Resource] || request.Code == 201
		}
	}
	clusterRole, err := plane.Clientset.RbacV1().ClusterRoles().Get(ctx, "sketchlog-operator", metav1.GetOptions{})
	if err != nil {
		return err
	}
	role, err := plane.Clientset.RbacV1().Roles("sketchlog-system").Get(ctx, "sketchlog-operator-leader-election", metav1.GetOptions{})
	if err != nil {
		return err
	}
	var unused []string
	for _, rule := range slices.Concat(clusterRole.Rules, role.Rules) {
		for _, resource := range rule.Resources {
			for _, verb := range rule.Verbs {
				if !used[verb+" "+resource] {
					unused = append(unused, verb+" "+resource)
				}
			}
		}
	}
	if len(unused) > 0 {
		return fmt.Errorf("FAIL: rbac.yaml grants rights that the operator never used: %q", unused)
	}
	return nil
}
