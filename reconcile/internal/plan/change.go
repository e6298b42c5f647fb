package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/diff"
	"sketchlog.io/operator/reconcile/internal/guard"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

// Change gathers the facts that package guard judges. The step of a workload that has pods needs its Result.
func (p Plan) Change() guard.Change {
	return guard.Change{
		From:         p.storageInForce(),
		To:           guard.Storage{Kind: p.Target.Spec.StorageKind(), BackupURL: p.Target.BackupURL},
		Claim:        p.claimState(),
		UsedDatabase: p.Observed.HasUsed(crds.StorageDatabase),
		Servers:      p.workloadChange(p.byRole(render.RoleServers)),
		Store:        p.workloadChange(p.byRole(render.RoleStore)),
	}
}

// storageInForce takes the kind from the accepted spec, and the bucket from the store's Deployment. Each stands in for the other.
func (p Plan) storageInForce() guard.Storage {
	deployed := p.storageDeployed()
	if !p.inForce.HasSpec() {
		return deployed
	}
	accepted := guard.Storage{Kind: p.inForce.Spec.StorageKind(), BackupURL: p.inForce.BackupURL}
	if deployed.Kind != "" { // a URL that has yet to reach the store has no copy
		accepted.BackupURL = deployed.BackupURL
	}
	return accepted
}

// storageDeployed is zero if the Deployments do not say.
func (p Plan) storageDeployed() guard.Storage {
	servers := p.Observed.ByRole(render.RoleServers)
	store := p.Observed.ByRole(render.RoleStore)
	switch {
	case servers.Active() && servers.Current.Workload.UsesDatabase:
		return guard.Storage{Kind: crds.StorageDatabase}
	case !store.Active() || store.Live == nil:
		return guard.Storage{}
	case !store.Current.Workload.MountsClaim:
		return guard.Storage{Kind: crds.StorageEphemeral}
	}
	return guard.Storage{Kind: crds.StorageVolume, BackupURL: p.Observed.DeployedBackupURL()}
}

func (p Plan) claimState() guard.ClaimState {
	claim := p.Observed.Claim
	used := p.Observed.UsedClaim()
	switch {
	case claim.Unavailable != nil:
		return guard.ClaimKept
	case !claim.Active() && used:
		return guard.ClaimDeleted
	case !claim.Active():
		return guard.ClaimUnused
	case claim.Current.Claim.Unfilled:
		return guard.ClaimEmpty
	case used || claim.Current.Claim.Bound:
		return guard.ClaimKept
	}
	return guard.ClaimUnused
}

func (p Plan) workloadChange(step Step) guard.Workload {
	listed := p.Observed.PodsOf(step.Row.Role)
	if !step.Changes() || !step.Active() && len(listed) == 0 {
		return guard.Workload{}
	}
	// Pods can outlast their Deployment. A new one adopts them, and replaces those that differ.
	w := guard.Workload{Before: int32(len(listed)), After: replicasOf(step.Desired), Restarts: true}
	if step.Active() {
		w.Before = step.Current.Workload.Wanted
		w.Restarts = step.Writes() && changesPods(step)
	}
	for range p.Observed.Unlisted(step.Child) { // assume the worst of them
		unlisted := observe.Pod{Template: render.PodTemplate(step.Live), Started: true, HasRun: true}
		w.Pods = append(w.Pods, guard.Pod{Holds: p.holding(step, unlisted)})
	}
	for _, pod := range slices.DeleteFunc(listed, func(pod observe.Pod) bool { return pod.Stopping }) {
		// If someone's edit has not reached a pod yet, undoing the edit leaves that pod alone.
		mayBeUpToDate := step.UndoesEdit() || !step.Active()
		upToDate := mayBeUpToDate && step.Result != nil && runs(pod, render.PodTemplate(step.Result))
		w.Pods = append(w.Pods, guard.Pod{Holds: p.holding(step, pod), UpToDate: upToDate})
	}
	return w
}

func (p Plan) holding(step Step, pod observe.Pod) guard.Holding {
	isStore := step.Row.Role == render.RoleStore
	onClaim := observe.MountsClaim(pod.Template.Spec, p.Observed.Cluster.Name)
	switch {
	case !isStore && pod.Started && step.takesOver():
		return guard.InMemory
	case isStore && onClaim && (pod.HasRun || pod.Template.Spec.NodeName != ""): // a pod on a node keeps a deleted claim from going
		return guard.OnClaim
	case isStore && !onClaim && pod.HasRun: // an emptyDir outlasts a crash
		return guard.OnEmptyDir
	}
	return guard.Nothing
}

// takesOver reports a step that writes the Python operator's Deployment.
func (s Step) takesOver() bool {
	return s.Row.Role == render.RoleServers && s.Action == Configured && observe.KeepsStreamsInMemory(render.PodTemplate(s.Live))
}

// changesPods reports whether an update that has been dry-run changes the pod template.
func changesPods(step Step) bool {
	before, after := render.PodTemplate(step.Live), render.PodTemplate(step.Result)
	fromServer := step.Failure == nil && step.Unchecked == ""
	if fromServer {
		return !equality.Semantic.DeepEqual(before, after)
	}
	return !equality.Semantic.DeepEqual(before.ObjectMeta, after.ObjectMeta) || differBeyondDefaults(before.Spec, after.Spec)
}

// runs compares what can be compared: Kubernetes adds much to a pod, but little to its containers.
func runs(pod observe.Pod, template corev1.PodTemplateSpec) bool {
	containers := func(spec corev1.PodSpec) corev1.PodSpec {
		return corev1.PodSpec{InitContainers: spec.InitContainers, Containers: spec.Containers}
	}
	return equality.Semantic.DeepDerivative(template, pod.Template) && !differBeyondDefaults(containers(pod.Template.Spec), containers(template.Spec))
}

// differBeyondDefaults is for a spec that has not been through the API server, and so lacks its defaults.
func differBeyondDefaults(before, after corev1.PodSpec) bool {
	object := func(spec corev1.PodSpec) *unstructured.Unstructured {
		content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&spec) // cannot fail for this type
		return &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"template": map[string]any{"spec": content}}}}
	}
	return len(diff.Compare(object(before), object(after))) > 0
}

func replicasOf(workload *unstructured.Unstructured) int32 {
	if workload == nil {
		return 0
	}
	replicas, _, _ := unstructured.NestedInt64(workload.Object, "spec", "replicas")
	return int32(replicas)
}
