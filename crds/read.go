package crds

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// ReadOptions tune [Read].
type ReadOptions struct {
	Stdin     io.Reader    // what the path "-" reads
	Namespace string       // for clusters that name none
	Recursive bool         // whether folders include their subfolders
	Note      func(string) // told of whatever is skipped
}

// Document is a valid cluster as its file has it, without defaults.
type Document struct {
	Cluster *SketchLogCluster

	file  string
	lines map[string]int
}

// Source returns "file:line" for a field such as "spec.replicas", or for the nearest parent that
// the file has. For "" that is where the document starts.
func (d Document) Source(field string) string {
	return fmt.Sprintf("%s:%d", d.file, lineOf(d.lines, field))
}

// Read returns the clusters in YAML or JSON files and in folders of them, in order. It returns
// either all of them, or an error that lists every fault as "file:line: field: cause".
func Read(paths []string, options ReadOptions) ([]Document, error) {
	r := reader{ReadOptions: options, seen: map[string]string{}, budget: maxExpandedBytes}
	names := slices.Clone(paths)
	for i, path := range paths {
		if path == "-" && r.Stdin != nil {
			names[i] = "stdin"
			r.stream(names[i], r.Stdin)
		} else {
			r.path(path)
		}
	}
	if len(r.errs) == 0 && len(r.documents) == 0 {
		return nil, fmt.Errorf("%s: no %s found", strings.Join(names, ", "), Kind)
	}
	if len(r.errs) > 0 {
		return nil, errors.Join(r.errs...)
	}
	return r.documents, nil
}

type reader struct {
	ReadOptions
	file      string
	budget    int
	seen      map[string]string // namespace/name → source
	documents []Document
	errs      []error
}

func (r *reader) path(path string) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		r.open(path)
		return
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		r.failFile(path, err)
	}
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		switch {
		case strings.HasPrefix(entry.Name(), "."):
		case entry.IsDir() && r.Recursive:
			r.path(child)
		case entry.IsDir():
			r.note("%s: skipped a subfolder; -R reads it", child)
		case slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(child))):
			r.open(child)
		}
	}
}

func (r *reader) open(path string) {
	file, err := os.Open(path)
	if err != nil {
		r.failFile(path, err)
		return
	}
	defer file.Close()
	r.stream(path, file)
}

func (r *reader) stream(name string, input io.Reader) {
	r.file = name
	for node, err := range parse(input) {
		var located problem
		switch {
		case errors.As(err, &located):
			r.fail(located)
		case err != nil:
			r.failFile(name, err)
		case r.budget > 0:
			r.object(node, 0)
		}
	}
}

func (r *reader) object(node *yaml.Node, depth int) {
	if node.Tag == "!!null" {
		return
	}
	kind, apiVersion := field(node, "kind"), field(node, "apiVersion")
	switch items := field(node, "items"); {
	case depth > maxDepth:
		r.fail(problem{line: node.Line, cause: tooDeep})
	case node.Kind == yaml.SequenceNode:
		for _, item := range node.Content {
			r.object(item, depth+1)
		}
	case kind.Value == "":
		r.fail(problem{line: node.Line, path: "kind", cause: "is required; this is not a Kubernetes object"})
	case kind.Value == "List" || kind.Value == Kind+"List":
		r.object(items, depth+1)
	case kind.Value == Kind && apiVersion.Value != APIVersion:
		r.fail(problem{line: apiVersion.Line, path: "apiVersion", cause: fmt.Sprintf("must be %s, not %s", APIVersion, describe(apiVersion.Value))})
	case kind.Value == Kind:
		r.cluster(node)
	case strings.HasPrefix(apiVersion.Value, Group+"/"):
		r.fail(problem{line: kind.Line, path: "kind", cause: fmt.Sprintf("must be %s, not %s", Kind, describe(kind.Value))})
	default:
		r.note("%s:%d: skipped %s, which is not a %s", r.file, node.Line, describe(kind.Value), Kind)
	}
}

func (r *reader) cluster(node *yaml.Node) {
	allowed := min(maxClusterBytes, r.budget)
	c := converter{lines: map[string]int{"": node.Line}, budget: allowed}
	object, _ := c.convert("", node, 0).(map[string]any)
	r.budget -= allowed - c.budget
	if c.overLimit != "" {
		r.fail(problem{line: node.Line, cause: c.overLimit})
		return
	}

	cluster, problems := decode(object, false)
	document := Document{Cluster: cluster, file: r.file, lines: c.lines}
	if cluster != nil && cluster.Name != "" {
		cluster.Namespace = cmp.Or(cluster.Namespace, r.Namespace)
		id := strings.TrimPrefix(cluster.Namespace+"/"+cluster.Name, "/")
		if first, twice := r.seen[id]; twice {
			problems = append(problems, problem{path: "metadata.name", cause: fmt.Sprintf("%s is given twice; the first is at %s", id, first)})
		} else {
			r.seen[id] = document.Source("")
		}
	}
	for i := range problems {
		problems[i].line = lineOf(c.lines, problems[i].path)
	}
	problems = append(c.problems, problems...)
	slices.SortStableFunc(problems, func(a, b problem) int { return a.line - b.line })
	for _, problem := range problems {
		r.fail(problem)
	}
	r.documents = append(r.documents, document)
}

// field returns the value of a mapping's key, or a null on the mapping's line.
func field(node *yaml.Node, key string) *yaml.Node {
	return cmp.Or(lookup(node, key, 3), &yaml.Node{Tag: "!!null", Line: node.Line})
}

func lookup(node *yaml.Node, key string, merges int) *yaml.Node {
	var merged *yaml.Node
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		name, value := node.Content[i], cmp.Or(node.Content[i+1].Alias, node.Content[i+1])
		switch {
		case name.Value == key && key == "items":
			return node.Content[i+1] // a list that holds itself by alias would never end
		case name.Value == key:
			return value
		case name.Tag == "!!merge" && merged == nil:
			merged = value
		}
	}
	if merged == nil || merges == 0 || key == "items" {
		return nil
	}
	return lookup(merged, key, merges-1)
}

func (r *reader) fail(p problem) {
	switch {
	case len(r.errs) < maxErrors:
		r.errs = append(r.errs, fmt.Errorf("%s:%d: %w", r.file, p.line, p))
	case len(r.errs) == maxErrors:
		r.errs = append(r.errs, fmt.Errorf("%s: more than %d errors; the rest are not shown", r.file, maxErrors))
	}
}

func (r *reader) failFile(path string, err error) {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	r.errs = append(r.errs, fmt.Errorf("%s: %w", path, err))
}

func (r *reader) note(format string, args ...any) {
	if r.Note != nil {
		r.Note(fmt.Sprintf(format, args...))
	}
}
