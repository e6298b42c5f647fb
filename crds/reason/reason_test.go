package reason

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the table in the docs")

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheDocsHaveTheTable(t *testing.T) {
	const path = "../../docs/status.md"
	lines := []string{"| Reason | Phase | Cause |\n|---|---|---|\n"}
	for _, row := range Table {
		lines = append(lines, fmt.Sprintf("| `%s` | %s | %s |\n", row.Name, row.Phase, row.Cause))
	}
	table := strings.Join(lines, "")
	page := read(t, path)
	if *update {
		page = regexp.MustCompile(`\| Reason \| Phase .*\n(\|.*\n)+`).ReplaceAllLiteralString(page, table)
		if err := os.WriteFile(path, []byte(page), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if !strings.Contains(page, table+"\n") {
		t.Error("docs/status.md has another table; run `make golden`")
	}
}

// The launcher cannot import the table, so it spells the reasons with which a pod ends.
func TestTheLauncherEndsOnlyWithKnownReasons(t *testing.T) {
	paths, _ := filepath.Glob("../../templates/launcher/*/*.py")
	found := 0
	for _, path := range paths {
		for _, match := range regexp.MustCompile(`stop\(\s*"(\w+)"`).FindAllStringSubmatch(read(t, path), -1) {
			found++
			if Explain(match[1]).Cure == "" {
				t.Errorf("%s: %s is no reason", path, match[1])
			}
		}
	}
	if found < 10 {
		t.Errorf("only %d were found", found)
	}
}
