package plan

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"sketchlog.io/operator/crds/reason"
	"sketchlog.io/operator/reconcile/diff"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

// gates are all that can hold a write. Of several that do, the status names the first.
var gates = []func(Plan) hold{
	invalid, nameTaken, refused, terminating, paused, keepData,
	awaitClaim, awaitVelero, closeBeforeNoToken, awaitServer, awaitLastCaller, backOff, publishAfterToken,
}

// hold is what a gate returns: the items that are not carried out now, and why. The zero hold lets all through.
type hold struct {
	items []Item
	why   health.State
	// rejectsEdit says that if the target is an edit, all of it is held, and the last accepted spec stays in force.
	rejectsEdit bool
	// meanwhile is carried out in the place of the held item with its name.
	meanwhile []Item
}

// holding returns the hold of some items, which is the zero one for none. The message has a %s for their names.
func holding(items []Item, why, format string) hold {
	var names []string
	for _, item := range items {
		names = append(names, item.ID.String())
	}
	if names == nil {
		return hold{}
	}
	return hold{items: items, why: health.Because(why, format, strings.Join(names, ", "))}
}

func (h hold) filter(due []Item) (left []Item) {
	if len(h.items) == 0 {
		return due
	}
	for _, item := range due {
		isIt := func(other Item) bool { return other.ID == item.ID }
		if slices.ContainsFunc(h.items, isIt) {
			left = append(left, where(h.meanwhile, isIt)...)
		} else {
			left = append(left, item)
		}
	}
	return left
}

func invalid(p Plan) hold {
	if p.Target.Invalid == nil {
		return hold{}
	}
	return hold{why: health.Because(reason.InvalidSpec, "%v", p.Target.Invalid), rejectsEdit: true}
}

func nameTaken(p Plan) hold {
	taken := p.Where(func(item Item) bool { return item.Wanted() && item.IsForeign() })
	if len(taken) == 0 {
		return hold{}
	}
	why := health.Because(reason.NameTaken, "%s already exists and is not ours: %s", taken[0].ID, taken[0].WhyForeign)
	return hold{items: p.Items, why: why, rejectsEdit: true}
}

func refused(p Plan) hold {
	items := p.Where(func(item Item) bool { return item.Failure != nil })
	if len(items) == 0 {
		return hold{}
	}
	return hold{items: items, why: health.Because(reason.Refused, "%s: %v", items[0].ID, items[0].Failure), rejectsEdit: true}
}

func terminating(p Plan) hold {
	return holding(p.Where(Item.AwaitsDeletion), reason.WaitingForDeletion, "waiting for the deletion of %s to finish")
}

func paused(p Plan) hold {
	items := p.Where(func(item Item) bool { return item.Changes() && p.Target.Spec.Paused })
	h := holding(items, reason.Paused, "paused, with changes held back to %s")
	h.rejectsEdit = len(items) > 0
	return h
}

// awaitClaim keeps a new store from being made before its claim. An earlier gate has said why.
func awaitClaim(p Plan) hold {
	claim := p.Item(render.RoleClaim)
	store := p.Item(render.RoleStore)
	if store.Action == diff.Created && (claim.AwaitsDeletion() || claim.Failure != nil) {
		return hold{items: []Item{store}}
	}
	return hold{}
}

// awaitVelero leaves the store's Deployment alone while Velero fills the volume. Velero restores the pod
// first, and a Deployment whose template differs in any way would replace it, with its files half written.
func awaitVelero(p Plan) hold {
	store := p.Item(render.RoleStore)
	for _, pod := range p.Seen.PodsOf(render.RoleStore) {
		if store.Changes() && pod.Restoring && !pod.IsStopping() {
			why := health.Because(reason.Restoring, "waiting for Velero to fill the volume of Pod %s/%s", store.ID.Namespace, pod.Name)
			return hold{items: []Item{store}, why: why.Until(2 * time.Second)}
		}
	}
	return hold{}
}

// awaitServer keeps a serving store until a server has started with what the two pods share. The old store
// stops before the new one starts, so a bad image, Secret, service account or node selector would end all service.
func awaitServer(p Plan) hold {
	store := p.Item(render.RoleStore)
	isServing := slices.ContainsFunc(p.Seen.PodsOf(render.RoleStore), observe.Pod.IsServing)
	if store.Action != diff.Configured || *p.Target.Spec.Replicas == 0 || !isServing {
		return hold{}
	}
	after := render.PodTemplate(store.Result)
	if equality.Semantic.DeepEqual(sharedPart(render.PodTemplate(store.Live)), sharedPart(after)) {
		return hold{}
	}

	// The Deployment says which servers are new, because a webhook may have rewritten them.
	servers := p.Item(render.RoleServers)
	rollout := servers.Workload()
	hasNewServer := slices.ContainsFunc(p.Seen.PodsOf(render.RoleServers), func(pod observe.Pod) bool {
		return pod.IsServing() && rollout.Updated > 0 && (rollout.Updated == rollout.Pods || pod.Revision == rollout.Revision)
	})
	// A quota may never have room for one more server, and the change may be the store's cure.
	setup := observe.SetupOf(p.Seen.Cluster.Name, after)
	isOverQuota := rollout.PodRefused != nil && strings.Contains(rollout.PodRefused.Message, "exceeded quota")
	mayGoFirst := isOverQuota && setup.Image == store.Workload().Image && setup.Token == store.Workload().Token
	if rollout.Observed && !servers.restartsPods() && (hasNewServer || mayGoFirst) {
		return hold{}
	}
	return holding([]Item{store}, reason.RollingOut, "%s: waiting until a server has started with the change")
}

// sharedPart leaves out of the store's pod what is its own, of which a server's start proves nothing.
func sharedPart(store corev1.PodTemplateSpec) corev1.PodTemplateSpec {
	var containers []corev1.Container
	for _, c := range store.Spec.Containers {
		containers = append(containers, corev1.Container{Image: c.Image, ImagePullPolicy: c.ImagePullPolicy, SecurityContext: c.SecurityContext})
	}
	store.Spec.Containers = containers
	store.Spec.InitContainers = nil
	return store
}

// awaitLastCaller keeps a store from stopping for good while a server calls it. A stopping server still takes requests,
// and those that a database is to replace may never be.
func awaitLastCaller(p Plan) hold {
	isCalled := slices.ContainsFunc(p.Seen.PodsOf(render.RoleServers), func(pod observe.Pod) bool { return !pod.UsesDatabase })
	items := p.Where(func(item Item) bool {
		stops := item.Action == diff.Deleted || item.Action == diff.Configured && item.Workload().Wanted > 0 && *p.Target.Spec.Replicas == 0
		return isCalled && stops && (item.Role == render.RoleStore || item.Role == render.RoleStoreService)
	})
	return holding(items, reason.RollingOut, "%s: waiting until the last server that calls the store has stopped")
}
