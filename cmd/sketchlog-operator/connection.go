package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // for kubeconfigs that use it
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"sketchlog.io/operator/reconcile"
)

// connectionFlags belong to every command that talks to Kubernetes.
type connectionFlags struct {
	apiServer, caFile, kubeconfig, context string
	logLevel, logFormat                    string
	as                                     rest.ImpersonationConfig
}

func (f *connectionFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.apiServer, "api-server", "", "URL of the API server, used with KUBE_TOKEN or the mounted token")
	flags.StringVar(&f.caFile, "ca-file", "", "certificate authority of the API server")
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig file [KUBECONFIG]")
	flags.StringVar(&f.context, "context", "", "kubeconfig context, if not the current one")
	flags.StringVar(&f.as.UserName, "as", "", "user or service account to act as")
	flags.StringArrayVar(&f.as.Groups, "as-group", nil, "group to act as; may be repeated")
	flags.StringVar(&f.as.UID, "as-uid", "", "UID to act as")
	flags.StringVar(&f.logLevel, "log-level", "INFO", "DEBUG, INFO, WARNING or ERROR")
	flags.StringVar(&f.logFormat, "log-format", "text", "text or json")
	offer(command, "log-level", "DEBUG", "INFO", "WARNING", "ERROR")
	offer(command, "log-format", "text", "json")
}

func (f *connectionFlags) apply(config reconcile.Config) (reconcile.Config, error) {
	config.APIServer, config.CACertPath, config.Kubeconfig, config.Context = f.apiServer, f.caFile, f.kubeconfig, f.context
	env, _ := reconcile.ConfigFromEnv() // its errors are about variables that only the operator itself uses
	config.Token = env.Token
	if f.as.UserName != "" {
		config.Impersonate = &f.as
	} else if len(f.as.Groups) > 0 || f.as.UID != "" {
		return config, errors.New("--as-group and --as-uid need --as")
	}

	level, known := map[string]slog.Level{
		"DEBUG": slog.LevelDebug, "INFO": slog.LevelInfo, "WARN": slog.LevelWarn, "WARNING": slog.LevelWarn,
		"ERROR": slog.LevelError, "CRITICAL": slog.LevelError,
	}[strings.ToUpper(f.logLevel)]
	if !known {
		return config, fmt.Errorf("--log-level: want DEBUG, INFO, WARNING or ERROR, not %q", f.logLevel)
	}
	switch options := (&slog.HandlerOptions{Level: level}); f.logFormat {
	case "text":
		config.Logger = slog.New(slog.NewTextHandler(os.Stderr, options))
	case "json":
		config.Logger = slog.New(slog.NewJSONHandler(os.Stderr, options))
	default:
		return config, fmt.Errorf("--log-format: want text or json, not %q", f.logFormat)
	}
	klog.SetSlogLogger(config.Logger)
	slog.SetDefault(config.Logger)
	return config, nil
}
