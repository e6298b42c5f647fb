package integration

import (
	"context"
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/cmd/internal/scene"
	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render"
)

const containerPath = "/spec/template/spec/containers/0"

type handEdit struct{ id, patch, path, want string }

// handEdits are JSON patches, and the field that shows each one undone. Those from "port number"
// on make a forced apply fail.
var handEdits = map[string]handEdit{
	"value":            {configMap, "{op: replace, path: /data/alpha, value: x}", ".data.alpha", "0.01"},
	"key":              {configMap, "{op: remove, path: /data}", ".data.alpha", "0.01"},
	"label":            {service, "{op: remove, path: /metadata/labels/sketchlog-cluster}", ".metadata.labels.sketchlog-cluster", "c"},
	"owner":            {configMap, "{op: remove, path: /metadata/ownerReferences}", ".metadata.ownerReferences[*].name", "c"},
	"record":           {configMap, "{op: replace, path: /metadata/managedFields, value: [{}]}, {op: replace, path: /data/alpha, value: x}", ".data.alpha", "0.01"},
	"selector":         {service, "{op: add, path: /spec/selector/extra, value: x}", ".spec.selector", `{"sketchlog-cluster":"c"}`},
	"replicas":         {deployment, "{op: replace, path: /spec/replicas, value: 4}", ".spec.replicas", "1"},
	"strategy":         {deployment, "{op: replace, path: /spec/strategy, value: {type: Recreate}}", ".spec.strategy.type", "RollingUpdate"},
	"probe":            {deployment, "{op: remove, path: " + containerPath + "/livenessProbe}", server + ".livenessProbe.httpGet.path", "/health"},
	"container":        {deployment, "{op: replace, path: " + containerPath + "/name, value: renamed}", ".spec.template.spec.containers[*].name", "sketchlog"},
	"scripts":          {scripts, "{op: add, path: /binaryData/launcher.pyz, value: eA==}", `.binaryData.launcher\.pyz`, renderedLauncher()},
	"two stores":       {store, "{op: replace, path: /spec/replicas, value: 2}", ".spec.replicas", "1"},
	"store's strategy": {store, "{op: replace, path: /spec/strategy, value: {type: RollingUpdate}}", ".spec.strategy", `{"type":"Recreate"}`},
	"store's Service":  {storeService, "{op: replace, path: /spec/type, value: NodePort}", ".spec.type", "ClusterIP"},

	"port number":  {deployment, "{op: replace, path: " + containerPath + "/ports/0/containerPort, value: 9}", server + `.ports[?(@.name=="http")].containerPort`, "8000"},
	"service port": {service, "{op: replace, path: /spec/ports/0/port, value: 80}", `.spec.ports[?(@.name=="http")].port`, "8080"},
	"handler":      {deployment, "{op: replace, path: " + containerPath + "/readinessProbe, value: {tcpSocket: {port: 1}}}", server + ".readinessProbe.httpGet.path", "/ready"},
	"valueFrom": {deployment, "{op: replace, path: " + containerPath + "/env/0, value: {name: SKETCHLOG_PORT, valueFrom: {fieldRef: {fieldPath: status.podIP}}}}",
		server + ".env[0].value", "8000"},
	"volume source": {deployment, "{op: replace, path: /spec/template/spec/volumes/0, value: {name: tmp, configMap: {name: x}}}",
		`.spec.template.spec.volumes[?(@.name=="tmp")].emptyDir`, "{}"},
	"service type": {service, "{op: replace, path: /spec/type, value: LoadBalancer}, {op: add, path: /spec/loadBalancerSourceRanges, value: [192.0.2.0/24]}",
		".spec.type", "ClusterIP"},
}

func renderedLauncher() string {
	rendered, err := render.Render(&crds.SketchLogCluster{ObjectMeta: metav1.ObjectMeta{Name: "c"}})
	if err != nil {
		panic(err) // an empty spec is valid
	}
	return scene.Field(rendered.Objects[3], `.binaryData.launcher\.pyz`)
}

func TestHandEditsAreUndoneInPlace(t *testing.T) {
	t.Parallel()
	for name, edit := range handEdits {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.start()
			r.ready("{}")
			uid := r.uid(edit.id)
			if edited := r.Patch(edit.id, "["+edit.patch+"]"); scene.Field(edited, edit.path) == edit.want {
				t.Fatal("the edit changed nothing")
			}
			r.AwaitField(edit.id, edit.path, edit.want)
			r.Expect(edit.id, ".metadata.uid", uid)
			r.AwaitReady("c")
		})
	}
}

func TestOnlyTheOffendingPartOfAnEditGoes(t *testing.T) {
	t.Parallel()
	for id, container := range map[string]string{deployment: "sketchlog", store: "store"} {
		t.Run(id, func(t *testing.T) {
			r := newRig(t)
			r.startSweeping()
			r.ready("{}")
			ports := scene.Field(r.Get(id), server+".ports[*].containerPort")
			r.Patch(id, "["+strings.Join([]string{
				handEdits["port number"].patch, handEdits["handler"].patch,
				"{op: add, path: " + containerPath + "/env/-, value: {name: MINE, value: kept}}",
				"{op: add, path: /spec/template/spec/volumes/-, value: {name: mine, emptyDir: {}}}",
				`{op: add, path: /spec/template/spec/containers/-, value: {name: mine, image: x, volumeMounts: [{name: mine, mountPath: /m}],
					securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}}`,
			}, ", ")+"]")
			r.AwaitField(id, server+".ports[*].containerPort", ports)
			r.Expect(id, server+".readinessProbe.tcpSocket", "")
			r.Expect(id, server+`.env[?(@.name=="MINE")].value`, "kept")
			r.Expect(id, ".spec.template.spec.containers[*].name", container+" mine")
			r.AwaitReady("c")
			r.awaitQuiet()
		})
	}
}

func TestDeletedChildrenComeBack(t *testing.T) {
	r := newRig(t)
	r.start()
	r.ready("{}")
	for _, id := range defaultChildren {
		r.replace(id, metav1.DeletePropagationForeground)
	}
	r.AwaitReady("c")
}

func TestRolloutRestartIsLeftAlone(t *testing.T) {
	r := newRig(t)
	r.startSweeping()
	r.ready("{}")
	r.proxy.take()
	for _, id := range []string{deployment, store} {
		r.Kubectl("", "rollout", "restart", id)
		r.Kubectl("", "rollout", "status", id)
	}
	r.awaitSweeps()
	if writes, sets := childWrites(r.proxy.take()), r.List("replicaset", ""); len(writes) > 0 || len(sets) != 4 {
		t.Errorf("%d ReplicaSets; writes: %v", len(sets), writes)
	}
	if diff := r.diff("{}"); diff.Changed() {
		t.Error(diff)
	}
}

func TestAWebhookThatRewritesOurFieldsCausesNoLoop(t *testing.T) {
	r := newRig(t)
	r.webhook("deployments", "Fail", func(context.Context) admissionv1.AdmissionResponse {
		return patching(`[{"op": "replace", "path": "` + containerPath + `/image", "value": "mirror/x"}, {"op": "add", "path": "` + containerPath + `/lifecycle", "value": {}}]`)
	})

	stop := r.startSweeping()
	r.ready("{}")
	r.ready("{replicas: 2}")
	r.Expect(deployment, server+".image", "mirror/x")
	r.awaitQuiet()
	stop()
	r.start()
	r.awaitSweeps()
	r.expectNoWrites()
}

func TestAFightSlowsDownAndIsToldOf(t *testing.T) {
	t.Parallel()
	for rival, strike := range map[string]func(*rig){
		"editor":       func(r *rig) { r.Patch(deployment, "{spec: {replicas: 2}}", "scale") }, // as an HPA does
		"python-httpx": func(r *rig) { r.pythonWrites(deployment) },
	} {
		t.Run(rival, func(t *testing.T) {
			r := newRig(t)
			r.admitPythonPods() // else their refusal would hide the conflict in the status
			r.start()
			r.ready("{}")
			for rounds := 0; scene.Field(r.Get(cluster), ".status.conditions[0].reason") != "FieldConflict"; rounds++ {
				if rounds > 15 { // by then a repair waits a minute, which even a slow machine sees
					t.Fatal("the operator never backs off")
				}
				strike(r)
				r.Eventually(func() error {
					if scene.Field(r.Get(deployment), ".spec.replicas") != "1" && scene.Field(r.Get(cluster), ".status.conditions[0].reason") != "FieldConflict" {
						return fmt.Errorf("neither repaired nor held back")
					}
					return nil
				})
			}
			r.awaitEvent("Warning FieldConflict", "Deployment", rival)
			// Once the rival stops, the last word is ours.
			r.AwaitField(deployment, ".spec.replicas", "1")
			r.Await("c", crds.PhaseReady, "Available")
		})
	}
}

func TestAServiceThatKeepsBeingDeletedInTheForegroundIsAConflict(t *testing.T) {
	r := newRig(t)
	r.start()
	r.ready("{}")
	for range 7 {
		uid := r.Patch(service, "{metadata: {finalizers: [example.com/slow]}}").GetUID()
		r.Delete(service, metav1.DeletePropagationForeground)
		r.Await("c", crds.PhasePending, "WaitingForDeletion")
		r.Patch(service, "{metadata: {finalizers: null}}")
		r.Eventually(func() error {
			if now := r.Find(service); now == nil || now.GetUID() == uid {
				return fmt.Errorf("not back")
			}
			return nil
		})
		r.AwaitReady("c")
	}
	r.awaitEvent("Warning FieldConflict", "Service")
}
