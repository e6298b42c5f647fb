package crds

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// problem is one fault in one field.
type problem struct {
	path  string
	cause string
	line  int // 0 until the field is found in a file
}

func (p problem) Error() string {
	if p.path == "" {
		return p.cause
	}
	return p.path + ": " + p.cause
}

func childPath(path, key string) string {
	plain := key != "" && !strings.ContainsFunc(key, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`.[]"`, r)
	})
	switch {
	case !plain:
		return path + "[" + strconv.Quote(shorten(key)) + "]"
	case path == "":
		return shorten(key)
	}
	return path + "." + shorten(key)
}

func itemPath(path string, index int) string { return path + "[" + strconv.Itoa(index) + "]" }

// shorten keeps a huge value from flooding a message.
func shorten(text string) string {
	const limit = 100
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// suggest names the known word nearest to a misspelt one, if any is near.
func suggest(word string, known []string) string {
	if len(known) == 0 {
		return ""
	}
	distance := func(candidate string) int {
		return editDistance(strings.ToLower(shorten(word)), strings.ToLower(candidate))
	}
	nearest := slices.MinFunc(known, func(a, b string) int {
		return cmp.Or(distance(a)-distance(b), strings.Compare(a, b))
	})
	if distance(nearest) > max(2, len(nearest)/2) {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", nearest)
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
