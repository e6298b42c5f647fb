package integration

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/crds"
)

func TestACacheThatIsNotCurrentIsNotTrusted(t *testing.T) {
	t.Parallel()
	for resource, id := range map[string]string{"deployments": deployment, "services": service} {
		t.Run(resource, func(t *testing.T) {
			r := newRig(t)
			r.config.HealthProbeBindAddress = r.freeAddress()
			r.start()
			r.ready("{}")
			r.proxy.inject(func(w http.ResponseWriter, request *http.Request) bool {
				return strings.HasSuffix(request.URL.Path, "/"+resource) && refuse(503)(w, request)
			})
			r.proxy.CloseClientConnections()
			r.awaitPage(r.config.HealthProbeBindAddress, "/readyz", 503, "injected")
			r.Delete(id, metav1.DeletePropagationBackground)
			r.awaitEvent("Repaired")
			r.proxy.inject(nil)
			r.awaitPage(r.config.HealthProbeBindAddress, "/readyz", 200)
		})
	}
}

func TestEtcdIsRestoredUnderARunningOperator(t *testing.T) {
	t.Parallel()
	r := ownRig(t)
	r.config.APIServer = r.plane.URL
	r.start()
	r.ready("{replicas: 0}")
	saved := t.TempDir()
	r.Must(r.plane.WithEtcdStopped(t.Context(), func(folder string) error { return os.CopyFS(saved, os.DirFS(folder)) }))
	for streams := range 20 { // so that the versions go far back
		r.ready(fmt.Sprintf("{replicas: 0, maxStreams: %d}", streams+1))
	}
	r.Must(r.plane.WithEtcdStopped(t.Context(), func(folder string) error {
		return errors.Join(os.RemoveAll(folder), os.CopyFS(folder, os.DirFS(saved)), os.Chmod(folder, 0o700))
	}))
	r.Expect(configMap, ".data.max_streams", "1000")
	r.Apply("new", "{replicas: 0}")
	r.AwaitReady("new")
	r.Patch(configMap, "{data: {alpha: x}}")
	r.AwaitField(configMap, ".data.alpha", "0.01")
}

func TestARelabelledPodIsForgotten(t *testing.T) {
	t.Parallel()
	for _, label := range []string{"sketchlog-cluster", "app.kubernetes.io/instance"} {
		t.Run(label, func(t *testing.T) {
			r := newRig(t)
			r.start()
			r.Apply("c", "{"+heldServers+"}")
			pod := r.anyPod()
			r.Patch("pod/"+pod, "{status: {containerStatuses: [{name: sketchlog, state: {waiting: {reason: CrashLoopBackOff}}}]}}", "status")
			r.Await("c", crds.PhaseError, "CrashLoop", pod)
			r.Kubectl("", "label", "pod", pod, "--overwrite", label+"=other")
			r.Delete("pod/"+pod, metav1.DeletePropagationBackground)
			r.Apply("c", "{replicas: 2, "+heldServers+"}")
			r.Await("c", crds.PhasePending, "RollingOut", "2 of 2 replicas are updated")
		})
	}
}

// lagging lets one kind's watch fall behind, with no sign of it, from when stall is called.
func (r *rig) lagging(resource string) (stall func()) {
	var isStalled atomic.Bool
	r.proxy.inject(func(w http.ResponseWriter, request *http.Request) bool {
		isIt := describe(request).watch && strings.HasSuffix(request.URL.Path, "/"+resource)
		if isIt {
			r.proxy.upstream.ServeHTTP(stalling{w, &isStalled}, request)
		}
		return isIt
	})
	return func() { isStalled.Store(true) }
}

type stalling struct {
	http.ResponseWriter
	isStalled *atomic.Bool
}

func (s stalling) Unwrap() http.ResponseWriter { return s.ResponseWriter }

func (s stalling) Write(data []byte) (int, error) {
	if s.isStalled.Load() {
		return len(data), nil
	}
	return s.ResponseWriter.Write(data)
}

func TestAStatusThatTheCacheHasNotSeenIsPutRight(t *testing.T) {
	r := newRig(t)
	stall := r.lagging(crds.Resource)
	r.startSweeping()
	r.Apply("c", "{"+heldServers+"}")
	pod := "pod/" + r.anyPod()
	r.Await("c", crds.PhasePending, "RollingOut", "waiting for Pod", "c-sketchlog")
	r.AwaitField(cluster, ".status.storageUsed", "volume")
	r.awaitQuiet()

	stall()
	r.Patch(pod, "{status: {containerStatuses: [{name: sketchlog, state: {waiting: {reason: CrashLoopBackOff}}}]}}", "status")
	r.Await("c", crds.PhaseError, "CrashLoop")
	r.Patch(pod, "{status: {containerStatuses: null}}", "status")
	r.Await("c", crds.PhasePending, "RollingOut") // which is what the cache has had all along
}

func TestDeploymentsFromBeforeTwoEditsGiveNoFalseReady(t *testing.T) {
	r := newRig(t)
	stall := r.lagging("deployments")
	r.startSweeping()
	r.ready("{}")
	r.awaitQuiet()

	stall()
	r.Apply("c", "{replicas: 0}")
	r.AwaitField(store, ".spec.replicas", "0")
	r.Kubectl("", "create", "quota", "none", "--hard=pods=0")
	r.Apply("c", "{}")
	r.AwaitField(deployment, ".spec.replicas", "1")
	r.awaitSweeps()
	r.Expect(cluster, ".status.conditions[0].status", "False")
}

func TestAFailureDoesNotBringBackAnOldRecord(t *testing.T) {
	r := newRig(t)
	stall := r.lagging(crds.Resource)
	r.startSweeping()
	r.Apply("c", "{storage: {volume: {storageClassName: bound-by-the-test}}}")
	r.Await("c", crds.PhasePending, "ClaimUnbound")

	stall()
	r.Patch(claim, "{status: {phase: Bound, capacity: {storage: 1Gi}}}", "status")
	r.AwaitField(cluster, ".status.claim", claimName)
	r.proxy.inject(func(w http.ResponseWriter, request *http.Request) bool {
		return strings.HasSuffix(request.URL.Path, "/c-config") && refuse(500)(w, request)
	})
	r.Await("c", crds.PhaseError, "APIError")
	r.Expect(cluster, ".status.claim", claimName)
}
