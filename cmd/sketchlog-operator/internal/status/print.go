package status

import (
	"cmp"
	"fmt"
	"io"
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
		heading(len(c.Claims), "  CLAIM", "PHASE", "SIZE", "CLASS", "POD")
		for _, claim := range c.Claims {
			row("  "+claim.Name, claim.Phase, claim.Size, cmp.Or(claim.Class, "-"), cmp.Or(claim.Pod, "-"))
		}
		if c.Usage != nil {
			names, values := usageCells(*c.Usage)
			heading(1, names...)
			row(values...)
		}
		if c.UsageError != "" {
			heading(1, "  Cannot ask for its usage: "+c.UsageError)
		}
	}
	return table.Flush()
}

func usageCells(usage Usage) (names, values []string) {
	if usage.SizeBytes == 0 {
		return []string{"  STREAMS", "DISK"}, []string{fmt.Sprintf("  %d", usage.Streams), "the database's"}
	}
	used := usage.SizeBytes - usage.FreeBytes
	names = []string{"  STREAMS", "DISK"}
	values = []string{fmt.Sprintf("  %d", usage.Streams), fmt.Sprintf("%d of %d MiB used", used>>20, usage.SizeBytes>>20)}
	if usage.BackupLagSeconds == nil {
		return names, values
	}
	age := fmt.Sprintf("%d s old", *usage.BackupLagSeconds)
	if usage.BackupThrough == 0 {
		age = "none yet"
	}
	return append(names, "COPY IN THE BUCKET"), append(values, age)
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
