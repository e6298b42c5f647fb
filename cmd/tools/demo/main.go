// Command demo shows the operator at work on a throwaway control plane, and then real servers. Run it with `make demo`.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"sketchlog.io/operator/cmd/internal/testbed"
)

func main() {
	binary := flag.String("operator", "", "the operator's binary")
	python := flag.String("python", "", "a Python that has the sketchlog package")
	keep := flag.Bool("keep", false, "stay up afterwards, until Ctrl-C")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, *binary, *python, *keep)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, binary, python string, keep bool) error {
	fmt.Println("Starting etcd, kube-apiserver and kube-controller-manager on loopback.")
	fmt.Println("There is no kubelet: a stand-in binds claims and reports pods as ready. The last step runs real servers.")
	plane, err := testbed.Start(ctx)
	defer plane.Stop()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	token, err := plane.Install(ctx)
	if err != nil {
		return err
	}
	if err := plane.StartControllers(ctx); err != nil {
		return err
	}
	kubeconfig, err := plane.WriteKubeconfig("operator", token)
	if err != nil {
		return err
	}

	fmt.Println("Installed the CRD and RBAC. The operator runs as its service account.")
	logPath := filepath.Join(plane.Dir, "operator.log")
	log, err := os.Create(logPath)
	if err != nil {
		return err
	}
	defer log.Close()
	command := testbed.Command(binary, "--kubeconfig", kubeconfig)
	command.Stderr = log
	operator, err := testbed.Spawn(command)
	if err != nil {
		return err
	}
	defer operator.Stop(syscall.SIGTERM)

	show := &show{ctx: ctx, plane: plane, binary: binary, kubeconfig: kubeconfig}
	show.tour()
	show.realServers(python)
	if show.err != nil {
		logged, _ := os.ReadFile(logPath)
		return fmt.Errorf("%w\nThe operator's log:\n%s", show.err, logged)
	}
	if keep {
		kubectl, _ := testbed.Tool("kubectl")
		fmt.Printf("\nStill running. In another terminal:\n\n  export KUBECONFIG=%s PATH=%s:%s:$PATH\n"+
			"  kubectl apply -f crds/examples/manual.yaml\n  tail -f %s\n\nCtrl-C stops everything.\n",
			plane.Kubeconfig, filepath.Dir(kubectl), filepath.Dir(binary), logPath)
		<-ctx.Done()
	}
	fmt.Println("\nDone. Stopping everything.")
	return nil
}
