package reconcile

import (
	"fmt"
	"strings"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/diff"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/plan"
)

// String returns the lines that --dry-run and diff print.
func (d Diff) String() string {
	var text strings.Builder
	for _, object := range d.Objects {
		fmt.Fprintf(&text, "[dry-run] %s %s/%s\n", object.Kind, d.Namespace, object.Name)
		for _, line := range object.lines(d) {
			fmt.Fprintf(&text, "    %s\n", line)
		}
	}
	return text.String() + "[dry-run] " + d.statusLine()
}

// Short returns a line for each object that would change, its "!" lines, and the status unless that
// is Ready. For a cluster in which nothing would change, that is no line.
func (d Diff) Short() string {
	var text strings.Builder
	marks := map[plan.Action]string{plan.Created: "+", plan.Deleted: "-", plan.Configured: "~"}
	for _, object := range d.Objects {
		if object.Action == unknown {
			fmt.Fprintf(&text, "? %s %s/%s unknown: %s\n", object.Kind, d.Namespace, object.Name, object.Unchecked)
		}
		if object.staysAsItIs() {
			continue
		}
		fmt.Fprintf(&text, "%s %s %s/%s %s\n", marks[plan.Action(object.Action)], object.Kind, d.Namespace, object.Name, object.Action+object.shortPaths())
		for _, line := range object.lines(d) {
			if strings.HasPrefix(line, "!") {
				fmt.Fprintf(&text, "    %s\n", strings.TrimSuffix(line, ":"))
			}
		}
	}
	if d.Phase != crds.PhaseReady && !d.Deleted {
		text.WriteString(d.statusLine())
	}
	return text.String()
}

// shortPaths names the first few fields that an update changes.
func (o ObjectDiff) shortPaths() string {
	const most = 3
	if o.Action == string(plan.Created) || o.Action == string(plan.Deleted) || len(o.Changes) == 0 {
		return ""
	}
	var paths []string
	for _, change := range o.Changes[:min(most, len(o.Changes))] {
		paths = append(paths, strings.TrimPrefix(change.Path, "spec.template.spec."))
	}
	if more := len(o.Changes) - most; more > 0 {
		paths = append(paths, fmt.Sprintf("%d more", more))
	}
	return ": " + strings.Join(paths, ", ")
}

func (d Diff) statusLine() string {
	line := fmt.Sprintf("Status %s/%s → %s", d.Namespace, d.Name, d.Phase)
	if d.Deleted {
		line += "deleted"
	}
	if d.Reason != "" {
		line += " (" + d.Reason + ")"
	}
	if d.Message != "" {
		line += ": " + d.Message
	}
	return line + "\n"
}

func (o ObjectDiff) lines(d Diff) (lines []string) {
	if o.staysAsItIs() {
		return []string{o.Action}
	}
	if d.Deleted { // its fields would only bury the consequences
		lines = append(lines, "- deleted")
	}
	switch {
	case !o.HeldBack:
	case d.Reason == health.WouldLoseData:
		lines = append(lines, "! held back ("+d.Reason+"):")
	case d.Reason == "":
		lines = append(lines, "! held back while the cluster is paused:")
	default:
		lines = append(lines, "! held back:")
	}
	for _, change := range o.Changes {
		switch {
		case change.From == nil:
			lines = append(lines, "+ "+change.Path+": "+diff.Text(change.To))
		case change.To == nil:
			lines = append(lines, "- "+change.Path+": "+diff.Text(change.From))
		default:
			lines = append(lines, "~ "+change.Path+": "+diff.Text(change.From)+" → "+diff.Text(change.To))
		}
	}
	for _, consequence := range o.Consequences {
		lines = append(lines, "! "+consequence)
	}
	if o.Unchecked != "" {
		lines = append(lines, "? computed locally, not checked by the server: "+health.OneLine(o.Unchecked))
	}
	return lines
}
