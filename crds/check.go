package crds

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// checker walks a decoded object beside its schema and collects every problem.
type checker struct {
	fillDefaults bool
	problems     []problem
}

func (c *checker) fail(path, format string, args ...any) {
	c.problems = append(c.problems, problem{path: path, cause: fmt.Sprintf(format, args...)})
}

// check returns a normalised copy of value, or nil if value is of no use. It leaves out the parts
// that are wrong, so that the rules can still judge the rest.
func (c *checker) check(path string, value any, s *schema) any {
	if s.lazy != nil {
		s = s.lazy()
	}
	switch s.Type {
	case typeAny:
		return value
	case typeQuantity:
		quantity, err := parseQuantity(value)
		if err != nil {
			c.fail(path, "%v", err)
			return nil
		}
		return quantity
	}

	switch v := value.(type) {
	case map[string]any:
		if s.Type == "object" {
			return c.object(path, v, s)
		}
	case []any:
		if s.Type == "array" {
			return c.list(path, v, s)
		}
	case string:
		if s.Type == "string" || s.Type == typeIntOrString {
			return c.text(path, v, s)
		}
	case bool:
		if s.Type == "boolean" {
			return v
		}
	case int:
		return c.check(path, int64(v), s)
	case int64:
		if s.Type == "integer" || s.Type == "number" || s.Type == typeIntOrString {
			return c.number(path, v, float64(v), s)
		}
	case float64:
		if v == math.Trunc(v) && math.Abs(v) < math.MaxInt64 {
			return c.check(path, int64(v), s)
		}
		if s.Type == "number" {
			return c.number(path, v, v, s)
		}
	}
	c.fail(path, "must be %s, not %s%s", typeNames[s.Type], describe(value), quoteHint(value, s))
	return nil
}

func (c *checker) object(path string, fields map[string]any, s *schema) any {
	before := len(c.problems)
	result := make(map[string]any, len(fields))
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		value, at := fields[key], childPath(path, key)
		fieldSchema := s.Properties[key]
		if fieldSchema == nil {
			fieldSchema = s.Values
		}
		switch {
		case s.patch && key == "$patch":
			result[key] = c.check(at, value, &schema{Type: "string", Enum: []string{"delete", "replace"}})
		case fieldSchema == nil:
			c.fail(at, "unknown field%s", suggest(key, slices.Collect(maps.Keys(s.Properties))))
		case value == nil && s.patch:
			result[key] = nil
		case value != nil:
			if checked := c.check(at, value, fieldSchema); checked != nil {
				result[key] = checked
			}
		}
	}
	for _, key := range s.Required {
		if fields[key] == nil && fields["$patch"] != "replace" {
			c.fail(childPath(path, key), "is required")
		}
	}
	if c.fillDefaults && len(c.problems) == before {
		for key, property := range s.Properties {
			if result[key] == nil && property.Default != nil {
				result[key] = c.check(childPath(path, key), property.Default, property)
			}
		}
	}
	return result
}

func (c *checker) list(path string, items []any, s *schema) any {
	result := make([]any, 0, len(items))
	for i, item := range items {
		if object, _ := item.(map[string]any); object["$patch"] == "replace" && len(object) > 1 {
			c.fail(itemPath(path, i), "in a list, $patch: replace stands alone as an item, and replaces the whole list")
		}
		if checked := c.check(itemPath(path, i), item, s.Items); checked != nil {
			result = append(result, checked)
		}
	}
	return result
}

func (c *checker) text(path, value string, s *schema) any {
	switch length := utf8.RuneCountInString(value); {
	case s.Enum != nil && !slices.Contains(s.Enum, value):
		c.fail(path, "must be one of %s, not %s", strings.Join(s.Enum, ", "), describe(value))
	case length < s.MinLength:
		c.fail(path, "must not be empty")
	case s.MaxLength > 0 && length > s.MaxLength:
		c.fail(path, "must have at most %d characters, not %d", s.MaxLength, length)
	case s.Pattern != nil && !s.Pattern.MatchString(value):
		c.fail(path, "%s is not valid: %s", describe(value), patternHint(path))
	default:
		return value
	}
	return nil
}

func (c *checker) number(path string, value any, size float64, s *schema) any {
	switch {
	case s.Minimum != nil && size < *s.Minimum:
		c.fail(path, "must be at least %s, not %s", describe(*s.Minimum), describe(value))
	case s.Maximum != nil && size > *s.Maximum:
		c.fail(path, "must be at most %s, not %s", describe(*s.Maximum), describe(value))
	default:
		return value
	}
	return nil
}

var typeNames = map[string]string{
	"object":        "a mapping",
	"array":         "a list",
	"string":        "a string",
	"boolean":       "true or false",
	"integer":       "a whole number that fits 64 bits",
	"number":        "a number",
	typeIntOrString: "a whole number or a string",
}

func describe(value any) string {
	switch v := value.(type) {
	case nil:
		return "null"
	case map[string]any:
		return "a mapping"
	case []any:
		return "a list"
	case string:
		return strconv.Quote(shorten(v))
	case float64:
		return shorten(strconv.FormatFloat(v, 'f', -1, 64))
	}
	return fmt.Sprint(value)
}

func quoteHint(value any, s *schema) string {
	switch value.(type) {
	case bool, int64, float64:
		if s.Type == "string" {
			return "; put it in quotes"
		}
	}
	return ""
}

// patternHint says in words what the patterns of crd.yaml allow.
func patternHint(path string) string {
	switch {
	case path == "metadata.name":
		return "use lower-case letters, digits and '-', start with a letter and end with a letter or digit"
	case strings.HasSuffix(path, ".key"):
		return "use letters, digits, '-', '_' and '.'"
	}
	return "use lower-case letters, digits, '-' and '.', and start and end with a letter or digit"
}
