package fields

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func parse(t *testing.T, text string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), object); err != nil {
		t.Fatal(err)
	}
	return object
}

func TestOwns(t *testing.T) {
	applied := parse(t, "{kind: Service, metadata: {name: a, labels: {l: v}}, spec: {selector: {s: v}, ports: [{port: 80, name: http}]}}")
	const labels, selector = `"f:metadata": {"f:labels": {"f:l": {}}}`, `"f:selector": {}`
	ports := func(number int, fields string) string {
		return fmt.Sprintf(`"f:ports": {"k:{\"port\":%d,\"protocol\":\"TCP\"}": {".": {}, %s}}`, number, fields)
	}
	whole := ports(80, `"f:port": {}, "f:name": {}`)
	for name, test := range map[string]struct {
		metadata, spec string
		want           bool
	}{
		"everything":            {labels, selector + ", " + whole, true},
		"a label was taken":     {`"f:metadata": {"f:labels": {"f:other": {}}}`, selector + ", " + whole, false},
		"a field was taken":     {labels, whole, false},
		"an item's field":       {labels, selector + ", " + ports(80, `"f:port": {}`), false},
		"only another item":     {labels, selector + ", " + ports(81, `"f:port": {}, "f:name": {}`), false},
		"a record that is junk": {"", "", false},
	} {
		if have := Owns(fmt.Sprintf(`{%s, "f:spec": {%s}}`, test.metadata, test.spec), applied.Object); have != test.want {
			t.Errorf("%s: %v", name, have)
		}
	}
}

func TestAnApplyRemovesOnlyTheForeignPartsThatWereTakenOver(t *testing.T) {
	desired := parse(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {ours: x}}")
	live := parse(t, `{apiVersion: v1, kind: ConfigMap, data: {a: x, b: x}, metadata: {name: a, managedFields: [
		{manager: editor, operation: Update, apiVersion: v1, fieldsType: FieldsV1, fieldsV1: {"f:data": {"f:a": {}, "f:b": {}}}}]}}`)
	parts, err := Foreign(live, desired)
	if err != nil || len(parts) != 2 || LastOtherManager(live) != "editor" {
		t.Fatalf("%v, %v", parts, err)
	}
	merged, err := Merge(TakeOver(live, parts[:1]), desired)
	if err != nil || fmt.Sprint(merged.Object["data"]) != "map[b:x ours:x]" {
		t.Errorf("%v, %v", merged, err)
	}
}

func TestAppliesReplicas(t *testing.T) {
	const record = `fieldsV1: {"f:spec": {"f:replicas": {}}}`
	for metadata, want := range map[string]bool{
		"managedFields: [{" + record + "}]":                                                                                  true,
		"managedFields: [{subresource: scale, " + record + "}]":                                                              false,
		`annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"spec": {"replicas": 2}}'}`:                       true,
		`annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"spec": {}}'}, managedFields: [{` + record + "}]": false,
	} {
		if have := AppliesReplicas(parse(t, "{kind: X, metadata: {"+metadata+"}}")); have != want {
			t.Errorf("%s: %v", metadata, have)
		}
	}
}
