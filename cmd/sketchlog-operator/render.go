package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render"
)

func newRenderCommand() *cobra.Command {
	var input inputFlags
	var format string
	command := &cobra.Command{
		Use:   "render -f FILE",
		Short: "Print the manifests of SketchLogClusters, with no Kubernetes",
		Example: `  sketchlog-operator render -f cluster.yaml
  sketchlog-operator render -f clusters/ -n monitoring -o json
  kubectl get slc -A -o yaml | sketchlog-operator render -f -`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return runRender(input, format) },
	}
	input.register(command, "default")
	command.Flags().StringVarP(&format, "output", "o", "yaml", "yaml, or json for one List")
	offer(command, "output", "yaml", "json")
	return command
}

func runRender(input inputFlags, format string) error {
	if format != "yaml" && format != "json" {
		return fmt.Errorf("--output: want yaml or json, not %q", format)
	}
	setGCPercent(400) // collect garbage less often, to finish sooner
	documents, err := input.read()
	if err != nil {
		return err
	}

	all := make([]manifests, len(documents))
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i, document := range documents {
		documents[i] = crds.Document{} // so that its memory is freed once it is rendered
		workers.Go(func() error {
			all[i] = renderOne(document, format)
			return nil
		})
	}
	_ = workers.Wait() // the errors are in all

	// Nothing is printed until all have rendered: half a stream must not reach kubectl.
	var errs []error
	for _, one := range all {
		fmt.Fprint(os.Stderr, one.warnings)
		errs = append(errs, one.err)
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return printManifests(all, format)
}

// manifests are those of one cluster, in one of the two formats.
type manifests struct {
	yaml     []byte
	json     []json.RawMessage
	warnings string
	err      error
}

func renderOne(document crds.Document, format string) manifests {
	result, err := render.Render(document.Cluster)
	if err != nil {
		return manifests{err: errors.New(located(document, err.Error()))}
	}
	one := manifests{warnings: warningLines(document, result.Warnings)}
	if format == "yaml" {
		var text bytes.Buffer
		one.err = result.WriteYAML(&text)
		one.yaml = bytes.Clone(text.Bytes()) // without the buffer's spare room
		return one
	}
	for _, object := range result.Objects {
		item, err := object.MarshalJSON()
		one.json, one.err = append(one.json, item), errors.Join(one.err, err)
	}
	return one
}

func printManifests(all []manifests, format string) error {
	var items []json.RawMessage
	output := bufio.NewWriter(os.Stdout)
	for _, one := range all {
		items = append(items, one.json...)
		_, _ = output.Write(one.yaml) // Flush returns any error
	}
	if format == "json" {
		return writeJSON(os.Stdout, map[string]any{"apiVersion": "v1", "kind": "List", "items": items})
	}
	return output.Flush()
}

func writeJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
