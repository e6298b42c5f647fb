package integration

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"sketchlog.io/operator/cmd/internal/scene"
	"sketchlog.io/operator/crds"
)

const ourLabels = "{app.kubernetes.io/managed-by: sketchlog-operator, sketchlog-cluster: c}"

func (r *rig) strangersService(metadata string) string {
	return r.Create("service", "stranger", "{apiVersion: v1, kind: Service, metadata: {name: c-sketchlog, "+metadata+"}, spec: {ports: [{port: 1}]}}").GetResourceVersion()
}

func TestAStrangersObjectIsNeverWritten(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*rig) string{
		"plain":     func(r *rig) string { return r.strangersService("") },
		"one label": func(r *rig) string { return r.strangersService("labels: {sketchlog-cluster: c}") },
		"our labels, another's control": func(r *rig) string {
			owner := r.Create("configmap", "stranger", "{apiVersion: v1, kind: ConfigMap, metadata: {name: owner}}")
			return r.strangersService(fmt.Sprintf("labels: %s, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: %q, controller: true}]", ourLabels, owner.GetUID()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			version := prepare(r)
			r.start()
			r.Apply("c", "{}")
			r.Await("c", crds.PhaseError, "NameTaken", "Service "+r.Namespace+"/c-sketchlog")
			r.awaitEvent("Warning NameTaken")
			if writes := childWrites(r.proxy.take()); len(writes) > 0 {
				t.Errorf("half built: %v", writes)
			}
			r.Expect(service, ".metadata.resourceVersion", version)
			r.Delete(service, metav1.DeletePropagationBackground)
			r.AwaitReady("c")
		})
	}
}

func TestACacheMissProvesNothing(t *testing.T) {
	r := newRig(t)
	r.proxy.inject(silenceWatchOf("services"))
	r.startSweeping()
	r.awaitQuiet()
	version := r.strangersService("")
	r.Apply("c", "{}")
	r.Await("c", crds.PhaseError, "NameTaken")
	r.Expect(service, ".metadata.resourceVersion", version)
	if r.Find(configMap) != nil || r.Find(deployment) != nil {
		t.Error("half built")
	}
}

func TestAStrangerWithAnUnusedNameIsLeftAlone(t *testing.T) {
	r := newRig(t)
	theirs := r.Create("service", "stranger", "{apiVersion: v1, kind: Service, metadata: {name: c-peers}, spec: {ports: [{port: 1}]}}")
	r.startSweeping()
	r.ready("{}")
	r.awaitQuiet()
	r.Expect("service/c-peers", ".metadata.resourceVersion", theirs.GetResourceVersion())
}

func TestARefusedSpecChangesNothing(t *testing.T) {
	r := newRig(t)
	r.start()
	r.ready("{}")
	r.Patch(deployment, "{metadata: {annotations: {someone: else}}}")
	r.proxy.take()
	r.Apply("c", "{maxStreams: 5, serviceType: NodePort, podTemplate: {spec: {dnsPolicy: Sometimes}}}")
	r.Await("c", crds.PhaseError, "Refused", "Deployment "+r.Namespace+"/c-sketchlog", `Unsupported value: "Sometimes"`)
	if writes := childWrites(r.proxy.take()); len(writes) > 0 {
		t.Errorf("half changed: %v", writes)
	}

	r.Apply("other", "{}")
	r.AwaitReady("other")
	r.ready("{maxStreams: 5}")
	r.Expect(deployment, ".metadata.annotations.someone", "else")
}

func TestARefusedNewClusterLeavesNothing(t *testing.T) {
	r := newRig(t)
	r.quota("services=0")
	r.start()
	r.Apply("c", "{}")
	r.Await("c", crds.PhaseError, "Refused", "exceeded quota")
	if left := r.children(""); len(left) > 0 {
		t.Errorf("%d objects are left", len(left))
	}
	r.Kubectl("", "delete", "quota", "limit")
	r.AwaitReady("c")
}

// Each of the two passes a dry run, which is charged to no quota.
func TestAQuotaWithRoomForOneOfTwoLeavesNothingAndCausesNoLoop(t *testing.T) {
	t.Parallel()
	for _, hard := range []string{"services=1", "count/deployments.apps=1"} {
		t.Run(hard, func(t *testing.T) {
			r := newRig(t)
			r.quota(hard)
			r.startSweeping()
			r.Apply("c", "{}")
			r.Await("c", crds.PhaseError, "Refused", "exceeded quota")
			r.Eventually(func() error {
				r.proxy.take()
				r.awaitSweeps()
				if requests, left := r.proxy.take(), r.children(""); len(requests)+len(left) > 0 || !strings.Contains(r.log.String(), "reason=Refused") {
					return fmt.Errorf("%d objects are left, after %v", len(left), requests)
				}
				return nil
			})
			r.expectText(r.diff("{podTemplate: {spec: {dnsPolicy: x}}}").String(), "c-config\n    absent\n")
			r.Kubectl("", "delete", "quota", "limit")
			r.AwaitReady("c")
		})
	}
}

func (r *rig) quota(hard string) {
	r.Kubectl("", "create", "quota", "limit", "--hard", hard)
	r.Kubectl("", "wait", "quota/limit", "--for=jsonpath={.status.used}")
}

// pythonObjects have the fields that the Python operator writes; `make e2e` runs the real one.
var pythonObjects = map[string]string{
	configMap: `{apiVersion: v1, kind: ConfigMap, metadata: {name: c-config, labels: ` + ourLabels + `},
		data: {max_streams: "1000", retention_days: "7", sketch_type: ddsketch, alpha: "0.01"}}`,
	deployment: `{apiVersion: apps/v1, kind: Deployment, metadata: {name: c-sketchlog, labels: ` + ourLabels + `}, spec: {replicas: 2,
		selector: {matchLabels: {sketchlog-cluster: c}}, template: {metadata: {labels: ` + ourLabels + `}, spec: {serviceAccountName: c-sa,
		containers: [{name: sketchlog, image: "sketchlog/sketchlog:latest", envFrom: [{configMapRef: {name: c-config}}], resources: {},
			ports: [{name: grpc, containerPort: 7654}, {name: http, containerPort: 8080}],
			readinessProbe: {httpGet: {path: /health, port: 8080}, initialDelaySeconds: 5, periodSeconds: 10},
			livenessProbe: {httpGet: {path: /health, port: 8080}, initialDelaySeconds: 15, periodSeconds: 20}}]}}}}`,
	service: `{apiVersion: v1, kind: Service, metadata: {name: c-sketchlog, labels: ` + ourLabels + `}, spec: {type: NodePort, selector: {sketchlog-cluster: c},
		ports: [{name: grpc, port: 7654, targetPort: 7654, protocol: TCP}, {name: http, port: 8080, targetPort: 8080, protocol: TCP}]}}`,
}

// admitPythonPods gives the namespace what the pods of the Python operator need.
func (r *rig) admitPythonPods() {
	r.Kubectl("", "label", "namespace", r.Namespace, "pod-security.kubernetes.io/enforce-")
	r.Kubectl("", "create", "serviceaccount", "c-sa")
}

func (r *rig) pythonWrites(ids ...string) {
	for _, id := range ids {
		if r.Find(id) == nil {
			r.Create(id, "python-httpx", pythonObjects[id])
			continue
		}
		client, name := r.Resource(id)
		patch, err := yaml.YAMLToJSON([]byte(pythonObjects[id]))
		r.Must(err)
		_, err = client.Patch(r.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "python-httpx"})
		r.Must(err)
	}
}

func TestTakeoverFromThePythonOperator(t *testing.T) {
	r := newRig(t)
	const spec = "{replicas: 2, serviceType: NodePort, keepData: false, " + anonymous + "}"
	r.admitPythonPods()
	r.Apply("c", spec)
	r.pythonWrites(configMap, deployment, service)
	r.Patch(service, "{metadata: {annotations: {someone: else}}}")
	r.Kubectl("", "rollout", "status", deployment)
	before := r.children("")

	readOnly := r.asReader().diff(spec)
	preview := r.diff(spec)
	r.expectText(preview.String(), "~ spec.template.spec.serviceAccountName: c-sa → default", "- "+server[1:len(server)-3]+"[sketchlog].livenessProbe.initialDelaySeconds: 15",
		"! restarts 2 pods", "! adopted in place")
	if local := strings.ReplaceAll(readOnly.String(), "    ? computed locally, not checked by the server: no right to write it\n", ""); local != preview.String() {
		t.Errorf("a reader sees:\n%s\na writer:\n%s", local, preview)
	}
	r.expectNoWrites()

	r.startSweeping()
	r.AwaitReady("c")
	r.awaitQuiet()
	r.checkPrediction(preview, before, r.children(""))
	for id, old := range before {
		for _, path := range []string{".metadata.uid", ".spec.clusterIP", `.spec.ports[?(@.name=="http")].nodePort`, `.spec.ports[?(@.name=="grpc")].nodePort`} {
			r.Expect(id, path, scene.Field(old, path))
		}
		r.Expect(id, `.metadata.managedFields[?(@.manager=="python-httpx")].manager`, "")
		r.Expect(id, ".metadata.ownerReferences[*].uid", r.uid(cluster))
	}
	r.Expect(service, ".metadata.annotations.someone", "else")
	if sets := r.List("replicaset", "sketchlog-cluster=c"); len(sets) != 2 {
		t.Errorf("want one restart, have %d ReplicaSets", len(sets))
	}

	// No stale field: the pod is just what a new cluster gets.
	adopted := scene.Field(r.Get(deployment), ".spec")
	r.Delete(cluster, metav1.DeletePropagationForeground)
	r.AwaitGone(cluster)
	r.ready(spec)
	r.Expect(deployment, ".spec", adopted)
}

// Their streams are only in memory, and cannot be listed.
func TestThePythonOperatorsServersWaitUntilTheirEventsAreGivenUp(t *testing.T) {
	t.Parallel()
	const fields = "replicas: 2, serviceType: NodePort, " + anonymous
	for name, giveUp := range map[string]func(*rig){
		"by keepData":      func(r *rig) { r.Apply("c", "{keepData: false, "+fields+"}") },
		"by deleting them": func(r *rig) { r.Delete(deployment, metav1.DeletePropagationBackground) },
		"by stopping them": func(r *rig) { r.Kubectl("", "scale", deployment, "--replicas=0") },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.admitPythonPods()
			r.pythonWrites(configMap, deployment, service)
			r.Kubectl("", "rollout", "status", deployment)
			pods, before := r.allPods(), r.Get(service)
			r.startSweeping()
			r.expectHeld("{"+fields+"}", "c-sketchlog", "streams held in memory will be lost", "keepData")
			r.expectPods(pods)

			giveUp(r)
			r.AwaitReady("c")
			r.Eventually(func() error { return r.matchesRender("c", "{"+fields+"}") })
			for _, path := range []string{".metadata.uid", ".spec.clusterIP", `.spec.ports[?(@.name=="http")].nodePort`} {
				r.Expect(service, path, scene.Field(before, path))
			}
		})
	}
}

func TestWhatTheSpecDropsGoesWhoeverElseOwnsIt(t *testing.T) {
	t.Parallel()
	const spec = `{auth: {tokenSecretRef: {name: a, key: k}}, service: {annotations: {ours: x}}, podTemplate: {spec: {nodeSelector: {a: b}}}}`
	for name, prepare := range map[string]func(*rig){
		"restored with no managedFields": func(r *rig) {
			r.converge(spec)
			for _, id := range []string{deployment, store, service} {
				r.Patch(id, "{metadata: {managedFields: [{}]}}")
			}
		},
		"first made by kubectl apply": func(r *rig) {
			manifests, _ := r.run(0, r.Manifest("c", spec), "render -f -")
			r.Kubectl(manifests, "apply", "-f", "-")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			prepare(r)
			r.startSweeping()
			r.ready(spec)
			r.awaitQuiet()
			r.Patch(service, "{metadata: {annotations: {theirs: x}}}")
			r.expectText(r.diff("{}").String(), "- metadata.annotations.ours", "- spec.template.spec.nodeSelector.a", "env[SKETCHLOG_TOKEN_FILE]")
			r.ready("{}")
			r.Expect(deployment, server+".env[*].name", "SKETCHLOG_PORT SKETCHLOG_CLUSTER SKETCHLOG_STORE_ADDRESS SKETCHLOG_MEMORY_LIMIT_BYTES")
			r.Expect(store, ".spec.template.spec.nodeSelector", "")
			r.Expect(deployment, ".spec.template.spec.nodeSelector", "")
			r.Expect(service, ".metadata.annotations.ours", "")
			r.Expect(service, ".metadata.annotations.theirs", "x")
		})
	}
}
