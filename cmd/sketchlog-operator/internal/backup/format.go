// Package backup writes and reads the file of the commands backup and restore. Every version must stay readable.
//
// Version 1 is lines of JSON:
//   - The first is a [Header].
//   - Each stream has one, with its namespace, id, origins and parts. A part is a state as the server's
//     merge takes it, compressed with zlib, in base64. Their sum is the stream.
//   - The last has the sha256 of all lines before, and in omitted the count and the first names of damaged
//     streams that were left out. A backup to a pipe that fails halfway lacks it, and is refused.
package backup

import (
	"bytes"
	"compress/zlib"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

const (
	format  = "sketchlog-backup"
	version = 1
	// maxLine is far above a stream with 100 parts.
	maxLine = 64 << 20
	// maxState is the most that the server loads.
	maxState = 32 << 20
)

// Header is the first line.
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
}

// Stream is a line of the file, and also what the store exports and takes.
type Stream struct {
	Namespace string `json:"namespace"`
	ID        string `json:"id"`
	// Parts are zlib-compressed states, whose sum is the stream. Only earlier releases write more than one.
	Parts [][]byte `json:"parts,omitempty"`
	// Origins say where its events came from, if that was recorded.
	Origins []string `json:"origins,omitempty"`
}

// Trailer is the last line.
type Trailer struct {
	// SHA256 is of all the lines before.
	SHA256 string `json:"sha256"`
	// Omitted are the damaged streams that were left out.
	Omitted Names `json:"omitted,omitzero"`
}

// Summary is what a file says of itself.
type Summary struct {
	Header
	Trailer
	// Streams counts the sound ones.
	Streams int
}

// Freshness says which events the backup has.
func (s Summary) Freshness() string {
	taken := s.Taken.Format(time.RFC3339)
	switch {
	case len(s.Unsaved) > 0:
		return "what the servers had been able to save at " + taken
	case !s.Complete:
		return "what the servers had saved at " + taken + ", which lags by a minute plus the time of a save"
	case s.Omitted.Count > 0:
		return "the undamaged streams' events from before " + taken
	}
	return "every event accepted before " + taken
}

func (s Stream) String() string { return fmt.Sprintf("%q in namespace %q", s.ID, s.Namespace) }

// Check says why the server could not load the stream.
func (s Stream) Check() error {
	if len(s.Parts) == 0 {
		return errors.New("it has no state")
	}
	for _, part := range s.Parts {
		if err := checkState(part); err != nil {
			return err
		}
	}
	return nil
}

func checkState(compressed []byte) error {
	reader, err := zlib.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return err
	}
	text, err := io.ReadAll(io.LimitReader(reader, maxState))
	if err != nil {
		return err
	}
	// The long lists are only counted. zlib's checksum has vouched for their numbers.
	text, registers := cutList(text, `"registers"`, "]")
	text, cells := cutList(text, `"table"`, "]]")
	var state struct {
		Version int
		Total   *uint64
		Latency *struct{ Positive, Negative map[string]uint64 }
		Uniques struct{ Precision uint }
		Events  struct{ Width, Depth int }
	}
	if err := json.Unmarshal(text, &state); err != nil {
		return err
	}
	lacksField := state.Version < 1 || state.Total == nil || state.Latency == nil || cells == 0 || registers == 0
	if lacksField || registers != 1<<state.Uniques.Precision || cells != state.Events.Width*state.Events.Depth {
		return errors.New("it is not the state of a stream")
	}
	return nil
}

// cutList takes a key's list of numbers out of JSON, and counts them.
func cutList(text []byte, key, end string) (rest []byte, count int) {
	before, value, _ := bytes.Cut(text, []byte(key))
	list, after, found := bytes.Cut(value, []byte(end))
	if !found {
		return text, 0
	}
	return slices.Concat(before, []byte(key+":null"), after), bytes.Count(list, []byte(",")) + 1
}

// Names counts streams, and lists the first few.
type Names struct {
	Count int      `json:"count"`
	First []string `json:"first"`
}

// Add takes its arguments as fmt.Sprintf does.
func (n *Names) Add(format string, args ...any) {
	n.Count++
	if len(n.First) < 20 {
		n.First = append(n.First, fmt.Sprintf(format, args...))
	}
}

func (n Names) String() string {
	text := strings.Join(n.First, ", ")
	if n.Count > len(n.First) {
		text += fmt.Sprintf(" and %d more", n.Count-len(n.First))
	}
	return text
}
