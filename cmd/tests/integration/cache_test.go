package integration

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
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
