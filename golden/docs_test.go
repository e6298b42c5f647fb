package golden

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	heading      = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation  = regexp.MustCompile(`[^-\w ]`)
	markdownLink = regexp.MustCompile(`\]\(([^):\s]+)\)`)
	runbookLink  = regexp.MustCompile(`runbook_url: (\S+)`)
)

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// expectTarget looks for the file of a link, and for the heading after its #.
func expectTarget(t *testing.T, from, link string) {
	t.Helper()
	file, anchor, _ := strings.Cut(link, "#")
	path := from
	if file != "" {
		path = filepath.Join(filepath.Dir(from), file)
	}
	isAnchor := func(match []string) bool {
		return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-") == anchor
	}
	if _, err := os.Stat(path); err != nil || anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(readText(t, path), -1), isAnchor) {
		t.Errorf("%s: %s leads nowhere", from, link)
	}
}

func TestEveryLinkInTheDocsLeadsSomewhere(t *testing.T) {
	pages, _ := filepath.Glob("../docs/*.md")
	for _, page := range append(pages, "../README.md") {
		for _, link := range markdownLink.FindAllStringSubmatch(readText(t, page), -1) {
			expectTarget(t, page, link[1])
		}
	}
}

func TestEveryAlertLinksToARunbook(t *testing.T) {
	alerts := readText(t, "../crds/monitoring/alerts.yaml")
	links := runbookLink.FindAllStringSubmatch(alerts, -1)
	if want := strings.Count(alerts, "- alert:"); len(links) != want {
		t.Errorf("%d of %d alerts have a runbook", len(links), want)
	}
	for _, link := range links {
		expectTarget(t, "../README.md", link[1])
	}
}
