// Package diff has what reconciling a cluster would do, as values and as text.
package diff

import (
	"fmt"
	"slices"
	"strings"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/crds/reason"
)

// What happens to one object. The operator's Events use the same words.
const (
	Created    = "created"
	Configured = "configured"
	Deleted    = "deleted"
	Unchanged  = "unchanged"
	Absent     = "absent"  // it cannot be made
	Unknown    = "unknown" // it is optional, and we may not read it
)

// Cluster is what reconciling one cluster would do.
type Cluster struct {
	Namespace string   `json:"namespace"`
	Name      string   `json:"name"`
	Objects   []Object `json:"objects"`
	// Phase is where the cluster is headed. Message says why if that is Error, or if Reason is set.
	Phase crds.Phase `json:"phase"`
	// Reason is set if the operator would hold the change back to protect streams, if the claim
	// is in danger, if the cluster is from an earlier release, or if an API is missing.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Refused is set if the spec cannot be applied. Nothing would change.
	Refused  bool     `json:"refused,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Deleted is set for a cluster that is pruned. Objects then starts with the cluster itself, and Phase is empty.
	Deleted bool `json:"deleted,omitempty"`
}

// Object is what would happen to one child, or to the claim.
type Object struct {
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Action string `json:"action"`
	// HeldBack is set if the action would wait: for the end of a pause, or because of the cluster's Reason.
	HeldBack bool     `json:"heldBack,omitempty"`
	Changes  []Change `json:"changes,omitempty"`
	// Restarts is how many running pods would be replaced.
	Restarts     int32    `json:"restarts,omitempty"`
	Consequences []string `json:"consequences,omitempty"`
	// Unchecked says why the API server could not try the write, if it could not.
	Unchecked string `json:"unchecked,omitempty"`
}

// Change is a field that is added (From is nil), removed (To is nil) or changed.
type Change struct {
	Path string `json:"path"`
	From any    `json:"from,omitempty"`
	To   any    `json:"to,omitempty"`
}

var marks = map[string]string{Created: "+", Deleted: "-", Configured: "~"}

// Changed reports whether any object would be written or deleted.
func (c Cluster) Changed() bool {
	return slices.ContainsFunc(c.Objects, func(o Object) bool { return marks[o.Action] != "" && !o.HeldBack })
}

// String returns the lines that --dry-run and diff print.
func (c Cluster) String() string {
	var out strings.Builder
	for _, object := range c.Objects {
		fmt.Fprintf(&out, "[dry-run] %s %s/%s\n", object.Kind, c.Namespace, object.Name)
		for _, line := range c.linesOf(object) {
			fmt.Fprintf(&out, "    %s\n", line)
		}
	}
	return out.String() + "[dry-run] " + c.statusLine()
}

// Short returns a line for each object that would change, its "!" lines, and the status unless that
// is Ready. For a cluster in which nothing would change, that is no line.
func (c Cluster) Short() string {
	var out strings.Builder
	for _, object := range c.Objects {
		name := object.Kind + " " + c.Namespace + "/" + object.Name
		if object.Action == Unknown {
			fmt.Fprintf(&out, "? %s unknown: %s\n", name, object.Unchecked)
		} else if marks[object.Action] != "" {
			fmt.Fprintln(&out, marks[object.Action], name, object.Action+object.firstPaths())
		}
		for _, line := range c.linesOf(object) {
			if strings.HasPrefix(line, "!") {
				fmt.Fprintf(&out, "    %s\n", strings.TrimSuffix(line, ":"))
			}
		}
	}
	if c.Phase != crds.PhaseReady && !c.Deleted {
		out.WriteString(c.statusLine())
	}
	return out.String()
}

func (o Object) firstPaths() string {
	const most = 3
	if o.Action != Configured || len(o.Changes) == 0 {
		return ""
	}
	var paths []string
	for _, change := range o.Changes[:min(most, len(o.Changes))] {
		paths = append(paths, strings.TrimPrefix(change.Path, "spec.template.spec."))
	}
	if len(o.Changes) > most {
		paths = append(paths, fmt.Sprintf("%d more", len(o.Changes)-most))
	}
	return ": " + strings.Join(paths, ", ")
}

func (c Cluster) statusLine() string {
	line := fmt.Sprintf("Status %s/%s → %s", c.Namespace, c.Name, c.Phase)
	if c.Deleted {
		line += Deleted
	}
	if c.Reason != "" {
		line += " (" + c.Reason + ")"
	}
	if c.Message != "" {
		line += ": " + c.Message
	}
	return line + "\n"
}

func (c Cluster) linesOf(o Object) (lines []string) {
	switch {
	case marks[o.Action] == "":
		return []string{o.Action}
	case c.Deleted: // its fields would only bury the consequences
		lines = append(lines, "- deleted")
	case o.HeldBack && c.Reason == reason.WouldLoseData:
		lines = append(lines, "! held back ("+c.Reason+"):")
	case o.HeldBack && c.Reason == "":
		lines = append(lines, "! held back while the cluster is paused:")
	case o.HeldBack:
		lines = append(lines, "! held back:")
	}
	for _, change := range o.Changes {
		lines = append(lines, change.lines()...)
	}
	for _, consequence := range o.Consequences {
		lines = append(lines, "! "+consequence)
	}
	if o.Unchecked != "" {
		lines = append(lines, "? computed locally, not checked by the server: "+o.Unchecked)
	}
	return lines
}
