package integration

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"sketchlog.io/operator/cmd/internal/scene"
	"sketchlog.io/operator/crds"
)

// requireCostLabel installs a policy that refuses any object of the rig's namespace without the label cost.
func (r *rig) requireCostLabel() {
	r.Kubectl(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %s}, spec: {
		matchConstraints: {resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE], resources: [configmaps, services, pods, persistentvolumeclaims,
		deployments, replicasets, poddisruptionbudgets, networkpolicies, ingresses, httproutes, servicemonitors]}]},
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
	const shape = "replicas: 2, " + auth + ", " + allOptional
	r.Apply("c", "{"+shape+"}")
	r.Await("c", crds.PhaseError, "Refused", "needs a cost label")
	r.ready("{" + shape + ", commonLabels: {cost: a}}")

	pods := r.allPods()
	r.ready("{" + shape + ", commonLabels: {cost: a}, commonAnnotations: {note: b}}")
	for id, child := range r.children("") {
		if child.GetAnnotations()["note"] != "b" {
			t.Errorf("%s lacks the annotation", id)
		}
	}
	r.expectPods(pods)
}

func TestCommonLabelsFollowTheSpecOnTheClaim(t *testing.T) {
	r := newRig(t)
	r.startSweeping()
	r.ready("{commonLabels: {cost: a, old: x}}")
	uid := r.Patch(claim, "{metadata: {labels: {theirs: z}}}").GetUID()

	const next = "{commonLabels: {cost: b}}"
	r.expectText(r.diff(next).String(), claimName+"\n    ~ metadata.labels.cost: a → b\n    - metadata.labels.old: x\n")
	r.ready(next)
	r.AwaitField(claim, ".metadata.labels['cost', 'old', 'theirs']", "b z")
	r.Patch(claim, "{metadata: {labels: {cost: null}}}")
	r.AwaitField(claim, ".metadata.labels.cost", "b")

	r.ready("{}")
	r.AwaitField(claim, ".metadata.labels['cost', 'theirs']", "z")
	r.Expect(claim, ".metadata.uid", string(uid))
	r.awaitQuiet()
}

func TestCommonAnnotationsFollowTheSpecOnTheClaim(t *testing.T) {
	r := newRig(t)
	r.startSweeping()
	const options = `.metadata.annotations.argocd\.argoproj\.io/sync-options`
	spec := func(annotations string) string {
		return "{commonLabels: {cost: a}, commonAnnotations: {" + annotations + "}}"
	}
	r.ready(spec("old: x"))
	r.Expect(claim, ".metadata.annotations.old", "x")
	r.Patch(claim, "{metadata: {annotations: {theirs: z}}}")
	r.ready(spec("old: changed, theirs: ours"))
	r.AwaitField(claim, ".metadata.annotations['old', 'theirs']", "changed z")
	pods := r.allPods()

	next := spec("argocd.argoproj.io/sync-options: 'Prune=false,Delete=false'")
	r.expectText(r.diff(next).String(), claimName+"\n    - metadata.annotations.old: changed\n    + metadata.annotations[argocd")
	r.ready(next)
	r.AwaitField(claim, ".metadata.annotations['old', 'theirs']", "z")
	r.AwaitField(claim, options, "Prune=false,Delete=false")
	r.Patch(claim, "{metadata: {annotations: {argocd.argoproj.io/sync-options: null}}}")
	r.AwaitField(claim, options, "Prune=false,Delete=false")
	r.expectPods(pods)
	r.awaitQuiet()
}

// Velero restores the claim and the pods, then the cluster without its status, and only then the workloads.
func TestAPodThatVeleroIsStillFillingIsLeftAlone(t *testing.T) {
	r := newRig(t)
	stop := r.start()
	spec := "{" + storeImage("x:held") + "}"
	r.Apply("c", spec)
	r.storePod()
	r.Patch(store, "{spec: {template: {metadata: {annotations: {reloaded: once}}}}}")
	var pod corev1.Pod
	r.Eventually(func() error {
		if live := r.Find("pod/" + r.storePod()); scene.Field(live, ".metadata.annotations.reloaded") == "once" {
			return runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &pod)
		}
		return fmt.Errorf("the store has not restarted")
	})
	name, set := "pod/"+pod.Name, "replicaset/"+pod.OwnerReferences[0].Name
	saved := map[string]*unstructured.Unstructured{set: r.Get(set), store: r.Get(store)}
	r.Delete(cluster, metav1.DeletePropagationForeground)
	r.AwaitGone(cluster, store, set, name)
	stop()

	pod.ObjectMeta = metav1.ObjectMeta{Name: pod.Name, Labels: pod.Labels, Annotations: pod.Annotations}
	pod.Spec.InitContainers = []corev1.Container{{Name: "restore-wait", Image: "velero", SecurityContext: pod.Spec.Containers[0].SecurityContext}}
	restored, err := r.Admin.Clientset.CoreV1().Pods(r.Namespace).Create(t.Context(), &pod, metav1.CreateOptions{})
	r.Must(err)
	r.Apply("c", spec)
	r.Must(r.operator().RunOnce(t.Context()))
	r.startSweeping()
	r.Await("c", crds.PhasePending, "Restoring", pod.Name)
	r.awaitSweeps()
	r.Expect(name, ".metadata['uid', 'deletionTimestamp', 'ownerReferences']", string(restored.UID))

	for _, id := range []string{set, store} {
		saved[id].SetResourceVersion("")
		saved[id].SetOwnerReferences(nil)
		client, _ := r.Resource(id)
		_, err = client.Create(t.Context(), saved[id], metav1.CreateOptions{})
		r.Must(err)
	}
	r.AwaitField(name, ".metadata.ownerReferences[0].kind", "ReplicaSet")
	r.Patch(name, "{status: {initContainerStatuses: [{name: restore-wait, state: {terminated: {exitCode: 0}}}]}}", "status")
	r.AwaitField(store, ".metadata.ownerReferences[0].kind", crds.Kind)
	r.awaitSweeps()
	r.Expect(name, ".metadata['uid', 'deletionTimestamp']", string(restored.UID))
}

func TestPatchesOutlastTheChildAndGoWithTheField(t *testing.T) {
	r := newRig(t)
	r.start()
	r.ready("{serviceType: LoadBalancer, " + auth + "}")
	r.ready(`{serviceType: LoadBalancer, ` + auth + `, patches: [{kind: Service, patch: {spec: {loadBalancerSourceRanges: [10.0.0.0/8], externalTrafficPolicy: Local}}},
		{kind: Deployment, patch: {spec: {strategy: {type: Recreate}}}}]}`)
	r.Expect(deployment, ".spec.strategy", `{"type":"Recreate"}`)
	r.Delete(service, metav1.DeletePropagationBackground)
	r.AwaitField(service, ".spec['loadBalancerSourceRanges', 'externalTrafficPolicy']", `["10.0.0.0/8"] Local`)

	r.ready("{serviceType: LoadBalancer, " + auth + "}")
	r.Expect(service, ".spec['loadBalancerSourceRanges', 'externalTrafficPolicy']", "Cluster")
	r.Expect(deployment, ".spec.strategy.type", "RollingUpdate")

	r.Apply("c", "{patches: [{kind: Service, patch: {spec: {loadBalancerSourceRange: []}}}]}")
	r.Await("c", crds.PhaseError, "InvalidSpec", "did you mean")
}
