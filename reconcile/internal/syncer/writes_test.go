package syncer

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"sketchlog.io/operator/crds/reason"
	"sketchlog.io/operator/render"
)

const (
	claim      = "persistentvolumeclaims/data-c-sketchlog-0"
	boundClaim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: ns, name: data-c-sketchlog-0}, " +
		"spec: {resources: {requests: {storage: 1Gi}}}, status: {phase: Bound}}"
	ourLabels = "labels: {sketchlog-cluster: c, app.kubernetes.io/managed-by: sketchlog-operator}"
)

// Only the dynamic client asks for nothing but JSON: the typed and metadata clients offer protobuf or any type.
func TestEveryChildAndTheClaimIsAppliedByTheDynamicClient(t *testing.T) {
	const everything = "{storage: {volume: {size: 2Gi}}, disruptionBudget: {}, networkPolicy: {}, ingress: {}, httpRoute: {parentRefs: [{name: g}]}, monitoring: {}}"
	for name, objects := range map[string]map[string]string{"a new claim": nil, "a claim to grow and label": {claim: boundClaim}} {
		s := &server{objects: objects}
		result := s.sync(t, everything, "{}")
		if result.Err != nil {
			t.Fatalf("%s: %v", name, result.Err)
		}
		written := map[string]bool{}
		for _, w := range s.childWrites() {
			written[w.object] = written[w.object] || !w.URL.Query().Has("dryRun")
			accepts := "application/json"
			if strings.HasPrefix(w.object, "configmaps/") && !w.URL.Query().Has("dryRun") {
				accepts = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
			}
			have := fmt.Sprintln(w.Method, w.Header.Get("Content-Type"), w.Header.Get("Accept"), w.URL.Query().Get("fieldManager"))
			if have != "PATCH application/apply-patch+yaml "+accepts+" sketchlog-operator\n" {
				t.Errorf("%s: %s: %s", name, w.object, have)
			}
		}
		for _, child := range render.Children() {
			if !written[child.Resource.Resource+"/"+child.Name("c")] {
				t.Errorf("%s: no %s %s; does the spec `everything` ask for it?", name, child.Kind, child.Name("c"))
			}
		}
		if !written[claim] {
			t.Errorf("%s: it is not written", name)
		}
	}
}

func TestARollbackLeavesTheClaim(t *testing.T) {
	s := &server{refused: "deployments/c-sketchlog"}
	result := s.sync(t, "{}", "{}")
	var deleted []string
	for _, w := range s.childWrites() {
		if w.Method == http.MethodDelete {
			deleted = append(deleted, w.object)
		}
	}
	const want = "[configmaps/c-config services/c-sketchlog configmaps/c-scripts services/c-store deployments/c-store]"
	if result.Reason != reason.Refused || fmt.Sprint(deleted) != want {
		t.Errorf("%s, and it deleted %v", result.Reason, deleted)
	}
}

func TestAFailedReconcileRemembersTheClaim(t *testing.T) {
	s := &server{refused: "configmaps/c-config"}
	result := s.sync(t, "{}", `{claim: data-c-sketchlog-0, storageUsed: volume, accepted: {spec: "{}"}}`)
	status := s.statusPatch(t)
	if result.Reason != reason.Refused || status["claim"] != "data-c-sketchlog-0" || status["storageUsed"] != "volume" {
		t.Errorf("%s, with the status %v", result.Reason, status)
	}
}

// The store would start on it with the old settings, and refuse it.
func TestNoNewClaimIsMadeBeforeTheSettings(t *testing.T) {
	s := &server{refused: "configmaps/c-config"}
	s.sync(t, "{keepData: false}", `{claim: data-c-sketchlog-0, storageUsed: volume, accepted: {spec: '{"keepData":false}'}}`)
	for _, w := range s.childWrites() {
		if w.object == claim {
			t.Errorf("%s %s", w.Method, w.URL)
		}
	}
}

func TestSomeoneElsesStatefulSetIsNoEarlierRelease(t *testing.T) {
	s := &server{objects: map[string]string{"statefulsets/c-sketchlog": "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: c-sketchlog}}"}}
	result := s.sync(t, "{}", "{}")
	if result.Reason != reason.RollingOut {
		t.Errorf("%+v", result)
	}
}
