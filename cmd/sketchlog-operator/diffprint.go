package main

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"sketchlog.io/operator/reconcile"
)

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
		for _, object := range diff.Objects {
			total.add(object)
		}
	}
	return total
}

func (s *summary) add(object reconcile.ObjectDiff) {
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

func printDiffs(diffs []reconcile.Diff, total summary, short bool) error {
	var text strings.Builder
	colored := term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	colors := map[string]string{"    +": "32", "    -": "31", "    ~": "33", "    !": "1;31", "    ?": "36", "[dry-": "1"}
	for _, diff := range diffs {
		lines := diff.String
		if short {
			lines = diff.Short
		}
		for line := range strings.Lines(lines()) {
			if color := colors[line[:5]]; colored && color != "" {
				line = "\x1b[" + color + "m" + strings.TrimSuffix(line, "\n") + "\x1b[0m\n"
			}
			text.WriteString(line)
		}
	}
	_, err := fmt.Print(text.String(), total, "\n")
	return err
}
