//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"sketchlog.io/operator/cmd/internal/scene"
	"sketchlog.io/operator/cmd/internal/testbed"
	"sketchlog.io/operator/crds"
)

const (
	mainToken  = "tokenSecretRef: {name: metrics, key: token}"
	teamTokens = "namespaceTokensSecretRef: {name: teams, key: tokens}"
)

func TestNothingIsPublishedWithoutAToken(t *testing.T) {
	w := newWorld(t)
	w.Kubectl(strings.Replace(w.example("manual.yaml"), "serviceType: ClusterIP", "serviceType: NodePort", 1), "apply", "-f", "-")

	w.step("no server starts until the command in the status is run", func() {
		message := w.Await(manual, crds.PhaseError, "SecretMissing", manual+"-token").Message
		for _, server := range w.servers(manual) {
			if phase := scene.Field(&server, ".status.phase"); phase != "Pending" {
				t.Errorf("%s is %s", server.GetName(), phase)
			}
		}
		w.runCommandIn(message)
		token, err := base64.StdEncoding.DecodeString(scene.Field(w.Get("secret/"+manual+"-token"), ".data.token"))
		w.Must(err)
		w.token = strings.TrimSpace(string(token))
	})
	l := w.startLedger(manual, 60)

	w.step("the node's port asks for it", func() {
		node := scene.Field(w.Get("pod/client"), ".status.hostIP")
		port := scene.Field(w.Get("service/"+manual+"-sketchlog"), `.spec.ports[?(@.name=="http")].nodePort`)
		origin := "http://" + node + ":" + port
		for _, token := range []string{"", "wrong"} {
			w.expect(w.sendAs(token, "GET", l.Streams[0].URL(origin, 0, "/metrics"), ""), 401)
			w.expect(w.sendAs(token, "POST", l.Streams[0].URL(origin, 0, "/events"), `{"latencies": [1]}`), 401)
			w.expect(w.sendAs(token, "DELETE", l.Streams[0].URL(origin, 0, ""), ""), 401)
			w.expect(w.sendAs(token, "WEBSOCKET", l.Streams[0].URL(origin, 0, "/ws"), ""), 403)
		}
		l.Check(origin)
	})
	w.step("so does the store's", func() {
		ask := func(env string) string {
			return w.Kubectl("", "exec", ids(w.servers(manual))[0], "--", "python", "-c", `
import os, subprocess
env = `+env+`
subprocess.run(["python", "/scripts/launcher.pyz", "ask"], env=env, input=b'{"operation": "usage"}\n')`)
		}
		w.expectText(ask(`os.environ`), `"usage"`)
		w.expectText(ask(`{name: value for name, value in os.environ.items() if "TOKEN" not in name}`), `"error"`, "token")
	})
}

func TestATeamReachesOnlyItsNamespaces(t *testing.T) {
	w := newWorld(t)
	w.token = "main-1"
	w.setSecret("metrics", "token="+w.token+"\n") // as from a file
	w.setSecret("teams", `tokens={"team": ["default", "team-a", "streams"], "pay": ["pay"]}`)
	w.Kubectl(w.example("manual.yaml")+"  auth: {"+mainToken+", "+teamTokens+"}\n", "apply", "-f", "-")
	pay := w.newLedger(manual, 1).in("pay")
	pay.write()

	w.step("another namespace, by the path or by the query", func() {
		const stream, query = "/v1/streams/plain-0", "?namespace=pay"
		for _, r := range []struct{ method, path, body string }{
			{"GET", "/v1/namespaces/pay/streams/plain-0/metrics", ""},
			{"GET", stream + "/metrics" + query, ""},
			{"GET", "/v1/namespaces/aggregate?namespaces=default,pay&stream_id=plain-0", ""},
			{"POST", stream + "/events" + query, `{"latencies": [1]}`},
			{"POST", "/v1/query", `{"query": "SELECT p99(latency) FROM \"pay/plain-0\""}`},
			{"WEBSOCKET", stream + "/ws" + query, ""},
			{"DELETE", stream + query, ""},
		} {
			if reply := w.sendAs("team", r.method, service(manual)+r.path, r.body); reply.Status != http.StatusForbidden {
				t.Errorf("%s %s: %.300v", r.method, r.path, reply)
			}
		}
		w.token = "pay"
		pay.check()
	})
}

func TestARealIngressControllerPublishesNoMetrics(t *testing.T) {
	needsOwnNode(t, "Traefik runs beside the tests")
	w := newWorld(t)
	gatewayCRDs, err := testbed.GatewayAPICRDs.Fetch()
	w.Must(err)
	w.Kubectl("", "apply", "--server-side", "-f", gatewayCRDs)
	w.Must(admin.InstallCRDs(testbed.HTTPRouteCRD))
	w.Kubectl(`{apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass, metadata: {name: traefik}, spec: {controllerName: traefik.io/gateway-controller}}`, "apply", "-f", "-")
	w.Kubectl(`{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: public},
		spec: {gatewayClassName: traefik, listeners: [{name: web, protocol: HTTP, port: 18080}]}}`, "apply", "-f", "-")
	w.startTraefik("--entrypoints.web.address=127.0.0.1:18080", "--providers.kubernetesgateway.namespaces="+w.Namespace)

	w.setSecret("c-token", "token=letmein")
	w.Apply("c", `{`+image+`, containerPort: 9000, storage: {ephemeral: true},
		ingress: {host: ingress.example.com}, httpRoute: {parentRefs: [{name: public}], hostnames: [route.example.com]}}`)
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
		w.Must(expect(200, "GET", "/health", "", "ok"))
		for _, path := range []string{"/metrics", "/ready", "/health/../metrics"} {
			w.Must(expect(404, "GET", path, "letmein", "page not found"))
		}
	}
}
