// Package backup copies a cluster's streams to a file, and from a file into any cluster. It reaches
// the store through a server's pod, with the caller's own credentials.
package backup

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"time"
)

// A backup is lines of JSON: a header, one line for each stream, and a trailer. docs/data.md
// describes them. Every version must stay readable.
const (
	format  = "sketchlog-backup"
	version = 1
	// maxLine is far above a stream with 100 parts.
	maxLine = 64 << 20
)

// Header is the first line of a backup.
type Header struct {
	Format    string `json:"format"`
	Version   int    `json:"version"`
	Namespace string `json:"namespace"`
	Cluster   string `json:"cluster"`
	// Taken is when the backup started. If Complete, it has every event accepted before then.
	Taken    time.Time `json:"taken"`
	Complete bool      `json:"complete"`
	// Pods are those through which the streams were read.
	Pods    []string `json:"pods"`
	Durable bool     `json:"durable,omitempty"`
	// UnreadClaims and Unsaved name what a file lacks. Only earlier releases write them.
	UnreadClaims []string `json:"unreadClaims,omitempty"`
	Unsaved      []string `json:"unsaved,omitempty"`

	// Omitted are the damaged streams that were left out. They are known only at the end, so the trailer has them.
	Omitted Names `json:"-"`
	sum     string
}

// Freshness says which events the backup has.
func (h Header) Freshness() string {
	taken := h.Taken.Format(time.RFC3339)
	switch {
	case len(h.Unsaved) > 0:
		return "what the servers had been able to save at " + taken
	case !h.Complete:
		return "what the servers had saved at " + taken + ", which lags by a minute plus the time of a save"
	case h.Omitted.Count > 0:
		return "the undamaged streams' events from before " + taken
	}
	return "every event accepted before " + taken
}

type stream struct {
	Namespace string `json:"namespace"`
	ID        string `json:"id"`
	// Parts are zlib-compressed states, whose sum is the stream. Only earlier releases write more than one.
	Parts [][]byte `json:"parts,omitempty"`
	// Origins say where its events came from, if that was recorded.
	Origins []string `json:"origins,omitempty"`
}

func (s stream) String() string { return fmt.Sprintf("%q in namespace %q", s.ID, s.Namespace) }

type trailer struct {
	// SHA256 is of all the lines before.
	SHA256  string `json:"sha256"`
	Omitted Names  `json:"omitted,omitzero"`
}

// encode writes a backup. If produce fails, the trailer is left out, so that no restore takes what was written.
func encode(to io.Writer, header Header, produce func(add func(stream) error) (omitted Names, err error)) error {
	sum, buffer := sha256.New(), bufio.NewWriter(to)
	lines := json.NewEncoder(io.MultiWriter(buffer, sum))
	header.Format, header.Version = format, version
	if err := lines.Encode(header); err != nil {
		return err
	}
	omitted, err := produce(func(s stream) error { return lines.Encode(s) })
	if err != nil {
		return err
	}
	return cmp.Or(lines.Encode(trailer{hexOf(sum), omitted}), buffer.Flush())
}

// decode visits each stream. Only its end shows whether the file is whole, so a caller that
// writes must read it through once before.
func decode(name string, file io.Reader, visit func(stream) error) (header Header, err error) {
	damaged := func(line int, cause string) error {
		return fmt.Errorf("%s:%d: the backup is damaged: %s", name, line, cause)
	}
	lines, sum := bufio.NewScanner(file), sha256.New()
	lines.Buffer(nil, maxLine)
	if !lines.Scan() || json.Unmarshal(lines.Bytes(), &header) != nil || header.Format != format {
		return header, errors.Join(fmt.Errorf("%s: not a SketchLog backup", name), lines.Err())
	}
	if header.Version != version {
		return header, fmt.Errorf("%s: has version %d, and this program reads version %d; use a newer sketchlog-operator", name, header.Version, version)
	}
	for number := 2; ; number++ {
		fmt.Fprintf(sum, "%s\n", lines.Bytes())
		if !lines.Scan() {
			return header, errors.Join(damaged(number, "it ends too soon"), lines.Err())
		}
		var line struct {
			stream
			trailer
		}
		switch err := json.Unmarshal(lines.Bytes(), &line); {
		case err != nil:
			return header, damaged(number, err.Error())
		case line.SHA256 == "":
			if err := visit(line.stream); err != nil {
				return header, err
			}
		case line.SHA256 != hexOf(sum):
			return header, damaged(number, "its checksum does not match")
		default:
			for lines.Scan() {
				if number++; len(lines.Bytes()) > 0 {
					return header, damaged(number, "there is more after its end")
				}
			}
			header.sum, header.Omitted = line.SHA256, line.Omitted
			return header, nil
		}
	}
}

func hexOf(sum hash.Hash) string { return hex.EncodeToString(sum.Sum(nil)) }
