package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"sketchlog.io/operator/reconcile"
)

// errLogged is a failure that the log has already told of.
var errLogged = errors.New("see the log")

type runOptions struct {
	connectionFlags
	config reconcile.Config
	once   bool
}

func newRootCommand() *cobra.Command {
	options := &runOptions{config: reconcile.Config{ReconcileInterval: 30 * time.Second, StatusHeartbeat: 5 * time.Minute}}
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
		Version:       version(),
		Args:          cobra.NoArgs,
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE:          options.run,
	}
	command.SetVersionTemplate("sketchlog-operator {{.Version}}\n")
	command.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, command.CommandPath())
	})
	command.AddCommand(newRenderCommand(), newDiffCommand(), newStatusCommand(), newBackupCommand(), newRestoreCommand(), newVersionCommand())

	switch strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") {
	case "kubectl-sketchlog":
		return asKubectlPlugin(command)
	case "kubectl_complete-sketchlog": // kubectl runs this to complete the plugin's arguments
		command.SetArgs(append([]string{cobra.ShellCompRequestCmd}, os.Args[1:]...))
		return asKubectlPlugin(command)
	}

	flags, config := command.Flags(), &options.config
	options.register(command)
	flags.StringVarP(&config.Namespace, "namespace", "n", "", "watch only this namespace, or these with commas between them [OPERATOR_NAMESPACE]")
	flags.StringVarP(&config.Selector, "selector", "l", "", "look after only the clusters whose labels match")
	flags.Var((*interval)(&config.ReconcileInterval), "reconcile-interval", "time between sweeps: 30, 0.5 or 30s [RECONCILE_INTERVAL]")
	flags.Var((*interval)(&config.StatusHeartbeat), "status-heartbeat", "how often an unchanged status is written; 0 for never")
	flags.BoolVar(&config.DryRun, "dry-run", false, "print what would change, and write nothing [DRY_RUN]")
	flags.BoolVar(&options.once, "once", false, "reconcile each cluster once; exit 1 if any ends in Error")
	flags.IntVar(&config.Workers, "workers", 16, "clusters reconciled at the same time")
	flags.BoolVar(&config.LeaderElect, "leader-elect", false, "reconcile only while holding a Lease")
	flags.StringVar(&config.LeaderElectionNamespace, "leader-election-namespace", "", "where the Lease is, if not in the pod's own namespace")
	flags.StringVar(&config.MetricsBindAddress, "metrics-bind-address", "", "serve /metrics here, such as :8080")
	flags.StringVar(&config.HealthProbeBindAddress, "health-probe-bind-address", "", "serve /healthz and /readyz here, such as :8081")
	return command
}

func (o *runOptions) run(command *cobra.Command, _ []string) error {
	config, err := o.resolve(command)
	if err != nil {
		return err
	}
	setGCPercent(50) // collect garbage more often, to save memory
	operator, err := reconcile.New(config)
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
		config.Logger.Error("the run failed", "error", err) // keeps stderr all JSON
		return errLogged
	}
	return err
}

// setGCPercent sets Go's GOGC, unless the user has.
func setGCPercent(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

// resolve fills in from the variables whatever no flag has set.
func (o *runOptions) resolve(command *cobra.Command) (reconcile.Config, error) {
	given, config := command.Flags().Changed, o.config
	// An overridden variable is not read at all, so it cannot be at fault.
	for flag, variable := range map[string]string{"reconcile-interval": "RECONCILE_INTERVAL", "dry-run": "DRY_RUN"} {
		if given(flag) {
			_ = os.Unsetenv(variable)
		}
	}
	env, err := reconcile.ConfigFromEnv()
	if err != nil {
		return config, err
	}
	config.DryRun = config.DryRun || env.DryRun
	if !given("namespace") {
		config.Namespace = env.Namespace
	}
	if env.ReconcileInterval != 0 {
		config.ReconcileInterval = env.ReconcileInterval
	}

	switch {
	case config.ReconcileInterval == 0:
		return config, errors.New("--reconcile-interval: must be above zero")
	case config.Workers < 1:
		return config, errors.New("--workers: must be at least 1")
	case config.StatusHeartbeat == 0:
		config.StatusHeartbeat = -1
	}
	return o.apply(config)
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
