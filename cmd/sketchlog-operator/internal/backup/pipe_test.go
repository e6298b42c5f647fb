//go:build unix

package backup

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestANamedPipeIsWrittenThroughAndCanBeReadTwice(t *testing.T) {
	temporary, pipe := t.TempDir(), filepath.Join(t.TempDir(), "pipe")
	t.Setenv("TMPDIR", temporary)
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, failure := range []error{nil, errors.New("a pod went away")} {
		written := make(chan error)
		go func() { written <- writeSample(pipe, failure) }()
		err := Read(pipe, everyStream, func(file *File) error {
			clear(file.skipped) // the samples are not states of streams
			for range 2 {
				var streams []Stream
				err := file.EachBatch(1, func(batch []Stream) error { streams = append(streams, batch...); return nil })
				if err != nil || !cmp.Equal(streams, sampleStreams) {
					t.Errorf("after %v: %v, %v", failure, streams, err)
				}
			}
			return nil
		})
		if (err == nil) != (failure == nil) {
			t.Errorf("after %v: %v", failure, err)
		}
		info, _ := os.Lstat(pipe)
		left, _ := os.ReadDir(temporary)
		if err := <-written; !errors.Is(err, failure) || info.Mode().Type() != os.ModeNamedPipe || len(left) > 0 {
			t.Errorf("%v; the pipe is now %v, and TMPDIR has %v", err, info.Mode(), left)
		}
	}
}
