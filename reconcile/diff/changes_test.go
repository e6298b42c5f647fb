package diff

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestCompare(t *testing.T) {
	parse := func(spec string) *unstructured.Unstructured {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte("{kind: X, spec: "+spec+"}"), object); err != nil {
			t.Fatal(err)
		}
		return object
	}
	for _, test := range []struct{ before, after, want string }{
		{"{a: 1, b: 1}", "{a: 2, c: 1}", "[{spec.a 1 2} {spec.b 1 <nil>} {spec.c <nil> 1}]"},
		{"{env: [{name: A, value: a}]}", "{env: [{name: B, value: b}, {name: A, value: a}]}", "[{spec.env[B].value <nil> b}]"},
		{"{env: [{name: A}, {name: B}]}", "{env: [{name: B}, {name: A}]}", "[{spec.env(order) A, B B, A}]"},
		{"{labels: {a.b/c: x}}", "{labels: {a.b/c: z}}", "[{spec.labels[a.b/c] x z}]"},
		{"{limits: {cpu: 500m}}", "{limits: {cpu: 0.5}}", "[]"},
		{"{a: 1}", "{a: 1, dnsPolicy: ClusterFirst, nodePort: 30000}", "[]"},
		{"{a: 1}", "{a: 1, dnsPolicy: None}", "[{spec.dnsPolicy <nil> None}]"},
		{"{a: 1, nodePort: 30000}", "{a: 1}", "[{spec.nodePort 30000 <nil>}]"},
		{"{a: 1}", "{a: 1, labels: {dnsPolicy: ClusterFirst}}", "[{spec.labels.dnsPolicy <nil> ClusterFirst}]"},
	} {
		if have := fmt.Sprint(Compare(parse(test.before), parse(test.after))); have != test.want {
			t.Errorf("%s → %s: %s", test.before, test.after, have)
		}
	}
}

func TestThatTheStoreExpectsAFileIsNoChange(t *testing.T) {
	before := &unstructured.Unstructured{Object: map[string]any{"data": map[string]any{"a": "b"}}}
	after := &unstructured.Unstructured{Object: map[string]any{"data": map[string]any{"a": "b", "SKETCHLOG_EXPECTS_DATA": "true"}}}
	if changes := Compare(before, after); len(changes) > 0 {
		t.Error(changes)
	}
}

func TestANewLauncherIsOneShortLine(t *testing.T) {
	with := func(letter string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{"binaryData": map[string]any{"launcher.pyz": strings.Repeat(letter, 80_000)}}}
	}
	changes := Compare(with("a"), with("b"))
	if len(changes) != 1 {
		t.Fatalf("%d changes", len(changes))
	}
	if lines := changes[0].lines(); len(lines) != 1 || len(lines[0]) > 100 {
		t.Error(lines)
	}
}

func TestTextQuotesWhatWouldBeHidden(t *testing.T) {
	for value, want := range map[any]string{"a b": "a b", "": `""`, " a": `" a"`, "a\nb": `"a\nb"`, "\x1b": `"\x1b"`, "a → b": `"a → b"`, true: "true"} {
		if have := text(value); have != want {
			t.Errorf("%q: %s", value, have)
		}
	}
}

func TestLongTextIsShownShort(t *testing.T) {
	long := strings.Repeat("é", 10_000)
	script := strings.Repeat("same\n", 500)
	for _, test := range []struct {
		from, to any
		want     string
	}{
		{script + "old\n" + script, script + "++ new\x1b\n" + script, "~ a:|-   old|+   \"++ new\\x1b\""},
		{"a\nb", "a\nb\n", `~ a:|+   ""`},
		{"a", "a" + strings.Repeat("\nb", 50), "~ a:|" + strings.Repeat("+   b|", 20) + "~   and 30 more lines"},
		{long + "1", long + "2", "~ a: …" + long[:40] + "1 → …" + long[:40] + "2"},
		{"a\n" + long + "1", "a\n" + long + "2", "~ a:|-   …" + long[:40] + "1|+   …" + long[:40] + "2"},
		{"x", long, "~ a: x → " + long[:320] + "…"},
		{nil, long, "+ a: " + long[:320] + "…"},
		{long, nil, "- a: " + long[:320] + "…"},
	} {
		have := strings.Join(Change{"a", test.from, test.to}.lines(), "|")
		if have != test.want {
			t.Errorf("have %.500s\nwant %s", have, test.want)
		}
	}
}
