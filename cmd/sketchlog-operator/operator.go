package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"sketchlog.io/operator/reconcile"
)

type operatorOptions struct {
	connectionFlags
	once bool
}

func newOperatorCommand() *cobra.Command {
	o := &operatorOptions{}
	command := &cobra.Command{
		Use:   "sketchlog-operator",
		Short: "Run SketchLog on Kubernetes",
		Long: `Keeps the ConfigMap, workload and Service of each SketchLogCluster as its spec says,
and reports on its pods. With no command, it runs the operator.

The API server is the first of: --api-server; --kubeconfig or KUBECONFIG; the in-cluster
variables; ~/.kube/config. KUBE_TOKEN replaces any other credential. A flag beats its variable.`,
		Example: `  # Run against the current kubeconfig context
  sketchlog-operator

  # Show what one pass over a namespace would change
  sketchlog-operator --namespace monitoring --dry-run --once

  # Print a cluster's manifests, with no Kubernetes at hand
  sketchlog-operator render -f cluster.yaml`,
		RunE: o.run,
	}
	o.register(command)
	config := &o.config
	config.ReconcileInterval = 30 * time.Second
	config.StatusHeartbeat = 5 * time.Minute
	flags := command.Flags()
	flags.StringVarP(&config.Namespace, "namespace", "n", "",
		"watch only this namespace, or these with commas between them [OPERATOR_NAMESPACE]")
	flags.StringVarP(&config.Selector, "selector", "l", "", "look after only the clusters whose labels match")
	flags.Var((*interval)(&config.ReconcileInterval), "reconcile-interval", "time between sweeps: 30, 0.5 or 30s [RECONCILE_INTERVAL]")
	flags.Var((*interval)(&config.StatusHeartbeat), "status-heartbeat", "how often an unchanged status is written; 0 for never")
	flags.BoolVar(&config.DryRun, "dry-run", false, "print what would change, and write nothing [DRY_RUN]")
	flags.BoolVar(&o.once, "once", false, "reconcile each cluster once; exit 1 if any ends in Error")
	flags.IntVar(&config.Workers, "workers", 16, "clusters reconciled at the same time")
	flags.BoolVar(&config.LeaderElect, "leader-elect", false, "reconcile only while holding a Lease")
	flags.StringVar(&config.LeaderElectionNamespace, "leader-election-namespace", "", "where the Lease is, if not in the pod's own namespace")
	flags.StringVar(&config.MetricsBindAddress, "metrics-bind-address", "", "serve /metrics here, such as :8080")
	flags.StringVar(&config.HealthProbeBindAddress, "health-probe-bind-address", "", "serve /healthz and /readyz here, such as :8081")
	return command
}

func (o *operatorOptions) run(command *cobra.Command, _ []string) error {
	if err := o.resolve(command); err != nil {
		return err
	}
	setGCPercent(30) // collect garbage more often, to save memory
	operator, err := reconcile.New(o.config)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(command.Context(), syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	if !o.once {
		return operator.Run(ctx)
	}
	err = operator.RunOnce(ctx)
	if err != nil && o.logFormat == "json" {
		o.config.Logger.Error("the run failed", "error", err) // keeps stderr all JSON
		return errTold
	}
	return err
}

// resolve fills in from the variables whatever no flag has set.
func (o *operatorOptions) resolve(command *cobra.Command) error {
	// An overridden variable is not read at all, so it cannot be at fault.
	variables := map[string]string{"namespace": "OPERATOR_NAMESPACE", "reconcile-interval": "RECONCILE_INTERVAL", "dry-run": "DRY_RUN"}
	for flag, variable := range variables {
		if command.Flags().Changed(flag) {
			_ = os.Unsetenv(variable)
		}
	}
	env, err := reconcile.ConfigFromEnv()
	if err != nil {
		return err
	}
	config := &o.config
	config.Namespace = cmp.Or(env.Namespace, config.Namespace)
	config.ReconcileInterval = cmp.Or(env.ReconcileInterval, config.ReconcileInterval)
	config.DryRun = env.DryRun || config.DryRun
	config.StatusHeartbeat = cmp.Or(config.StatusHeartbeat, -1) // a Config says "never" with a negative time
	if config.ReconcileInterval == 0 {
		return errors.New("--reconcile-interval: must be above zero")
	}
	if config.Workers < 1 {
		return errors.New("--workers: must be at least 1")
	}
	return o.configure()
}

// interval is a flag that takes plain seconds too.
type interval time.Duration

func (i *interval) Type() string   { return "time" }
func (i *interval) String() string { return time.Duration(*i).String() }

func (i *interval) Set(text string) error {
	parsed, err := reconcile.ParseInterval(text)
	*i = interval(parsed)
	return err
}
