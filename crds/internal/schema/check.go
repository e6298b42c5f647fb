package schema

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Check returns a normalised copy of object, without the fields that are wrong, and their problems.
func (s *Schema) Check(object map[string]any, fillDefaults bool) (map[string]any, Problems) {
	c := checker{root: s, fillDefaults: fillDefaults}
	checked, _ := c.check("", object, s).(map[string]any)
	return checked, c.problems
}

// checker walks a decoded object beside its schema.
type checker struct {
	root         *Schema
	fillDefaults bool
	problems     Problems
}

// check returns a normalised copy of value, or nil if value has the wrong type or is out of range.
func (c *checker) check(path string, value any, s *Schema) any {
	if s.IntOrString {
		s = new(*s)
		s.Type = typeIntOrString
	}
	switch s.Type {
	case typeAny:
		return value
	case typeQuantity:
		quantity, err := parseQuantity(value, c.root.quantityPattern)
		if err != nil {
			c.problems.Add(path, "%v", err)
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
	c.problems.Add(path, "must be %s, not %s%s", typeNames[s.Type], Describe(value), quoteHint(value, s))
	return nil
}

func (c *checker) object(path string, fields map[string]any, s *Schema) any {
	before := len(c.problems)
	result := make(map[string]any, len(fields))
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		value, at := fields[key], ChildPath(path, key)
		fieldSchema := s.Properties[key]
		if fieldSchema == nil {
			fieldSchema = s.Values
		} else if fieldSchema.lazy != nil {
			fieldSchema = fieldSchema.lazy(fields)
		}
		switch {
		case s.patch && key == "$patch":
			result[key] = c.check(at, value, &Schema{Type: "string", Enum: []string{"delete", "replace"}})
		case fieldSchema == nil:
			c.problems.Add(at, "unknown field%s", Suggest(key, slices.Collect(maps.Keys(s.Properties))))
		case s.patch && (value == nil || deletesScalar(value, fieldSchema)):
			result[key] = nil
		case value != nil:
			if checked := c.check(at, value, fieldSchema); checked != nil {
				result[key] = checked
			}
		}
	}
	for _, key := range s.Required {
		if fields[key] == nil && fields["$patch"] != "replace" {
			c.problems.Add(ChildPath(path, key), "is required")
		}
	}
	if c.fillDefaults && len(c.problems) == before {
		for key, property := range s.Properties {
			if result[key] == nil && property.Default != nil {
				result[key] = c.check(ChildPath(path, key), property.Default, property)
			}
		}
	}
	return result
}

// deletesScalar reports a {$patch: delete} in the place of something other than a mapping. It means null.
func deletesScalar(value any, s *Schema) bool {
	directive, _ := value.(map[string]any)
	return s.Type != "object" && len(directive) == 1 && directive["$patch"] == "delete"
}

func (c *checker) list(path string, items []any, s *Schema) any {
	if s.MaxItems > 0 && len(items) > s.MaxItems {
		c.problems.Add(path, "must have at most %d items, not %d", s.MaxItems, len(items))
		return nil
	}
	result := make([]any, 0, len(items))
	for i, item := range items {
		if object, _ := item.(map[string]any); object["$patch"] == "replace" && len(object) > 1 {
			c.problems.Add(ItemPath(path, i), "in a list, $patch: replace stands alone as an item, and replaces the whole list")
		}
		if checked := c.check(ItemPath(path, i), item, s.Items); checked != nil {
			result = append(result, checked)
		}
	}
	return result
}

func (c *checker) text(path, value string, s *Schema) any {
	switch length := utf8.RuneCountInString(value); {
	case s.Enum != nil && !slices.Contains(s.Enum, value):
		c.problems.Add(path, "must be one of %s, not %s", strings.Join(s.Enum, ", "), Describe(value))
	case length < s.MinLength:
		c.problems.Add(path, "must not be empty")
	case s.MaxLength > 0 && length > s.MaxLength:
		c.problems.Add(path, "must have at most %d characters, not %d", s.MaxLength, length)
	case s.Pattern != nil && !s.Pattern.MatchString(value):
		c.problems.Add(path, "%s is not valid: %s", Describe(value), patternHint(path))
	default:
		return value
	}
	return nil
}

func (c *checker) number(path string, value any, size float64, s *Schema) any {
	switch {
	case s.Minimum != nil && size < *s.Minimum:
		c.problems.Add(path, "must be at least %s, not %s", Describe(*s.Minimum), Describe(value))
	case s.Maximum != nil && size > *s.Maximum:
		c.problems.Add(path, "must be at most %s, not %s", Describe(*s.Maximum), Describe(value))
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

// Describe shows a value in a message.
func Describe(value any) string {
	switch v := value.(type) {
	case nil:
		return "null"
	case map[string]any:
		return "a mapping"
	case []any:
		return "a list"
	case string:
		return strconv.Quote(Shorten(v))
	case float64:
		return Shorten(strconv.FormatFloat(v, 'f', -1, 64))
	}
	return fmt.Sprint(value)
}

func quoteHint(value any, s *Schema) string {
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
	case strings.HasPrefix(path, "spec.disruptionBudget."):
		return "use a whole number with no quotes, or a percentage up to 100%"
	case path == "spec.monitoring.interval":
		return "use a time such as 30s, 1m or 1m30s"
	case path == "spec.backup.url":
		return "use s3://bucket or s3://bucket/prefix, with no query and no credentials"
	case path == "spec.backup.endpoint":
		return "use https://host or https://host:port, with no credentials"
	case path == "spec.backup.retention":
		return "use hours and minutes, such as 168h for a week"
	case path == "spec.restoreFrom.time":
		return "use a time with its zone, such as 2026-01-31T12:00:00Z"
	case strings.HasSuffix(path, ".key"):
		return "use letters, digits, '-', '_' and '.'"
	}
	return "use lower-case letters, digits, '-' and '.', and start and end with a letter or digit"
}
