package render

import (
	"bytes"
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestYAMLHasExactNumbersAndKeysInOneOrder(t *testing.T) {
	object := fields{"a2": int64(math.MaxInt64), "a10": 0.0001, "a1b": []any{fields{"b": 1e15, "a": fields{}}}}
	const want = "---\na10: 0.0001\na1b:\n- a: {}\n  b: 1000000000000000\na2: 9223372036854775807\n"
	var have bytes.Buffer
	if err := (Result{Objects: []*unstructured.Unstructured{{Object: object}}}).WriteYAML(&have); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, have.String()); diff != "" {
		t.Error(diff)
	}
}

func TestFlowKeepsValuesExact(t *testing.T) {
	values := []any{int64(math.MaxInt64), "yes", "1e3", "0o7", "=", "<<", "a \u0085 \u2028 b", "\x00\x7f\ufeff\uffff😀", `"'\`, "a: b\n#"}
	text, err := flow(values)
	if err != nil {
		t.Fatal(err)
	}
	object, err := parseObject([]byte("values: " + text))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(values, object.Object["values"]); diff != "" {
		t.Error(diff)
	}
}
