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
	"github.com/google/go-cmp/cmp/cmpopts"
)

var (
	sampleHeader  = Header{Format: format, Version: 1, Namespace: "ns", Cluster: "c", Taken: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Complete: true, Pods: []string{"p"}}
	sampleStreams = []stream{{Namespace: "default", ID: "pay/v1", Parts: [][]byte{{1}, {2, 3}}}, {Namespace: "team", ID: "ü\n\"", Parts: [][]byte{{4}}}}
)

func read(t *testing.T, data []byte) (header Header, streams []stream, err error) {
	path := filepath.Join(t.TempDir(), "b")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	header, err = readFile(file, func(s stream) error { streams = append(streams, s); return nil })
	return header, streams, err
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
		header, streams, err := read(t, data)
		if diff := cmp.Diff(sampleHeader, header, cmpopts.IgnoreUnexported(header)) + cmp.Diff(sampleStreams, streams); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestEveryCutAndEveryFlippedBitIsRefused(t *testing.T) {
	whole := version1(t)
	for i := range len(whole) - 1 {
		if _, _, err := read(t, whole[:i]); err == nil {
			t.Errorf("the first %d bytes pass", i)
		}
		damaged := bytes.Clone(whole)
		damaged[i] ^= 1
		if _, _, err := read(t, damaged); err == nil {
			t.Errorf("a change to byte %d passes", i)
		}
	}
	for data, want := range map[string]string{
		string(whole) + string(whole):                                   ":5: the backup is damaged: there is more after its end",
		"kind: SketchLogCluster":                                        "not a SketchLog backup",
		strings.Replace(string(whole), `"version":1`, `"version":2`, 1): "use a newer sketchlog-operator",
	} {
		if _, _, err := read(t, []byte(data)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%v, want %s", err, want)
		}
	}
}

func TestAFileIsWrittenWholeOrNotAtAll(t *testing.T) {
	path := filepath.Join(t.TempDir(), "b")
	for _, failure := range []error{nil, errors.New("a pod went away")} {
		err := writeFile(path, sampleHeader, func(add func(stream) error) (Names, error) {
			if err := add(sampleStreams[0]); failure != nil || err != nil {
				return Names{}, errors.Join(failure, err)
			}
			return Names{}, add(sampleStreams[1])
		})
		written, _ := os.ReadFile(path)
		files, _ := os.ReadDir(filepath.Dir(path))
		if !errors.Is(err, failure) || !bytes.Equal(written, version1(t)) || len(files) != 1 {
			t.Errorf("%v, %d files, and:\n%s", err, len(files), written)
		}
	}
}
