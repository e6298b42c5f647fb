package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"sketchlog.io/operator/cmd/sketchlog-operator/internal/remote"
	"sketchlog.io/operator/cmd/sketchlog-operator/internal/status"
)

type streamsOptions struct {
	visit
	only   selection
	format string
}

// listedStream is a row of the output. A damaged stream has no percentiles.
type listedStream struct {
	Namespace   string   `json:"namespace"`
	ID          string   `json:"id"`
	TotalEvents int64    `json:"total_events"`
	LastWrite   string   `json:"last_write"`
	P50         *float64 `json:"p50,omitempty"`
	P90         *float64 `json:"p90,omitempty"`
	P99         *float64 `json:"p99,omitempty"`
	Damage      string   `json:"damage,omitempty"`
}

func newStreamsCommand() *cobra.Command {
	o := &streamsOptions{}
	command := &cobra.Command{
		Use:   "streams NAME",
		Short: "List a cluster's streams, with their counts and percentiles",
		Long: `The figures cover each stream's whole life. For those of a window of time, use Prometheus.
It uses your own credentials, which need the right to exec in the cluster's pods.`,
		Example: `  sketchlog-operator streams metrics -n monitoring
  sketchlog-operator streams metrics -n monitoring --only pay/checkout -o json`,
	}
	o.bind(command, o.run)
	command.Flags().Var(&o.only, "only", "list only this SketchLog namespace, or its streams that start with a prefix; may be repeated")
	addOneOf(command, &o.format, "output", "o", "text", "json")
	return command
}

func (o *streamsOptions) run(ctx context.Context) error {
	store, err := o.openStore(ctx)
	if err != nil {
		return err
	}
	streams := []listedStream{}
	for _, request := range o.only.requests() {
		streams, err = o.fetch(store, request, streams)
		if err != nil {
			return fmt.Errorf("cannot read the streams: %w", err)
		}
	}
	switch {
	case o.format == "json":
		return printJSON(map[string]any{"streams": streams})
	case len(streams) == 0:
		fmt.Fprintln(os.Stderr, "no streams")
		return nil
	}
	return printStreams(streams)
}

// fetch appends the streams of every page.
func (o *streamsOptions) fetch(store *remote.Store, request map[string]any, streams []listedStream) ([]listedStream, error) {
	request["operation"] = "streams"
	for {
		var answer struct {
			Streams []listedStream
			Next    string
		}
		if err := store.Ask(request, &answer); err != nil {
			return nil, err
		}
		streams = append(streams, answer.Streams...)
		if answer.Next == "" {
			return streams, nil
		}
		request["after"] = answer.Next
		o.progress("reading stream %d", len(streams))
	}
}

func printStreams(streams []listedStream) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "NAMESPACE\tSTREAM\tEVENTS\tP50\tP90\tP99\tLAST WRITE")
	for _, s := range streams {
		cells := []string{status.Printable(s.Namespace), status.Printable(s.ID), fmt.Sprint(s.TotalEvents)}
		for _, percentile := range []*float64{s.P50, s.P90, s.P99} {
			cells = append(cells, formatPercentile(percentile))
		}
		fmt.Fprintln(table, strings.Join(append(cells, s.LastWrite), "\t"))
	}
	return table.Flush() // reports a failure of any write
}

func formatPercentile(value *float64) string {
	switch {
	case value == nil:
		return "damaged"
	case *value >= 1000 && *value < 1e15: // which %g would give an exponent
		return fmt.Sprintf("%.0f", *value)
	}
	return fmt.Sprintf("%.4g", *value)
}
