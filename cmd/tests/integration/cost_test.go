package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"sketchlog.io/operator/cmd/internal/scene"
	"sketchlog.io/operator/crds"
)

func TestRequestsAreFewAndExact(t *testing.T) {
	r := newRig(t)
	stop := r.startSweeping()
	r.awaitQuiet()
	expect := func(what string, want ...string) {
		t.Helper()
		r.awaitSweeps()
		var have []string
		for _, request := range r.proxy.take() {
			if !request.watch {
				have = append(have, request.String())
			}
		}
		if diff := cmp.Diff(want, have); diff != "" {
			t.Errorf("%s (-want +have):\n%s", what, diff)
		}
	}
	const status = "PATCH sketchlogclusters/c/status"

	r.ready("{replicas: 0, storage: {volume: {storageClassName: bound-by-the-test}}}")
	expect("a new cluster", "GET persistentvolumeclaims",
		"PATCH configmaps/c-config", "PATCH services/c-sketchlog", "PATCH configmaps/c-scripts", "PATCH services/c-store",
		"PATCH persistentvolumeclaims/"+claimName, "PATCH deployments/c-store", "PATCH deployments/c-sketchlog", "POST events", status)
	r.Patch(claim, "{status: {phase: Bound, capacity: {storage: 1Gi}}}", "status")
	r.AwaitField(cluster, ".status.claim", claimName)
	expect("a bound claim", status)
	expect("idle")

	r.Patch(configMap, "{data: {alpha: x}}")
	r.awaitEvent("Repaired")
	expect("a repair", "GET configmaps/c-config", "GET deployments/c-sketchlog", "GET services/c-sketchlog", "GET configmaps/c-scripts",
		"GET deployments/c-store", "GET services/c-store", "GET persistentvolumeclaims", "GET pods", "GET pods",
		"GET sketchlogclusters/c", "PATCH configmaps/c-config", "POST events", status)

	r.Patch(cluster, "{metadata: {labels: {not: copied}, annotations: {nor: this}}}")
	r.Patch(service, "{metadata: {annotations: {someone: else}}}")
	expect("changes that are none of ours")

	stop()
	r.start()
	r.awaitSweeps()
	r.expectNoWrites()
	if events := r.events(); len(events) != 2 {
		t.Errorf("want an Event for the creation and one for the repair: %q", events)
	}
	for id, child := range r.children("") {
		if child.GetLabels()["not"] != "" || child.GetAnnotations()["nor"] != "" {
			t.Errorf("%s has the cluster's metadata", id)
		}
	}
}

func TestABacklogCostsOneWriteForEachObject(t *testing.T) {
	t.Parallel()
	r := ownRig(t) // with no controllers, each cluster's requests are the same
	const clusters = 30
	for i := range clusters {
		r.Apply(fmt.Sprint("c", i), "{}")
	}
	r.spawn("--workers 1")
	for i := range clusters {
		r.Await(fmt.Sprint("c", i), crds.PhasePending, "RollingOut")
	}
	writes, objects := writesOf(r.proxy.take()), len(defaultChildren)+1 // with the claim
	if len(writes) != (objects+2)*clusters || len(r.events()) != clusters {
		t.Errorf("%d writes, and %d Events", len(writes), len(r.events()))
	}
}

func TestAQueueThatIsNeverEmptyStarvesNoSweep(t *testing.T) {
	r := newRig(t)
	for i := range 8 {
		r.Apply(fmt.Sprint("c", i), "{replicas: 0}")
	}
	r.config.Workers, r.config.StatusHeartbeat = 1, time.Millisecond
	r.start()
	for i := range 8 {
		r.AwaitReady(fmt.Sprint("c", i))
	}
}

func TestHeartbeat(t *testing.T) {
	r := newRig(t)
	r.spawn("--status-heartbeat 1")
	first := r.ready("{replicas: 0}")
	r.proxy.take()
	r.Eventually(func() error {
		if now := r.Cluster("c").Status; !now.LastReconcileTime.After(first.LastReconcileTime.Add(time.Second)) {
			return fmt.Errorf("still %s", now.LastReconcileTime)
		}
		return nil
	})
	for _, request := range writesOf(r.proxy.take()) {
		if !strings.HasSuffix(request.path, "/status") {
			t.Errorf("a heartbeat sent %s", request)
		}
	}
}

func TestANewClusterDoesNotWaitBehindAFleet(t *testing.T) {
	r := newRig(t)
	const clusters = 30
	for i := range clusters {
		r.Apply(fmt.Sprint("c", i), "{replicas: 0}")
	}
	var once sync.Once
	r.proxy.inject(func(w http.ResponseWriter, request *http.Request) bool {
		if describe(request).writes() {
			once.Do(func() {
				if err := r.TryApply("newcomer", "{replicas: 0}"); err != nil {
					t.Error(err)
				}
			})
		}
		return false
	})
	r.config.Workers = 1
	r.start()
	r.awaitEvent("newcomer-config created")
	writes := childWrites(r.proxy.take())
	if place := slices.IndexFunc(writes, func(write request) bool { return strings.Contains(write.path, "newcomer") }); place > len(defaultChildren)*clusters/2 {
		t.Errorf("%d writes came before the newcomer's", place)
	}
}

// This is what keeps memory flat beside large ConfigMaps; `make bench` has the figure.
func TestConfigMapsAreWatchedWithoutTheirDataAndAllIsListedInPages(t *testing.T) {
	r := newRig(t)
	var seen sync.Map
	r.proxy.inject(func(_ http.ResponseWriter, request *http.Request) bool {
		sent := describe(request)
		seen.Store(sent, true)
		if strings.HasSuffix(sent.path, "/configmaps") && !strings.Contains(request.Header.Get("Accept"), "as=PartialObjectMetadata") {
			t.Errorf("%s accepts %s", sent, request.Header.Get("Accept"))
		}
		if query := request.URL.Query(); !sent.watch && (!query.Has("limit") || query.Has("resourceVersion")) {
			t.Errorf("%s may be answered in one piece: %s", sent, query.Encode())
		}
		return false
	})
	r.startSweeping()
	r.awaitQuiet()
	if _, watched := seen.Load(request{method: http.MethodGet, path: "/api/v1/namespaces/" + r.Namespace + "/configmaps", watch: true}); !watched {
		t.Error("ConfigMaps are not watched")
	}
}

func TestClustersThatHangInOneNamespaceHoldUpNoOther(t *testing.T) {
	t.Parallel()
	r := ownRig(t)
	other := scene.New(t, r.Admin)
	var hanging atomic.Int32
	r.proxy.inject(func(_ http.ResponseWriter, request *http.Request) bool {
		hangs := describe(request).writesChild() && strings.Contains(request.URL.Path, r.Namespace)
		if hangs {
			hanging.Add(1)
			<-request.Context().Done()
		}
		return hangs
	})
	r.config.Namespace, r.config.HTTPTimeout = "", time.Hour
	r.start()
	for i := range 50 {
		r.Apply(fmt.Sprint("c", i), "{}")
	}
	r.Eventually(func() error {
		if hanging.Load() != 16 {
			return fmt.Errorf("%d writes hang", hanging.Load())
		}
		return nil
	})
	started := time.Now()
	other.Apply("c", "{replicas: 0}")
	other.AwaitReady("c")
	t.Log("served in", time.Since(started))
}
