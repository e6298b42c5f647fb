package backup

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
)

// File is a backup that has been read through once, and is whole.
type File struct {
	Summary
	// Name is its path, or stdin.
	Name string
	// Damaged are its streams that the server could not load.
	Damaged Names

	isWanted func(Stream) bool
	skipped  map[string]bool
	content  io.ReaderAt
}

// Read calls use with the backup at a path, or on stdin for "-", if that is whole. It has only the streams that are wanted.
func Read(path string, isWanted func(Stream) bool, use func(*File) error) error {
	if path == "-" {
		return read("stdin", os.Stdin, isWanted, use)
	}
	source, err := os.Open(path)
	if err != nil {
		return err
	}
	defer source.Close()
	return read(path, source, isWanted, use)
}

func read(name string, source *os.File, isWanted func(Stream) bool, use func(*File) error) error {
	f := &File{Name: name, isWanted: isWanted, skipped: map[string]bool{}, content: source}
	firstReading := f.fromStart()
	info, err := source.Stat()
	if err != nil || !info.Mode().IsRegular() {
		spool, err := os.CreateTemp("", "sketchlog-restore-*")
		if err != nil {
			return fmt.Errorf("%s is read more than once, so it needs a copy in TMPDIR: %w", name, err)
		}
		_ = os.Remove(spool.Name())   // so that not even a kill leaves it behind
		defer os.Remove(spool.Name()) // Windows allows it only after Close
		defer spool.Close()
		f.content = spool
		firstReading = io.TeeReader(source, spool)
	}
	if err := f.decode(firstReading, f.inspect); err != nil {
		return err
	}
	return use(f)
}

func (f *File) fromStart() io.Reader { return io.NewSectionReader(f.content, 0, math.MaxInt64) }

func (f *File) inspect(stream Stream) error {
	if !f.isWanted(stream) {
		return nil
	}
	if err := stream.Check(); err != nil {
		f.Damaged.Add("%s (%v)", stream, err)
		f.skipped[stream.String()] = true
		return nil
	}
	f.Streams++
	return nil
}

// EachBatch visits the sound streams, at most size at a time.
func (f *File) EachBatch(size int, visit func([]Stream) error) error {
	var batch []Stream
	again := File{Name: f.Name} // f keeps the header and trailer that were checked
	err := again.decode(f.fromStart(), func(stream Stream) error {
		if f.isWanted(stream) && !f.skipped[stream.String()] {
			batch = append(batch, stream)
		}
		if len(batch) < size {
			return nil
		}
		full := batch
		batch = nil
		return visit(full)
	})
	if err != nil || len(batch) == 0 {
		return err
	}
	return visit(batch)
}

// decode fills in the header and the trailer, and visits each stream. Only its end shows whether the file is whole.
func (f *File) decode(from io.Reader, visit func(Stream) error) error {
	lines := bufio.NewScanner(from)
	lines.Buffer(nil, maxLine)
	if !lines.Scan() || json.Unmarshal(lines.Bytes(), &f.Header) != nil || f.Format != format {
		return errors.Join(fmt.Errorf("%s: not a SketchLog backup", f.Name), lines.Err())
	}
	if f.Version != version {
		return fmt.Errorf("%s: has version %d, and this program reads version %d; use a newer sketchlog-operator", f.Name, f.Version, version)
	}

	number := 1
	damaged := func(cause string) error {
		return fmt.Errorf("%s:%d: the backup is damaged: %s", f.Name, number, cause)
	}
	sum := sha256.New()
	for f.SHA256 == "" {
		fmt.Fprintf(sum, "%s\n", lines.Bytes())
		number++
		if !lines.Scan() {
			return errors.Join(damaged("it ends too soon"), lines.Err())
		}
		var line struct {
			Stream
			Trailer
		}
		if err := json.Unmarshal(lines.Bytes(), &line); err != nil {
			return damaged(err.Error())
		}
		if line.SHA256 != "" {
			f.Trailer = line.Trailer
		} else if err := visit(line.Stream); err != nil {
			return err
		}
	}
	if f.SHA256 != hex.EncodeToString(sum.Sum(nil)) {
		return damaged("its checksum does not match")
	}
	for lines.Scan() {
		number++
		if len(lines.Bytes()) > 0 {
			return damaged("there is more after its end")
		}
	}
	return nil
}
