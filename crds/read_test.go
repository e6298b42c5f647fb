package crds

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	head  = "apiVersion: sketchlog.io/v1alpha1\nkind: SketchLogCluster\n"
	named = head + "metadata:\n  name: a\n"
	clean = named + "spec:\n  image: \"é/😀\"\n  replicas: 3\n  resources:\n    limits: {cpu: 500m}\n"

	cleanJSON = "{\n\t\"apiVersion\": \"sketchlog.io\\/v1alpha1\", \"kind\": \"SketchLogCluster\", \"metadata\": {\"name\": \"a\"},\n" +
		"\t\"spec\": {\"image\": \"\\u00e9/\\ud83d\\ude00\", \"replicas\": 3, \"resources\": {\"limits\": {\"cpu\": 0.5}}}}\n"
	other = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: x}\n"
)

func read(text string) ([]Document, error) {
	return Read([]string{"-"}, ReadOptions{Stdin: strings.NewReader(text)})
}

func utf16(order unicode.Endianness, mark unicode.BOMPolicy, text string) string {
	encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
	return encoded
}

var variants = map[string]string{
	"CRLF":                strings.ReplaceAll(clean, "\n", "\r\n"),
	"byte-order mark":     "\ufeff" + clean,
	"files joined by cat": "\ufeff" + other + "---\n\ufeff" + clean,
	"UTF-16LE":            utf16(unicode.LittleEndian, unicode.UseBOM, clean),
	"UTF-16BE":            utf16(unicode.BigEndian, unicode.UseBOM, clean),
	"UTF-16 JSON":         utf16(unicode.LittleEndian, unicode.UseBOM, cleanJSON),
	"empty documents":     "---\n---\n# only a comment\n---\n" + clean + "---\n...\n",
	"JSON":                cleanJSON,
	"JSON series":         `{"apiVersion": "v1", "kind": "Secret"}` + cleanJSON,
	"JSON array":          "[" + cleanJSON + "]",
	"List":                `{"apiVersion": "v1", "kind": "List", "items": [` + cleanJSON + "]}",
	"other kinds":         other + "---\n" + clean + "---\n" + other,
	"unquoted quantity":   strings.Replace(clean, "500m", "0.5", 1),
	"whole float":         strings.Replace(clean, "replicas: 3", "replicas: 3.0", 1),
	"null is left out":    clean + "  auth:\n  maxStreams: null\n",
	"merge key":           strings.Replace(clean, "replicas: 3", "<<: {replicas: 3, image: overridden}", 1),
	"List with anchors": "kind: List\nitems:\n- {kind: Other, x: &s {image: é/😀, replicas: 3, paused: no, " +
		"resources: {limits: {cpu: 500m}}}}\n- {<<: {apiVersion: sketchlog.io/v1alpha1}, kind: SketchLogCluster, metadata: {name: a}, spec: *s}",
	"kubectl get, in list": "apiVersion: v1\nkind: List\nitems:\n- " + strings.ReplaceAll(stored, "\n", "\n  "),
}

var stored = strings.Replace(clean, "name: a\n", `name: a
  creationTimestamp: "2026-01-02T03:04:05Z"
  generation: 2
  resourceVersion: "77"
  managedFields: [{manager: kubectl, time: 2026-01-02T03:04:05Z, fieldsV1: {"f:spec": {.: {}}}}]
`, 1) + "status: {phase: Ready, fromTheFuture: 1}\n"

func TestFilesAsPeopleHaveThem(t *testing.T) {
	want, err := read(clean)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range variants {
		t.Run(name, func(t *testing.T) {
			got, err := read(text)
			if err != nil || len(got) != 1 {
				t.Fatalf("%d clusters, error %v", len(got), err)
			}
			if diff := cmp.Diff(want[0].Cluster.Spec, got[0].Cluster.Spec); diff != "" {
				t.Error(diff)
			}
		})
	}
}

var faults = []struct{ text, want string }{
	{named + "spec:\n  replica: 2\n", `stdin:6: spec.replica: unknown field; did you mean "replicas"?`},
	{named + "spec:\n  max_streams: 2\n", `stdin:6: spec.max_streams: unknown field; did you mean "maxStreams"?`},
	{named + "  namspace: b\n", `stdin:5: metadata.namspace: unknown field; did you mean "namespace"?`},
	{named + "spec:\n  image: a\n  image: b\n", "stdin:7: spec.image: is given twice; the first is on line 6"},
	{strings.Replace(cleanJSON, `"replicas": 3`, `"replicas": 3,`+"\n"+`"replicas": 4`, 1), "stdin:4: spec.replicas: is given twice; the first is on line 3"},
	{named + "spec:\n  replicas: \"3\"\n", `stdin:6: spec.replicas: must be a whole number that fits 64 bits, not "3"`},
	{named + "spec:\n  replicas: 1.5\n", "stdin:6: spec.replicas: must be a whole number that fits 64 bits, not 1.5"},
	{named + "spec:\n  replicas: 2147483648\n", "stdin:6: spec.replicas: must be at most 2147483647, not 2147483648"},
	{named + "spec:\n  maxStreams: 0\n", "stdin:6: spec.maxStreams: must be at least 1, not 0"},
	{named + "spec:\n  alpha: .nan\n", "stdin:6: spec.alpha: must be a finite number, not .nan"},
	{named + "spec:\n  image: no\n", "stdin:6: spec.image: must be a string, not false; put it in quotes"},
	{named + "spec:\n  sketchType: HLL\n", `stdin:6: spec.sketchType: must be one of ddsketch, hll, countmin, not "HLL"`},
	{named + "spec: []\n", "stdin:5: spec: must be a mapping, not a list"},
	{named + "spec:\n  resources: {limits: {memory: 1GB}}\n", `stdin:6: spec.resources.limits.memory: must be a quantity such as 500m, 2 or 128Mi, not "1GB"`},
	{named + "spec:\n  resources: {limits: {cpu: \"1e999999999\"}}\n", `stdin:6: spec.resources.limits.cpu: must be a quantity such as 500m, 2 or 128Mi, not "1e999999999"`},
	{named + "spec:\n  resources: {limits: {memroy: 1}}\n", `stdin:6: spec.resources.limits.memroy: unknown resource; did you mean "memory"?`},
	{named + "spec:\n  resources:\n    limits: {cpu: 1}\n    requests: {cpu: 1.5}\n", "stdin:8: spec.resources.requests.cpu: the request of 1500m is above the limit of 1"},
	{named + "spec:\n  auth:\n    tokenSecretRef: {name: a}\n", "stdin:7: spec.auth.tokenSecretRef.key: is required"},
	{named + "spec:\n  auth: {anonymous: true, tokenSecretRef: {name: a, key: b}}\n", "stdin:6: spec.auth.anonymous: cannot be combined with tokenSecretRef"},
	{named + "spec:\n  auth: {namespaceTokensSecretRef: {name: a, key: b}}\n", "stdin:6: spec.auth.namespaceTokensSecretRef: needs tokenSecretRef"},
	{named + "spec:\n  containerPort: 7655\n", "stdin:6: spec.containerPort: 7655 is taken by the store"},
	{named + "spec:\n  storage: {volume: {}, ephemeral: true}\n", "stdin:6: spec.storage: set at most one of volume, database and ephemeral"},
	{named + "spec:\n  storage: {volume: {}, database: {uriSecretRef: {name: a, key: b}}}\n", "stdin:6: spec.storage: set at most one of volume, database and ephemeral"},
	{named + "spec:\n  storage: {resources: {requests: {cpu: 2}, limits: {cpu: 1}}}\n", "stdin:6: spec.storage.resources.requests.cpu: the request of 2 is above the limit of 1"},
	{named + "spec:\n  storage: {ephemeral: true}\n  backup: {url: s3://b}\n",
		"stdin:7: spec.backup: copies the store's volume, so it cannot be combined with storage.ephemeral"},
	{named + "spec:\n  storage: {database: {uriSecretRef: {name: a, key: b}}}\n  backup: {url: 's3://bucket'}\n",
		"stdin:7: spec.backup: cannot be combined with storage.database; use the database's own backups"},
	{named + "spec:\n  storage: {volume: 1Gi}\n", `stdin:6: spec.storage.volume: must be a mapping, not "1Gi"`},
	{named + "spec:\n  service: {labels: {on: call}}\n", "stdin:6: spec.service.labels.on: kubectl reads this key as true; put it in quotes"},
	{named + "spec:\n  podTemplate:\n    spec:\n      containers:\n      - name: x\n        imgae: y1\n",
		`stdin:10: spec.podTemplate.spec.containers[0].imgae: unknown field; did you mean "image"?`},
	{named + "spec:\n  podTemplate: {spec: {containers: [{image: x}]}}\n", "stdin:6: spec.podTemplate.spec.containers[0].name: is required"},
	{head + "metadata:\n  name: 1a\n", `stdin:4: metadata.name: "1a" is not valid: use lower-case letters, digits and '-', start with a letter and end with a letter or digit`},
	{head + "metadata: {name: " + strings.Repeat("a", 54) + "}\n", "stdin:3: metadata.name: must have at most 53 characters, not 54"},
	{head, "stdin:1: metadata: is required"},
	{strings.Replace(named, "v1alpha1", "v1", 1), `stdin:1: apiVersion: must be sketchlog.io/v1alpha1, not "sketchlog.io/v1"`},
	{strings.Replace(named, "SketchLog", "Sketchlog", 1), `stdin:2: kind: must be SketchLogCluster, not "SketchlogCluster"`},
	{named + "---\n" + named, "stdin:9: metadata.name: a is given twice; the first is at stdin:1"},
	{"hello\n", "stdin:1: kind: is required; this is not a Kubernetes object"},
	{named + "spec:\n\timage: a\n", "stdin:6: not valid YAML: found character that cannot start any token"},
	{"```yaml\n" + named, "stdin:1: not valid YAML: found character that cannot start any token"},
	{named + "spec:\n  image: a\n  alpha: 0.1\n  - b\n  replicas: 1\n",
		"stdin:8: not valid YAML: did not find expected key, while parsing a block mapping that starts on line 6"},
	{named + "---\n" + named + "spec:\n  image: a\n alpha: 0.1",
		"stdin:12: not valid YAML: did not find expected key, while parsing a block mapping that starts on line 6"},
	{named + "spec:\n  service: {type: NodePort\n  image: a\n",
		"stdin:7: not valid YAML: did not find expected ',' or '}', while parsing a flow mapping that starts on line 6"},
	{"{\n\"spec\": {\n\"a\": 1,\n\"b\": \"2\"\n\"c\": 3,\n\"d\": 4}\n}\n",
		"stdin:5: not valid YAML: did not find expected ',' or '}', while parsing a flow mapping that starts on line 2"},
	{named + "spec:\n  image: 'a\n  alpha: 0.1\n",
		"stdin:8: not valid YAML: found unexpected end of stream, while scanning a quoted scalar that starts on line 6"},
	{named + "spec:\n  image: *nope\n  alpha: 0.1\n", "stdin:6: not valid YAML: unknown anchor 'nope' referenced"},
	{named + "spec:\n  image: a\x01\n  alpha: 0.1\n", "stdin:6: not valid YAML: control characters are not allowed (value: 1)"},
	{named + "# caf\xe9\n", "stdin:5: not UTF-8 or UTF-16; save the file as UTF-8"},
	{"\ufeff" + cleanJSON + "\xe9", "stdin:4: not UTF-8 or UTF-16; save the file as UTF-8"},
	{utf16(unicode.LittleEndian, unicode.IgnoreBOM, named), "stdin:1: not valid YAML: control characters are not allowed (value: 0)"},
	{other, "stdin: no SketchLogCluster found"},
	{"", "stdin: no SketchLogCluster found"},
	{named + "spec:\n  alpha: 1\n  imag: x\n  containerPort: 7654\n---\n" + head + "metadata: {}\n", strings.Join([]string{
		"stdin:6: spec.alpha: must be at most 0.1, not 1",
		`stdin:7: spec.imag: unknown field; did you mean "image"?`,
		"stdin:8: spec.containerPort: 7654 is taken by the grpc port",
		"stdin:12: metadata.name: is required",
	}, "\n")},
}

func TestFaultsNameFileLineFieldAndCause(t *testing.T) {
	for _, fault := range faults {
		if documents, err := read(fault.text); documents != nil || fmt.Sprint(err) != fault.want {
			t.Errorf("for:\n%s\nwant: %s\nhave: %v", fault.text, fault.want, err)
		}
	}
}

func bomb(link string) string {
	lines := []string{named + "status:", "  a0: &a0 {k: v}"}
	for i := 1; i < 30; i++ {
		lines = append(lines, fmt.Sprintf("  a%d: &a%[1]d "+link, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9)))
	}
	return strings.Join(lines, "\n")
}

func TestLimits(t *testing.T) {
	for name, test := range map[string]struct{ text, want string }{
		"alias bomb":    {bomb("[%s]"), "too large"},
		"merge bomb":    {bomb("{<<: [%s]}"), "too large"},
		"alias cycle":   {named + "status: &a [*a]\n", "too large"},
		"merge cycle":   {named + "status: &a {<<: *a}\n", "too large"},
		"long text":     {named + "status: [&a " + strings.Repeat("x", 1<<20) + strings.Repeat(", *a", 10) + "]", "too large"},
		"list cycle":    {"&a {kind: List, items: [*a]}", "not a Kubernetes object"},
		"deep":          {named + "status: " + strings.Repeat("[", 200) + strings.Repeat("]", 200), "exceeded max depth of 100"},
		"very deep":     {strings.Repeat("[", 100_000), "exceeded max depth"},
		"many values":   {"[" + strings.Repeat("0,", 2_000_000) + "0]", "2000000 lines, commas and brackets"},
		"large file":    {strings.Repeat("#", 64<<20+1), "larger than 64 MiB"},
		"flood of junk": {strings.Repeat("x\n---\n", 2000), "more than 1000 errors"},
	} {
		if _, err := read(test.text); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: want %q, have %.200v", name, test.want, err)
		}
	}
}

func TestTextIsReadAsKubectlReadsIt(t *testing.T) {
	inJSON := strings.Replace(cleanJSON, `\u00e9/\ud83d\ude00`, "a \u0085 \u2028 \x7f"+`\\ud83d\"`, 1)
	for text, want := range map[string]string{
		named + "spec: {image: <<}":         "<<",
		named + "spec: {image: =}":          "=",
		named + "spec: {image: 2001-02-03}": "2001-02-03",
		named + "spec: {image: 'no'}":       "no",
		named + "spec: {image: !!str no}":   "no",
		inJSON:                              "a \u0085 \u2028 \x7f" + `\ud83d"`,
	} {
		documents, err := read(text)
		if err != nil {
			t.Fatal(err)
		}
		if documents[0].Cluster.Spec.Image != want {
			t.Errorf("want %q, have %q", want, documents[0].Cluster.Spec.Image)
		}
	}
}

func TestFolders(t *testing.T) {
	folder := t.TempDir()
	for path, name := range map[string]string{"b.yml": "b", "a.YAML": "a", "sub/c.yaml": "c", ".git/d.yaml": "d", "e.txt": "e"} {
		path = filepath.Join(folder, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(head+"metadata: {name: "+name+"}"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for recursive, want := range map[bool]string{false: "note ns/a ns/b", true: "ns/a ns/b ns/c"} {
		var have []string
		documents, err := Read([]string{folder}, ReadOptions{Namespace: "ns", Recursive: recursive, Note: func(string) { have = append(have, "note") }})
		for _, document := range documents {
			have = append(have, document.Cluster.Namespace+"/"+document.Cluster.Name)
		}
		if err != nil || strings.Join(have, " ") != want {
			t.Errorf("recursive %v: want %q, have %q, %v", recursive, want, have, err)
		}
	}
}

func TestEachAmountHasOneSpelling(t *testing.T) {
	for want, spellings := range map[string][]any{
		"500m":  {0.5, "0.5", "500m", ".5", "5e-1"},
		"1m":    {0.0001, "100u"},
		"2":     {int64(2), "2000m", "+2"},
		"1024":  {"1Ki", int64(1024)},
		"128Mi": {int64(134217728), "0.125Gi", "131072Ki"},
		"1G":    {"1e9", "1000M"},
	} {
		for _, spelling := range spellings {
			checked, problems := clusterSchema().Check(map[string]any{"spec": map[string]any{"storage": map[string]any{"volume": map[string]any{"size": spelling}}}}, false)
			if have, _, _ := unstructured.NestedString(checked, "spec", "storage", "volume", "size"); have != want {
				t.Errorf("%v: want %s, have %s, %v", spelling, want, have, problems)
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, text := range variants {
		f.Add(text)
	}
	for _, fault := range faults {
		f.Add(fault.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		documents, err := read(text)
		if (err == nil) == (len(documents) == 0) {
			t.Fatalf("%d clusters, error %v", len(documents), err)
		}
		if err != nil && !strings.HasPrefix(err.Error(), "stdin") {
			t.Fatalf("the error names no file: %v", err)
		}
		for _, document := range documents {
			if _, err := document.Cluster.Complete(); err != nil {
				t.Fatalf("read, but not valid: %v", err)
			}
		}
	})
}
