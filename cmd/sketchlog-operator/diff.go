package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/util/sets"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile"
	"sketchlog.io/operator/render"
)

type diffOptions struct {
	connectionFlags
	input                inputFlags
	format               string
	prune, allNamespaces bool
}

func newDiffCommand() *cobra.Command {
	o := &diffOptions{}
	command := &cobra.Command{
		Use:   "diff -f FILE",
		Short: "Show what applying SketchLogClusters would change, and what it would cost",
		Long: `Compares the clusters in files with what is running, and writes nothing.

Exit status: 0 for no change, 1 for changes, 2 for an error, a refused spec included.`,
		Example: `  sketchlog-operator diff -f cluster.yaml
  kubectl kustomize overlays/production | sketchlog-operator diff -f - -o json

  # For a pull request: in short, with the clusters that the folder no longer has
  sketchlog-operator diff -R -f clusters/ --prune -o short`,
		Args: cobra.NoArgs,
		RunE: o.run,
	}
	o.register(command)
	o.input.register(command, "")
	flags := command.Flags()
	flags.BoolVar(&o.prune, "prune", false, "also show the deletion of clusters that are in the input's namespaces, but not in the input")
	flags.StringVarP(&o.config.Selector, "selector", "l", "", "with --prune, only of those whose labels match")
	flags.BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "with --prune, look in every namespace")
	addOneOf(command, &o.format, "output", "o", "text", "short", "json")
	return command
}

func (o *diffOptions) run(command *cobra.Command, _ []string) error {
	if !o.prune && (o.config.Selector != "" || o.allNamespaces) {
		return errors.New("--selector and --all-namespaces need --prune")
	}
	if err := o.configure(); err != nil {
		return err
	}
	namespaceGiven := o.input.Namespace != ""
	_, namespace, _ := o.config.RESTConfig() // without a connection, still list what is wrong with the files first
	o.input.Namespace = cmp.Or(o.input.Namespace, namespace)
	o.input.AllowNone = o.prune
	secretsByNamespace := map[string][]string{}
	o.input.Skipped = func(kind, namespace, name string) {
		if strings.HasSuffix(kind, "Secret") { // also a SealedSecret or an ExternalSecret
			secretsByNamespace[namespace] = append(secretsByNamespace[namespace], name)
		}
	}
	documents, err := o.input.read()
	if err != nil {
		return err
	}
	if err := renderEach(documents, func(int, render.Result) error { return nil }); err != nil {
		return err
	}
	operator, err := reconcile.New(o.config)
	if err != nil {
		return err
	}
	diffs, err := compare(command.Context(), operator, documents, secretsByNamespace)
	if err != nil {
		return err
	}
	pruned, err := o.pruned(command.Context(), operator, documents, namespaceGiven)
	if err != nil {
		return err
	}

	var refusals error
	for i, diff := range diffs {
		for _, warning := range diff.Warnings {
			warnf("%s", located(documents[i], warning))
		}
		if diff.Refused {
			refusals = errors.Join(refusals, errors.New(located(documents[i], diff.Message)))
		}
	}
	diffs = append(diffs, pruned...)
	total := summarize(diffs)
	err = errors.Join(refusals, o.print(diffs, total))
	if err == nil && total.unsettled {
		return errTold
	}
	return err
}

func compare(ctx context.Context, operator *reconcile.Operator, documents []crds.Document, secretsByNamespace map[string][]string) ([]reconcile.Diff, error) {
	diffs := make([]reconcile.Diff, len(documents))
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(8)
	for i, document := range documents {
		workers.Go(func() (err error) {
			diffs[i], err = operator.Diff(ctx, document.Cluster, secretsByNamespace[document.Cluster.Namespace]...)
			return err
		})
	}
	return diffs, workers.Wait()
}

// pruned returns the deletions that --prune shows. The namespace of -n counts as one of the input's,
// and so does the context's if the input is empty, so that the last cluster's deletion is seen too.
func (o *diffOptions) pruned(
	ctx context.Context, operator *reconcile.Operator, documents []crds.Document, namespaceGiven bool,
) (diffs []reconcile.Diff, _ error) {
	if !o.prune {
		return nil, nil
	}
	var keep []*crds.SketchLogCluster
	namespaces := sets.New[string]()
	for _, document := range documents {
		keep = append(keep, document.Cluster)
		namespaces.Insert(document.Cluster.Namespace)
	}
	if o.allNamespaces {
		return operator.DiffPruned(ctx, "", keep)
	}
	if namespaceGiven || len(documents) == 0 {
		namespaces.Insert(o.input.Namespace)
	}
	for _, namespace := range sets.List(namespaces) {
		found, err := operator.DiffPruned(ctx, namespace, keep)
		if err != nil {
			return nil, err
		}
		diffs = append(diffs, found...)
	}
	return diffs, nil
}

func (o *diffOptions) print(diffs []reconcile.Diff, total summary) error {
	if o.format == "json" {
		return printJSON(map[string]any{"clusters": diffs, "summary": total})
	}
	var colors map[string]string // by the start of a line
	if term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" {
		colors = map[string]string{"    +": "32", "    -": "31", "    ~": "33", "    !": "1;31", "    ?": "36", "[dry-": "1"}
	}
	var text strings.Builder
	for _, diff := range diffs {
		lines := diff.String
		if o.format == "short" {
			lines = diff.Short
		}
		for line := range strings.Lines(lines()) {
			color := colors[line[:5]]
			if color != "" {
				line = "\x1b[" + color + "m" + strings.TrimSuffix(line, "\n") + "\x1b[0m\n"
			}
			text.WriteString(line)
		}
	}
	_, err := fmt.Print(text.String(), total, "\n")
	return err
}

type summary struct {
	Clusters   int `json:"clusters"`
	Changed    int `json:"changed"`
	Refused    int `json:"refused"`
	Pruned     int `json:"clustersDeleted,omitempty"`
	Created    int `json:"objectsCreated"`
	Configured int `json:"objectsConfigured"`
	Deleted    int `json:"objectsDeleted"`
	HeldBack   int `json:"objectsHeldBack"`
	Unchecked  int `json:"objectsUnchecked"`
	Restarts   int `json:"podRestarts"`
	// unsettled rules out exit status 0, which promises that all is as the files say.
	unsettled bool
}

func summarize(diffs []reconcile.Diff) summary {
	total := summary{Clusters: len(diffs)}
	for _, diff := range diffs {
		if diff.Changed() {
			total.Changed++
		}
		if diff.Deleted {
			total.Pruned++
		}
		if diff.Refused {
			total.Refused++
		}
		if diff.Changed() || diff.Reason != "" {
			total.unsettled = true
		}
		for _, object := range diff.Objects {
			total.add(object)
		}
	}
	return total
}

func (s *summary) add(object reconcile.ObjectDiff) {
	if object.Action == "unknown" {
		s.unsettled = true
	}
	if object.HeldBack {
		s.HeldBack++
		return
	}
	if object.Unchecked != "" {
		s.Unchecked++
	}
	s.Restarts += int(object.Restarts)
	switch object.Action {
	case "created":
		s.Created++
	case "configured":
		s.Configured++
	case "deleted":
		s.Deleted++
	}
}

func (s summary) String() string {
	text := fmt.Sprintf("Summary: %d of %d clusters would change; objects: %d created, %d configured, %d deleted; pod restarts: %d",
		s.Changed, s.Clusters, s.Created, s.Configured, s.Deleted, s.Restarts)
	also := func(what string, count int) {
		if count > 0 {
			text += fmt.Sprintf("; %s: %d", what, count)
		}
	}
	also("clusters deleted", s.Pruned)
	also("held back", s.HeldBack)
	also("not checked by the server", s.Unchecked)
	also("clusters refused", s.Refused)
	return text
}
