package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"sketchlog.io/operator/crds"
)

// inputFlags belong to every command that reads clusters from files.
type inputFlags struct {
	paths     []string
	namespace string
	recursive bool
	allowNone bool
}

func (f *inputFlags) register(command *cobra.Command, defaultNamespace string) {
	flags := command.Flags()
	flags.StringArrayVarP(&f.paths, "filename", "f", nil, "a YAML or JSON file, a folder of them, or - for stdin; may be repeated")
	flags.BoolVarP(&f.recursive, "recursive", "R", false, "read subfolders too")
	flags.StringVarP(&f.namespace, "namespace", "n", defaultNamespace, "namespace of the clusters that name none")
	cobra.CheckErr(command.MarkFlagFilename("filename", "yaml", "yml", "json"))
}

func (f *inputFlags) read() ([]crds.Document, error) {
	if len(f.paths) == 0 {
		return nil, errors.New("no input: give -f FILE, -f FOLDER, or -f - for stdin")
	}
	if causes := validation.IsDNS1123Label(f.namespace); f.namespace != "" && len(causes) > 0 {
		return nil, fmt.Errorf("--namespace: %s", causes[0])
	}
	return crds.Read(f.paths, crds.ReadOptions{
		Stdin: os.Stdin, Namespace: f.namespace, Recursive: f.recursive, AllowNone: f.allowNone,
		Note: func(note string) { fmt.Fprintln(os.Stderr, "note:", note) },
	})
}

func warningLines(document crds.Document, warnings []string) string {
	var lines strings.Builder
	for _, warning := range warnings {
		fmt.Fprintf(&lines, "warning: %s\n", located(document, warning))
	}
	return lines.String()
}

// located puts the file and line before a message, which may start with the field that it is about.
func located(document crds.Document, message string) string {
	field, _, _ := strings.Cut(message, ": ")
	return document.Source(field) + ": " + message
}
