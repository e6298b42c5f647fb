package crds

import (
	"cmp"
	"io"
	"strings"

	"sketchlog.io/operator/crds/internal/manifest"
	"sketchlog.io/operator/crds/internal/schema"
)

// ReadOptions tune [Read].
type ReadOptions struct {
	Stdin     io.Reader    // what the path "-" reads
	Namespace string       // for clusters that name none
	Recursive bool         // whether folders include their subfolders
	AllowNone bool         // whether input with no cluster in it is valid
	Note      func(string) // told of whatever is skipped
}

// Document is a valid cluster as its file has it, without defaults.
type Document struct {
	Cluster *SketchLogCluster

	location manifest.Location
}

// Source returns "file:line" for a field such as "spec.replicas", or for the nearest parent that
// the file has. For "" that is where the document starts.
func (d Document) Source(field string) string { return d.location.Of(field) }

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
	var documents []Document
	sources := map[string]string{} // by namespace/name
	visit := func(object map[string]any, location manifest.Location) schema.Problems {
		cluster, problems := decode(object, false)
		if cluster == nil || cluster.Name == "" {
			return problems
		}
		cluster.Namespace = cmp.Or(cluster.Namespace, options.Namespace)
		id := strings.TrimPrefix(cluster.Namespace+"/"+cluster.Name, "/")
		if first, twice := sources[id]; twice {
			problems.Add("metadata.name", "%s is given twice; the first is at %s", id, first)
		} else {
			sources[id] = location.Of("")
		}
		documents = append(documents, Document{Cluster: cluster, location: location})
		return problems
	}
	err := manifest.Read(paths, manifest.Options{
		APIVersion: APIVersion, Kind: Kind, Stdin: options.Stdin, Recursive: options.Recursive, AllowNone: options.AllowNone, Note: options.Note, Visit: visit,
	})
	if err != nil {
		return nil, err
	}
	return documents, nil
}
