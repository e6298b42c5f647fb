package status

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTheCuresAreThoseOfTheDocs(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/status.md")
	if err != nil {
		t.Fatal(err)
	}
	documented := map[string]string{notObserved: cures[notObserved]}
	row := regexp.MustCompile(`(?m)^\| (\w+) \| (?:Pending|Error) \|.*\| (.*) \|$`)
	for _, match := range row.FindAllStringSubmatch(strings.ReplaceAll(string(page), "`", ""), -1) {
		documented[match[1]] = match[2]
	}
	if diff := cmp.Diff(documented, cures); diff != "" {
		t.Errorf("(-docs +cures):\n%s", diff)
	}
}

// Otherwise a reason that is in neither the docs nor the cures would go unnoticed.
func TestEveryReasonOfTheOperatorHasACure(t *testing.T) {
	constant := regexp.MustCompile(`(?m)^\t(\w+) += "(\w+)"$`)
	var reasons []string
	for _, path := range []string{"health/state.go", "observe/unready.go"} {
		source, err := os.ReadFile("../../../../reconcile/internal/" + path)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range constant.FindAllStringSubmatch(string(source), -1) {
			reasons = append(reasons, match[2])
		}
	}
	explained := append(slices.Collect(maps.Keys(cures)), "Available")
	if diff := cmp.Diff(slices.Sorted(slices.Values(append(reasons, notObserved))), slices.Sorted(slices.Values(explained))); diff != "" {
		t.Errorf("(-reasons +cures):\n%s", diff)
	}
}
