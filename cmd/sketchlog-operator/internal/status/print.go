package status

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
)

// Print writes a screen for each cluster.
func Print(w io.Writer, clusters []Cluster) error {
	s := screen{tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)}
	for i, c := range clusters {
		if i > 0 {
			fmt.Fprintln(s)
		}
		s.verdict(c)
		s.objects(c)
		s.usage(c)
		s.namespaces(c.Usage)
	}
	return s.Flush() // reports a failure of any write
}

type screen struct{ *tabwriter.Writer }

func (s screen) row(cells ...string) {
	for i := range cells {
		cells[i] = Printable(cells[i])
	}
	fmt.Fprintln(s, "  "+strings.Join(cells, "\t"))
}

func (s screen) heading(rows int, cells ...string) {
	if rows > 0 {
		fmt.Fprintln(s)
		s.row(cells...)
	}
}

func (s screen) verdict(c Cluster) {
	fmt.Fprintln(s, Printable(fmt.Sprintf("%s/%s: %s (%s)", c.Namespace, c.Name, c.Phase, c.Reason)))
	s.row(c.Message)
	if c.Cure != "" {
		s.row("Cure: " + c.Cure)
	}
	if c.Held.Reason != "" && c.Held.Reason != c.Reason { // otherwise the lines above have said it
		s.row(fmt.Sprintf("Held (%s): %s", c.Held.Reason, c.Held.Message))
	}
	for _, warning := range c.Warnings {
		s.row("Warning: " + warning)
	}
}

func (s screen) objects(c Cluster) {
	s.heading(len(c.Children), "CHILD", "STATE")
	for _, child := range c.Children {
		s.row(child.Kind+"/"+child.Name, strings.TrimSuffix(child.State+": "+child.Detail, ": "))
	}
	s.heading(len(c.Pods), "POD", "READY", "STATE", "RESTARTS", "NODE")
	yesOrNo := map[bool]string{true: "yes", false: "no"}
	for _, pod := range c.Pods {
		s.row(pod.Name, yesOrNo[pod.Ready], pod.State, fmt.Sprint(pod.Restarts), cmp.Or(pod.Node, "-"))
	}
	s.heading(len(c.Claims), "CLAIM", "PHASE", "SIZE", "CLASS", "POD")
	for _, claim := range c.Claims {
		s.row(claim.Name, claim.Phase, claim.Size, cmp.Or(claim.Class, "-"), cmp.Or(claim.Pod, "-"))
	}
}

func (s screen) usage(c Cluster) {
	if c.UsageError != "" {
		s.heading(1, "Cannot ask for its usage: "+c.UsageError)
	}
	usage := c.Usage
	if usage == nil {
		return
	}
	disk := "the database's"
	if usage.SizeBytes > 0 {
		disk = fmt.Sprintf("%d of %d MiB used", (usage.SizeBytes-usage.FreeBytes)>>20, usage.SizeBytes>>20)
	}
	if usage.CopyAgeSeconds == nil {
		s.heading(1, "STREAMS", "DISK")
		s.row(fmt.Sprint(usage.Streams), disk)
		return
	}
	age := "none yet"
	if usage.CopyThrough != 0 {
		age = fmt.Sprintf("%d s old", *usage.CopyAgeSeconds)
	}
	proven := "not yet"
	if usage.CopyProven != 0 {
		proven = time.Unix(usage.CopyProven, 0).UTC().Format(time.RFC3339)
	}
	s.heading(1, "STREAMS", "DISK", "COPY IN THE BUCKET", "PROVEN TO RESTORE")
	s.row(fmt.Sprint(usage.Streams), disk, age, proven)
}

func (s screen) namespaces(usage *usage) {
	if usage == nil {
		return
	}
	s.heading(len(usage.LargestNamespaces), "LARGEST NAMESPACES", "STREAMS", "SIZE")
	for _, namespace := range usage.LargestNamespaces {
		s.row(namespace.Name, fmt.Sprint(namespace.Streams), fmt.Sprintf("%.1f MiB", float64(namespace.Bytes)/(1<<20)))
	}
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
