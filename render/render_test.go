package render

import (
	"bytes"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/util/jsonpath"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render/internal/podpatch"
)

func at(object fields, path ...string) fields {
	found, _, _ := unstructured.NestedMap(object, path...)
	return found
}

func renderSpec(spec string) (Result, error) {
	text := "{apiVersion: sketchlog.io/v1alpha1, kind: SketchLogCluster, metadata: {name: a}, spec: " + spec + "}"
	documents, err := crds.Read([]string{"-"}, crds.ReadOptions{Stdin: strings.NewReader(text)})
	if err != nil {
		return Result{}, err
	}
	return Render(documents[0].Cluster)
}

func mustRender(t testing.TB, spec string) Result {
	t.Helper()
	result, err := renderSpec(spec)
	if err != nil {
		t.Fatalf("%s: %v", spec, err)
	}
	return result
}

const (
	serversID  = "Deployment/a-sketchlog"
	storeID    = "Deployment/a-store"
	token      = "auth: {tokenSecretRef: {name: mine, key: k}}"
	everything = `image: "x:1", replicas: 2, backup: {url: "s3://b"}, disruptionBudget: {}, ingress: {}, httpRoute: {},
		networkPolicy: {}, monitoring: {}, auth: {tokenSecretRef: {name: a, key: k}, namespaceTokensSecretRef: {name: b, key: k}}`
)

// field returns what a JSONPath finds in the object that is named as "Kind/name".
func field(t *testing.T, result Result, id, path string) string {
	t.Helper()
	for _, object := range result.Objects {
		if object.GetKind()+"/"+object.GetName() != id {
			continue
		}
		var text bytes.Buffer
		parsed := jsonpath.New("").AllowMissingKeys(true)
		if err := parsed.Parse("{" + path + "}"); err != nil {
			t.Fatal(err)
		}
		if err := parsed.Execute(&text, object.Object); err != nil {
			t.Fatal(err)
		}
		return text.String()
	}
	return "no " + id
}

func expectField(t *testing.T, spec, id, path, want string) {
	t.Helper()
	have := field(t, mustRender(t, spec), id, path)
	if have != want {
		t.Errorf("%s\n%s %s is %q, want %q", spec, id, path, have, want)
	}
}

func expectError(t *testing.T, spec, want string) {
	t.Helper()
	_, err := renderSpec(spec)
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s\nwant %q, have %v", spec, want, err)
	}
}

// serverPatch is a podTemplate that sets these fields of the server's container.
func serverPatch(fields string) string {
	return "{spec: {containers: [{name: sketchlog, " + fields + "}]}}"
}

func TestWhichPodsAnEditRolls(t *testing.T) {
	const neither, servers, store, both = "", "servers", "store", "servers store"
	for edit, want := range map[string]string{
		"replicas: 5, paused: true, keepData: false, service: {labels: {a: b}}, commonAnnotations: {a: b}": neither,
		"maxStreams: 1000, containerPort: 8000, resources: {limits: {}}, podTemplate: {spec: {}}":          neither,
		"mesh: {}, sharding: {}, storage: {durable: true, volume: {size: 2Gi}}":                            neither,
		"serviceType: NodePort, auth: {anonymous: true}":                                                   neither,
		"replicas: 0":                        neither,
		"maxStreams: 2":                      servers,
		"retentionDays: 2":                   servers,
		"alpha: 0.02":                        servers,
		"sketchType: hll":                    servers,
		"containerPort: 9000":                servers,
		"resources: {limits: {memory: 1Gi}}": servers,
		"podTemplate: " + serverPatch("resources: {limits: {cpu: 1}}, env: [{name: A}], livenessProbe: {periodSeconds: 1}"):                      servers,
		"podTemplate: {spec: {volumes: [{name: v, emptyDir: {}}], containers: [{name: b, image: b, volumeMounts: [{name: v, mountPath: /v}]}]}}": servers,
		"storage: {resources: {limits: {memory: 1Gi}}}":                        store,
		"podTemplate: {spec: {containers: [{name: store, env: [{name: A}]}]}}": store,
		`image: "x:1"`: both,
		token:          both,
		"podTemplate: {spec: {nodeSelector: {a: b}}}": both,
	} {
		for _, base := range []string{"", `backup: {url: "s3://b"}, `} {
			before, after := mustRender(t, "{"+base+"}"), mustRender(t, "{"+base+edit+"}")
			var rolled []string
			if field(t, before, serversID, ".spec.template") != field(t, after, serversID, ".spec.template") {
				rolled = append(rolled, servers)
			}
			if field(t, before, storeID, ".spec.template") != field(t, after, storeID, ".spec.template") {
				rolled = append(rolled, store)
			}
			if strings.Join(rolled, " ") != want {
				t.Errorf("%s%s rolls %q, want %q", base, edit, rolled, want)
			}
		}
	}
}

func TestTheResultSaysWhereTheCopyIs(t *testing.T) {
	for spec, want := range map[string]string{"{}": "", `{backup: {url: "s3://b/p/"}, restoreFrom: {cluster: other}}`: "s3://b/p/default/a"} {
		have := mustRender(t, spec).CopyURL
		if have != want {
			t.Errorf("%s: %q, want %q", spec, have, want)
		}
	}
}

func TestPullPolicy(t *testing.T) {
	for image, want := range map[string]string{
		"a": "Always", "a:latest": "Always", "host:5000/a": "Always", "a:latest@sha256:0": "Always",
		"a:1": "IfNotPresent", "a@sha256:0": "IfNotPresent", "host:5000/a:latest-1": "IfNotPresent",
	} {
		if have := podpatch.PullPolicy(image); string(have) != want {
			t.Errorf("%s: %s, want %s", image, have, want)
		}
	}
}

func FuzzTextStaysText(f *testing.F) {
	for _, text := range []string{"1e3", "0o17", "1_000", "yes", "Y", "null", "~", "<<", "=", "12:30", "a: b", "a #b", "\n---\nkind: Pod", "\t", " ",
		"{{ .Name }}", `"'\`, "\x00\x7f\u0085\u2028\ufeff\uffff😀", "<no value>", "$patch", strings.Repeat("long line ", 300)} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if text == "" || !utf8.ValidString(text) || len(text) > 100_000 {
			return // no file or request can hold these
		}
		result, err := Render(&crds.SketchLogCluster{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: crds.Spec{
			Image:   text,
			Service: crds.Service{Annotations: map[string]string{"text": text}},
			PodTemplate: fields{"spec": fields{
				"nodeSelector": fields{"k" + text: text},
				"containers":   []any{fields{"name": "sketchlog", "workingDir": text}},
			}},
		}})
		if err != nil {
			t.Fatal(err)
		}
		var printed bytes.Buffer
		if err := result.WriteYAML(&printed); err != nil {
			t.Fatal(err)
		}
		var objects []*unstructured.Unstructured
		for decoder := yaml.NewYAMLToJSONDecoder(&printed); ; { // kubectl's own
			object := &unstructured.Unstructured{}
			if decoder.Decode(object) != nil {
				break
			}
			objects = append(objects, object)
		}
		if diff := cmp.Diff(result.Objects, objects); diff != "" {
			t.Fatalf("(-rendered +read back):\n%s", diff)
		}
		spec := at(objects[1].Object, "spec", "template", "spec")
		container := spec["containers"].([]any)[0].(fields)
		for _, have := range []any{container["image"], container["workingDir"], at(spec, "nodeSelector")["k"+text], objects[2].GetAnnotations()["text"]} {
			if have != text {
				t.Errorf("%q came out as %q", text, have)
			}
		}
	})
}
