package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Problem is one fault in one field.
type Problem struct {
	Path  string
	Cause string
	Line  int // 0 until the field is found in a file
}

func (p Problem) Error() string {
	if p.Path == "" {
		return p.Cause
	}
	return p.Path + ": " + p.Cause
}

// Problems collects faults, so that a user sees all of them at once.
type Problems []Problem

// Add records a fault in the field at path.
func (p *Problems) Add(path, format string, args ...any) {
	*p = append(*p, Problem{Path: path, Cause: fmt.Sprintf(format, args...)})
}

// ChildPath returns the path of a mapping's key, quoted if it would be hard to read.
func ChildPath(path, key string) string {
	plain := key != "" && !strings.ContainsFunc(key, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`.[]"`, r)
	})
	switch {
	case !plain:
		return path + "[" + strconv.Quote(Shorten(key)) + "]"
	case path == "":
		return Shorten(key)
	}
	return path + "." + Shorten(key)
}

// ItemPath returns the path of a list's item.
func ItemPath(path string, index int) string { return path + "[" + strconv.Itoa(index) + "]" }

// Describe shows a value in a message.
func Describe(value any) string {
	switch value := value.(type) {
	case nil:
		return "null"
	case map[string]any:
		return "a mapping"
	case []any:
		return "a list"
	case string:
		return strconv.Quote(Shorten(value))
	case float64:
		return Shorten(strconv.FormatFloat(value, 'f', -1, 64))
	}
	return fmt.Sprint(value)
}

// Shorten keeps a huge value from flooding a message.
func Shorten(text string) string {
	const limit = 100
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// Suggest names the known word nearest to a misspelt one, if any is near.
func Suggest(word string, known []string) string {
	if len(known) == 0 {
		return ""
	}
	distance := func(candidate string) int {
		return levenshtein.ComputeDistance(strings.ToLower(Shorten(word)), strings.ToLower(candidate))
	}
	nearest := slices.MinFunc(known, func(a, b string) int {
		return cmp.Or(distance(a)-distance(b), strings.Compare(a, b))
	})
	if distance(nearest) > max(2, len(nearest)/2) {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", nearest)
}
