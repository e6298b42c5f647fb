package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile"
	"sketchlog.io/operator/render"
)

type diffOptions struct {
	connection connectionFlags
	input      inputFlags
	format     string

	prune, allNamespaces bool
	selector             string
}

func newDiffCommand() *cobra.Command {
	options := &diffOptions{}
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
		RunE: func(command *cobra.Command, _ []string) error { return options.run(command.Context()) },
	}
	options.connection.register(command)
	options.input.register(command, "")
	flags := command.Flags()
	flags.StringVarP(&options.format, "output", "o", "text", "text, short or json")
	offer(command, "output", "text", "short", "json")
	flags.BoolVar(&options.prune, "prune", false, "also show the deletion of clusters that are in the input's namespaces, but not in the input")
	flags.StringVarP(&options.selector, "selector", "l", "", "with --prune, only of those whose labels match")
	flags.BoolVarP(&options.allNamespaces, "all-namespaces", "A", false, "with --prune, look in every namespace")
	return command
}

func (o *diffOptions) run(ctx context.Context) error {
	if !slices.Contains([]string{"text", "short", "json"}, o.format) {
		return fmt.Errorf("--output: want text, short or json, not %q", o.format)
	}
	if !o.prune && (o.selector != "" || o.allNamespaces) {
		return errors.New("--selector and --all-namespaces need --prune")
	}
	config, err := o.connection.apply(reconcile.Config{Selector: o.selector})
	if err != nil {
		return err
	}
	// Without a connection, still list what is wrong with the files first.
	_, namespace, _ := config.RESTConfig()
	namespaceGiven := o.input.namespace != ""
	o.input.namespace, o.input.allowNone = cmp.Or(o.input.namespace, namespace), o.prune
	documents, err := o.input.read()
	if err = cmp.Or(err, checkRendering(documents)); err != nil {
		return err
	}
	operator, err := reconcile.New(config)
	if err != nil {
		return err
	}
	diffs, err := compare(ctx, operator, documents)
	if err != nil {
		return err
	}
	pruned, err := o.pruned(ctx, operator, documents, namespaceGiven)
	if err != nil {
		return err
	}

	var refusals []error
	for i, diff := range diffs {
		fmt.Fprint(os.Stderr, warningLines(documents[i], diff.Warnings))
		if diff.Refused {
			refusals = append(refusals, errors.New(located(documents[i], diff.Message)))
		}
	}
	diffs = append(diffs, pruned...)
	total := summarize(diffs)
	if o.format == "json" {
		err = writeJSON(os.Stdout, map[string]any{"clusters": diffs, "summary": total})
	} else {
		err = printDiffs(diffs, total, o.format == "short")
	}
	// Exit status 0 promises that all is as the files say.
	unsettled := slices.ContainsFunc(diffs, func(diff reconcile.Diff) bool {
		return diff.Reason != "" || slices.ContainsFunc(diff.Objects, func(object reconcile.ObjectDiff) bool { return object.Action == "unknown" })
	})
	if err := errors.Join(append(refusals, err)...); err != nil || total.Changed == 0 && !unsettled {
		return err
	}
	return errChanges
}

func checkRendering(documents []crds.Document) error {
	var errs []error
	for _, document := range documents {
		if _, err := render.Render(document.Cluster); err != nil {
			errs = append(errs, errors.New(located(document, err.Error())))
		}
	}
	return errors.Join(errs...)
}

func compare(ctx context.Context, operator *reconcile.Operator, documents []crds.Document) ([]reconcile.Diff, error) {
	diffs := make([]reconcile.Diff, len(documents))
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(8)
	for i, document := range documents {
		workers.Go(func() (err error) {
			diffs[i], err = operator.Diff(ctx, document.Cluster)
			return err
		})
	}
	return diffs, workers.Wait()
}

// pruned returns the deletions that --prune shows. The namespace of -n counts as one of the input's,
// and so does the context's if the input is empty, so that the last cluster's deletion is seen too.
func (o *diffOptions) pruned(ctx context.Context, operator *reconcile.Operator, documents []crds.Document, namespaceGiven bool) (diffs []reconcile.Diff, err error) {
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
		namespaces.Insert(o.input.namespace)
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
