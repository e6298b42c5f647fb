package plan

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/crds/reason"
	"sketchlog.io/operator/reconcile/diff"
	"sketchlog.io/operator/reconcile/internal/guard"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

// keepData is the gate that holds the write of a workload that would lose streams, by the rules of package guard.
func keepData(p Plan) hold {
	if !p.Target.HasSpec() || !p.Target.Spec.KeepsData() {
		return hold{}
	}
	transition := p.Transition()
	for _, item := range []Item{p.Item(render.RoleServers), p.Item(render.RoleStore)} {
		isEdited := p.IsEdit && !equality.Semantic.DeepEqual(p.Target.Rendered(item.ID), p.Accepted.Rendered(item.ID))
		cure := guard.NewRendering
		switch {
		case item.UndoesEdit():
			cure = guard.HandEdit
		case isEdited && transition.From.Kind != transition.To.Kind:
			cure = guard.OtherStorage
		case isEdited, transition.From.CopyURL != transition.To.CopyURL:
			cure = guard.SpecEdit
		}
		message := transition.WhyHeld(item.Role, cure)
		why := health.Because(reason.WouldLoseData, "%s: %s", item.ID, message)
		switch {
		case message == "":
		case item.Role == render.RoleServers && item.Workload().InMemory: // the Python operator's objects stay as they are, all of them
			return hold{items: p.Items, why: why, rejectsEdit: true}
		default:
			return hold{items: []Item{item}, why: why, rejectsEdit: isEdited}
		}
	}
	return hold{}
}

// Transition gathers the facts that package guard judges.
func (p Plan) Transition() guard.Transition {
	t := guard.Transition{
		From:         p.storageInForce(),
		To:           guard.Storage{Kind: p.Target.Spec.StorageKind(), CopyURL: p.Target.CopyURL},
		UsedDatabase: p.Seen.HasUsed(crds.StorageDatabase),
		Servers:      p.workloadTransition(p.Item(render.RoleServers)),
		Store:        p.workloadTransition(p.Item(render.RoleStore)),
	}
	if p.Target.Spec.Backup != nil {
		t.To.Retention = p.Target.Spec.Backup.RetentionTime()
	}
	claim := p.Seen.Claim
	switch {
	case !claim.IsActive() && p.Seen.HadClaim():
		t.Claim = guard.ClaimDeleted
	case claim.IsActive() && claim.Volume.AwaitsRestore:
		t.Claim = guard.ClaimEmpty
	case claim.IsActive() && (claim.Volume.Bound || p.Seen.HadClaim()):
		t.Claim = guard.ClaimKept
	}
	return t
}

// storageInForce takes the kind from the accepted spec, and the bucket from the store's Deployment,
// since a URL that has yet to reach the store has no copy. Each stands in for the other.
func (c comparison) storageInForce() (storage guard.Storage) {
	switch {
	case c.Seen.Servers().UsesDatabase:
		storage.Kind = crds.StorageDatabase
	case c.Seen.Store().MountsClaim:
		storage = guard.Storage{Kind: crds.StorageVolume, CopyURL: c.Seen.Store().CopyURL}
	case c.Seen.Child(render.RoleStore).IsActive():
		storage.Kind = crds.StorageEphemeral
	default:
		storage.CopyURL = c.Accepted.CopyURL
	}
	if c.Accepted.HasSpec() {
		storage.Kind = c.Accepted.Spec.StorageKind()
	}
	storage.Retention = c.Seen.Store().Retention
	return storage
}

func (p Plan) workloadTransition(item Item) (w guard.Workload) {
	pods := p.Seen.PodsOf(item.Role)
	if !item.Changes() || !item.IsActive() && len(pods) == 0 {
		return w
	}
	// Pods can outlast their Deployment. A new one adopts them, and replaces those that differ.
	w = guard.Workload{Before: int32(len(pods)), Restarts: true}
	if item.IsActive() {
		w = guard.Workload{Before: item.Workload().Wanted, Restarts: item.restartsPods()}
	}
	if item.Wanted() {
		w.After = int32(specOf(item.Desired)["replicas"].(int64))
	}
	for _, pod := range pods {
		if pod.IsStopping() {
			continue
		}
		// If someone's edit has not reached a pod yet, undoing the edit leaves that pod alone.
		mayBeUpToDate := item.Result != nil && (item.UndoesEdit() || !item.IsActive())
		upToDate := mayBeUpToDate && runs(p.in.Snapshot.LivePods[pod.Name], render.PodTemplate(item.Result))
		w.Pods = append(w.Pods, guard.Pod{Holds: placeOfEvents(item, pod), UpToDate: upToDate})
	}
	return w
}

func placeOfEvents(workload Item, pod observe.Pod) guard.Place {
	isStore := workload.Role == render.RoleStore
	switch {
	case !isStore && pod.Started && workload.Workload().InMemory:
		return guard.InMemory
	case isStore && pod.MountsClaim && (pod.HasRun || pod.OnNode): // a pod on a node keeps a deleted claim from going
		return guard.OnClaim
	case isStore && !pod.MountsClaim && pod.HasRun: // an emptyDir outlasts a crash
		return guard.OnEmptyDir
	}
	return guard.Nowhere
}

// StopsStoreFirst reports a write that ends the store's pod before its successor is asked for.
func (i Item) StopsStoreFirst() bool {
	return i.Role == render.RoleStore && i.Workload().Pods > 0 && i.restartsPods() && specOf(i.Desired)["replicas"] != int64(0)
}

// restartsPods reports whether the write of an active workload changes its pod template.
func (i Item) restartsPods() bool {
	if i.Action != diff.Configured {
		return false
	}
	before, after := render.PodTemplate(i.Live), render.PodTemplate(i.Result)
	if i.Failure == nil && i.Unchecked == "" {
		return !equality.Semantic.DeepEqual(before, after)
	}
	return !equality.Semantic.DeepEqual(before.ObjectMeta, after.ObjectMeta) || differBeyondDefaults(before.Spec, after.Spec)
}

// runs compares what can be compared: Kubernetes adds much to a pod, but little to its containers.
func runs(pod *corev1.Pod, template corev1.PodTemplateSpec) bool {
	containers := func(spec corev1.PodSpec) corev1.PodSpec {
		return corev1.PodSpec{InitContainers: spec.InitContainers, Containers: spec.Containers}
	}
	has := corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
	return equality.Semantic.DeepDerivative(template, has) && !differBeyondDefaults(containers(pod.Spec), containers(template.Spec))
}

// differBeyondDefaults is for a spec that has not been through the API server, and so lacks its defaults.
func differBeyondDefaults(before, after corev1.PodSpec) bool {
	object := func(spec corev1.PodSpec) *unstructured.Unstructured {
		content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&spec) // cannot fail for this type
		return &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"template": map[string]any{"spec": content}}}}
	}
	return len(diff.Compare(object(before), object(after))) > 0
}
