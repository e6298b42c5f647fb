// Package manifest turns YAML and JSON into the values that kubectl would send, and keeps the line
// of every field for error messages.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"sketchlog.io/operator/crds/internal/schema"
)

// Limits on input, far above real use. docs/command-line.md lists them.
const (
	maxFileBytes   = 64 << 20
	maxSeparators  = 2_000_000 // bounds the parser's tree, which is far larger than its text
	maxDepth       = 100
	maxObjectBytes = 8 << 20   // with aliases expanded
	maxTotalBytes  = 256 << 20 // the same, over all objects
)

// Parse returns the documents of a file, up to the first that is not valid. An error that has a
// line is a [schema.Problem].
func Parse(input io.Reader) ([]*yaml.Node, error) {
	text, err := readText(input)
	if err != nil {
		return nil, err
	}
	text = jsonAsYAML(text)
	limits := loaderlimits.New(loaderlimits.DepthValue(maxDepth))
	loader, err := yaml.NewLoader(bytes.NewReader(text), yaml.WithPlugin(limits))
	if err != nil {
		return nil, err
	}
	var documents []*yaml.Node
	for {
		var document yaml.Node
		err := loader.Load(&document)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return documents, syntaxProblem(text, err)
		}
		documents = append(documents, document.Content...)
	}
}

// readText returns the input as UTF-8 with no byte-order mark.
func readText(input io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(input, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	separators := 0
	for _, separator := range []byte("\n,[{") {
		separators += bytes.Count(data, []byte{separator})
	}
	if len(data) > maxFileBytes || separators > maxSeparators {
		return nil, fmt.Errorf("larger than %d MiB, or than %d lines, commas and brackets; split it", maxFileBytes>>20, maxSeparators)
	}
	text, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	if err != nil {
		return nil, schema.Problem{Line: lastLine(text), Cause: "not UTF-8 or UTF-16; save the file as UTF-8"}
	}
	// YAML allows a mark before each document, as in files joined with cat; the parser only before the first.
	return bytes.ReplaceAll(text, []byte("\n\ufeff"), []byte("\n")), nil
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// jsonAsYAML rewrites what JSON allows and YAML does not, and moves no line: values in a row
// become a list, and strings get YAML's escapes. Text that is not JSON stays as it is.
func jsonAsYAML(text []byte) []byte {
	list := []byte("[")
	decoder := json.NewDecoder(bytes.NewReader(text))
	for {
		start := decoder.InputOffset()
		err := decoder.Decode(&json.RawMessage{})
		if errors.Is(err, io.EOF) {
			return jsonString.ReplaceAllFunc(append(list, ']'), requote)
		}
		if err != nil {
			return text
		}
		list = append(list, text[start:decoder.InputOffset()]...)
		list = append(list, ',')
	}
}

func requote(quoted []byte) []byte {
	var text string
	_ = json.Unmarshal(quoted, &text) // the decoder has accepted it
	return strconv.AppendQuote(nil, text)
}

// syntaxProblem gives an error of the parser its line.
func syntaxProblem(text []byte, err error) error {
	fault, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return err
	}
	problem := schema.Problem{Line: fault.Mark.Line, Cause: "not valid YAML: " + schema.Shorten(fault.Message)}
	if fault.Stage == yaml.ReaderStage {
		problem.Line = lastLine(text[:fault.Mark.Index])
	}
	// An open quote or bracket is noticed only further down.
	if fault.ContextMark.Line > 0 && fault.ContextMark.Line < problem.Line {
		problem.Cause += fmt.Sprintf(", %s that starts on line %d", fault.ContextMsg, fault.ContextMark.Line)
	}
	return problem
}

func lastLine(text []byte) int { return bytes.Count(text, []byte("\n")) + 1 }
