package backup

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

var (
	sampleHeader = Header{
		Format:    format,
		Version:   1,
		Namespace: "ns",
		Cluster:   "c",
		Taken:     time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC),
		Complete:  true,
		Pods:      []string{"p"},
	}
	sampleStreams = []Stream{
		{Namespace: "default", ID: "pay/v1", Parts: [][]byte{{1}, {2, 3}}},
		{Namespace: "team", ID: "ü\n\"", Parts: [][]byte{{4}}},
	}
)

func decodeAll(data []byte) (header Header, streams []Stream, err error) {
	file := File{Name: "b"}
	err = file.decode(bytes.NewReader(data), func(s Stream) error { streams = append(streams, s); return nil })
	return file.Header, streams, err
}

func version1(t *testing.T) []byte {
	data, err := os.ReadFile("testdata/version-1.backup")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// The file in testdata is never rewritten: users have backups like it.
func TestVersion1StaysReadable(t *testing.T) {
	for name, data := range map[string][]byte{
		"as written":     version1(t),
		"CRLF":           bytes.ReplaceAll(version1(t), []byte("\n"), []byte("\r\n")),
		"no last LF":     bytes.TrimSpace(version1(t)),
		"one more blank": append(version1(t), '\n'),
	} {
		header, streams, err := decodeAll(data)
		if diff := cmp.Diff(sampleHeader, header) + cmp.Diff(sampleStreams, streams); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestEveryCutAndEveryFlippedBitIsRefused(t *testing.T) {
	whole := version1(t)
	for i := range len(whole) - 1 {
		if _, _, err := decodeAll(whole[:i]); err == nil {
			t.Errorf("the first %d bytes pass", i)
		}
		damaged := bytes.Clone(whole)
		damaged[i] ^= 1
		if _, _, err := decodeAll(damaged); err == nil {
			t.Errorf("a change to byte %d passes", i)
		}
	}
	for data, want := range map[string]string{
		string(whole) + string(whole):                                   ":5: the backup is damaged: there is more after its end",
		"kind: SketchLogCluster":                                        "not a SketchLog backup",
		strings.Replace(string(whole), `"version":1`, `"version":2`, 1): "use a newer sketchlog-operator",
	} {
		if _, _, err := decodeAll([]byte(data)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%v, want %s", err, want)
		}
	}
}

func writeSample(path string, failure error) error {
	_, err := Write(path, func(w *Writer) error {
		return errors.Join(w.Start(sampleHeader), w.Add(sampleStreams[0]), w.Add(sampleStreams[1]), failure)
	})
	return err
}

func TestAFileIsWrittenWholeOrNotAtAll(t *testing.T) {
	for _, name := range []string{"b", "link"} {
		folder := t.TempDir()
		if err := os.Symlink("b", filepath.Join(folder, "link")); err != nil {
			t.Fatal(err)
		}
		_ = writeSample(filepath.Join(folder, name), errors.New("a pod went away"))
		if files, _ := os.ReadDir(folder); len(files) != 1 {
			t.Errorf("%s: a failed backup left %v", name, files)
		}
		for _, failure := range []error{nil, nil, errors.New("a pod went away")} {
			err := writeSample(filepath.Join(folder, name), failure)
			written, _ := os.ReadFile(filepath.Join(folder, "b"))
			target, _ := os.Readlink(filepath.Join(folder, "link"))
			files, _ := os.ReadDir(folder)
			if !errors.Is(err, failure) || !bytes.Equal(written, version1(t)) || len(files) != 2 || target != "b" {
				t.Errorf("%s: %v, %d files, a link to %q, and:\n%s", name, err, len(files), target, written)
			}
		}
	}
}

func TestAFileThatTheLastReleaseWroteIsRead(t *testing.T) {
	data, err := os.ReadFile("testdata/released.backup")
	if err != nil {
		t.Fatal(err)
	}
	header, streams, err := decodeAll(data)
	if err != nil || len(streams) != 100 || header.Cluster != "c" {
		t.Errorf("%+v, %d streams, %v", header, len(streams), err)
	}
}

func everyStream(Stream) bool { return true }
