package integration

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/cmd/internal/testbed"
	"sketchlog.io/operator/crds"
)

func TestTheManualsExample(t *testing.T) {
	r := newRig(t)
	r.start()
	example := strings.Replace(string(readFile(t, testbed.Path("crds/examples/manual.yaml"))), "monitoring", r.Namespace, 1)
	r.Kubectl(example, "apply", "-f", "-")
	r.Kubectl("", "wait", "--for=condition=Ready", "slc/production", "--timeout=1m")

	table := strings.Fields(r.Kubectl("", "get", "sketchlogclusters"))
	if diff := cmp.Diff([]string{"NAME", "REPLICAS", "PHASE", "AGE", "production", "3", "Ready"}, table[:len(table)-1]); diff != "" {
		t.Error(diff)
	}
	status := r.AwaitReady("production")
	if status.Replicas != 3 || status.ReadyReplicas != 3 || status.LastReconcileTime.IsZero() || len(status.Warnings) != 0 {
		t.Errorf("%+v", status)
	}
	for id := range r.children("app.kubernetes.io/managed-by=sketchlog-operator") {
		r.Expect(id, ".metadata.ownerReferences[?(@.controller==true)].uid", r.uid("slc/production"))
		r.Expect(id, `.metadata.managedFields[?(@.operation=="Apply")].manager`, "sketchlog-operator")
	}
	r.Expect("configmap/production-config", ".data.max_streams", "5000")
	r.Expect("service/production-sketchlog", ".spec.ports[*].port", "8080 7654")

	r.Kubectl("", "scale", "slc/production", "--replicas=1")
	if status := r.AwaitReady("production"); status.Replicas != 1 || len(status.Warnings) != 0 {
		t.Errorf("%+v", status)
	}
	r.expectText(r.Kubectl("", "get", "slc/production", "--subresource=scale", "-o", "json"), `"selector": "sketchlog-cluster=production"`)
}

func TestOnlyAChangeToThePodRollsIt(t *testing.T) {
	r := newRig(t)
	r.start()
	r.ready("{}")
	pods := r.Pods("c")
	r.ready("{serviceType: NodePort, " + anonymous + ", service: {labels: {a: b}}}")
	if !maps.Equal(pods, r.Pods("c")) {
		t.Error("a change to the Service restarted pods")
	}
	r.Expect(service, ".metadata.labels.a", "b")
	r.ready("{maxStreams: 5}")
	if maps.Equal(pods, r.Pods("c")) {
		t.Error("a config change restarted no pod")
	}
	r.Expect(service, ".metadata.labels.a", "")
}

func TestWhatTheSpecDropsGoes(t *testing.T) {
	r := newRig(t)
	r.start()
	r.Kubectl("", "create", "serviceaccount", "own")
	r.ready("{image: x, podTemplate: {spec: {serviceAccountName: own, nodeSelector: {a: b}}}}")
	for _, id := range []string{deployment, store} {
		r.Expect(id, ".spec.template.spec.serviceAccount", "own")
		r.Expect(id, ".spec.template.spec.nodeSelector.a", "b")
		r.Expect(id, server+".imagePullPolicy", "Always")
	}
	r.ready(`{image: "x:1"}`)
	for _, id := range []string{deployment, store} {
		r.Expect(id, ".spec.template.spec.serviceAccount", "default")
		r.Expect(id, ".spec.template.spec.nodeSelector", "")
		r.Expect(id, server+".imagePullPolicy", "IfNotPresent")
	}
}

func TestTheServiceTypeChangesInPlace(t *testing.T) {
	r := newRig(t)
	r.start()
	r.ready("{replicas: 0}")
	before := r.Get(service)
	for _, kind := range []string{"NodePort", "LoadBalancer", "NodePort", "ClusterIP", "LoadBalancer", "ClusterIP"} {
		r.ready("{replicas: 0, serviceType: " + kind + "}")
		r.Expect(service, ".spec.type", kind)
		r.Expect(service, ".metadata.uid", string(before.GetUID()))
		r.Expect(service, ".spec.clusterIP", before.Object["spec"].(map[string]any)["clusterIP"].(string))
	}
}

func TestAChildThatIsSlowToGoIsWaitedFor(t *testing.T) {
	r := newRig(t)
	r.start()
	r.ready("{}")
	r.Patch(deployment, "{metadata: {finalizers: [example.com/slow]}}")
	r.Delete(deployment, metav1.DeletePropagationBackground)
	r.Await("c", crds.PhasePending, "WaitingForDeletion", "Deployment")
	r.expectText(r.diff("{}").String(), "+ spec.replicas: 1", "still being deleted")
	r.Apply("c", "{paused: true}")
	r.Await("c", crds.PhasePending, "WaitingForDeletion")
	r.Patch(deployment, "{metadata: {finalizers: null}}")
	r.ready("{}")
}

func TestPaused(t *testing.T) {
	r := newRig(t)
	r.start()
	r.Apply("c", "{paused: true}")
	r.Await("c", crds.PhasePending, "Paused")
	r.AwaitGone(defaultChildren...)
	r.AwaitGone(claim)
	r.ready("{}")
	r.proxy.take()
	r.ready("{paused: true}")

	r.Apply("c", "{paused: true, maxStreams: 5}")
	r.Await("c", crds.PhasePending, "Paused", "ConfigMap", "Deployment")
	r.Patch(deployment, "{spec: {replicas: 2}}")
	r.AwaitField(cluster, ".status.readyReplicas", "2")
	if writes := childWrites(r.proxy.take()); len(writes) > 0 {
		t.Errorf("while paused: %v", writes)
	}
	r.ready("{maxStreams: 5}")
	r.Expect(deployment, ".spec.replicas", "1")
}

func TestDeletion(t *testing.T) {
	t.Parallel()
	for _, policy := range []metav1.DeletionPropagation{"Background", "Foreground", "Orphan"} {
		t.Run(string(policy), func(t *testing.T) {
			r := newRig(t)
			r.Apply("c", "{}")
			stall := r.lagging(crds.Resource)
			stop := r.startSweeping()
			r.AwaitReady("c")
			r.awaitQuiet()
			stall() // the worst order: we hear of the children, but never of the cluster
			uid := r.uid(deployment)

			r.Delete(cluster, policy)
			r.AwaitGone(cluster)
			r.awaitSweeps()
			if writes := childWrites(r.proxy.take()); len(writes) > 0 {
				t.Errorf("after the deletion: %v", writes)
			}
			r.Expect(claim, ".metadata['deletionTimestamp', 'ownerReferences']", "")
			if policy != "Orphan" {
				r.AwaitGone(defaultChildren...)
				return
			}
			r.Expect(deployment, ".metadata.ownerReferences", "")
			stop()
			r.proxy.inject(nil)
			r.start()
			r.ready("{}")
			r.Expect(deployment, ".metadata.uid", uid)
			r.Expect(deployment, ".metadata.ownerReferences[*].uid", r.uid(cluster))
		})
	}
}

func TestDeleteAndRecreateUnderOneName(t *testing.T) {
	r := newRig(t)
	r.start()
	for streams := range 4 {
		r.ready(fmt.Sprintf("{maxStreams: %d}", streams+1))
		r.Delete(cluster, metav1.DeletePropagationBackground)
	}
	r.ready("{maxStreams: 9}")
	for _, id := range defaultChildren {
		r.AwaitField(id, ".metadata.ownerReferences[*].uid", r.uid(cluster))
	}
	r.Expect(configMap, ".data.max_streams", "9")
}

func TestATerminatingNamespaceGetsNoChildAgain(t *testing.T) {
	r := newRig(t)
	r.startSweeping()
	r.ready("{}")
	r.Patch(cluster, "{metadata: {finalizers: [example.com/slow]}}")
	r.Kubectl("", "delete", "namespace", r.Namespace, "--wait=false")
	r.Delete(configMap, metav1.DeletePropagationBackground)
	r.AwaitGone(defaultChildren...)
	r.awaitQuiet()
	if left := slices.Collect(maps.Keys(r.children(""))); len(left) > 0 || strings.Contains(r.log.String(), "level=ERROR") {
		t.Errorf("left: %v; or errors were logged", left)
	}
}
