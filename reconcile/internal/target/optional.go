package target

import (
	"slices"
	"strings"

	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

// inventory returns the value of [render.InventoryAnnotation]. A kind enters it before its child is
// created, and leaves it only once the child is known to be gone.
func (t Target) inventory(observed observe.Snapshot) string {
	var kinds []string
	for _, child := range observed.Children {
		listed := child.Active() || t.Wants(child) && (child.Row.Role != render.RolePublisher || !t.AwaitsAuth(observed))
		if child.Unavailable != nil {
			listed = observed.InInventory(child.ID.Kind) && !kube.IsMissingAPI(child.Unavailable)
		}
		if child.Row.Optional && listed {
			kinds = append(kinds, child.ID.Kind)
		}
	}
	return strings.Join(kinds, ",")
}

// AwaitsAuth reports that the target has auth, but a server still runs without it.
func (t Target) AwaitsAuth(observed observe.Snapshot) bool {
	isOpen := func(pod observe.Pod) bool { return !pod.Stopping && !render.RequiresToken(pod.Template.Spec) }
	return t.Servers.Auth && slices.ContainsFunc(observed.Children, func(servers observe.Child) bool {
		if !servers.Row.RunsServers || !servers.Active() || servers.Live == nil {
			return false
		}
		live := render.ServersOf(servers.Live, 0)
		return live.Replicas > 0 && !live.Auth || observed.Unlisted(servers) > 0 || slices.ContainsFunc(observed.PodsOf(servers.ID), isOpen)
	})
}
