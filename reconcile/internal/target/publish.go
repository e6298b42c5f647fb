package target

import (
	"slices"
	"strings"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

// HasTokenlessServers reports that the target has a token, but a server may still answer without one. One that is stopping does.
func (t Target) HasTokenlessServers(observed observe.Snapshot) bool {
	if t.Token == nil {
		return false
	}
	isOpen := func(pod observe.Pod) bool { return !render.RequiresToken(pod.Template.Spec) }
	if slices.ContainsFunc(observed.PodsOf(render.RoleServers), isOpen) {
		return true
	}
	servers := observed.ByRole(render.RoleServers)
	if !servers.Active() || servers.Live == nil {
		return false
	}
	workload := servers.Current.Workload
	startsOpenPods := workload.Wanted > 0 && !render.RequiresToken(render.PodTemplate(servers.Live).Spec)
	return startsOpenPods || observed.Unlisted(servers) > int(workload.Updated)
}

// ImpliedToken returns the token of a cluster that is published and names none, or nil.
func (t Target) ImpliedToken() *crds.SecretRef {
	if t.Spec.Auth != nil && t.Spec.Auth.TokenSecretRef != nil {
		return nil
	}
	return t.Token
}

// inventory returns the value of [render.InventoryAnnotation]. A kind enters it before its child is
// created, and leaves it only once the child is known to be gone.
func (t Target) inventory(observed observe.Snapshot) string {
	var kinds []string
	for _, child := range observed.Children {
		exists := child.Current != nil && !child.Foreign()
		listed := exists || t.Wants(child) && (child.Row.Role != render.RolePublisher || !t.HasTokenlessServers(observed))
		if child.Unavailable != nil {
			listed = observed.InInventory(child.ID.Kind) && !kube.IsMissingAPI(child.Unavailable)
		}
		if child.Row.Optional && listed {
			kinds = append(kinds, child.ID.Kind)
		}
	}
	return strings.Join(kinds, ",")
}
