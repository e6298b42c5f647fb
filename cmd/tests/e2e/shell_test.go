//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"

	"sketchlog.io/operator/cmd/internal/testbed"
)

// shell is a user's terminal, with kubectl, our command and the makers' Python on its PATH.
type shell struct {
	*world
	env    []string
	folder string
}

// newShell has a kubeconfig of its own, whose namespace is not the world's.
func (w *world) newShell(variables ...string) *shell {
	kubectl, err := testbed.Tool("kubectl")
	w.Must(err)
	folder := w.TempDir()
	kubeconfig := filepath.Join(folder, "kubeconfig")
	w.Must(os.WriteFile(kubeconfig, []byte(w.Kubectl("", "config", "view", "--flatten")), 0o600))
	path := strings.Join([]string{testbed.Path(".build"), filepath.Dir(kubectl), os.Getenv("SKETCHLOG") + "/bin", os.Getenv("PATH")}, ":")
	return &shell{w, append([]string{"KUBECONFIG=" + kubeconfig, "HOME=" + folder, "PATH=" + path}, variables...), folder}
}

// write puts a file in the shell's folder.
func (s *shell) write(name, text string) {
	path := filepath.Join(s.folder, name)
	s.Must(os.MkdirAll(filepath.Dir(path), 0o700))
	s.Must(os.WriteFile(path, []byte(text), 0o600))
}

// run returns all that a script prints.
func (s *shell) run(wantStatus int, script string) string {
	s.Helper()
	command := testbed.Command("bash", "-ec", script)
	command.Env, command.Dir = s.env, s.folder
	output, err := command.CombinedOutput()
	s.Logf("$ %s\n%s", strings.TrimSpace(script), output)
	if command.ProcessState.ExitCode() != wantStatus {
		s.Fatalf("%v, want exit status %d", err, wantStatus)
	}
	return string(output)
}

// runCommandIn runs the command with which a status message ends.
func (w *world) runCommandIn(message string) {
	w.Helper()
	_, args, found := strings.Cut(message, "kubectl ")
	if !found {
		w.Fatalf("there is no command in %q", message)
	}
	w.newShell().run(0, "kubectl "+args)
}
