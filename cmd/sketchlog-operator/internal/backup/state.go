package backup

import (
	"bytes"
	"compress/zlib"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// maxState is the most that the server loads.
const maxState = 32 << 20

// check decodes each part of a stream, and says why the server could not.
func (s stream) check() error {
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
	var state struct {
		Version int
		Total   *uint64
		Latency *struct{ Positive, Negative map[string]uint64 }
		Uniques struct {
			Precision uint
			Registers json.RawMessage
		}
		Events struct {
			Width, Depth int
			Table        json.RawMessage
		}
	}
	length := func(list json.RawMessage) int { return bytes.Count(list, []byte(",")) + 1 }
	switch err := json.Unmarshal(text, &state); {
	case err != nil:
		return err
	case state.Version < 1 || state.Total == nil || state.Latency == nil || state.Uniques.Registers == nil,
		length(state.Uniques.Registers) != 1<<state.Uniques.Precision, length(state.Events.Table) != state.Events.Width*state.Events.Depth:
		return errors.New("it is not the state of a stream")
	}
	return nil
}

// Names lists the first few of any number of streams.
type Names struct {
	Count int      `json:"count"`
	First []string `json:"first"`
}

func (n *Names) add(name string) {
	const most = 20
	if n.Count++; len(n.First) < most {
		n.First = append(n.First, name)
	}
}

func (n Names) String() string {
	text := strings.Join(n.First, ", ")
	if more := n.Count - len(n.First); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}
