package reconcile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"sketchlog.io/operator/reconcile/internal/kube"
)

// Config holds the operator's settings. The zero value of each is its default.
//
// The API server is the first of: APIServer; Kubeconfig or $KUBECONFIG; the in-cluster variables;
// ~/.kube/config.
type Config struct {
	// APIServer is a URL. It is used with Token or TokenPath, never with a kubeconfig's credentials.
	APIServer string
	// Token replaces any other credential. It is left out when a Config is printed, logged or encoded.
	Token string `json:"-"`
	// TokenPath is a token file, read again when it changes. The default is the pod's mounted token.
	TokenPath string
	// CACertPath holds the server's certificate authority. The default is the pod's or the kubeconfig's.
	CACertPath string
	// Kubeconfig and Context choose a kubeconfig file and a context in it.
	Kubeconfig, Context string
	// Impersonate, if set, has every request made as another user, as kubectl's --as does.
	Impersonate *rest.ImpersonationConfig

	// Namespace limits the operator to one namespace, or to several with commas between them. A
	// cluster that is passed with no namespace is in the first.
	Namespace string
	// Selector limits the operator to the clusters with matching labels.
	Selector string
	// DryRun prints what would change to Output, and writes nothing to Kubernetes.
	DryRun bool
	// Workers is how many clusters are reconciled at once. The default is 16. A slow reconcile counts
	// only for its own namespace.
	Workers int

	// ReconcileInterval is the time between sweeps over all clusters. The default is 30 s.
	ReconcileInterval time.Duration
	// StatusHeartbeat is how often an unchanged status is written. The default is 5 min; negative is never.
	StatusHeartbeat time.Duration
	// WatchTimeout is how long one watch lasts before it is renewed. The default is 5 min.
	WatchTimeout time.Duration
	// HTTPTimeout limits each read other than a watch. The default is 10 s. A write gets 3.5 times as
	// long, for the sake of admission webhooks.
	HTTPTimeout time.Duration

	// LeaderElect makes Run reconcile only while it holds a Lease.
	LeaderElect bool
	// LeaderElectionNamespace holds the Lease. The default is the pod's own, or the kubeconfig context's.
	LeaderElectionNamespace string
	// MetricsBindAddress, if set, is where Run serves /metrics.
	MetricsBindAddress string
	// HealthProbeBindAddress, if set, is where Run serves /healthz and /readyz.
	HealthProbeBindAddress string

	// Logger defaults to slog.Default().
	Logger *slog.Logger `json:"-"`
	// Output defaults to os.Stdout.
	Output io.Writer `json:"-"`
}

// ConfigFromEnv reads KUBE_TOKEN, OPERATOR_NAMESPACE, RECONCILE_INTERVAL and DRY_RUN. The variables
// that say where the API server is are read on connecting.
func ConfigFromEnv() (Config, error) {
	config := Config{Token: os.Getenv("KUBE_TOKEN"), Namespace: os.Getenv("OPERATOR_NAMESPACE")}
	var errs []error
	interval := os.Getenv("RECONCILE_INTERVAL")
	config.ReconcileInterval, _ = ParseInterval(interval) // 0 for a bad one
	if interval != "" && config.ReconcileInterval == 0 {
		errs = append(errs, fmt.Errorf("RECONCILE_INTERVAL: want a time above zero, such as 30, 0.5 or 30s, not %q", interval))
	}
	dryRun := os.Getenv("DRY_RUN")
	switch strings.ToLower(dryRun) {
	case "", "false", "0", "no", "off":
	case "true", "1", "yes", "on":
		config.DryRun = true
	default: // read as false, it would write to a cluster by surprise
		errs = append(errs, fmt.Errorf("DRY_RUN: want true or false, not %q", dryRun))
	}
	return config, errors.Join(errs...)
}

// ParseInterval reads seconds ("30", "0.5") or a duration with a unit ("30s", "5m").
func ParseInterval(text string) (time.Duration, error) {
	interval, err := time.ParseDuration(text)
	if err != nil && strings.Trim(text, "0123456789.") == "" {
		interval, err = time.ParseDuration(text + "s")
	}
	if err != nil || interval < 0 {
		return 0, fmt.Errorf("want a time such as 30, 0.5 or 30s, not %q", text)
	}
	return interval, nil
}

// Format prints the Config without its token, whatever the verb.
func (c Config) Format(state fmt.State, verb rune) {
	type plain Config
	if c.Token != "" {
		c.Token = "[redacted]"
	}
	c.Logger = nil
	c.Output = nil
	_, _ = fmt.Fprintf(state, fmt.FormatString(state, verb), plain(c))
}

func (c Config) complete() (Config, error) {
	c.Workers = cmp.Or(c.Workers, 16)
	c.ReconcileInterval = cmp.Or(c.ReconcileInterval, 30*time.Second)
	c.StatusHeartbeat = cmp.Or(c.StatusHeartbeat, 5*time.Minute)
	c.WatchTimeout = cmp.Or(c.WatchTimeout, 5*time.Minute)
	c.HTTPTimeout = cmp.Or(c.HTTPTimeout, 10*time.Second)
	c.Logger = kube.IgnoreCancellations(cmp.Or(c.Logger, slog.Default()))
	if c.Output == nil {
		c.Output = os.Stdout
	}

	if c.Workers < 0 || c.ReconcileInterval < 0 || c.WatchTimeout < 0 || c.HTTPTimeout < 0 {
		return c, errors.New("config: Workers, ReconcileInterval, WatchTimeout and HTTPTimeout must not be negative")
	}
	c.Namespace = strings.ReplaceAll(c.Namespace, ", ", ",")
	// An empty entry would mean all namespaces.
	if strings.Contains(c.Namespace, ",") && slices.Contains(c.namespaces(), "") {
		return c, fmt.Errorf("namespace %q: the list has an empty entry", c.Namespace)
	}
	for _, namespace := range append(c.namespaces(), c.LeaderElectionNamespace) {
		causes := validation.IsDNS1123Label(namespace)
		if namespace != "" && len(causes) > 0 {
			return c, fmt.Errorf("namespace %q: %s", namespace, causes[0])
		}
	}
	return c, nil
}

// namespaces are sorted, so that their order does not change the Lease's name.
func (c Config) namespaces() []string {
	return slices.Compact(slices.Sorted(strings.SplitSeq(c.Namespace, ",")))
}

// RESTConfig finds the API server as [New] does, for use with client-go. It also returns the
// namespace of the pod, or of the kubeconfig's context.
func (c Config) RESTConfig() (config *rest.Config, namespace string, err error) {
	return c.access().Resolve()
}

func (c Config) access() kube.Access {
	return kube.Access{
		APIServer: c.APIServer, Token: c.Token, TokenPath: c.TokenPath, CACertPath: c.CACertPath,
		Kubeconfig: c.Kubeconfig, Context: c.Context, Impersonate: c.Impersonate,
	}
}
