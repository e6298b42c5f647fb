package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // for kubeconfigs that use it
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"sketchlog.io/operator/cmd/sketchlog-operator/internal/remote"
	"sketchlog.io/operator/reconcile"
)

var logLevels = map[string]slog.Level{
	"DEBUG":    slog.LevelDebug,
	"INFO":     slog.LevelInfo,
	"WARN":     slog.LevelWarn,
	"WARNING":  slog.LevelWarn,
	"ERROR":    slog.LevelError,
	"CRITICAL": slog.LevelError,
}

// connectionFlags belong to every command that talks to Kubernetes.
type connectionFlags struct {
	config              reconcile.Config
	as                  rest.ImpersonationConfig
	logLevel, logFormat string
}

func (f *connectionFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.config.APIServer, "api-server", "", "URL of the API server, used with KUBE_TOKEN or the mounted token")
	flags.StringVar(&f.config.CACertPath, "ca-file", "", "certificate authority of the API server")
	flags.StringVar(&f.config.Kubeconfig, "kubeconfig", "", "kubeconfig file [KUBECONFIG]")
	flags.StringVar(&f.config.Context, "context", "", "kubeconfig context, if not the current one")
	flags.StringVar(&f.as.UserName, "as", "", "user or service account to act as")
	flags.StringArrayVar(&f.as.Groups, "as-group", nil, "group to act as; may be repeated")
	flags.StringVar(&f.as.UID, "as-uid", "", "UID to act as")
	flags.StringVar(&f.logLevel, "log-level", "INFO", "DEBUG, INFO, WARNING or ERROR")
	completeFlag(command, "log-level", "DEBUG", "INFO", "WARNING", "ERROR")
	addOneOf(command, &f.logFormat, "log-format", "", "text", "json")
}

// configure gives the config its credentials and its logger.
func (f *connectionFlags) configure() error {
	f.config.Token = os.Getenv("KUBE_TOKEN")
	if f.as.UserName != "" {
		f.config.Impersonate = &f.as
	} else if len(f.as.Groups) > 0 || f.as.UID != "" {
		return errors.New("--as-group and --as-uid need --as")
	}

	level, known := logLevels[strings.ToUpper(f.logLevel)]
	if !known {
		return fmt.Errorf("--log-level: want DEBUG, INFO, WARNING or ERROR, not %q", f.logLevel)
	}
	options := &slog.HandlerOptions{Level: level}
	f.config.Logger = slog.New(slog.NewTextHandler(os.Stderr, options))
	if f.logFormat == "json" {
		f.config.Logger = slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	klog.SetSlogLogger(f.config.Logger)
	slog.SetDefault(f.config.Logger)
	return nil
}

// connect returns a client for the config's namespace, or else for the context's.
func (f *connectionFlags) connect() (*remote.Client, error) {
	if err := f.configure(); err != nil {
		return nil, err
	}
	connection, namespace, err := f.config.RESTConfig()
	if err != nil {
		return nil, err
	}
	return remote.NewClient(connection, cmp.Or(f.config.Namespace, namespace))
}

// completeName gives shell completion the names of the namespace's clusters, as a command's one argument.
func (f *connectionFlags) completeName(command *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	client, err := f.connect()
	if err != nil {
		cobra.CompErrorln(err.Error())
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(command.Context(), 5*time.Second) // the shell hangs meanwhile
	defer cancel()
	clusters, err := client.List(ctx, remote.Clusters, metav1.ListOptions{})
	if err != nil {
		cobra.CompErrorln(err.Error())
	}
	for _, cluster := range clusters {
		if strings.HasPrefix(cluster.GetName(), typed) {
			names = append(names, cluster.GetName())
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
