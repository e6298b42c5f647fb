package target

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/observe"
)

func clusterWith(t *testing.T, spec, status string) *observe.Cluster {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{kind: SketchLogCluster, metadata: {namespace: ns, name: c, uid: u}, spec: "+spec+", status: "+status+"}"), object); err != nil {
		t.Fatal(err)
	}
	return observe.NewCluster(object)
}

func TestTheRecordIsAStoredFormat(t *testing.T) {
	const record = `{"spec":"{\"replicas\":0,\"maxStreams\":7}"}`
	observed := observe.Empty(clusterWith(t, "{maxStreams: 9}", "{accepted: "+record+"}"))
	inForce := InForce(observed, Render(observed.Cluster))
	again, err := json.Marshal(inForce.Record())
	if inForce.Spec.MaxStreams != 7 || string(again) != record || err != nil {
		t.Errorf("%+v is in force, and recorded as %s (%v)", inForce.Spec, again, err)
	}
}

func TestAHeldEditCanTurnKeepDataOnButNotOff(t *testing.T) {
	for _, test := range []struct {
		record, edit string
		keeps        bool
	}{
		{`{}`, "{maxStreams: 9, keepData: false}", true},
		{`{"keepData": false}`, "{maxStreams: 9}", true},
		{`{"keepData": false}`, "{alpha: 5}", true},
		{`{"keepData": false}`, "{alpha: 5, keepData: false}", false},
	} {
		observed := observe.Empty(clusterWith(t, test.edit, "{accepted: {spec: '"+test.record+"'}}"))
		if InForce(observed, Render(observed.Cluster)).Spec.KeepsData() != test.keeps {
			t.Errorf("%+v", test)
		}
	}
}

func TestTheClaimHasNoOwnerAndLeavesOthersTheirAnnotations(t *testing.T) {
	observed := observe.Empty(clusterWith(t, "{commonAnnotations: {ours: a, theirs: a}}", "{}"))
	observed.Claim.Current = &observe.Summary{Claim: &observe.Claim{OtherAnnotations: []string{"theirs"}}}
	claim := Render(observed.Cluster).Fit(observed).Objects[observed.Claim.ID]
	annotations := claim.GetAnnotations()
	delete(annotations, observe.HashAnnotation)
	if len(claim.GetOwnerReferences()) > 0 || fmt.Sprint(annotations) != "map[ours:a sketchlog.io/common-annotations:ours]" {
		t.Error(claim.Object["metadata"])
	}
}

func TestOnlyAPublishedClusterWithNoAuthHasAnImpliedToken(t *testing.T) {
	for spec, want := range map[string]string{
		"{}":                                     "<nil>",
		"{ingress: {}}":                          "&{c-token token}",
		"{ingress: {}, auth: {anonymous: true}}": "<nil>",
		"{ingress: {}, auth: {tokenSecretRef: {name: a, key: k}}}": "<nil>",
	} {
		have := fmt.Sprint(Render(clusterWith(t, spec, "{}")).ImpliedToken())
		if have != want {
			t.Errorf("%s: %s", spec, have)
		}
	}
}

func TestARecordThatCannotBeUsedCountsAsNone(t *testing.T) {
	for _, record := range []string{`{spec: "{"}`, `{spec: '{"alpha": 5}'}`, `{children: "[]"}`} {
		observed := observe.Empty(clusterWith(t, "{}", "{accepted: "+record+"}"))
		if inForce := InForce(observed, Render(observed.Cluster)); inForce.Objects != nil || inForce.Invalid != nil {
			t.Errorf("%s: %+v", record, inForce)
		}
	}
}

func TestAHugeSpecGoesWithoutARecord(t *testing.T) {
	wanted := Render(clusterWith(t, "{patches: [{kind: ConfigMap, patch: {data: {big: "+strings.Repeat("x", maxRecord)+"}}}]}", "{}"))
	if record := wanted.Record(); wanted.Invalid != nil || record != (crds.Accepted{}) {
		t.Errorf("%v; the record has %d bytes", wanted.Invalid, len(record.Spec))
	}
}
