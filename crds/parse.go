package crds

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on input, far above real use. docs/command-line.md lists them.
const (
	maxFileBytes     = 64 * mebibyte
	maxDocumentWords = 1_000_000      // bounds the parser's tree
	maxClusterBytes  = 8 * mebibyte   // with aliases expanded
	maxExpandedBytes = 256 * mebibyte // the same, over all clusters
	maxDepth         = 100
	maxErrors        = 1000
)

var (
	tooDeep      = fmt.Sprintf("nested more than %d levels deep", maxDepth)
	errTooLong   = fmt.Errorf("a document has more than %d words; split it with ---", maxDocumentWords)
	yamlErrorRow = regexp.MustCompile(`(?s)^yaml: line (\d+): (.*)`)
)

// parse yields the documents of a YAML or JSON stream. An error ends the sequence.
func parse(input io.Reader) iter.Seq2[*yaml.Node, error] {
	return func(yield func(*yaml.Node, error) bool) {
		text, err := readText(input)
		if err != nil {
			yield(nil, err)
			return
		}
		words := &wordLimit{source: bytes.NewReader(text)}
		next := yamlDocuments(words)
		if isJSON(text) {
			next = newJSONParser(text, words).document
		}
		for {
			words.count = 0
			node, err := next()
			if words.count > maxDocumentWords {
				err = errTooLong
			}
			if errors.Is(err, io.EOF) || !yield(node, err) || err != nil {
				return
			}
		}
	}
}

// readText returns the input as UTF-8 with no byte-order mark.
func readText(input io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(input, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("larger than %d MiB", maxFileBytes/mebibyte)
	}
	// With no mark, UTF-16 shows in the zero half of the first character.
	unmarked := encoding.Nop
	if len(data) >= 2 && data[0] == 0 {
		unmarked = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	} else if len(data) >= 2 && data[1] == 0 {
		unmarked = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	}
	const mark = "\ufeff"
	text, _, err := transform.Bytes(unicode.BOMOverride(unmarked.NewDecoder()), bytes.TrimPrefix(data, []byte(mark)))
	if err != nil {
		return nil, err
	}
	if !utf8.Valid(text) {
		line := 1
		for row := range bytes.Lines(text) {
			if !utf8.Valid(row) {
				break
			}
			line++
		}
		return nil, problem{line: line, cause: "not UTF-8 or UTF-16; save the file as UTF-8"}
	}
	// Files joined with cat keep a mark each.
	return bytes.ReplaceAll(text, []byte("\n"+mark), []byte("\n")), nil
}

func yamlDocuments(input io.Reader) func() (*yaml.Node, error) {
	decoder := yaml.NewDecoder(input)
	return func() (*yaml.Node, error) {
		var document yaml.Node
		err := decoder.Decode(&document)
		if err == nil {
			return document.Content[0], nil
		}
		if match := yamlErrorRow.FindStringSubmatch(err.Error()); match != nil {
			line, _ := strconv.Atoi(match[1])
			return nil, problem{line: line, cause: "not valid YAML: " + match[2]}
		}
		if errors.Is(err, io.EOF) {
			return nil, err
		}
		return nil, errors.New("not valid YAML: " + strings.TrimPrefix(err.Error(), "yaml: "))
	}
}

// wordLimit ends a document before its tree outgrows memory: each node needs a word or a bracket.
type wordLimit struct {
	source io.Reader
	count  int
	inWord bool
}

func (w *wordLimit) Read(buffer []byte) (int, error) {
	if w.count > maxDocumentWords {
		return 0, errTooLong
	}
	n, err := w.source.Read(buffer)
	for _, b := range buffer[:n] {
		opens := b == ',' || b == '[' || b == '{'
		letter := b > ' ' && !opens
		if opens || letter && !w.inWord {
			w.count++
		}
		w.inWord = letter
	}
	return n, err
}

// isJSON reports whether text is a series of JSON values. YAML parsers refuse such a series, and
// some escapes that JSON allows.
func isJSON(text []byte) bool {
	if start := bytes.TrimSpace(text); len(start) == 0 || start[0] != '{' && start[0] != '[' {
		return false
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	for {
		if err := decoder.Decode(&json.RawMessage{}); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

// jsonParser builds the tree that the YAML parser would, line numbers included.
type jsonParser struct {
	decoder      *json.Decoder
	text         []byte
	offset, line int
}

func newJSONParser(text []byte, input io.Reader) *jsonParser {
	decoder := json.NewDecoder(input)
	decoder.UseNumber()
	return &jsonParser{decoder: decoder, text: text, line: 1}
}

func (p *jsonParser) document() (*yaml.Node, error) {
	token, err := p.decoder.Token()
	if err != nil {
		return nil, err
	}
	end := int(p.decoder.InputOffset())
	p.line += bytes.Count(p.text[p.offset:end], []byte("\n"))
	p.offset = end

	node := &yaml.Node{Kind: yaml.ScalarNode, Line: p.line}
	switch token := token.(type) {
	case nil:
		node.Tag = "!!null"
	case string:
		node.Tag, node.Style, node.Value = "!!str", yaml.DoubleQuotedStyle, token
	case json.Delim:
		node.Kind = yaml.MappingNode
		if token == '[' {
			node.Kind = yaml.SequenceNode
		}
		for p.decoder.More() {
			child, err := p.document()
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err = p.decoder.Token()
	default:
		node.Value = strings.ToLower(fmt.Sprint(token))
	}
	return node, err
}
