package testbed

import "path/filepath"

// Helm runs the real program and returns its stdout.
func (a Admin) Helm(args ...string) (string, error) {
	path, err := Tool("helm")
	if err != nil {
		return "", err
	}
	command := Command(path, args...)
	command.Env = append(command.Env, "KUBECONFIG="+a.Kubeconfig, "HOME="+filepath.Join(filepath.Dir(a.Kubeconfig), "helm-home"))
	return Run(command)
}
