package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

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
	documents, err := input.read()
	if err != nil {
		return err
	}

	// Nothing is printed until all have rendered: half a stream must not reach kubectl.
	var output bytes.Buffer
	var items []json.RawMessage
	var errs []error
	for _, document := range documents {
		result, err := render.Render(document.Cluster)
		if err != nil {
			errs = append(errs, errors.New(located(document, err.Error())))
			continue
		}
		warn(document, result.Warnings)
		if format == "yaml" {
			errs = append(errs, result.WriteYAML(&output))
			continue
		}
		for _, object := range result.Objects {
			item, err := object.MarshalJSON()
			items, errs = append(items, item), append(errs, err)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	if format == "json" {
		return writeJSON(os.Stdout, map[string]any{"apiVersion": "v1", "kind": "List", "items": items})
	}
	_, err = output.WriteTo(os.Stdout)
	return err
}

func writeJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
