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

	"go.yaml.in/yaml/v4"

	"sketchlog.io/operator/crds/internal/manifest"
	"sketchlog.io/operator/crds/internal/schema"
)

const maxErrors = 1000

// ReadOptions tune [Read].
type ReadOptions struct {
	Stdin     io.Reader    // what the path "-" reads
	Namespace string       // for clusters that name none
	Recursive bool         // whether folders include their subfolders
	AllowNone bool         // whether input with no cluster in it is valid
	Note      func(string) // told of whatever is skipped
	// Skipped is told of each object of another kind.
	Skipped func(kind, namespace, name string)
}

// Document is a valid cluster as its file has it, without defaults.
type Document struct {
	Cluster *SketchLogCluster

	file  string
	lines manifest.Lines
}

// Source returns "file:line" for a field such as "spec.replicas", or for the nearest parent that
// the file has. For "" that is where the document starts.
func (d Document) Source(field string) string { return fmt.Sprintf("%s:%d", d.file, d.lines.Of(field)) }

// FieldPath joins keys into a field as [Document.Source] takes it, and as errors show it.
func FieldPath(keys ...string) (path string) {
	for _, key := range keys {
		path = schema.ChildPath(path, key)
	}
	return path
}

// Read returns the clusters in YAML or JSON files and in folders of them, in order. It returns
// either all of them, or an error that lists every fault as "file:line: field: cause".
func Read(paths []string, options ReadOptions) ([]Document, error) {
	r := reader{ReadOptions: options, sources: map[string]string{}}
	names := slices.Clone(paths)
	for i, path := range paths {
		if path == "-" && r.Stdin != nil {
			names[i] = "stdin"
			r.file = "stdin"
			r.readStream(r.Stdin)
		} else {
			r.readPath(path)
		}
	}
	if len(r.errs) > 0 {
		return nil, errors.Join(r.errs...)
	}
	if len(r.documents) == 0 && !r.AllowNone {
		return nil, fmt.Errorf("%s: no %s found", strings.Join(names, ", "), Kind)
	}
	return r.documents, nil
}

type reader struct {
	ReadOptions
	converter manifest.Converter
	file      string            // that is being read
	sources   map[string]string // of the clusters so far, by namespace/name
	documents []Document
	errs      []error
}

func (r *reader) readPath(path string) {
	r.file = path
	file, err := os.Open(path)
	if err != nil {
		r.fail(err)
		return
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil && info.IsDir() {
		r.readFolder(path)
	} else {
		r.readStream(file)
	}
}

func (r *reader) readFolder(path string) {
	entries, err := os.ReadDir(path)
	if err != nil {
		r.fail(err)
	}
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		switch {
		case strings.HasPrefix(entry.Name(), "."):
		case entry.IsDir() && !r.Recursive:
			r.note("%s: skipped a subfolder; -R reads it", child)
		case entry.IsDir(), slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(child))):
			r.readPath(child)
		}
	}
}

func (r *reader) readStream(input io.Reader) {
	documents, err := manifest.Parse(input)
	for _, document := range documents {
		r.readObject(document)
	}
	if err != nil {
		r.fail(err)
	}
}

// readObject reads a cluster or a list of objects, and skips any other kind.
func (r *reader) readObject(node *yaml.Node) {
	var head struct {
		APIVersion yaml.Node `yaml:"apiVersion"`
		Kind       yaml.Node
	}
	_ = node.Load(&head, yaml.WithUniqueKeys(false)) // what is no mapping has no kind
	kind := cmp.Or(head.Kind.Alias, &head.Kind).Value
	apiVersion := cmp.Or(head.APIVersion.Alias, &head.APIVersion).Value
	switch {
	case node.ShortTag() == "!!null":
	case node.Kind == yaml.SequenceNode:
		for _, item := range node.Content {
			r.readObject(item)
		}
	case kind == "" || node.Kind != yaml.MappingNode:
		r.fail(schema.Problem{Line: node.Line, Path: "kind", Cause: "is required; this is not a Kubernetes object"})
	case kind == "List" || kind == Kind+"List":
		r.readItems(node)
	case kind == Kind && apiVersion == APIVersion:
		r.readCluster(node)
	case kind == Kind:
		r.fail(mustBe("apiVersion", cmp.Or(head.APIVersion.Line, node.Line), APIVersion, apiVersion))
	case strings.HasPrefix(apiVersion, Group+"/"):
		r.fail(mustBe("kind", head.Kind.Line, Kind, kind))
	default:
		r.note("%s:%d: skipped %s, which is not a %s", r.file, node.Line, schema.Describe(kind), Kind)
		if r.Skipped != nil {
			namespace, name := namesOf(node)
			r.Skipped(kind, cmp.Or(namespace, r.Namespace), name)
		}
	}
}

func namesOf(object *yaml.Node) (namespace, name string) {
	var head struct {
		Metadata struct{ Namespace, Name string }
	}
	_ = object.Load(&head, yaml.WithUniqueKeys(false)) // then it has none
	return head.Metadata.Namespace, head.Metadata.Name
}

// readItems follows no alias, by which a small list of lists could be made endless.
func (r *reader) readItems(list *yaml.Node) {
	for i := 0; i < len(list.Content); i += 2 {
		if list.Content[i].Value == "items" {
			r.readObject(list.Content[i+1])
		}
	}
}

func mustBe(field string, line int, want, have string) schema.Problem {
	return schema.Problem{Line: line, Path: field, Cause: fmt.Sprintf("must be %s, not %s", want, schema.Describe(have))}
}

func (r *reader) readCluster(node *yaml.Node) {
	object, lines, problems := r.converter.Convert(node)
	if object != nil {
		problems = append(problems, r.addCluster(object, lines)...)
	}
	for i, problem := range problems {
		problems[i].Line = cmp.Or(problem.Line, lines.Of(problem.Path))
	}
	slices.SortStableFunc(problems, func(a, b schema.Problem) int { return a.Line - b.Line })
	for _, problem := range problems {
		r.fail(problem)
	}
}

func (r *reader) addCluster(object map[string]any, lines manifest.Lines) schema.Problems {
	cluster, problems := decode(object, false)
	if cluster == nil || cluster.Name == "" {
		return problems
	}
	cluster.Namespace = cmp.Or(cluster.Namespace, r.Namespace)
	document := Document{Cluster: cluster, file: r.file, lines: lines}
	id := strings.TrimPrefix(cluster.Namespace+"/"+cluster.Name, "/")
	if r.sources[id] != "" {
		problems.Add("metadata.name", "%s is given twice; the first is at %s", id, r.sources[id])
		return problems
	}
	r.sources[id] = document.Source("")
	r.documents = append(r.documents, document)
	return problems
}

func (r *reader) fail(err error) {
	where := r.file
	problem, _ := errors.AsType[schema.Problem](err)
	if problem.Line > 0 {
		where = fmt.Sprintf("%s:%d", r.file, problem.Line)
	}
	pathErr, namesFile := errors.AsType[*fs.PathError](err)
	if namesFile {
		err = pathErr.Err
	}
	switch {
	case len(r.errs) < maxErrors:
		r.errs = append(r.errs, fmt.Errorf("%s: %w", where, err))
	case len(r.errs) == maxErrors:
		r.errs = append(r.errs, fmt.Errorf("%s: more than %d errors; the rest are not shown", r.file, maxErrors))
	}
}

func (r *reader) note(format string, args ...any) {
	if r.Note != nil {
		r.Note(fmt.Sprintf(format, args...))
	}
}
