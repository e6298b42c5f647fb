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

// The hashes are those that 82fc210 gave these StatefulSets. If one no longer matches, an upgrade would restart its pods.
func TestAReleasedStatefulSetKeepsItsShortGracePeriod(t *testing.T) {
	const slowCPU = "storage: {volume: {}}, podTemplate: {spec: {containers: [{name: sketchlog, resources: {limits: {cpu: 100m}}}]}}"
	for _, test := range []struct {
		spec, hash       string
		released, raised int64
	}{
		{"keepData: true", "d6bafc5b1aefff63", 45, 125},
		{"keepData: true, maxStreams: 500", "f1b2ccd28da28d3d", 30, 75},
		{"replicas: 2, sharding: {}", "5d18000b808f760b", 45, 125},
	} {
		for edit, want := range map[string]int64{"": test.released, ", serviceType: NodePort": test.released, ", image: b": test.raised} {
			observed := observe.Empty(clusterWith(t, "{"+slowCPU+", "+test.spec+edit+"}", "{}"))
			set := observed.StatefulSet()
			set.Current = &observe.Summary{AppliedHash: test.hash}
			fitted := Render(observed.Cluster).Fit(observed.With(set))

			kept, warned := set.HasHashOf(fitted.Objects[set.ID]), strings.Contains(fmt.Sprint(fitted.Warnings), "the running pods are killed after")
			if fitted.Servers.GraceSeconds != want || kept != (want == test.released) || warned != kept {
				t.Errorf("%s%s: %d s, want %d; kept: %v; warnings: %q", test.spec, edit, fitted.Servers.GraceSeconds, want, kept, fitted.Warnings)
			}
		}
	}
}

func TestTheRecordIsAStoredFormat(t *testing.T) {
	const record = `{"spec":"{\"replicas\":0,\"maxStreams\":7}","lastReplicas":3}`
	observed := observe.Empty(clusterWith(t, "{maxStreams: 9}", "{accepted: "+record+"}"))
	inForce := InForce(observed, Render(observed.Cluster))
	again, err := json.Marshal(inForce.Record(*inForce, observed.Cluster.Status.Accepted))
	if inForce.Servers.MaxStreams != 7 || string(again) != record || err != nil {
		t.Errorf("%+v is in force, and recorded as %s (%v)", inForce.Servers, again, err)
	}
}

func TestARecordThatCannotBeUsedCountsAsNone(t *testing.T) {
	for _, record := range []string{`{spec: "{"}`, `{spec: '{"alpha": 5}'}`, `{children: "[1]"}`, `{children: "[null]"}`, `{children: '[{"kind": "Secret"}]'}`} {
		observed := observe.Empty(clusterWith(t, "{}", "{accepted: "+record+"}"))
		if inForce := InForce(observed, Render(observed.Cluster)); inForce.Objects != nil || inForce.Invalid != nil {
			t.Errorf("%s: %+v", record, inForce)
		}
	}
}

func TestAHugeSpecGoesWithoutARecord(t *testing.T) {
	wanted := Render(clusterWith(t, "{patches: [{kind: ConfigMap, patch: {data: {big: "+strings.Repeat("x", maxRecord)+"}}}]}", "{}"))
	if record := wanted.Record(*wanted, crds.Accepted{Spec: "{}"}); wanted.Invalid != nil || record != (crds.Accepted{}) {
		t.Errorf("%v; the record has %d bytes", wanted.Invalid, len(record.Spec))
	}
}
