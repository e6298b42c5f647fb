package plan

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"sketchlog.io/operator/reconcile/internal/diff"
	"sketchlog.io/operator/reconcile/internal/guard"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/target"
	"sketchlog.io/operator/render"
)

// This file gathers the facts that package guard judges.

// judgement is the verdict on the servers of one workload.
type judgement struct {
	// step is the one that would bring the change about.
	step Step
	guard.Verdict
}

// judge covers the servers that are in force, and any others that still run.
func (p Plan) judge() (all []judgement) {
	wanted := p.Servers()
	if !wanted.Wanted() {
		return nil
	}
	for _, step := range p.Where(func(step Step) bool { return step.Row.RunsServers }) {
		var verdicts []guard.Verdict
		if p.inForce.Servers.Storage == render.Volume && len(p.orphansWithoutVolume(step)) > 0 {
			verdicts = append(verdicts, guard.Judge(p.fromOrphans(step)))
		}
		if p.inForce.Wants(step.Child) {
			verdicts = append(verdicts, guard.Judge(p.fromRecord(step)))
		}
		if change, differs := p.fromLive(step); differs {
			verdicts = append(verdicts, guard.Judge(change))
		}
		if verdicts == nil {
			continue
		}
		if !step.Active() {
			step = wanted
		}
		// The change must be safe from both. If it is, the live workload says best what will happen.
		held := where(verdicts, func(v guard.Verdict) bool { return len(v.Held) > 0 })
		all = append(all, judgement{step, first(append(held, verdicts[len(verdicts)-1]))})
	}
	if all == nil { // a new cluster, which may find the claims of an earlier one
		all = append(all, judgement{wanted, guard.Judge(p.change(wanted, render.Servers{}))})
	}
	return all
}

// Verdicts returns what a step does to the servers' events.
func (p Plan) Verdicts(step Step) (verdicts []guard.Verdict) {
	for _, j := range where(p.judge(), func(j judgement) bool { return j.step.ID == step.ID }) {
		verdicts = append(verdicts, j.Verdict)
	}
	return verdicts
}

// fromRecord is the change from the servers that were last accepted.
func (p Plan) fromRecord(step Step) guard.Change {
	c := p.change(step, p.inForce.Servers)
	c.LastReplicas = p.Observed.Cluster.Status.Accepted.LastReplicas
	if step.Active() {
		c.Restarts = p.isAsRecorded(step) && changesPods(step)
	} else if step.Wanted() { // the workload has been deleted, but its pods may have outlasted it
		template := Pod(p.Target.Objects[step.ID])
		c.Restarts = !equality.Semantic.DeepEqual(Pod(p.inForce.Objects[step.ID]), template)
		for _, pod := range where(p.Observed.Orphans(), func(pod observe.Pod) bool { return pod.Workload == step.ID }) {
			c.From.Replicas, c.Restarts = max(c.From.Replicas, pod.Ordinal+1), c.Restarts || !runsContainersOf(template, pod)
		}
	}
	return c
}

// fromOrphans is the change from pods that lost their StatefulSet before an accepted volume reached them.
func (p Plan) fromOrphans(step Step) guard.Change {
	c := p.fromRecord(step)
	c.From.Storage, c.Restarts = render.Memory, true
	return c
}

// fromLive is the change from a workload that differs from the record: someone has edited it, an
// accepted edit has yet to reach it, or it is left over from an earlier spec.
func (p Plan) fromLive(step Step) (_ guard.Change, differs bool) {
	if !step.Active() || !step.Changes() || p.isAsRecorded(step) {
		return guard.Change{}, false
	}
	live := render.ServersOf(step.Live, p.runningMaxStreams())
	if live.Replicas == 0 && p.inForce.Objects != nil { // only the record knows what it ran before
		return guard.Change{}, false
	}
	if step.UndoesEdit() { // bringing back pods that someone scaled away adds none
		live.Replicas = max(live.Replicas, p.Target.Servers.Replicas)
	}
	c := p.change(step, live)
	c.Restarts = changesPods(step)
	return c, true
}

func (p Plan) isAsRecorded(step Step) bool {
	return p.inForce.HasSpec() && p.Observed.InSync(step.Child, p.inForce.Objects[step.ID])
}

// runningMaxStreams is the value that the pods got from their ConfigMap.
func (p Plan) runningMaxStreams() int64 {
	return cmp.Or(max(target.MaxStreamsIn(p.Observed.ByRole(render.RoleSettings).Live), p.inForce.Servers.MaxStreams), p.Target.Servers.MaxStreams)
}

func (p Plan) change(step Step, from render.Servers) guard.Change {
	c := guard.Change{
		From: from, To: p.Target.Servers, Switches: !step.Wanted(), KeepData: p.Target.Spec.KeepData, Moves: p.Target.Move().Step != "",
		Pods: p.podsOf(step, from), ClaimsUnknown: p.Observed.ClaimsErr != nil,
	}
	for _, claim := range where(p.Observed.Claims, func(claim *observe.Claim) bool { return !claim.Retired() }) {
		shards := claim.Shards
		if shards == 0 && !claim.Labelled {
			shards = guard.UnknownShards
		}
		// A blank claim whose pod has found no node has never been written to.
		neverMounted := func(pod observe.Pod) bool { return pod.Ordinal == claim.Ordinal && pod.Unschedulable }
		if !claim.Blank || !slices.ContainsFunc(p.Observed.PodsOf(p.Observed.StatefulSet().ID), neverMounted) {
			c.Claims = append(c.Claims, guard.Claim{Name: claim.Name, Ordinal: claim.Ordinal, Shards: shards, Terminating: claim.Terminating})
		}
	}
	return c
}

func (p Plan) podsOf(step Step, from render.Servers) (pods []guard.Pod) {
	if step.Changes() {
		for i := range p.Observed.Unlisted(step.Child) { // assume the worst of them
			pods = append(pods, guard.Pod{Ordinal: int32(i), MayHoldEvents: true, GraceSeconds: from.GraceSeconds, SaveSeconds: from.SaveSeconds})
		}
	}
	for _, listed := range p.Observed.PodsOf(step.ID) {
		pod := guard.Pod{Name: listed.ID.Name, Ordinal: listed.Ordinal, MayHoldEvents: listed.ServerStarted, Stopping: listed.Stopping}
		// Ask the pod itself, because a hand edit or a LimitRange may have given it more streams or less CPU.
		pod.GraceSeconds, pod.SaveSeconds = render.TimesToStop(listed.Template.Spec, p.runningMaxStreams())
		// If someone's edit has not reached a pod yet, undoing the edit leaves that pod alone.
		pod.UpToDate = step.UndoesEdit() && equality.Semantic.DeepDerivative(Pod(step.Result), listed.Template)
		pods = append(pods, pod)
	}
	if step.ID.Kind == kube.Deployment {
		slices.SortFunc(pods, func(a, b guard.Pod) int { return orderOfRemoval(b) - orderOfRemoval(a) })
		for i := range pods {
			pods[i].Ordinal = int32(i)
		}
	}
	return pods
}

// orderOfRemoval is lowest for the pods that a Deployment stops first.
func orderOfRemoval(pod guard.Pod) int {
	switch {
	case pod.Stopping:
		return 0
	case !pod.MayHoldEvents:
		return 1
	case !pod.UpToDate:
		return 2
	}
	return 3
}

// changesPods reports whether a step that has been dry-run changes the pod template.
func changesPods(step Step) bool {
	if !step.Writes() {
		return false
	}
	before, after := Pod(step.Live), Pod(step.Result)
	if fromServer := step.Failure == nil && step.Unchecked == "" && step.Result != step.Desired; fromServer {
		return !equality.Semantic.DeepEqual(before, after)
	}
	return !equality.Semantic.DeepEqual(before.ObjectMeta, after.ObjectMeta) || differBeyondDefaults(before.Spec, after.Spec)
}

// runsContainersOf compares what can be compared: Kubernetes adds much else to a pod.
func runsContainersOf(template corev1.PodTemplateSpec, pod observe.Pod) bool {
	essentials := func(spec corev1.PodSpec) corev1.PodSpec {
		return corev1.PodSpec{Containers: spec.Containers, TerminationGracePeriodSeconds: spec.TerminationGracePeriodSeconds}
	}
	return equality.Semantic.DeepDerivative(template.ObjectMeta, pod.Template.ObjectMeta) && !differBeyondDefaults(essentials(pod.Template.Spec), essentials(template.Spec))
}

// differBeyondDefaults is for a spec that has not been through the API server, and so lacks its defaults.
func differBeyondDefaults(before, after corev1.PodSpec) bool {
	object := func(spec corev1.PodSpec) *unstructured.Unstructured {
		content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&spec) // cannot fail for this type
		return &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"template": map[string]any{"spec": content}}}}
	}
	return len(diff.Compare(object(before), object(after))) > 0
}
