// Command pack writes templates/launcher.pyz, the launcher as the pods get it. Run it with `make golden`.
//
// Every cluster keeps a copy in etcd, so the source loses its comments, and is compressed in one piece.
// That takes longer than all the rest of `render`, so it is done beforehand.
package main

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"log"
	"os"
	"regexp"
	"strings"

	"github.com/dsnet/compress/bzip2"

	"sketchlog.io/operator/templates"
)

func main() {
	packed, err := pack()
	if err == nil {
		err = os.WriteFile("templates/launcher.pyz", packed, 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// pack makes a zip that Python can run. Its comment tells which source it was made from.
func pack() ([]byte, error) {
	start, err := templates.FS.ReadFile("unpack.py")
	if err != nil {
		return nil, err
	}
	sources, err := compressedSources()
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	err = errors.Join(
		add(archive, "__main__.py", start),
		add(archive, "sources.json.bz2", sources),
		archive.SetComment(templates.LauncherHash()),
		archive.Close(),
	)
	return packed.Bytes(), err
}

func add(archive *zip.Writer, name string, content []byte) error {
	file, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return err
}

// compressedSources is a JSON object from each file's path to its text.
func compressedSources() ([]byte, error) {
	sources := map[string]string{}
	err := fs.WalkDir(templates.FS, "launcher", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		source, err := templates.FS.ReadFile(path)
		sources[path] = withoutComments(string(source))
		return err
	})
	if err != nil {
		return nil, err
	}
	var compressed bytes.Buffer
	compressor, err := bzip2.NewWriter(&compressed, &bzip2.WriterConfig{Level: bzip2.BestCompression})
	if err != nil {
		return nil, err
	}
	encoder := json.NewEncoder(compressor)
	encoder.SetEscapeHTML(false)
	err = errors.Join(encoder.Encode(sources), compressor.Close())
	return compressed.Bytes(), err
}

var (
	commentLine = regexp.MustCompile(`(?m)^ *#.*$`)
	// One starts a file, or follows the line that opens a block.
	docstring = regexp.MustCompile(`(?s)(\A|:\n +)"""(.*?)"""`)
)

// withoutComments keeps each line's number, for tracebacks. test_packed.py checks that the code stays the same.
func withoutComments(source string) string {
	source = docstring.ReplaceAllStringFunc(source, func(match string) string {
		before, text, _ := strings.Cut(match, `"""`)
		return before + `""` + strings.Repeat("\n", strings.Count(text, "\n"))
	})
	return commentLine.ReplaceAllString(source, "")
}
