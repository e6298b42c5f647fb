package integration

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/cmd/internal/testbed"
	"sketchlog.io/operator/crds"
)

func TestFailingRequestsAreOutlasted(t *testing.T) {
	t.Parallel()
	for name := range (&proxy{}).faults() {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			// Each list, watch and write fails the first time that it is sent.
			var seen sync.Map
			var injected atomic.Int32
			r.proxy.inject(func(w http.ResponseWriter, request *http.Request) bool {
				sent := describe(request)
				if _, again := seen.LoadOrStore(sent, true); again || !sent.writes() && strings.Contains(sent.path, "/c-") {
					return false
				}
				injected.Add(1)
				return r.proxy.faults()[name](w, request)
			})
			r.config.HTTPTimeout = 1500 * time.Millisecond
			r.start()
			r.ready("{}")
			const edit = `{maxStreams: 5, image: "x:2"}`
			r.ready(edit)
			r.Eventually(func() error { return r.matchesRender("c", edit) })
			if injected.Load() < 15 {
				t.Errorf("only %d faults", injected.Load())
			}
		})
	}
}

func TestALastingServerErrorReachesTheStatus(t *testing.T) {
	r := newRig(t)
	r.proxy.inject(func(w http.ResponseWriter, request *http.Request) bool {
		return request.Method == http.MethodPatch && strings.Contains(request.URL.Path, "/deployments/") && refuse(500)(w, request)
	})
	r.start()
	r.Apply("c", "{}")
	r.Await("c", crds.PhaseError, "APIError", "Deployment", "injected")
	r.proxy.inject(nil)
	r.AwaitReady("c")
}

func TestBrokenWatches(t *testing.T) {
	t.Parallel()
	gone := func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"type": "ERROR", "object": {"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}}`)
		return true
	}
	for name, broken := range map[string]fault{"410": gone, "silent": silence} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.config.WatchTimeout, r.config.HTTPTimeout = time.Second, 2*time.Second
			r.start()
			r.ready("{}")

			// Only the next watch of ConfigMaps breaks, and the edit comes while it does.
			var once sync.Once
			r.proxy.inject(func(w http.ResponseWriter, request *http.Request) (handled bool) {
				if describe(request).watch && strings.HasSuffix(request.URL.Path, "/configmaps") {
					once.Do(func() {
						if _, err := r.TryPatch(configMap, "{data: {alpha: x}}"); err != nil {
							t.Error(err)
						}
						handled = broken(w, request)
					})
				}
				return handled
			})
			r.awaitEvent("Repaired", "ConfigMap")
			r.Expect(configMap, ".data.alpha", "0.01")
		})
	}
}

func TestTheRequestTimeoutDoesNotCutWatches(t *testing.T) {
	r := newRig(t)
	r.config.HTTPTimeout = time.Second
	r.startSweeping()
	r.awaitQuiet()
	r.awaitLog("msg=sweeping", strings.Count(r.log.String(), "msg=sweeping")+25) // more than twice the timeout
	if requests := r.proxy.take(); len(requests) > 0 {
		t.Error(requests)
	}
}

func TestARotatedToken(t *testing.T) {
	r := newRig(t)
	r.useRole()
	old := r.config.Token
	r.config.Token, r.config.TokenPath = "", filepath.Join(t.TempDir(), "token")
	r.Must(os.WriteFile(r.config.TokenPath, []byte(old), 0o600))
	r.start()
	r.ready("{}")

	r.Must(os.WriteFile(r.config.TokenPath, []byte(operatorToken+"\n"), 0o600))
	var refused atomic.Int32
	r.proxy.inject(func(w http.ResponseWriter, request *http.Request) bool {
		if request.Header.Get("Authorization") != "Bearer "+old {
			return false
		}
		refused.Add(1)
		return refuse(401)(w, request)
	})
	r.ready("{maxStreams: 5}")
	// A few requests may be under way at once. client-go by itself would keep sending the old token for 50 s.
	if refused.Load() > 5 {
		t.Errorf("the old token was sent %d times", refused.Load())
	}
	if log := r.log.String(); strings.Contains(log, old) || strings.Contains(log, operatorToken) {
		t.Error("a token is in the log")
	}
}

func TestAMissingRightIsNamed(t *testing.T) {
	t.Parallel()
	const finalizers = "sketchlogclusters/finalizers"
	for resource, wants := range map[string][]string{
		finalizers:               {"cannot set blockOwnerDeletion", "finalizers"},
		"deployments":            {`cannot get resource "deployments"`},
		"pods":                   {`cannot list resource "pods"`},
		"persistentvolumeclaims": {`cannot list resource "persistentvolumeclaims"`},
	} {
		t.Run(wants[0], func(t *testing.T) {
			r := newRig(t)
			r.useRole()
			r.config.WatchTimeout = time.Second
			r.start()
			r.ready("{}")

			r.dropRight(resource)
			if resource != finalizers {
				r.awaitLog("cannot watch resource", 1)
			}
			r.Apply("d", `{image: "x:held"}`)
			r.Await("d", crds.PhaseError, "Refused", wants...)

			r.useRole()
			r.Apply("d", "{}")
			r.AwaitReady("d")
		})
	}
}

func TestStoppedDeadBetweenAnyTwoWrites(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		prepare func(*rig)
		spec    string
	}{
		"create":   {func(*rig) {}, "{}"},
		"takeover": {func(r *rig) { r.pythonWrites(configMap, deployment, service) }, "{}"},
		"python again": {func(r *rig) {
			r.converge("{}")
			r.pythonWrites(deployment)
		}, "{}"},
		"update":      {func(r *rig) { r.converge("{}") }, `{maxStreams: 5, image: "x:2"}`},
		"publish":     {func(r *rig) { r.converge("{}") }, "{serviceType: NodePort, ingress: {host: NAMESPACE}, " + auth + "}"},
		"to a volume": {func(r *rig) { r.converge("{" + ephemeral + "}") }, "{keepData: false}"},
		"repair": {func(r *rig) {
			r.converge("{}")
			r.Patch(deployment, "["+handEdits["handler"].patch+"]")
		}, "{}"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			test.prepare(r)
			r.Apply("c", test.spec)
			// Each operator in turn gets one write to a child through, and is then cut off.
			deaths := 0
			r.Eventually(func() error {
				var wrote atomic.Bool
				r.proxy.inject(func(w http.ResponseWriter, request *http.Request) bool {
					if wrote.Load() {
						return refuse(503)(w, request)
					}
					if !describe(request).writesChild() {
						return false
					}
					answer := httptest.NewRecorder()
					r.proxy.upstream.ServeHTTP(answer, request)
					wrote.Store(answer.Code < 300)
					w.Header().Set("Content-Type", "application/json")
					w.WriteHeader(answer.Code)
					_, _ = answer.Body.WriteTo(w)
					return true
				})
				if err := r.operator().RunOnce(t.Context()); err != nil || wrote.Load() {
					deaths++
					return fmt.Errorf("still writing: %w", err)
				}
				return r.matchesRender("c", test.spec)
			})
			r.proxy.inject(nil)
			r.converge(test.spec)
			if deaths < 2 {
				t.Errorf("stopped only %d times", deaths)
			}
		})
	}
}

// converge gets a spec Ready, and leaves no operator running.
func (r *rig) converge(spec string) {
	r.Helper()
	defer r.start()()
	r.ready(spec)
}

// panicky is a log handler that panics once a reconcile logs about the cluster named bad.
type panicky struct {
	slog.Handler
	armed bool
}

func (p panicky) WithAttrs(attributes []slog.Attr) slog.Handler {
	return panicky{p.Handler.WithAttrs(attributes), strings.Contains(fmt.Sprint(attributes), "/bad")}
}

func (p panicky) Handle(ctx context.Context, record slog.Record) error {
	if p.armed && record.Message == "ready" {
		panic("boom")
	}
	return p.Handler.Handle(ctx, record)
}

func TestAPanicCostsOnlyThatCluster(t *testing.T) {
	r := newRig(t)
	r.config.Logger, r.config.Workers = slog.New(panicky{Handler: r.config.Logger.Handler()}), 1
	r.start()
	r.Apply("bad", "{replicas: 0}")
	r.awaitEvent("Warning InternalError", "boom")
	r.ready("{}")
}

// One control plane serves these in turn, since each takes seconds to start.
func TestUpheavals(t *testing.T) {
	t.Parallel()
	r := ownRig(t)
	crd := testbed.Path("crds/crd.yaml")
	r.config.APIServer, r.config.Namespace, r.config.ReconcileInterval = r.plane.URL, "", time.Second

	t.Log("no CRD at the start")
	r.Kubectl("", "delete", "-f", crd)
	r.Must(r.operator().RunOnce(t.Context()))
	r.expectText(r.diff("{}").String(), "+ data.max_streams: 1000", "→ Ready")
	nowhere, err := r.operator().Diff(t.Context(), &crds.SketchLogCluster{ObjectMeta: metav1.ObjectMeta{Namespace: "nowhere", Name: "c"}})
	r.Must(err)
	r.expectText(nowhere.String(), "+ spec.replicas: 1", "not checked by the server: namespace nowhere does not exist")
	r.start()
	r.awaitLog("CRD is not installed; waiting", 1)

	t.Log("clusters stored under a looser CRD")
	r.Kubectl(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: sketchlogclusters.sketchlog.io}, spec: {group: sketchlog.io,
		scope: Namespaced, names: {kind: SketchLogCluster, plural: sketchlogclusters}, versions: [{name: v1alpha1, served: true, storage: true, subresources: {status: {}},
		schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, x-kubernetes-preserve-unknown-fields: true},
		status: {type: object, properties: {phase: {type: string}, message: {type: string}}}}}}}]}}`, "apply", "-f", "-")
	r.Must(r.Admin.AwaitCRD(t.Context()))
	invalid := map[string]string{"wrong-type": "{maxStreams: many}", "dotted.name": "{}", strings.Repeat("a", 54): "{}", "clash": "{containerPort: 7655}"}
	for name, spec := range invalid {
		r.Apply(name, spec)
		r.AwaitField("slc/"+name, ".status.phase", "Error")
	}
	r.Apply("c", "{replicas: 0}")
	r.AwaitField(cluster, ".status.phase", "Ready")
	r.Kubectl("", "apply", "-f", crd)
	if r.olderThan(34) {
		delete(invalid, "clash") // it keeps its Error, since a broken rule of the spec refuses a status too
	}
	for name := range invalid {
		r.Await(name, crds.PhaseError, "InvalidSpec")
		r.Patch("slc/"+name, "{metadata: {labels: {still: editable}}}")
	}

	t.Log("the API server restarts")
	r.plane.KillAPIServer()
	r.awaitLog("cannot watch", 1)
	r.Must(r.plane.StartAPIServer(t.Context()))
	r.ready("{replicas: 0, maxStreams: 5}")
	r.Patch(configMap, "{data: {alpha: x}}")
	r.AwaitField(configMap, ".data.alpha", "0.01")

	t.Log("the CRD is deleted and installed again")
	r.Kubectl("", "delete", "-f", crd)
	r.awaitLog("CRD is not installed; waiting", 2)
	r.Kubectl("", "apply", "-f", crd)
	r.Must(r.Admin.AwaitCRD(t.Context()))
	r.ready("{replicas: 0, maxStreams: 6}")
	r.Expect(configMap, ".metadata.ownerReferences[*].uid", r.uid(cluster))
}
