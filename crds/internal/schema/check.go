package schema

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

// Check returns a normalised copy of object, without the fields that are wrong, and their problems.
func (s *Schema) Check(object map[string]any, fillDefaults bool) (map[string]any, Problems) {
	c := checker{fillDefaults: fillDefaults}
	checked := c.object("", object, s)
	return checked, c.problems
}

// checker walks a decoded object beside its schema.
type checker struct {
	fillDefaults bool
	problems     Problems
}

// check returns a normalised copy of value, or nil if value has the wrong type or is out of range.
func (c *checker) check(path string, value any, s *Schema) any {
	value = wholeAsInt64(value)
	fields, isMapping := value.(map[string]any)
	items, isList := value.([]any)
	var err error
	switch {
	case s.Type == typeAny:
	case s.Type == "object" && isMapping:
		return c.object(path, fields, s)
	case s.Type == "array" && isList:
		return c.list(path, items, s)
	case s.Type == typeQuantity && !s.IntOrString:
		value, err = parseQuantity(value)
	default:
		err = checkScalar(path, value, s)
	}
	if err != nil {
		c.problems.Add(path, "%v", err)
		return nil
	}
	return value
}

func wholeAsInt64(value any) any {
	switch number := value.(type) {
	case int:
		return int64(number)
	case float64:
		if number == math.Trunc(number) && math.Abs(number) < math.MaxInt64 {
			return int64(number)
		}
	}
	return value
}

func (c *checker) object(path string, fields map[string]any, s *Schema) map[string]any {
	result := make(map[string]any, len(fields))
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		at := ChildPath(path, key)
		field := cmp.Or(s.Properties[key], s.Values)
		if field != nil && field.lazy != nil {
			field = field.lazy(fields)
		}
		switch {
		case s.patch && key == "$patch":
			result[key] = c.check(at, fields[key], &Schema{Type: "string", Enum: []string{"delete", "replace"}})
		case field == nil:
			c.problems.Add(at, "unknown field%s", Suggest(key, slices.Collect(maps.Keys(s.Properties))))
		case s.patch && deletes(fields[key], field):
			result[key] = nil
		case fields[key] != nil:
			checked := c.check(at, fields[key], field)
			if checked != nil {
				result[key] = checked
			}
		}
	}
	for _, key := range s.Required {
		if fields[key] == nil && fields["$patch"] != "replace" {
			c.problems.Add(ChildPath(path, key), "is required")
		}
	}
	for key, field := range s.Properties {
		if c.fillDefaults && field.Default != nil && fields[key] == nil {
			result[key] = c.check(ChildPath(path, key), field.Default, field)
		}
	}
	return result
}

func (c *checker) list(path string, items []any, s *Schema) any {
	if s.MaxItems > 0 && len(items) > s.MaxItems {
		c.problems.Add(path, "must have at most %d items, not %d", s.MaxItems, len(items))
		return nil
	}
	result := make([]any, 0, len(items))
	for i, item := range items {
		checked := c.check(ItemPath(path, i), item, s.Items)
		if checked != nil {
			result = append(result, checked)
		}
	}
	if s.patch {
		c.patchItems(path, items, s.mergeKey)
	}
	return result
}

var typeNames = map[string]string{
	"object":  "a mapping",
	"array":   "a list",
	"string":  "a string",
	"boolean": "true or false",
	"integer": "a whole number that fits 64 bits",
	"number":  "a number",
	"":        "a whole number or a string",
}

func checkScalar(path string, value any, s *Schema) error {
	switch value := value.(type) {
	case string:
		if s.Type == "string" || s.IntOrString {
			return checkText(path, value, s)
		}
	case bool:
		if s.Type == "boolean" {
			return nil
		}
	case int64:
		if s.Type == "integer" || s.Type == "number" || s.IntOrString {
			return checkRange(value, s)
		}
	case float64:
		if s.Type == "number" {
			return checkRange(value, s)
		}
	}
	hint := ""
	switch value.(type) {
	case bool, int64, float64:
		if s.Type == "string" {
			hint = "; put it in quotes"
		}
	}
	return fmt.Errorf("must be %s, not %s%s", typeNames[s.Type], Describe(value), hint)
}

func checkText(path, text string, s *Schema) error {
	length := utf8.RuneCountInString(text)
	switch {
	case s.Enum != nil && !slices.Contains(s.Enum, text):
		return fmt.Errorf("must be one of %s, not %s", strings.Join(s.Enum, ", "), Describe(text))
	case length < s.MinLength:
		return errors.New("must not be empty")
	case s.MaxLength > 0 && length > s.MaxLength:
		return fmt.Errorf("must have at most %d characters, not %d", s.MaxLength, length)
	case s.Pattern != nil && !s.Pattern.MatchString(text):
		hint := cmp.Or(patternHints[path], patternHints[path[strings.LastIndex(path, ".")+1:]], nameHint)
		return fmt.Errorf("%s is not valid: use %s", Describe(text), hint)
	}
	return nil
}

func checkRange[T int64 | float64](number T, s *Schema) error {
	switch {
	case s.Minimum != nil && float64(number) < *s.Minimum:
		return fmt.Errorf("must be at least %s, not %s", Describe(*s.Minimum), Describe(number))
	case s.Maximum != nil && float64(number) > *s.Maximum:
		return fmt.Errorf("must be at most %s, not %s", Describe(*s.Maximum), Describe(number))
	}
	return nil
}

const nameHint = "lower-case letters, digits, '-' and '.', and start and end with a letter or digit"

// patternHints say in words what the patterns of crd.yaml allow, by a field's path or its name.
var patternHints = map[string]string{
	"metadata.name":  "lower-case letters, digits and '-', start with a letter and end with a letter or digit",
	"minAvailable":   "a whole number with no quotes, or a percentage up to 100%",
	"maxUnavailable": "a whole number with no quotes, or a percentage up to 100%",
	"interval":       "a time such as 30s, 1m or 1m30s",
	"url":            "s3://bucket or s3://bucket/prefix, with no query and no credentials; a host goes in endpoint",
	"endpoint":       "https://host or https://host:port, with no credentials",
	"retention":      "days, hours or minutes, such as 30d or 12h; there are no weeks or months",
	"time":           "a time with its zone, such as 2026-01-31T12:00:00Z",
	"key":            "letters, digits, '-', '_' and '.'",
}
