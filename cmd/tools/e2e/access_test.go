//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/cmd/tools/internal/testbed"
	"sketchlog.io/operator/crds"
)

const (
	adminToken = "tokenSecretRef: {name: metrics, key: token}"
	teamTokens = "namespaceTokensSecretRef: {name: teams, key: tokens}"
)

// setSecret takes the steps of docs/security.md.
func (w *world) setSecret(name, key, value string) {
	w.Kubectl(w.Kubectl("", "create", "secret", "generic", name, "--from-literal="+key+"="+value, "--dry-run=client", "-o", "yaml"), "apply", "-f", "-")
}

func (w *world) restartServers() {
	w.Kubectl("", "rollout", "restart", "statefulset/c-sketchlog")
	w.Kubectl("", "rollout", "status", "statefulset/c-sketchlog", "--timeout=4m")
}

// expectStatus is for an idle world, since it changes the token.
func (w *world) expectStatus(want int, token, method, url string) {
	w.Helper()
	if w.token = token; w.send(method, url, "").Status != want {
		w.Errorf("%s %s with the token %q: want %d, have %v", method, url, token, want, w.send(method, url, ""))
	}
}

func TestAnEmptyTokenLetsNobodyIn(t *testing.T) {
	w := newWorld(t)
	w.setSecret("metrics", "token", "")
	w.setSecret("teams", "tokens", "{}")
	w.Apply("c", `{`+image+`, auth: {`+adminToken+`}}`)
	w.Apply("teams", `{`+image+`, auth: {`+adminToken+`, `+teamTokens+`}}`)
	w.AwaitReady("c")
	w.awaitRoute(service("c"))
	for _, token := range []string{"", "anything"} {
		w.expectStatus(401, token, "GET", service("c")+"/v1/streams/s/metrics")
		w.expectStatus(403, token, "WEBSOCKET", service("c")+"/v1/streams/s/ws")
	}
	w.Await("teams", crds.PhaseError, "CrashLoop", "the token of spec.auth.tokenSecretRef is empty")
}

func TestATokenThatEndsInANewlineIsNeverPrinted(t *testing.T) {
	w := newWorld(t)
	const token, cause = "very-secret", "ends in a newline"
	w.setSecret("metrics", "token", token+"\n")
	w.setSecret("mesh", "secret", meshSecret)
	w.Apply("plain", `{`+image+`, `+volume+`, auth: {`+adminToken+`}}`)
	w.Apply("durable", `{`+image+`, `+durable+`, auth: {`+adminToken+`}}`)
	w.Apply("mesh", `{`+image+`, `+volume+`, keepData: true, mesh: {secretRef: {name: mesh, key: secret}}, auth: {`+adminToken+`}}`)
	w.AwaitReady("plain")
	_, stderr := w.operator(1, "", "backup", "plain", "-o", "-")
	status, _ := w.operator(0, "", "status", "plain")
	w.expectText(stderr, cause)
	w.expectText(status, "Warning: spec.auth.tokenSecretRef: its value "+cause)
	w.Await("mesh", crds.PhasePending, "PodNotReady", cause)
	if shown := stderr + status + w.Kubectl("", "get", "slc,events", "-o", "yaml"); strings.Contains(shown, token) {
		t.Error(shown)
	}

	// A durable server leaves the newline out.
	w.AwaitReady("durable")
	w.awaitRoute(service("durable"))
	w.token = token
	w.post(service("durable"), "s", 3)
	backup, stderr := w.operator(0, "", "backup", "durable", "-o", "-")
	w.expectText(stderr, "1 streams")
	w.expectStatus(204, token, "DELETE", service("durable")+"/v1/streams/s")
	stdout, _ := w.operator(0, backup, "restore", "durable", "-f", "-")
	w.expectText(stdout, "1 streams restored")
	w.expectText(w.call(service("durable")+"/v1/streams/s/metrics", "").Body, `"total_events":3,`)
}

func TestRotatingTokens(t *testing.T) {
	longTrial(t)
	w := newWorld(t)
	teams := func(tokens ...string) {
		const namespaces = `": ["default", "team-a", "streams"]`
		w.setSecret("teams", "tokens", `{"`+strings.Join(tokens, namespaces+`, "`)+namespaces+"}")
	}
	w.setSecret("metrics", "token", "admin-1")
	teams("team-1")
	w.Apply("c", `{replicas: 2, keepData: true, `+image+`, `+sharding+`, `+durable+`, auth: {`+adminToken+`, `+teamTokens+`}}`)
	w.AwaitReady("c")
	w.awaitRoute(service("c"))
	other := service("c") + "/v1/namespaces/other/streams/s/metrics"
	w.expectStatus(403, "team-1", "GET", other)
	w.expectStatus(404, "admin-1", "GET", other)

	l := w.newLedger(200)
	restartWhileWriting := func(token string) {
		w.token = token
		l.write(service("c"))
		l.writeDuring(service("c"), func() { w.restartServers() })
	}
	teams("team-1", "team-2")
	restartWhileWriting("team-1")
	teams("team-2")
	w.setSecret("metrics", "token", "admin-2")
	restartWhileWriting("team-2")
	l.check(service("c"))
	w.expectStatus(401, "team-1", "GET", other)
	w.expectStatus(401, "admin-1", "GET", other)
	w.expectStatus(404, "admin-2", "GET", other)
}

func TestRotatingTheSecretOfAMesh(t *testing.T) {
	w := newWorld(t)
	w.setSecret("metrics", "mesh", "before")
	w.Apply("c", `{replicas: 2, keepData: true, `+image+`, `+mesh+`, `+volume+`}`)
	w.AwaitReady("c")
	l := w.newLedger(100)
	l.write(pod("c", 0), pod("c", 1))
	w.setSecret("metrics", "mesh", meshSecret)
	w.restartServers()
	l.awaitGossip("c", 2, firstPods(2))
	l.check(pod("c", 0))
	l.check(pod("c", 1))
}

func TestRotatingTheURIOfADatabase(t *testing.T) {
	w := newWorld(t)
	w.setSecret("database", "uri", "sqlite+aiosqlite:////tmp/old.db")
	w.Apply("c", `{`+image+`, storage: {database: {uriSecretRef: {name: database, key: uri}}}}`)
	w.AwaitReady("c")
	w.setSecret("database", "uri", "sqlite+aiosqlite:////tmp/new.db")
	w.restartServers()
	w.expectText(w.Kubectl("", "exec", "c-sketchlog-0", "--", "python", "-c", "import os; print(os.listdir('/tmp'))"), "new.db")
}

func TestARealIngressControllerPublishesOnlyV1(t *testing.T) {
	if os.Getenv("E2E_LOAD") != "" {
		t.Skip("traefik runs beside the tests, which reach the pods only on a node of our own")
	}
	w := newWorld(t)
	gatewayCRDs, err := testbed.GatewayAPICRDs.Fetch()
	w.Must(err)
	w.Kubectl("", "apply", "--server-side", "-f", gatewayCRDs)
	w.Must(admin.InstallCRDs(testbed.HTTPRouteCRD))
	w.Kubectl(`{apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass, metadata: {name: traefik}, spec: {controllerName: traefik.io/gateway-controller}}`, "apply", "-f", "-")
	w.Kubectl(`{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: public},
		spec: {gatewayClassName: traefik, listeners: [{name: web, protocol: HTTP, port: 18080}]}}`, "apply", "-f", "-")
	traefik := testbed.Command(os.Getenv("TRAEFIK"), "--global.checknewversion=false", "--entrypoints.web.address=127.0.0.1:18080",
		"--providers.kubernetesingress.Namespaces="+w.Namespace, "--providers.kubernetesgateway.namespaces="+w.Namespace)
	traefik.Env, traefik.Stdout = append(traefik.Env, "KUBECONFIG="+admin.Kubeconfig), os.Stderr
	w.spawn(traefik)

	w.setSecret("metrics", "token", "letmein")
	w.Apply("c", `{replicas: 2, `+image+`, `+sharding+`, auth: {`+adminToken+`}, ingress: {host: ingress.example.com},
		httpRoute: {parentRefs: [{name: public}], hostnames: [route.example.com]}}`)
	w.AwaitReady("c")
	for _, host := range []string{"ingress.example.com", "route.example.com"} {
		expect := func(want int, method, path, token, text string) error {
			request, err := http.NewRequestWithContext(t.Context(), method, "http://127.0.0.1:18080"+path, strings.NewReader(`{"latencies": [1, 2]}`))
			w.Must(err)
			request.Host, request.Header = host, http.Header{"Content-Type": {"application/json"}, "X-Sketchlog-Auth-Token": {token}}
			reply, err := http.DefaultClient.Do(request)
			if err != nil {
				return err
			}
			defer reply.Body.Close()
			if body, _ := io.ReadAll(reply.Body); reply.StatusCode != want || !strings.Contains(string(body), text) {
				return fmt.Errorf("%s%s: %s %s", host, path, reply.Status, body)
			}
			return nil
		}
		stream := "/v1/streams/" + host
		w.Eventually(func() error { return expect(401, "POST", stream+"/events", "wrong", "Unauthorized") })
		w.Must(expect(202, "POST", stream+"/events", "letmein", ""))
		w.Must(expect(200, "GET", stream+"/metrics", "letmein", `"total_events":2`))
		for _, path := range []string{"/metrics", "/health", "/mesh/ping"} {
			w.Must(expect(404, "GET", path, "letmein", "page not found"))
		}
	}
}

func TestTheBudgetHoldsASecondEvictionButNeverThatOfABrokenPod(t *testing.T) {
	w := newWorld(t)
	evict := func(pod string) error {
		return admin.Clientset.CoreV1().RESTClient().Post().Namespace(w.Namespace).Resource("pods").Name(pod).SubResource("eviction").
			MaxRetries(0).Body(&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod}}).Do(t.Context()).Error()
	}
	w.createSecret()
	w.Apply("c", `{replicas: 2, `+image+`, `+mesh+`, disruptionBudget: {}}`)
	w.Apply("shards", `{`+image+`, `+sharding+`, disruptionBudget: {}}`)
	w.Apply("broken", `{replicas: 2, `+image+`, `+mesh+`, containerPort: 8080, disruptionBudget: {}}`)
	w.AwaitReady("c")
	w.AwaitField("poddisruptionbudget/c-sketchlog", ".status.disruptionsAllowed", "1")
	w.Must(evict("c-sketchlog-0"))
	if err := evict("c-sketchlog-1"); !apierrors.IsTooManyRequests(err) {
		t.Errorf("the second eviction: %v", err)
	}
	w.Eventually(func() error { return evict("c-sketchlog-1") })

	w.AwaitReady("shards")
	w.AwaitField("poddisruptionbudget/shards-router", ".status.disruptionsAllowed", "1")
	routers := w.List("pod", "app.kubernetes.io/component=router")
	w.Must(evict(routers[0].GetName()))
	if err := evict(routers[1].GetName()); !apierrors.IsTooManyRequests(err) {
		t.Errorf("the eviction of the second router: %v", err)
	}

	w.AwaitField("pod/broken-sketchlog-0", ".status.phase", "Running")
	w.Must(evict("broken-sketchlog-0"))
}
