package kube

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	appsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/transport"
)

const mountedAccount = "/var/run/secrets/kubernetes.io/serviceaccount/"

// Access says which API server to use, and as whom. Every field is optional.
type Access struct {
	APIServer, Token, TokenPath, CACertPath string
	Kubeconfig, Context                     string
	Impersonate                             *rest.ImpersonationConfig
}

// leaseTimeout keeps one hung request from using up the time in which a leader must renew its Lease.
const leaseTimeout = 3 * time.Second

// Connect sends no request. wrap may be nil.
func (a Access) Connect(requestTimeout, watchTimeout time.Duration, wrap transport.WrapperFunc) (*Client, error) {
	config, namespace, err := a.Resolve()
	if err != nil {
		return nil, err
	}
	config.UserAgent = FieldManager
	config.QPS = -1 // the number of workers bounds our load, and the server has its own fairness
	config.WarningHandlerWithContext = warningLogger{}
	config.Wrap(wrap)

	c := &Client{Namespace: namespace, RequestTimeout: requestTimeout, WatchTimeout: watchTimeout}
	c.http, err = rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	var errs [6]error
	c.dynamic, errs[0] = newDynamic(config, c.http, wholeObjects)
	c.terse, errs[1] = newDynamic(config, c.http, onlyMetadata)
	c.metadata, errs[2] = metadata.NewForConfigAndClient(config, c.http)
	c.apps, errs[3] = appsv1.NewForConfigAndClient(config, c.http)
	c.core, errs[4] = corev1.NewForConfigAndClient(config, c.http)
	c.Leases, errs[5] = coordinationv1.NewForConfigAndClient(config, &http.Client{Transport: c.http.Transport, Timeout: leaseTimeout})
	return c, errors.Join(errs[:]...)
}

// Resolve returns the first match of: an explicit server, a named kubeconfig, the in-cluster
// variables, ~/.kube/config. It also returns the namespace that the match calls its own.
func (a Access) Resolve() (config *rest.Config, namespace string, err error) {
	host := os.Getenv("KUBERNETES_SERVICE_HOST")
	switch {
	case a.APIServer != "":
		config, err = a.direct(a.APIServer)
	case a.Kubeconfig != "" || os.Getenv("KUBECONFIG") != "" || a.Context != "" || host == "":
		config, namespace, err = a.fromKubeconfig()
	default:
		port := cmp.Or(os.Getenv("KUBERNETES_SERVICE_PORT_HTTPS"), "443")
		config, err = a.direct("https://" + net.JoinHostPort(host, port))
	}
	if err != nil {
		return nil, "", err
	}
	if a.CACertPath != "" {
		config.CAFile = a.CACertPath
		config.CAData = nil
		config.Insecure = false
	}
	token := strings.TrimSpace(a.Token)
	if token != "" {
		config = rest.AnonymousClientConfig(config)
		config.BearerToken = token
	}
	if a.Impersonate != nil {
		config.Impersonate = *a.Impersonate
	}
	if config.BearerTokenFile != "" {
		// Unlike BearerTokenFile, this reads the file again as soon as the server refuses the token.
		config.Wrap(transport.ResettableTokenSourceWrapTransport(transport.NewCachedFileTokenSource(config.BearerTokenFile)))
		config.BearerToken = ""
		config.BearerTokenFile = ""
	}
	if namespace == "" {
		own, _ := os.ReadFile(mountedAccount + "namespace")
		namespace = cmp.Or(strings.TrimSpace(string(own)), "default")
	}
	return config, namespace, nil
}

// direct never borrows a kubeconfig's credentials: they were meant for another server.
func (a Access) direct(server string) (*rest.Config, error) {
	address, err := url.Parse(server)
	if err != nil || address.Host == "" || address.User != nil || address.Scheme != "https" && address.Scheme != "http" {
		return nil, errors.New("the API server must be a URL such as https://host:6443, with no user or password in it")
	}
	_, err = os.Stat(a.TokenPath)
	if err != nil && a.TokenPath != "" && a.Token == "" {
		return nil, fmt.Errorf("token file: %w", err)
	}
	config := &rest.Config{Host: server, BearerTokenFile: cmp.Or(a.TokenPath, ifPresent(mountedAccount+"token"))}
	config.CAFile = ifPresent(mountedAccount + "ca.crt")
	return config, nil
}

func (a Access) fromKubeconfig() (*rest.Config, string, error) {
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: a.Kubeconfig, Precedence: filepath.SplitList(os.Getenv("KUBECONFIG"))}
	home, err := os.UserHomeDir()
	if err == nil && len(rules.Precedence) == 0 {
		rules.Precedence = []string{filepath.Join(home, ".kube", "config")}
	}
	loaded, err := rules.Load()
	if err != nil {
		return nil, "", fmt.Errorf("kubeconfig: %w", err)
	}
	client := clientcmd.NewNonInteractiveClientConfig(*loaded, a.Context, &clientcmd.ConfigOverrides{}, rules)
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
