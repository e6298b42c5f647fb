package main

import (
	"bytes"
	"encoding/json"
	"os"

	"github.com/spf13/cobra"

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
	addOneOf(command, &format, "output", "o", "yaml", "json")
	return command
}

func runRender(input inputFlags, format string) error {
	setGCPercent(400) // collect garbage less often, to finish sooner
	documents, err := input.read()
	if err != nil {
		return err
	}

	all := make([]manifests, len(documents))
	err = renderEach(documents, func(i int, result render.Result) error {
		for _, warning := range result.Warnings {
			all[i].warnings = append(all[i].warnings, located(documents[i], warning))
		}
		documents[i] = crds.Document{} // frees its memory
		return all[i].encode(result, format)
	})
	var items []json.RawMessage
	for _, one := range all {
		items = append(items, one.json...)
		for _, warning := range one.warnings {
			warnf("%s", warning)
		}
	}
	// Nothing is printed unless all have rendered: half a stream must not reach kubectl.
	if err != nil {
		return err
	}
	if format == "json" {
		return printJSON(map[string]any{"apiVersion": "v1", "kind": "List", "items": items})
	}
	for _, one := range all {
		if _, err := os.Stdout.Write(one.yaml); err != nil {
			return err
		}
	}
	return nil
}

// manifests are those of one cluster, in one of the two formats. As text they take far less memory.
type manifests struct {
	yaml     []byte
	json     []json.RawMessage
	warnings []string
}

func (m *manifests) encode(result render.Result, format string) error {
	if format == "yaml" {
		var text bytes.Buffer
		err := result.WriteYAML(&text)
		m.yaml = bytes.Clone(text.Bytes()) // without the buffer's spare room
		return err
	}
	for _, object := range result.Objects {
		item, err := object.MarshalJSON()
		if err != nil {
			return err
		}
		m.json = append(m.json, item)
	}
	return nil
}
