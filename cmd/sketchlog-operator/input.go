package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/validation"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render"
)

// inputFlags belong to every command that reads clusters from files.
type inputFlags struct {
	crds.ReadOptions
	paths []string
}

func (f *inputFlags) register(command *cobra.Command, defaultNamespace string) {
	flags := command.Flags()
	flags.StringArrayVarP(&f.paths, "filename", "f", nil, "a YAML or JSON file, a folder of them, or - for stdin; may be repeated")
	flags.BoolVarP(&f.Recursive, "recursive", "R", false, "read subfolders too")
	flags.StringVarP(&f.Namespace, "namespace", "n", defaultNamespace, "namespace of the clusters that name none")
	cobra.CheckErr(command.MarkFlagFilename("filename", "yaml", "yml", "json"))
}

func (f *inputFlags) read() ([]crds.Document, error) {
	if len(f.paths) == 0 {
		return nil, errors.New("no input: give -f FILE, -f FOLDER, or -f - for stdin")
	}
	causes := validation.IsDNS1123Label(f.Namespace)
	if f.Namespace != "" && len(causes) > 0 {
		return nil, fmt.Errorf("--namespace: %s", causes[0])
	}
	f.Stdin = os.Stdin
	f.Note = func(note string) { fmt.Fprintln(os.Stderr, "note:", note) }
	return crds.Read(f.paths, f.ReadOptions)
}

// renderEach calls use, side by side, for each document that renders. It returns the faults of all.
func renderEach(documents []crds.Document, use func(i int, result render.Result) error) error {
	faults := make([]error, len(documents))
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i, document := range documents {
		workers.Go(func() error {
			result, err := render.Render(document.Cluster)
			if err != nil {
				faults[i] = errors.New(located(document, err.Error()))
				return nil
			}
			return use(i, result)
		})
	}
	err := workers.Wait()
	return errors.Join(append(faults, err)...)
}

// located puts the file and line before a message, which may start with the field that it is about.
func located(document crds.Document, message string) string {
	field, _, _ := strings.Cut(message, ": ")
	return document.Source(field) + ": " + message
}
