package earlier

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render"
)

// This file has how the children differ from their templates during an upgrade.

const (
	ordinalLabel = "sketchlog.io/claim"
	upgradeGate  = "sketchlog.io/upgrade"
)

// prepareBesideOldPods keeps the new pods off what the old ones may still write, and leaves those what they need to restart.
func (f Found) prepareBesideOldPods(children Children) {
	for suffix, rendered := range map[string]*unstructured.Unstructured{"-config": children[render.RoleSettings], "-scripts": children[render.RoleScripts]} {
		for _, live := range f.named("ConfigMap", suffix) {
			data, _, _ := unstructured.NestedStringMap(live.Object, "data")
			for key, value := range data {
				if key != render.ExpectsDataVariable && !strings.HasPrefix(key, "SKETCHLOG_EARLIER_") {
					setDefault(rendered, value, "data", key)
				}
			}
		}
	}
	if f.oldReplicas() == 0 && len(f.podsOf("statefulset")) == 0 { // a Deployment's servers save nowhere
		return
	}
	if children[render.RoleStore] != nil {
		// Such a pod is admitted, which shows that a quota has room for it, but does not start.
		setDefault(children[render.RoleStore], []any{map[string]any{"name": upgradeGate}}, "spec", "template", "spec", "schedulingGates")
	} else {
		containers, _, _ := unstructured.NestedFieldNoCopy(children[render.RoleServers].Object, "spec", "template", "spec", "containers")
		server := containers.([]any)[0].(map[string]any)
		server["env"] = append(server["env"].([]any), map[string]any{"name": awaitsVariable, "value": "true"})
	}
}

// announceClaims tells the store which files to wait for. In the ConfigMap it restarts no pod when it goes.
func (f Found) announceClaims(spec crds.Spec, children Children) {
	var ordinals []string
	for _, claim := range f.unreadClaims() {
		if IsClaim(claim.Name) {
			ordinals = append(ordinals, fmt.Sprint(ordinalOf(claim.Name)))
		}
		setDefault(children[render.RoleSettings], fmt.Sprint(*spec.Replicas), "data", "SKETCHLOG_EARLIER_REPLICAS")
		_, err := strconv.Atoi(claim.Labels[shardsLabel])
		if err == nil {
			setDefault(children[render.RoleSettings], claim.Labels[shardsLabel], "data", "SKETCHLOG_EARLIER_SHARDS")
		}
	}
	if len(ordinals) > 0 {
		setDefault(children[render.RoleSettings], strings.Join(ordinals, " "), "data", "SKETCHLOG_EARLIER_CLAIMS")
	}
}

// letRequestsWait leads clients to the new servers alone, which are unready until they have a store.
func letRequestsWait(service *unstructured.Unstructured) {
	setDefault(service, string(render.RoleServers), "spec", "selector", workloadLabel)
	setDefault(service, true, "spec", "publishNotReadyAddresses")
}

// sendingReader sends a claim's file to the store. It has the resources of the old server whose place it takes in a quota.
func sendingReader(cluster, claim string, children Children) *unstructured.Unstructured {
	pod := readerPod(claim, "hand-over", children)
	resources := render.PodTemplate(children[render.RoleServers]).Spec.Containers[0].Resources
	if len(resources.Requests)+len(resources.Limits) > 0 {
		pod.Spec.Containers[0].Resources = resources
	}
	return reader(cluster, claim, pod, children)
}

// readerPod runs a program on a claim, which it cannot write to. It is made from the store's, for what podTemplate gives that.
func readerPod(claim, program string, children Children) corev1.PodTemplateSpec {
	pod := render.PodTemplate(children[render.RoleStore])
	container := pod.Spec.Containers[0]
	container.Command = render.LauncherCommand(program)
	container.Env = append(container.Env,
		corev1.EnvVar{Name: "SKETCHLOG_EARLIER_ORDINAL", Value: fmt.Sprint(ordinalOf(claim))},
		corev1.EnvVar{Name: "SKETCHLOG_STORE_ADDRESS", Value: children[render.RoleStore].GetName() + ":7655"})
	container.StartupProbe = nil
	container.LivenessProbe = nil
	container.ReadinessProbe = &corev1.Probe{PeriodSeconds: 1, ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromString("probes")}}}
	for i, mount := range container.VolumeMounts {
		container.VolumeMounts[i].ReadOnly = mount.ReadOnly || mount.Name == "data"
	}
	claimIn(pod).ClaimName = claim
	pod.Spec.SchedulingGates = slices.DeleteFunc(pod.Spec.SchedulingGates, func(gate corev1.PodSchedulingGate) bool { return gate.Name == upgradeGate })
	pod.Spec.InitContainers = nil
	pod.Spec.Containers = []corev1.Container{container}
	return pod
}

func claimIn(pod corev1.PodTemplateSpec) *corev1.PersistentVolumeClaimVolumeSource {
	data := slices.IndexFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == "data" })
	return pod.Spec.Volumes[data].PersistentVolumeClaim
}

// reader returns the Deployment of a claim's pod.
func reader(cluster, claim string, pod corev1.PodTemplateSpec, children Children) *unstructured.Unstructured {
	ordinal := fmt.Sprint(ordinalOf(claim))
	selector := map[string]string{"app.kubernetes.io/instance": cluster, "app.kubernetes.io/component": "reader", workloadLabel: "reader", ordinalLabel: ordinal}
	maps.Copy(pod.Labels, selector)
	labels := children[render.RoleStore].GetLabels()
	labels["app.kubernetes.io/component"] = "reader"
	object, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&appsv1.Deployment{ // cannot fail for this type
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"},
		ObjectMeta: metav1.ObjectMeta{Name: readerName(cluster, claim), Namespace: children[render.RoleStore].GetNamespace(), Labels: labels},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: selector},
			Strategy: appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType},
			Template: pod,
		},
	})
	return &unstructured.Unstructured{Object: object}
}

func readerName(cluster, claim string) string {
	return fmt.Sprint(cluster, "-reader-", ordinalOf(claim))
}

func setDefault(object *unstructured.Unstructured, value any, path ...string) {
	_, isSet, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
	if !isSet {
		_ = unstructured.SetNestedField(object.Object, value, path...) // the path crosses only mappings
	}
}
