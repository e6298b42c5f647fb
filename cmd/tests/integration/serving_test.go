package integration

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"sketchlog.io/operator/cmd/internal/scene"
	"sketchlog.io/operator/cmd/internal/testbed"
)

func (r *rig) freeAddress() string {
	addresses, err := testbed.FreeAddresses(1)
	r.Must(err)
	return addresses[0]
}

// awaitPage waits until an endpoint of the operator gives a status and has texts in its body.
func (r *rig) awaitPage(address, path string, status int, texts ...string) (page string) {
	r.Helper()
	r.Eventually(func() error {
		response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get("http://" + address + path)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if page = string(body); err != nil || response.StatusCode != status || !hasAll(page, texts...) {
			return fmt.Errorf("%s: want %d with %q, have %s:\n%s", path, status, texts, response.Status, page)
		}
		return nil
	})
	return page
}

func TestMetricsAndProbes(t *testing.T) {
	r := newRig(t)
	metrics, probes := r.freeAddress(), r.freeAddress()
	r.proxy.inject(refuse(503))
	r.spawn("--metrics-bind-address " + metrics + " --health-probe-bind-address " + probes + " --reconcile-interval 0.05")
	r.awaitPage(probes, "/readyz", 503, "injected")
	r.awaitPage(probes, "/healthz", 200)
	r.proxy.inject(nil)
	r.awaitPage(probes, "/readyz", 200)

	r.Apply("bad", "{resources: {limits: {gpu: 1}}}")
	r.ready("{replicas: 0}")
	r.Patch(configMap, "{data: {alpha: x}}")
	page := r.awaitPage(metrics, "/metrics", 200,
		`sketchlog_operator_clusters{phase="Ready"} 1`, `sketchlog_operator_clusters{phase="Error"} 1`, "sketchlog_operator_leader 1",
		`sketchlog_operator_drift_repairs_total{kind="ConfigMap"} 1`, `sketchlog_operator_reconciles_total{result="changed"} 2`,
		"sketchlog_operator_reconcile_duration_seconds_count", `workqueue_depth{name="sketchlogclusters"}`, `rest_client_requests_total{code="503",method="GET"}`)
	if strings.Contains(page, r.Namespace) {
		t.Error("a label grows with the fleet")
	}
	for _, series := range regexp.MustCompile(`(sketchlog_operator|rest_client)_\w+`).FindAllString(string(readFile(t, testbed.Path("crds/monitoring/alerts.yaml"))), -1) {
		r.expectText(page, "\n"+series)
	}
}

func TestFailover(t *testing.T) {
	r := newRig(t)
	r.useRole()
	holder := func() string {
		for _, object := range r.List("lease", "") {
			return scene.Field(&object, ".spec.holderIdentity")
		}
		return ""
	}
	candidate := func(leads string) (*testbed.Process, string) {
		address := r.freeAddress()
		process := r.spawn(fmt.Sprintf("--leader-elect --leader-election-namespace %s --metrics-bind-address %s --health-probe-bind-address %[2]s", r.Namespace, address))
		r.awaitPage(address, "/metrics", 200, "sketchlog_operator_leader "+leads, `rest_client_requests_total{code="200"`)
		r.awaitPage(address, "/readyz", 200)
		return process, address
	}
	first, _ := candidate("1")
	second, secondAddress := candidate("0")
	r.ready("{replicas: 0}")

	old := holder()
	if first.Stop(syscall.SIGTERM) != 0 || holder() == old {
		t.Error("a clean stop must give up the lease, so that nobody waits for it to run out")
	}
	r.awaitPage(secondAddress, "/metrics", 200, "sketchlog_operator_leader 1")

	candidate("0")
	second.Stop(syscall.SIGKILL)
	r.ready("{replicas: 0, maxStreams: 5}")
}

func TestALeaderOutlastsABlinkButNotALostLease(t *testing.T) {
	r := newRig(t)
	r.config.LeaderElect, r.config.LeaderElectionNamespace = true, "sketchlog-system"
	r.start()
	r.ready("{replicas: 0}")

	// Renewals come once a second, and each failure is two requests: this is five seconds.
	var failed atomic.Int32
	r.proxy.inject(func(w http.ResponseWriter, request *http.Request) bool {
		if failed.Load() >= 10 {
			return false
		}
		if strings.Contains(request.URL.Path, "/leases") {
			failed.Add(1)
		}
		return refuse(503)(w, request)
	})
	r.ready("{replicas: 0, maxStreams: 5}")
	if strings.Contains(r.log.String(), "msg=stopped") {
		t.Error("the leader stepped down")
	}

	r.proxy.inject(func(w http.ResponseWriter, request *http.Request) bool {
		return strings.Contains(request.URL.Path, "/leases") && refuse(503)(w, request)
	})
	r.awaitLog("msg=stopped", 1)
	r.proxy.take()
	r.Apply("c", "{replicas: 0, maxStreams: 6}")
	attempts := 0
	r.Eventually(func() error {
		for _, request := range r.proxy.take() {
			if attempts++; !strings.Contains(request.path, "/leases") {
				t.Errorf("with no lease: %s", request)
			}
		}
		if attempts < 2 {
			return fmt.Errorf("%d attempts to lead", attempts)
		}
		return nil
	})
	r.proxy.inject(nil)
	r.AwaitReady("c")
}

func TestALeaderStopsAsSoonAsItSeesAnotherHolder(t *testing.T) {
	r := newRig(t)
	r.useRole()
	r.config.LeaderElect, r.config.LeaderElectionNamespace = true, r.Namespace
	r.start()
	r.ready("{replicas: 0}")
	r.Patch("lease/"+r.List("lease", "")[0].GetName(), "{spec: {holderIdentity: usurper}}")
	r.proxy.take()
	r.awaitLog("msg=stopped", 1)
	// Left to itself, the elector would try for ten seconds, with at least one request in each.
	if requests := r.proxy.take(); len(requests) > 5 {
		t.Errorf("it led on: %v", requests)
	}
}

func TestSelectorsSplitAFleet(t *testing.T) {
	r := newRig(t)
	r.useRole()
	addresses := map[string]string{"a": r.freeAddress(), "b": r.freeAddress()}
	for shard, address := range addresses {
		r.spawn("--leader-elect --leader-election-namespace " + r.Namespace + " --metrics-bind-address " + address + " --selector shard=" + shard)
		r.awaitPage(address, "/metrics", 200, "sketchlog_operator_leader 1")
	}
	r.Apply("nobodys", "{}")
	r.Apply("c", "{}")
	r.Patch(cluster, "{metadata: {labels: {shard: a}}}")
	r.AwaitReady("c")
	pods := r.allPods()

	r.proxy.take()
	r.Patch(cluster, "{metadata: {labels: {shard: b}}}")
	r.awaitPage(addresses["a"], "/metrics", 200, `sketchlog_operator_clusters{phase="Ready"} 0`)
	r.awaitPage(addresses["b"], "/metrics", 200, `sketchlog_operator_clusters{phase="Ready"} 1`, `reconciles_total{result="unchanged"} 1`)
	if writes := childWrites(r.proxy.take()); len(writes) > 0 || !maps.Equal(pods, r.allPods()) {
		t.Errorf("moving a cluster wrote %v", writes)
	}
	r.Patch(configMap, "{data: {alpha: x}}")
	r.awaitPage(addresses["b"], "/metrics", 200, `drift_repairs_total{kind="ConfigMap"} 1`)
	if status := r.Cluster("nobodys").Status; status.Phase != "" || len(r.List("lease", "")) != 2 {
		t.Errorf("want two Leases, and no status on the cluster that neither selects: %+v", status)
	}
}
