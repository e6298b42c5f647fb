package reconcile

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/plan"
	"sketchlog.io/operator/render"
)

// This file has the "!" lines of a diff. Package guard has those about pods and their events.

// effectsOf returns what a step does beyond changing fields. A step that updates needs its Result.
func effectsOf(p plan.Plan, step plan.Step) (restarts int32, lines []string) {
	role := step.Row.Role
	switch {
	case role == render.RoleServers:
		change := p.Change()
		restarts = change.Servers.Restarted()
		lines = append(change.OfServers(), tokenChange(step)...)
	case role == render.RoleStore:
		change := p.Change()
		restarts = change.Store.Restarted()
		lines = change.OfStore()
	case step.IsClaim() && p.Observed.UsedClaim():
		lines = []string{"the cluster has lost its claim, and this one is empty; only what a backup has copied comes back"}
	case role == render.RoleNetworkPolicy && step.Prunes():
		lines = []string{"it no longer limits who can reach the servers"}
	case role == render.RoleSettings:
		lines = restoreChange(restoreSource(step.Live), restoreSource(step.Desired), step.Live == nil)
	case role == render.RoleService && step.Action == plan.Configured:
		lines = addressesLost(serviceSpec(step.Live), serviceSpec(step.Result))
	}
	if p.AwaitsToken(step) {
		lines = append(lines, meanwhile(step)+", because the old pods ask for no token")
	}
	if step.Action == plan.Configured && step.Current.Owner == "" && step.Current.AppliedHash == "" {
		lines = append(lines, "adopted in place; deleting the cluster will delete it")
	}
	return restarts, lines
}

// meanwhile says what becomes of a step that awaits the token.
func meanwhile(step plan.Step) string {
	switch {
	case !step.Opens():
		return "changed once no old pod is left"
	case step.Row.Role == render.RolePublisher:
		return "created once no old pod is left"
	}
	return "it stays a ClusterIP until no old pod is left"
}

func tokenChange(servers plan.Step) []string {
	if servers.Action != plan.Configured {
		return nil
	}
	before, after := render.PodTemplate(servers.Live).Spec, render.PodTemplate(servers.Result).Spec
	had, gets := render.RequiresToken(before), render.RequiresToken(after)
	token := observe.Token(after)
	refusal := fmt.Sprintf("a client that does not send the token in key %s of Secret %s will be refused", token.Key, token.Name)
	switch {
	case had && !gets:
		return []string{"removes auth: anyone who can reach the servers can read, write and delete every stream"}
	case gets && !had:
		return []string{"adds auth: " + refusal}
	case gets && token != observe.Token(before):
		return []string{"changes auth: " + refusal}
	}
	return nil
}

// restoreSource reads spec.restoreFrom back from the servers' ConfigMap.
func restoreSource(settings *unstructured.Unstructured) string {
	if settings == nil {
		return ""
	}
	data, _, _ := unstructured.NestedStringMap(settings.Object, "data")
	if time := data["SKETCHLOG_RESTORE_TIME"]; time != "" {
		return data["SKETCHLOG_RESTORE_URL"] + ", as it was at " + time
	}
	return data["SKETCHLOG_RESTORE_URL"]
}

func restoreChange(before, after string, isNew bool) []string {
	switch {
	case before == after:
		return nil
	case after == "":
		return []string{"no stream changes; an empty claim will be filled only from this cluster's own copy"}
	case isNew:
		return []string{"an empty claim will be filled from " + after}
	}
	return []string{"no stream changes; only a store that has never had data will be filled from " + after}
}

func addressesLost(before, after corev1.ServiceSpec) (lines []string) {
	if before.Type == corev1.ServiceTypeLoadBalancer && after.Type != before.Type {
		lines = append(lines, "the load balancer and its address go away")
	}
	for _, port := range before.Ports {
		if port.NodePort != 0 && after.Type == corev1.ServiceTypeClusterIP {
			lines = append(lines, fmt.Sprintf("node port %d (%s) goes away", port.NodePort, port.Name))
		}
	}
	return lines
}

func serviceSpec(service *unstructured.Unstructured) corev1.ServiceSpec {
	var typed corev1.Service
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(service.Object, &typed) // the server made it
	return typed.Spec
}
