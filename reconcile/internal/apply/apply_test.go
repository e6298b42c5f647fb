package apply

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"sketchlog.io/operator/reconcile/internal/fields"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/plan"
	"sketchlog.io/operator/reconcile/internal/target"
)

const claim = "persistentvolumeclaims/data-c-sketchlog-0"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parse(text string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), object); err != nil {
		panic(err)
	}
	return object
}

// server answers each write with its body, unless refuse gives a status for it.
type server struct {
	refuse func(object string, body *unstructured.Unstructured) int
	sent   []string // "METHOD resource/name"
	bodies []*unstructured.Unstructured
}

func refusing(name string, status int) *server {
	return &server{refuse: func(object string, _ *unstructured.Unstructured) int { return map[string]int{name: status}[object] }}
}

func (s *server) applier(t *testing.T) Applier {
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		object := path.Base(path.Dir(r.URL.Path)) + "/" + path.Base(r.URL.Path)
		data := must(io.ReadAll(r.Body))
		body := &unstructured.Unstructured{}
		_ = yaml.Unmarshal(data, &body.Object)
		s.sent = append(s.sent, r.Method+" "+object)
		s.bodies = append(s.bodies, body)
		w.Header().Set("Content-Type", "application/json")
		if s.refuse != nil && s.refuse(object, body) != 0 {
			http.Error(w, "no", s.refuse(object, body))
			return
		}
		_, _ = w.Write(data)
	}))
	t.Cleanup(listener.Close)
	return Applier{must(kube.Access{APIServer: listener.URL, Token: "t"}.Connect(time.Minute, time.Minute, nil))}
}

// snapshot has a cluster with the given status, and these objects.
func snapshot(spec, status string, objects ...*unstructured.Unstructured) observe.Snapshot {
	cluster := observe.NewCluster(parse("{kind: SketchLogCluster, metadata: {namespace: ns, name: c, uid: u}, spec: " + spec + ", status: " + status + "}"))
	s := observe.Snapshot{Overview: observe.NewOverview(cluster, nil, nil), Live: map[kube.ID]*unstructured.Unstructured{}}
	for _, object := range objects {
		s.Live[kube.IDOf(object)] = object
		s.Set(observe.SummarizeLive(object))
	}
	return s
}

// stored returns a spec's object of one kind, as the API server would keep our apply of it.
func stored(spec, kind string) *unstructured.Unstructured {
	asked := target.Asked(snapshot(spec, "{}").Overview)
	for _, object := range asked.Objects {
		if object.GetKind() == kind {
			live := must(fields.Merge(parse("{apiVersion: "+object.GetAPIVersion()+", kind: "+kind+"}"), asked.Stamp(object)))
			live.SetUID("its-uid")
			live.SetResourceVersion("7")
			return live
		}
	}
	panic("no " + kind)
}

func (s *server) apply(t *testing.T, snapshot observe.Snapshot) (Done, error) {
	decision := plan.Decide(plan.Inputs{Snapshot: snapshot, DryRun: func(item plan.Item) plan.Item { return item }})
	return s.applier(t).Apply(t.Context(), snapshot.Overview, decision)
}

func names(items []plan.Item) (all string) {
	for _, item := range items {
		all += " " + string(item.Role)
	}
	return strings.TrimSpace(all)
}

func TestANewClusterIsMadeWholeOrNotAtAll(t *testing.T) {
	for _, test := range []struct {
		refused         string
		status, deleted int
		left            string
		isRolledBack    bool
	}{
		{"", 0, 0, "settings service scripts store-service claim store servers", false},
		{"services/c-store", 403, 3, "", true},
		{"deployments/c-sketchlog", 403, 5, "", true},
		{"services/c-sketchlog", 409, 1, "", false},
		{"services/c-sketchlog", 503, 0, "settings", false},
	} {
		s := refusing(test.refused, test.status)
		done, err := s.apply(t, snapshot("{}", "{}"))
		sent := strings.Join(s.sent, ", ")
		if names(done.Items) != test.left || strings.Count(sent, "DELETE") != test.deleted || strings.Contains(sent, "DELETE "+claim) ||
			errors.As(err, &RolledBackError{}) != test.isRolledBack || (err == nil) != (test.status == 0) {
			t.Errorf("%+v: %q is left after %s: %v", test, names(done.Items), sent, err)
		}
	}
}

func TestARefusedChildHoldsOnlyWhatNeedsIt(t *testing.T) {
	for refused, want := range map[string]string{
		"":                     "settings service scripts store-service claim store servers budget",
		"services/c-sketchlog": "settings scripts store-service claim store servers",
		"configmaps/c-config":  "service scripts store-service",
	} {
		unwanted := stored("{disruptionBudget: {}}", "PodDisruptionBudget")
		done, err := refusing(refused, 403).apply(t, snapshot("{}", `{accepted: {spec: "{}"}}`, unwanted))
		if names(done.Items) != want || (err == nil) != (refused == "") {
			t.Errorf("%s: %s: %v", refused, names(done.Items), err)
		}
	}
}

func TestNothingIsPublishedWithoutItsNetworkPolicy(t *testing.T) {
	const spec = `{"ingress":{},"networkPolicy":{}}`
	done, err := refusing("networkpolicies/c-sketchlog", 403).apply(t, snapshot(spec, "{accepted: {spec: '"+spec+"'}}"))
	if err == nil || names(done.Items) != "settings service scripts store-service claim store servers" {
		t.Errorf("%s: %v", names(done.Items), err)
	}
}

func TestEveryWriteHasPreconditions(t *testing.T) {
	s := &server{}
	must(s.apply(t, snapshot("{}", `{accepted: {spec: "{}"}}`, stored("{maxStreams: 5}", "ConfigMap"), stored("{ingress: {}}", "Ingress"))))
	for i, body := range s.bodies {
		have := fmt.Sprint(body.GetUID(), " ", body.GetResourceVersion(), " ", body.Object["preconditions"])
		want := " 1 <nil>" // a creation
		switch s.sent[i] {
		case "PATCH configmaps/c-config":
			want = "its-uid 7 <nil>"
		case "DELETE ingresses/c-sketchlog":
			want = "  map[resourceVersion:7 uid:its-uid]"
		}
		if have != want {
			t.Errorf("%s: %q, want %q", s.sent[i], have, want)
		}
	}
}

func TestAnUpdateOfTheClaimRepeatsWhatWeOwnAndNoMore(t *testing.T) {
	const fast = "{storage: {volume: {storageClassName: fast}}}"
	bound := func(claim *unstructured.Unstructured) *unstructured.Unstructured {
		claim.Object["status"] = map[string]any{"phase": "Bound"}
		return claim
	}
	byHand := parse("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: ns, name: data-c-sketchlog-0}, spec: {volumeName: v}}")
	for _, test := range []struct {
		live       *unstructured.Unstructured
		spec, want string
	}{
		{bound(stored(fast, kube.Claim)), "{storage: {volume: {size: 2Gi}}}", "resized map[accessModes:[ReadWriteOnce] resources:map[requests:map[storage:2Gi]] storageClassName:fast]"},
		{stored(fast, kube.Claim), "{commonLabels: {a: b}}", "labelled map[accessModes:[ReadWriteOnce] resources:map[requests:map[storage:1Gi]] storageClassName:fast]"},
		{stored("{}", kube.Claim), "{commonAnnotations: {a: b}}", "annotated map[accessModes:[ReadWriteOnce] resources:map[requests:map[storage:1Gi]]]"},
		{byHand, "{}", "labelled <nil>"},
	} {
		done := must((&server{}).apply(t, snapshot(test.spec, "{}", test.live)))
		if len(done.ClaimUpdates) != 1 || fmt.Sprint(done.ClaimUpdates[0].Action, " ", done.ClaimUpdates[0].Result.Object["spec"]) != test.want {
			t.Errorf("%s: %+v", test.spec, done.ClaimUpdates)
		}
	}
}

func TestARefusedUpdateOfTheClaimIsAWarningUnlessItMayPass(t *testing.T) {
	for status, isWarning := range map[int]bool{403: true, 503: false} {
		done, err := refusing(claim, status).apply(t, snapshot("{commonLabels: {a: b}}", "{}", stored("{}", kube.Claim)))
		if strings.Contains(fmt.Sprint(done.Warnings), "cannot be labelled") != isWarning || (err == nil) != isWarning {
			t.Errorf("%d: %q, %v", status, done.Warnings, err)
		}
	}
}

func TestOnlyThePartThatMakesTheApplyInvalidIsTakenOver(t *testing.T) {
	live := parse(`{apiVersion: v1, kind: ConfigMap, data: {a: x, bad: x, c: x}, metadata: {namespace: ns, name: c-config, managedFields: [
		{manager: editor, operation: Update, apiVersion: v1, fieldsType: FieldsV1, fieldsV1: {"f:data": {"f:a": {}, "f:bad": {}, "f:c": {}}}}]}}`)
	s := &server{refuse: func(_ string, body *unstructured.Unstructured) int {
		data := body.Object["data"].(map[string]any)
		isPlainApply := body.GetManagedFields() == nil // which would meet the live object's "bad"
		return map[bool]int{true: http.StatusUnprocessableEntity}[data["bad"] != nil || isPlainApply]
	}}
	desired := parse("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: ns, name: c-config}, data: {ours: x}}")
	item := s.applier(t).DryRun(t.Context(), plan.Item{Object: observe.SummarizeLive(live), Live: live, Desired: desired})
	if item.Failure != nil || fmt.Sprint(item.Result.Object["data"]) != "map[a:x c:x ours:x]" {
		t.Errorf("%v: %v", item.Failure, item.Result.Object["data"])
	}
}
