package integration

import (
	"fmt"
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"sketchlog.io/operator/crds"
)

// requireCostLabel installs a policy that refuses any object of the rig's namespace without the label cost.
func (r *rig) requireCostLabel() {
	r.Kubectl(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %s}, spec: {
		matchConstraints: {resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE], resources: [configmaps, services, pods, persistentvolumeclaims,
		deployments, replicasets, statefulsets, controllerrevisions, poddisruptionbudgets, networkpolicies, ingresses, httproutes, servicemonitors]}]},
		validations: [{expression: "has(object.metadata.labels) && 'cost' in object.metadata.labels", message: needs a cost label}]}}`, r.Namespace), "apply", "-f", "-")
	r.Kubectl(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s}, spec: {policyName: %[1]s,
		validationActions: [Deny], matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}}}}`, r.Namespace), "apply", "-f", "-")
	r.Eventually(func() error {
		if _, err := r.Admin.Kubectl("", "-n", r.Namespace, "create", "configmap", "probe", "--dry-run=server"); err == nil {
			return fmt.Errorf("the policy does not hold yet")
		}
		return nil
	})
}

func TestUnderAPolicyThatWantsALabelOnEverything(t *testing.T) {
	r := newRig(t)
	r.requireCostLabel()
	r.start()
	const shape = "replicas: 2, sharding: {}, " + volume + ", " + allOptional
	r.Apply("c", "{"+shape+"}")
	r.Await("c", crds.PhaseError, "Refused", "needs a cost label")
	r.ready("{" + shape + ", commonLabels: {cost: a}}")

	pods := r.Pods("c")
	r.ready("{" + shape + ", commonLabels: {cost: a}, commonAnnotations: {note: b}}")
	for id, child := range r.children("") {
		if child.GetAnnotations()["note"] != "b" {
			t.Errorf("%s lacks the annotation", id)
		}
	}
	if !maps.Equal(pods, r.Pods("c")) {
		t.Error("an annotation restarted pods")
	}
}

func TestCommonLabelsFollowTheSpecOnOldAndNewClaims(t *testing.T) {
	r := newRig(t)
	r.startSweeping()
	const first, second = "pvc/data-c-sketchlog-0", "pvc/data-c-sketchlog-1"
	r.ready("{" + volume + ", commonLabels: {cost: a, old: x}}")
	claim := r.Patch(first, "{metadata: {labels: {theirs: z}}}").GetUID()

	const next = "{" + volume + ", " + mesh + ", replicas: 2, commonLabels: {cost: b}}"
	r.expectText(r.diff(next).String(), "data-c-sketchlog-0\n    ~ metadata.labels.cost: a → b\n    - metadata.labels.old: x\n")
	r.ready(next)
	r.AwaitField(first, ".metadata.labels['cost', 'old', 'theirs']", "b z")
	r.Expect(second, ".metadata.labels['cost', 'old']", "b")
	r.Patch(second, "{metadata: {labels: {cost: null}}}")
	r.AwaitField(second, ".metadata.labels.cost", "b")

	r.ready("{" + volume + ", " + mesh + ", replicas: 2}")
	r.AwaitField(first, ".metadata.labels['cost', 'theirs']", "z")
	r.Expect(first, ".metadata.uid", string(claim))
	r.awaitQuiet()
}

func TestCommonAnnotationsFollowTheSpecOnClaims(t *testing.T) {
	r := newRig(t)
	r.startSweeping()
	const first, second, options = "pvc/data-c-sketchlog-0", "pvc/data-c-sketchlog-1", `.metadata.annotations.argocd\.argoproj\.io/sync-options`
	spec := func(replicas int, annotations string) string {
		return fmt.Sprintf("{%s, %s, replicas: %d, commonLabels: {cost: a}, commonAnnotations: {%s}}", volume, mesh, replicas, annotations)
	}
	r.ready(spec(1, "old: x"))
	r.AwaitField(first, ".metadata.annotations.old", "x")
	r.Patch(first, "{metadata: {annotations: {theirs: z}}}")
	r.ready(spec(1, "old: changed, theirs: ours"))
	r.AwaitField(first, ".metadata.annotations['old', 'theirs']", "changed z")
	uid, pod := r.uid(statefulSet), r.uid("pod/c-sketchlog-0")

	next := spec(2, "argocd.argoproj.io/sync-options: 'Prune=false,Delete=false'")
	r.expectText(r.diff(next).String(), "data-c-sketchlog-0\n    - metadata.annotations.old: changed\n    + metadata.annotations[argocd")
	r.ready(next)
	r.AwaitField(first, ".metadata.annotations['old', 'theirs']", "z")
	r.AwaitField(second, options, "Prune=false,Delete=false")
	r.Patch(second, "{metadata: {annotations: {argocd.argoproj.io/sync-options: null}}}")
	r.AwaitField(second, options, "Prune=false,Delete=false")
	r.Expect(statefulSet, ".metadata.uid", uid)
	r.Expect("pod/c-sketchlog-0", ".metadata.uid", pod)
	r.awaitQuiet()
}

// Velero restores the pods, then the cluster without its status, and only then the StatefulSet.
func TestPodsThatVeleroIsStillFillingAreLeftAlone(t *testing.T) {
	r := newRig(t)
	stop := r.start()
	const spec, name = `{image: "x:held", keepData: true, ` + volume + "}", "pod/c-sketchlog-0"
	r.Apply("c", spec)
	r.AwaitField(name, ".metadata.name", "c-sketchlog-0")
	r.Patch(statefulSet, "{spec: {template: {metadata: {annotations: {reloaded: once}}}}}")
	r.AwaitField(name, ".metadata.annotations.reloaded", "once")
	var pod corev1.Pod
	r.Must(runtime.DefaultUnstructuredConverter.FromUnstructured(r.Get(name).Object, &pod))
	set := r.Get(statefulSet)
	r.Delete(cluster, metav1.DeletePropagationForeground)
	r.AwaitGone(cluster, statefulSet, name)
	stop()

	pod.ObjectMeta = metav1.ObjectMeta{Name: pod.Name, Labels: pod.Labels, Annotations: pod.Annotations}
	pod.Spec.InitContainers = []corev1.Container{{Name: "restore-wait", Image: "velero", SecurityContext: pod.Spec.Containers[0].SecurityContext}}
	restored, err := r.Admin.Clientset.CoreV1().Pods(r.Namespace).Create(t.Context(), &pod, metav1.CreateOptions{})
	r.Must(err)
	r.Apply("c", spec)
	r.Must(r.operator().RunOnce(t.Context()))
	r.startSweeping()
	r.Await("c", crds.PhasePending, "Restoring", "c-sketchlog-0")
	r.awaitSweeps()
	r.Expect(name, ".metadata['uid', 'deletionTimestamp', 'ownerReferences']", string(restored.UID))

	set.SetResourceVersion("")
	set.SetOwnerReferences(nil)
	sets, _ := r.Resource(statefulSet)
	_, err = sets.Create(t.Context(), set, metav1.CreateOptions{})
	r.Must(err)
	r.AwaitField(name, ".metadata.ownerReferences[0].kind", "StatefulSet")
	r.Patch(name, "{status: {initContainerStatuses: [{name: restore-wait, state: {terminated: {exitCode: 0}}}]}}", "status")
	r.AwaitField(statefulSet, ".metadata.ownerReferences[0].kind", crds.Kind)
	r.awaitSweeps()
	r.Expect(name, ".metadata['uid', 'deletionTimestamp']", string(restored.UID))
}

func TestPatchesOutlastTheChildAndGoWithTheField(t *testing.T) {
	r := newRig(t)
	r.start()
	r.ready("{serviceType: LoadBalancer}")
	r.ready(`{serviceType: LoadBalancer, patches: [{kind: Service, patch: {spec: {loadBalancerSourceRanges: [10.0.0.0/8], externalTrafficPolicy: Local}}},
		{kind: Deployment, patch: {spec: {strategy: {type: Recreate}}}}]}`)
	r.Expect(deployment, ".spec.strategy", `{"type":"Recreate"}`)
	r.Delete(service, metav1.DeletePropagationBackground)
	r.AwaitField(service, ".spec['loadBalancerSourceRanges', 'externalTrafficPolicy']", `["10.0.0.0/8"] Local`)

	r.ready("{serviceType: LoadBalancer, keepData: true}")
	r.Expect(service, ".spec['loadBalancerSourceRanges', 'externalTrafficPolicy']", "Cluster")
	r.Expect(deployment, ".spec.strategy.type", "RollingUpdate")

	r.Apply("c", "{keepData: true, patches: [{kind: Deployment, patch: {spec: {template: {spec: {hostname: a}}}}}]}")
	r.Await("c", crds.PhasePending, "WouldLoseData")
	r.Apply("c", "{patches: [{kind: Service, patch: {spec: {loadBalancerSourceRange: []}}}]}")
	r.Await("c", crds.PhaseError, "InvalidSpec", "did you mean")
}
