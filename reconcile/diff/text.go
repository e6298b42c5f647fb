package diff

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	linediff "github.com/rogpeppe/go-internal/diff"
)

// These keep a change readable. JSON has its values whole.
const (
	mostRunes = 160
	mostLines = 20
	// runesBefore is how much of what two long values share is shown before their first difference.
	runesBefore = 20
)

func (c Change) lines() []string {
	from, _ := c.From.(string)
	to, _ := c.To.(string)
	hasLines := strings.Contains(strings.TrimSpace(from), "\n") || strings.Contains(strings.TrimSpace(to), "\n")
	switch {
	case c.From == nil:
		return []string{"+ " + c.Path + ": " + clipped(text(c.To), 0)}
	case c.To == nil:
		return []string{"- " + c.Path + ": " + clipped(text(c.From), 0)}
	case hasLines && from != "" && to != "":
		return append([]string{"~ " + c.Path + ":"}, changedLines(from, to)...)
	}
	from = text(c.From)
	to = text(c.To)
	start := max(0, sharedRunes(from, to)-runesBefore)
	return []string{"~ " + c.Path + ": " + clipped(from, start) + " → " + clipped(to, start)}
}

func changedLines(from, to string) (lines []string) {
	_, hunks, _ := strings.Cut(string(linediff.Diff("a", []byte(from+"\n"), "b", []byte(to+"\n"))), "\n@@")
	changed := slices.DeleteFunc(strings.Split(hunks, "\n"), func(line string) bool {
		return !strings.HasPrefix(line, "+") && !strings.HasPrefix(line, "-")
	})
	for _, line := range changed[:min(len(changed), mostLines)] {
		lines = append(lines, line[:1]+"   "+clipped(text(line[1:]), startOfDifference(line, changed)))
	}
	if len(changed) > mostLines {
		return append(lines, fmt.Sprintf("~   and %d more lines", len(changed)-mostLines))
	}
	return lines
}

// startOfDifference is a little before where a line parts from the most similar one of the other side.
func startOfDifference(line string, changed []string) (start int) {
	for _, other := range changed[:min(len(changed), 2*mostLines)] {
		if other[0] != line[0] {
			start = max(start, sharedRunes(text(line[1:]), text(other[1:]))-runesBefore)
		}
	}
	return start
}

// clipped shows a long text from one of its runes on, and a short one whole.
func clipped(text string, start int) string {
	runes := []rune(text)
	switch {
	case len(runes) <= mostRunes:
		return text
	case start > 0:
		return "…" + clipped(string(runes[start:]), 0)
	}
	return string(runes[:mostRunes]) + "…"
}

func sharedRunes(a, b string) (count int) {
	first, second := []rune(a), []rune(b)
	for count < min(len(first), len(second)) && first[count] == second[count] {
		count++
	}
	return count
}

// text shows a value on one line. A string is bare unless that would hide something.
func text(value any) string {
	bare, isString := value.(string)
	if !isString {
		data, _ := json.Marshal(value) // cannot fail: it was decoded from JSON
		return string(data)
	}
	isUnclear := func(r rune) bool { return r == '"' || r == '→' || !unicode.IsPrint(r) }
	if bare == "" || bare != strings.TrimSpace(bare) || strings.ContainsFunc(bare, isUnclear) {
		return strconv.Quote(bare)
	}
	return bare
}
