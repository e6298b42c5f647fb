package kube

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/transport"
)

const mountedAccount = "/var/run/secrets/kubernetes.io/serviceaccount/"

// Target says which API server to use, and as whom. Every field is optional.
type Target struct {
	APIServer, Token, TokenPath, CACertPath string
	Kubeconfig, Context                     string
	Impersonate                             *rest.ImpersonationConfig
}

// Resolve returns the first match of: an explicit server, a named kubeconfig, the in-cluster
// variables, ~/.kube/config. It also returns the namespace that the match calls its own.
func (t Target) Resolve() (config *rest.Config, namespace string, err error) {
	host := os.Getenv("KUBERNETES_SERVICE_HOST")
	switch {
	case t.APIServer != "":
		config, err = t.direct(t.APIServer)
	case t.Kubeconfig != "" || os.Getenv("KUBECONFIG") != "" || t.Context != "" || host == "":
		config, namespace, err = t.fromKubeconfig()
	default:
		port := cmp.Or(os.Getenv("KUBERNETES_SERVICE_PORT_HTTPS"), "443")
		config, err = t.direct("https://" + net.JoinHostPort(host, port))
	}
	if err != nil {
		return nil, "", err
	}
	if t.CACertPath != "" {
		config.CAFile, config.CAData, config.Insecure = t.CACertPath, nil, false
	}
	if token := strings.TrimSpace(t.Token); token != "" {
		config = rest.AnonymousClientConfig(config)
		config.BearerToken = token
	}
	if t.Impersonate != nil {
		config.Impersonate = *t.Impersonate
	}
	if file := config.BearerTokenFile; file != "" {
		// Unlike BearerTokenFile, this reads the file again as soon as the server refuses the token.
		config.Wrap(transport.ResettableTokenSourceWrapTransport(transport.NewCachedFileTokenSource(file)))
		config.BearerToken, config.BearerTokenFile = "", ""
	}
	if namespace == "" {
		own, _ := os.ReadFile(mountedAccount + "namespace")
		namespace = cmp.Or(strings.TrimSpace(string(own)), "default")
	}
	return config, namespace, nil
}

// direct never borrows a kubeconfig's credentials: they were meant for another server.
func (t Target) direct(server string) (*rest.Config, error) {
	address, err := url.Parse(server)
	if err != nil || address.Host == "" || address.User != nil || address.Scheme != "https" && address.Scheme != "http" {
		return nil, errors.New("the API server must be a URL such as https://host:6443, with no user or password in it")
	}
	if _, err := os.Stat(t.TokenPath); err != nil && t.TokenPath != "" && t.Token == "" {
		return nil, fmt.Errorf("token file: %w", err)
	}
	config := &rest.Config{Host: server, BearerTokenFile: cmp.Or(t.TokenPath, ifPresent(mountedAccount+"token"))}
	config.CAFile = ifPresent(mountedAccount + "ca.crt")
	return config, nil
}

func (t Target) fromKubeconfig() (*rest.Config, string, error) {
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: t.Kubeconfig, Precedence: filepath.SplitList(os.Getenv("KUBECONFIG"))}
	if home, err := os.UserHomeDir(); err == nil && len(rules.Precedence) == 0 {
		rules.Precedence = []string{filepath.Join(home, ".kube", "config")}
	}
	loaded, err := rules.Load()
	if err != nil {
		return nil, "", fmt.Errorf("kubeconfig: %w", err)
	}
	client := clientcmd.NewNonInteractiveClientConfig(*loaded, t.Context, &clientcmd.ConfigOverrides{}, rules)
	config, err := client.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", fmt.Errorf("no cluster to connect to: found none in %s; set --api-server, --kubeconfig or KUBECONFIG, or run in a pod",
			strings.Join(rules.GetLoadingPrecedence(), ", "))
	}
	if err != nil {
		return nil, "", fmt.Errorf("kubeconfig: %w", err)
	}
	namespace, _, err := client.Namespace()
	return config, namespace, err
}

func ifPresent(path string) string {
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	return path
}
