package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"sketchlog.io/operator/cmd/sketchlog-operator/internal/status"
)

type statusOptions struct {
	connectionFlags
	format        string
	allNamespaces bool
}

func newStatusCommand() *cobra.Command {
	o := &statusOptions{}
	command := &cobra.Command{
		Use:   "status [NAME]",
		Short: "Show how clusters are doing, and what to do about it",
		Long: `Shows the phase with its reason and cure, each child, pod and claim, the warnings, and the store's usage.
With no name it shows every cluster of the namespace, without the usage. The exit status says whether
all could be read, whatever the phase.`,
		Example: `  sketchlog-operator status metrics -n monitoring
  sketchlog-operator status -A -o json`,
		Args:              cobra.MaximumNArgs(1),
		RunE:              o.run,
		ValidArgsFunction: o.completeName,
	}
	o.register(command)
	command.Flags().StringVarP(&o.config.Namespace, "namespace", "n", "", "namespace of the clusters, if not the context's")
	command.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "look in every namespace")
	addOneOf(command, &o.format, "output", "o", "text", "json")
	return command
}

func (o *statusOptions) run(command *cobra.Command, args []string) error {
	client, err := o.connect()
	if err != nil {
		return err
	}
	where := "in the namespace " + client.Namespace
	if o.allNamespaces {
		client.Namespace = ""
		where = "in any namespace"
	}
	name := cmp.Or(args...)
	clusters, err := status.Read(command.Context(), client, name)
	switch {
	case clusters == nil: // otherwise what could be read is shown, even if some kind could not
		return err
	case len(clusters) == 0 && name != "":
		return fmt.Errorf("no SketchLogCluster named %q %s", name, where)
	case o.format == "json":
		return errors.Join(err, printJSON(map[string]any{"clusters": clusters}))
	case len(clusters) == 0:
		fmt.Fprintln(os.Stderr, "no SketchLogCluster", where)
	}
	return errors.Join(err, status.Print(os.Stdout, clusters))
}
