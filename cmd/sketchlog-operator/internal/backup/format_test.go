package backup

import (
	"bytes"
	"compress/zlib"
	"strings"
	"testing"
)

const state = `{"version": 1, "total": 1, "latency": {"positive": {"3": 1}, "negative": {}}, "uniques": {"precision": 1, "registers": [0, 0]},
	"events": {"width": 2, "depth": 2, "table": [[0, 0], [0, 0]]}}`

func compress(text string) []byte {
	var data bytes.Buffer
	writer := zlib.NewWriter(&data)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return data.Bytes()
}

func TestOnlyWhatTheServerCouldLoadPasses(t *testing.T) {
	whole := compress(state)
	if err := (Stream{Parts: [][]byte{whole, whole}}).Check(); err != nil {
		t.Fatal(err)
	}
	flipped := bytes.Clone(whole)
	flipped[len(flipped)-1] ^= 1
	for name, part := range map[string][]byte{
		"empty": nil, "cut": whole[:len(whole)/2], "a wrong checksum": flipped, "not JSON": compress("{"), "other JSON": compress("{}"),
		"a short table":    compress(strings.Replace(state, "[[0, 0], ", "[", 1)),
		"a negative count": compress(strings.Replace(state, `"3": 1`, `"3": -1`, 1)),
	} {
		if (Stream{Parts: [][]byte{whole, part}}).Check() == nil {
			t.Errorf("%s passes", name)
		}
	}
}
