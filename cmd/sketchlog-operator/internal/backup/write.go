package backup

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Writer takes a header, and then the streams.
type Writer struct {
	Summary
	lines *json.Encoder
}

// Write has fill write a backup to a path, or to stdout for "-". If fill fails, a regular file is
// left as it was, and anything else gets no trailer, so that no restore takes what was written.
func Write(path string, fill func(*Writer) error) (Summary, error) {
	var w Writer
	err := writeTo(path, func(to io.Writer) error {
		sum := sha256.New()
		w.lines = json.NewEncoder(io.MultiWriter(to, sum))
		if err := fill(&w); err != nil {
			return err
		}
		w.SHA256 = hex.EncodeToString(sum.Sum(nil))
		return w.lines.Encode(w.Trailer)
	})
	return w.Summary, err
}

// Start writes the header.
func (w *Writer) Start(header Header) error {
	w.Header = header
	w.Format = format
	w.Version = version
	return w.lines.Encode(w.Header)
}

// Add writes a stream.
func (w *Writer) Add(stream Stream) error {
	w.Streams++
	return w.lines.Encode(stream)
}

// IsStdout reports whether a path is "-", or another name for stdout.
func IsStdout(path string) bool {
	named, namedErr := os.Stat(path)
	stdout, stdoutErr := os.Stdout.Stat()
	return path == "-" || namedErr == nil && stdoutErr == nil && os.SameFile(named, stdout)
}

// writeTo replaces a regular file, and writes through a pipe or a device. A link stays a link.
func writeTo(path string, write func(io.Writer) error) error {
	if IsStdout(path) {
		return write(os.Stdout)
	}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Mode().IsRegular() {
		return replace(followLinks(path), write)
	}
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return cmp.Or(write(file), file.Close())
}

// followLinks takes a path with no loop in it. Unlike filepath.EvalSymlinks, it follows a link to a file that does not exist yet.
func followLinks(path string) string {
	target, err := os.Readlink(path)
	if err != nil {
		return path
	}
	if !filepath.IsAbs(target) {
		folder, _ := filepath.Split(path)
		target = folder + target
	}
	return followLinks(target)
}

func replace(path string, write func(io.Writer) error) error {
	folder, name := filepath.Split(path)
	file, err := os.CreateTemp(cmp.Or(folder, "."), "."+name+".partial-*")
	if err != nil {
		return fmt.Errorf("%s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := write(file); err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return os.Rename(file.Name(), path)
}
