package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"sketchlog.io/operator/cmd/sketchlog-operator/internal/status"
	"sketchlog.io/operator/reconcile"
)

type statusOptions struct {
	connectionFlags
	namespace, format string
	allNamespaces     bool
}

func newStatusCommand() *cobra.Command {
	options := &statusOptions{}
	command := &cobra.Command{
		Use:   "status [NAME]",
		Short: "Show how clusters are doing, and what to do about it",
		Long: `Shows the phase with its reason and cure, each child, pod and claim, the warnings, and the store's usage.
With no name it shows every cluster of the namespace, without the usage. The exit status says whether
all could be read, whatever the phase.`,
		Example: `  sketchlog-operator status metrics -n monitoring
  sketchlog-operator status -A -o json`,
		Args:              cobra.MaximumNArgs(1),
		RunE:              options.run,
		ValidArgsFunction: options.completeClusters(&options.namespace),
	}
	options.register(command)
	command.Flags().StringVarP(&options.namespace, "namespace", "n", "", "namespace of the clusters, if not the context's")
	command.Flags().BoolVarP(&options.allNamespaces, "all-namespaces", "A", false, "look in every namespace")
	command.Flags().StringVarP(&options.format, "output", "o", "text", "text or json")
	offer(command, "output", "text", "json")
	return command
}

func (o *statusOptions) run(command *cobra.Command, args []string) error {
	if o.format != "text" && o.format != "json" {
		return fmt.Errorf("--output: want text or json, not %q", o.format)
	}
	config, err := o.apply(reconcile.Config{})
	if err != nil {
		return err
	}
	connection, namespace, err := config.RESTConfig()
	if err != nil {
		return err
	}
	query := status.Query{Namespace: cmp.Or(o.namespace, namespace), Name: cmp.Or(args...)}
	if o.allNamespaces {
		query.Namespace = ""
	}
	// What could be read is shown even if some kind could not.
	clusters, err := status.Read(command.Context(), connection, query)
	switch {
	case clusters == nil:
		return err
	case o.format == "json":
		return errors.Join(err, writeJSON(os.Stdout, map[string]any{"clusters": clusters}))
	case len(clusters) == 0:
		fmt.Fprintln(os.Stderr, "no SketchLogCluster", query)
	}
	return errors.Join(err, status.Print(os.Stdout, clusters))
}
