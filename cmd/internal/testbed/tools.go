// Package testbed runs a throwaway Kubernetes control plane on loopback, for the tests, the demo
// and the benchmark. It never reads the user's kubeconfig.
package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// ToolsVariable lists, as PATH does, the folders into which make has fetched the programs.
const ToolsVariable = "SKETCHLOG_TOOLS"

// Tool finds a program in $KUBEBUILDER_ASSETS, or else among those that make has fetched.
func Tool(name string) (string, error) {
	for _, folder := range append([]string{os.Getenv("KUBEBUILDER_ASSETS")}, filepath.SplitList(os.Getenv(ToolsVariable))...) {
		if path, err := exec.LookPath(filepath.Join(folder, name)); err == nil && folder != "" {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is in neither $KUBEBUILDER_ASSETS nor $%s", name, ToolsVariable)
}

// CheckTools names the programs that a control plane would miss.
func CheckTools() error {
	var errs []error
	for _, name := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kubectl"} {
		_, err := Tool(name)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// Path returns the absolute path of a file of the checkout that we are run in.
func Path(relative string) string {
	folder, _ := os.Getwd()
	for folder != filepath.Dir(folder) {
		if _, err := os.Stat(filepath.Join(folder, "go.mod")); err == nil {
			break
		}
		folder = filepath.Dir(folder)
	}
	return filepath.Join(folder, relative)
}

// Command is exec.Command for a child that must not outlive us, nor find the user's cluster.
func Command(path string, args ...string) *exec.Cmd {
	command := exec.Command(path, args...)
	command.SysProcAttr = childAttributes()
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=/nonexistent"}
	return command
}

// Process is a program that runs in the background.
type Process struct {
	*exec.Cmd
	// Done is closed when the program has ended.
	Done chan struct{}
}

// Spawn starts a command.
func Spawn(command *exec.Cmd) (*Process, error) {
	if err := command.Start(); err != nil {
		return nil, err
	}
	process := &Process{Cmd: command, Done: make(chan struct{})}
	go func() {
		_ = command.Wait() // ProcessState has the outcome
		close(process.Done)
	}()
	return process, nil
}

// Stop sends a signal and returns the exit status.
func (p *Process) Stop(signal syscall.Signal) int {
	_ = p.Process.Signal(signal) // it may have ended already
	<-p.Done
	return p.ProcessState.ExitCode()
}

// Run returns a command's output; if it fails, the error has its stderr.
func Run(command *exec.Cmd) (string, error) {
	var stderr strings.Builder
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", filepath.Base(command.Path), err, strings.TrimSpace(stderr.String()))
	}
	return string(output), err
}

// Patience is how long a test waits for anything. Only a failing test waits this long, even on a very
// busy machine.
const Patience = 4 * time.Minute

// Await polls until check returns nil. If time runs out, it returns check's last error.
func Await(ctx context.Context, timeout time.Duration, check func() error) error {
	return AwaitEvery(ctx, 200*time.Millisecond, timeout, check)
}

// AwaitEvery is Await for a costly check: its pauses grow to interval.
func AwaitEvery(ctx context.Context, interval, timeout time.Duration, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for pause := interval / 40; ; pause = min(2*pause, interval) {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting: %w", err)
		case <-time.After(pause):
		}
	}
}
