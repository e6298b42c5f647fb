package status

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"
)

// Print writes a screen for each cluster.
func Print(w io.Writer, clusters []Cluster) error {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	row := func(cells ...string) {
		for i := range cells {
			cells[i] = Printable(cells[i])
		}
		_, _ = fmt.Fprintln(table, strings.TrimRight(strings.Join(cells, "\t"), "\t")) // Flush reports a failure
	}
	for i, c := range clusters {
		if i > 0 {
			row()
		}
		row(fmt.Sprintf("%s/%s: %s (%s)", c.Namespace, c.Name, c.Phase, c.Reason))
		row("  " + c.Message)
		if c.Cure != "" {
			row("  Cure: " + c.Cure)
		}
		if held := c.Held; held != nil && held.Reason != c.Reason { // otherwise the lines above have said it
			row(fmt.Sprintf("  Held (%s): %s", held.Reason, held.Message))
		}
		for _, warning := range c.Warnings {
			row("  Warning: " + warning)
		}
		heading := func(count int, cells ...string) {
			if count > 0 {
				row()
				row(cells...)
			}
		}
		heading(len(c.Children), "  CHILD", "STATE")
		for _, child := range c.Children {
			row("  "+child.Kind+"/"+child.Name, strings.TrimSuffix(child.State+": "+child.Detail, ": "))
		}
		heading(len(c.Pods), "  POD", "READY", "STATE", "RESTARTS", "NODE")
		for _, pod := range c.Pods {
			row("  "+pod.Name, map[bool]string{true: "yes", false: "no"}[pod.Ready], pod.State, fmt.Sprint(pod.Restarts), cmp.Or(pod.Node, "-"))
		}
		asked := slices.DeleteFunc(slices.Clone(c.Pods), func(pod Pod) bool { return pod.Usage == nil && pod.UsageError == "" })
		columns := []string{"  SERVER", "STREAMS", "DISK"}
		if slices.ContainsFunc(asked, func(pod Pod) bool { return pod.Usage != nil && pod.Usage.BackupLagSeconds != nil }) {
			columns = append(columns, "COPY IN THE BUCKET")
		}
		heading(len(asked), columns...)
		for _, pod := range asked {
			row(append([]string{"  " + pod.Name}, usageCells(pod)...)...)
		}
		heading(len(c.Claims), "  CLAIM", "PHASE", "SIZE", "CLASS", "POD")
		for _, claim := range c.Claims {
			row("  "+claim.Name, claim.Phase, claim.Size, cmp.Or(claim.Class, "-"), cmp.Or(claim.Pod, "-"))
		}
	}
	return table.Flush()
}

func usageCells(pod Pod) []string {
	usage := pod.Usage
	if usage == nil {
		return []string{"?", "cannot ask: " + pod.UsageError}
	}
	cells := []string{fmt.Sprint(usage.Streams), fmt.Sprintf("%d of %d MiB used", (usage.SizeBytes-usage.FreeBytes)>>20, usage.SizeBytes>>20)}
	switch lag := usage.BackupLagSeconds; {
	case lag != nil && usage.BackupThrough == 0:
		cells = append(cells, "none yet")
	case lag != nil:
		cells = append(cells, fmt.Sprint(*lag, " s old"))
	}
	return cells
}

// Printable keeps what others wrote, such as a webhook or a pod, from controlling the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}
