package testbed

import (
	"context"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"sketchlog.io/operator/crds"
)

// Clusters is our resource, for the dynamic client.
var Clusters = schema.GroupVersionResource{Group: crds.Group, Version: crds.Version, Resource: crds.Resource}

// Admin is one user's ways of reaching a cluster.
type Admin struct {
	Kubeconfig string
	Config     *rest.Config
	Clientset  kubernetes.Interface
	Dynamic    dynamic.Interface
}

// Connect reads the given kubeconfig and no other.
func Connect(kubeconfig string) (a Admin, err error) {
	a.Kubeconfig = kubeconfig
	if a.Config, err = clientcmd.BuildConfigFromFlags("", kubeconfig); err != nil {
		return a, err
	}
	a.Config.QPS, a.Config.UserAgent, a.Config.WarningHandler = -1, "testbed", rest.NoWarnings{}
	if a.Clientset, err = kubernetes.NewForConfig(a.Config); err != nil {
		return a, err
	}
	a.Dynamic, err = dynamic.NewForConfig(a.Config)
	return a, err
}

// Kubectl runs the real program and returns its stdout.
func (a Admin) Kubectl(stdin string, args ...string) (string, error) {
	path, err := Tool("kubectl")
	if err != nil {
		return "", err
	}
	command := Command(path, args...)
	command.Env = append(command.Env, "KUBECONFIG="+a.Kubeconfig, "KUBECACHEDIR="+filepath.Join(filepath.Dir(a.Kubeconfig), "kubectl-cache"))
	if strings.HasPrefix(stdin, "{") {
		stdin = "---\n" + stdin // kubectl 1.30 would take YAML's flow style for JSON
	}
	command.Stdin = strings.NewReader(stdin)
	return Run(command)
}

// Token returns a token of a service account.
func (a Admin) Token(namespace, account string) (string, error) {
	token, err := a.Kubectl("", "create", "token", "-n", namespace, account, "--duration", "24h")
	return strings.TrimSpace(token), err
}

// AwaitCRD returns once SketchLogClusters are served.
func (a Admin) AwaitCRD(ctx context.Context) error {
	return Await(ctx, Patience, func() error {
		if _, err := a.Clientset.Discovery().ServerResourcesForGroupVersion(crds.APIVersion); err != nil {
			return err
		}
		_, err := a.Dynamic.Resource(Clusters).List(ctx, metav1.ListOptions{Limit: 1})
		return err
	})
}
