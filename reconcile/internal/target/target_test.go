package target

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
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
	observed := observe.NewOverview(clusterWith(t, "{maxStreams: 9}", "{accepted: "+record+"}"), nil, nil)
	inForce := acceptedOf(observed)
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
		observed := observe.NewOverview(clusterWith(t, test.edit, "{accepted: {spec: '"+test.record+"'}}"), nil, nil)
		if acceptedOf(observed).Spec.KeepsData() != test.keeps {
			t.Errorf("%+v", test)
		}
	}
}

func TestTheClaimHasNoOwnerAndLeavesOthersTheirAnnotations(t *testing.T) {
	observed := observe.NewOverview(clusterWith(t, "{commonAnnotations: {ours: a, theirs: a}}", "{}"), nil, nil)
	observed.Claim.Volume.OwnAnnotations = []string{"theirs"}
	claim := Asked(observed).Desired(observed.Claim.ID)
	annotations := claim.GetAnnotations()
	delete(annotations, observe.HashAnnotation)
	if len(claim.GetOwnerReferences()) > 0 || fmt.Sprint(annotations) != "map[ours:a sketchlog.io/common-annotations:ours]" {
		t.Error(claim.Object["metadata"])
	}
}

func TestARecordThatCannotBeUsedCountsAsNone(t *testing.T) {
	for _, record := range []string{`{spec: "{"}`, `{spec: '{"alpha": 5}'}`, `{children: "[]"}`} {
		observed := observe.NewOverview(clusterWith(t, "{}", "{accepted: "+record+"}"), nil, nil)
		if inForce := acceptedOf(observed); inForce.Objects != nil || inForce.Invalid != nil {
			t.Errorf("%s: %+v", record, inForce)
		}
	}
}

func TestAHugeSpecGoesWithoutARecord(t *testing.T) {
	wanted := Asked(observe.NewOverview(clusterWith(t, "{patches: [{kind: ConfigMap, patch: {data: {big: "+strings.Repeat("x", maxRecord)+"}}}]}", "{}"), nil, nil))
	if record := wanted.Record(); wanted.Invalid != nil || record != (crds.Accepted{}) {
		t.Errorf("%v; the record has %d bytes", wanted.Invalid, len(record.Spec))
	}
}

func acceptedOf(seen observe.Overview) Target {
	accepted, _ := Accepted(seen, Asked(seen))
	return accepted
}

func TestWhatIsAppliedIsWhatRenderPrintsWithAnOwnerAndAHash(t *testing.T) {
	cluster := clusterWith(t, "{serviceType: NodePort, commonLabels: {a: b}, commonAnnotations: {c: d}}", "{}")
	decoded, err := cluster.Decode(cluster.Spec())
	if err != nil {
		t.Fatal(err)
	}
	printed, err := render.Render(decoded)
	if err != nil || len(printed.Objects) != 7 {
		t.Fatal(len(printed.Objects), err)
	}
	asked := Asked(observe.NewOverview(cluster, nil, nil))
	for _, object := range printed.Objects {
		applied := asked.Desired(kube.IDOf(object))
		applied.SetOwnerReferences(nil)
		unstructured.RemoveNestedField(applied.Object, "metadata", "annotations", observe.HashAnnotation)
		if diff := cmp.Diff(object, applied); diff != "" {
			t.Error(diff)
		}
	}
}
