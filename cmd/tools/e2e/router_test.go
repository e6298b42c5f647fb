//go:build e2e

package e2e

import (
	_ "embed"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/cmd/tools/internal/ledger"
	"sketchlog.io/operator/cmd/tools/internal/scene"
	"sketchlog.io/operator/cmd/tools/internal/testbed"
)

//go:embed flood.py
var floodScript string

const restricted = `securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}`

// routers returns those that are not stopping.
func (w *world) routers() []unstructured.Unstructured {
	return slices.DeleteFunc(w.List("pod", "app.kubernetes.io/component=router"), func(pod unstructured.Unstructured) bool { return pod.GetDeletionTimestamp() != nil })
}

func originOf(router unstructured.Unstructured) string {
	return "http://" + scene.Field(&router, ".status.podIP") + ":8080"
}

// routersDNS is the part of a spec that gives the routers another name server.
func routersDNS(address string) string {
	return `patches: [{kind: Deployment, patch: {spec: {template: {spec: {dnsPolicy: None, dnsConfig: {nameservers: ["` + address + `"]}}}}}}]`
}

// uncachedDNS lets the routers see at once that a shard which is not durable is stopping.
func uncachedDNS(t *testing.T) string {
	if os.Getenv("E2E_LOAD") != "" {
		t.Skip("only a node of our own has a name server with no cache")
	}
	return routersDNS("10.243.0.1")
}

// keepDown stops a server, and keeps its successor from starting until release is called.
func (w *world) keepDown(pod string) (release func()) {
	w.Patch("pod/"+pod, "{metadata: {finalizers: [example.com/test]}}")
	w.Delete("pod/"+pod, metav1.DeletePropagationBackground)
	w.AwaitField("pod/"+pod, ".status.containerStatuses[0].started", "false")
	return func() { w.Patch("pod/"+pod, "{metadata: {finalizers: null}}") }
}

// streamOn returns a stream whose home is one of two shards.
func streamOn(shard int) string {
	for id := "s"; ; id += "s" {
		if (ledger.Stream{ID: id}).Home(2) == shard {
			return id
		}
	}
}

// flood returns a function that posts to a stream on so many new connections, and says how all have been answered so far.
func (w *world) flood(stream string) func(count int, giveUp bool) map[string]int {
	address, flood := scene.Field(w.Get("service/c-sketchlog"), ".spec.clusterIP"), w.startPython(floodScript)
	return func(count int, giveUp bool) (answers map[string]int) {
		w.Must(flood.requests.Encode([]any{address, "/v1/streams/" + stream + "/events", count, giveUp}))
		w.Must(flood.responses.Decode(&answers))
		return answers
	}
}

func TestRequestsForADownShardDoNotCrowdOutTheOthers(t *testing.T) {
	w := serialWorld(t)
	w.Apply("c", `{replicas: 2, `+image+`, `+sharding+`, `+durable+`}`)
	w.AwaitReady("c")
	w.awaitRoute(service("c"))
	send := w.flood(streamOn(0))

	// More than both routers have connections for.
	const rounds, each = 18, 500
	release := w.keepDown("c-sketchlog-0")
	for range rounds {
		send(each, false)
		w.post(service("c"), streamOn(1), 1)
	}
	for _, router := range w.routers() {
		w.Expect("pod/"+router.GetName(), ".status.containerStatuses[0]['ready', 'restartCount']", "true 0")
	}
	release()
	var answers map[string]int
	w.Eventually(func() error {
		if answers = send(0, false); answers["202"]+answers["503 with retry-after"] != rounds*each {
			return fmt.Errorf("the answers are %v", answers)
		}
		return nil
	})
	if t.Log(answers, w.usageOf("c", "router")); answers["202"] == 0 || answers["202"] > 2*500 {
		t.Errorf("each router should have held 500 requests: %v", answers)
	}
	for shard, total := range []int{answers["202"], rounds} {
		w.expectText(w.call(service("c")+"/v1/streams/"+streamOn(shard)+"/metrics", "").Body, fmt.Sprintf(`"total_events":%d,`, total))
	}
}

// Their clients may send them again.
func TestRequestsWhoseClientsGaveUpWhileWaitingDoNotCount(t *testing.T) {
	w := newWorld(t)
	w.Apply("c", `{`+image+`, `+sharding+`, `+durable+`}`)
	w.AwaitReady("c")
	w.awaitRoute(service("c"))
	send, release := w.flood("s"), w.keepDown("c-sketchlog-0")
	await := func(answer string, want int) {
		w.Eventually(func() error {
			if answers := send(0, false); answers[answer] != want {
				return fmt.Errorf("the answers are %v", answers)
			}
			return nil
		})
	}
	send(200, true)
	await("gave up", 200)
	send(200, false)
	release()
	await("202", 200)
	w.expectText(w.call(service("c")+"/v1/streams/s/metrics", "").Body, `"total_events":200,`)
}

// A drain stops a shard and a router together.
func TestAStoppingRouterSeesItsShardReturn(t *testing.T) {
	w := newWorld(t)
	w.Apply("c", `{`+image+`, `+sharding+`, `+durable+`}`)
	w.AwaitReady("c")
	router, release := w.routers()[0], w.keepDown("c-sketchlog-0")
	waiting := make(chan ledger.Response)
	go func() { waiting <- w.call(originOf(router)+"/v1/streams/s/events", `{"latencies": [1]}`) }()
	w.Delete("pod/"+router.GetName(), metav1.DeletePropagationBackground)
	w.Eventually(func() error {
		if log := w.Kubectl("", "logs", router.GetName()); !strings.Contains(log, "soft-stop") {
			return fmt.Errorf("it has not been told to stop: %s", log)
		}
		return nil
	})
	release()
	if reply := <-waiting; reply.Status != 202 {
		t.Error(reply)
	}
	w.AwaitGone("pod/" + router.GetName())
}

func TestAnUpgradeReplacesTheRoutersWithNoFailedRequest(t *testing.T) {
	w := newWorld(t)
	adapt := strings.NewReplacer("namespace: default", "namespace: "+w.Namespace, "peers.default.", "peers."+w.Namespace+".", "default/", w.Namespace+"/",
		"sketchlog/sketchlog:latest", imageA, "Always", "IfNotPresent", "docker.io/library/haproxy:3.0.11", routerImage, `pool: "123"`, "kubernetes.io/os: linux",
		"  sharding:\n", "  "+image+"\n  sharding:\n    routerImage: "+routerImage+"\n")
	read := func(name string) string {
		text, err := os.ReadFile(testbed.Path("golden/" + name))
		w.Must(err)
		return adapt.Replace(string(text))
	}
	w.Kubectl(read("released/sharding.yaml"), "apply", "--server-side", "--field-manager=sketchlog-operator", "-f", "-")
	w.AwaitField("statefulset/sharding-sketchlog", ".status.readyReplicas", "2")
	w.AwaitField("deployment/sharding-router", ".status.readyReplicas", "2")
	l, servers, routers := w.newLedger(300), w.Pods("sharding"), w.routers()
	l.write(service("sharding"))

	l.writeDuring(service("sharding"), func() {
		w.Kubectl(read("sharding.input.yaml"), "apply", "-f", "-")
		w.AwaitReady("sharding")
		w.AwaitGone("pod/"+routers[0].GetName(), "pod/"+routers[1].GetName())
	})
	if l.check(service("sharding")); !maps.Equal(servers, w.Pods("sharding")) {
		t.Error("the upgrade restarted servers")
	}
}

const dnsRelay = `
import socket
upstream = [line.split()[1] for line in open("/etc/resolv.conf") if line.startswith("nameserver")][0]
clients, server = socket.socket(type=socket.SOCK_DGRAM), socket.socket(type=socket.SOCK_DGRAM)
clients.bind(("", 5353))
while True:
    query, client = clients.recvfrom(4096)
    server.sendto(query, (upstream, 53))
    clients.sendto(server.recv(4096), client)`

// With no DNS at all, no cache of it can make a request wait either.
func TestRoutersFindAMovedShardWhileDNSIsSilent(t *testing.T) {
	w := newWorld(t)
	w.Create("pod", "test", `{apiVersion: v1, kind: Pod, metadata: {name: dns, labels: {app: dns}}, spec: {terminationGracePeriodSeconds: 0,
		securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}},
		containers: [{name: dns, image: "`+imageA+`", command: [python, -c, `+asciiJSON(dnsRelay)+`], `+restricted+`}]}}`)
	w.AwaitField("pod/dns", ".status.phase", "Running")
	relay := w.Create("service", "test", `{apiVersion: v1, kind: Service, metadata: {name: dns}, spec: {selector: {app: dns}, ports: [{port: 53, targetPort: 5353, protocol: UDP}]}}`)
	w.Apply("c", `{replicas: 2, `+image+`, `+sharding+`, `+durable+`, `+routersDNS(scene.Field(relay, ".spec.clusterIP"))+`}`)
	w.AwaitReady("c")
	l := w.newLedger(200)
	l.write(service("c"))

	w.Kubectl("", "delete", "pod/dns", "--grace-period=1")
	before := scene.Field(w.Get("pod/c-sketchlog-0"), ".status.podIP")
	traffic := l.KeepUsing(service("c"))
	w.Kubectl("", "delete", "pod/c-sketchlog-0")
	w.AwaitField("pod/c-sketchlog-0", ".status.containerStatuses[0].ready", "true")
	w.awaitAccepted(traffic, 200)
	w.expectNoFailure(traffic)
	if l.check(service("c")); scene.Field(w.Get("pod/c-sketchlog-0"), ".status.podIP") == before {
		t.Error("the shard has not moved")
	}
}

// The cache hides that such a shard is stopping, so it may drop a request that is just arriving.
func TestShardsThatAreNotDurableRestartBehindTheUsualDNSCache(t *testing.T) {
	w := newWorld(t)
	w.Apply("c", `{replicas: 2, `+image+`, `+sharding+`, `+volume+`}`)
	w.AwaitReady("c")
	l := w.newLedger(200)
	l.write(service("c"))
	traffic := l.KeepWriting(service("c"))
	w.restartServers()
	w.awaitAccepted(traffic, 200)
	result := traffic.Stop()
	t.Logf("%d of %d requests failed, and the longest took %.1f s", len(result.Failures), result.Sent, result.Longest)
	if len(result.Failures) > 2*parallelCalls || slices.ContainsFunc(result.Failures, func(reply ledger.Response) bool { return reply.Status != 502 }) {
		t.Error(result.Failures)
	}
	l.check(service("c"))
}

const strictProxy = `global
  maxconn 100
listen proxy
  mode http
  bind :9000
  http-request return status 426 unless { req.ver 1.1 } { req.hdr(host) -m found }
  server sketchlog 127.0.0.1:8000
`

// An Istio sidecar is such a proxy. The server listens on 8000, whatever containerPort says.
func TestShardsComeUpBehindAProxyThatInsistsOnHTTP11(t *testing.T) {
	w := newWorld(t)
	w.Kubectl("", "create", "configmap", "proxy", "--from-literal=haproxy.cfg="+strictProxy)
	w.Apply("c", `{containerPort: 9000, `+image+`, `+sharding+`, podTemplate: {spec: {volumes: [{name: proxy, configMap: {name: proxy}}],
		containers: [{name: proxy, image: "`+routerImage+`", command: [haproxy, -f, /proxy/haproxy.cfg], volumeMounts: [{name: proxy, mountPath: /proxy}],
		securityContext: {runAsUser: 99, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]}}}`)
	w.AwaitReady("c")
	w.awaitRoute(service("c"))
	w.post(service("c"), "s", 1)
}
