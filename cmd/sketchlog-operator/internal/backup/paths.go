package backup

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
)

// This file opens what the user names: a file, a link, a pipe, a device, or "-" for stdin or stdout.

// writeTo gives a regular file its content only if write succeeds, and otherwise leaves it as it
// was. A link stays a link. Anything else is written through.
func writeTo(path string, write func(io.Writer) error) error {
	if IsStdout(path) {
		return write(os.Stdout)
	}
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist) || err == nil && info.Mode().IsRegular():
		return replace(followLinks(path), write)
	case err != nil:
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return cmp.Or(write(file), file.Close())
}

// followLinks takes a path with no loop in it. Unlike filepath.EvalSymlinks, it also follows a link to a file that does not exist yet.
func followLinks(path string) string {
	target, err := os.Readlink(path)
	if err != nil {
		return path
	}
	if folder, _ := filepath.Split(path); !filepath.IsAbs(target) {
		target = folder + target
	}
	return followLinks(target)
}

// IsStdout reports whether a path is "-", or another name for stdout.
func IsStdout(path string) bool {
	named, namedErr := os.Stat(path)
	stdout, stdoutErr := os.Stdout.Stat()
	return path == "-" || namedErr == nil && stdoutErr == nil && os.SameFile(named, stdout)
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

// input is a backup that can be read again and again.
type input struct {
	name string
	file *os.File
	// pipe, if not nil, has not been read yet. The first reading copies it into file, a temporary one.
	pipe io.Reader

	close func()
}

func openInput(path string) (_ *input, err error) {
	name, file := "stdin", os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return nil, err
		}
		name = path
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		return &input{name: name, file: file, close: func() { _ = file.Close() }}, nil
	}
	copied, err := os.CreateTemp("", "sketchlog-restore-*")
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s is read more than once, so it needs a copy in TMPDIR: %w", name, err), file.Close())
	}
	_ = os.Remove(copied.Name()) // so that not even a kill leaves it behind; Windows allows this only after Close
	return &input{name: name, file: copied, pipe: file, close: func() { _, _, _ = file.Close(), copied.Close(), os.Remove(copied.Name()) }}, nil
}

// read visits each stream, from the start.
func (in *input) read(visit func(stream) error) (Header, error) {
	var from io.Reader = io.NewSectionReader(in.file, 0, math.MaxInt64)
	if in.pipe != nil {
		from, in.pipe = io.TeeReader(in.pipe, in.file), nil
	}
	return decode(in.name, from, visit)
}
