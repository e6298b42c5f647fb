package plan

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/reconcile/internal/diff"
	"sketchlog.io/operator/reconcile/internal/guard"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/target"
	"sketchlog.io/operator/render"
)

// judgement is package guard's verdict on the servers of one workload.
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
	for _, step := range p.Steps {
		if step.Row.RunsServers && (p.inForce.Wants(step.Child) || step.Active() && step.Changes()) {
			all = append(all, judgement{step, p.verdictOn(step)})
			if !step.Active() {
				all[len(all)-1].step = wanted
			}
		}
	}
	if all == nil { // a new cluster, which may find the claims of an earlier one
		all = append(all, judgement{wanted, guard.Judge(p.change(wanted))})
	}
	return all
}

// verdictOn goes by the record of what is in force. A live workload can differ from that, after
// someone's edit or a write that did not finish. The change must then be safe from there too.
func (p Plan) verdictOn(step Step) guard.Verdict {
	change, recorded := p.change(step), p.inForce.Objects[step.ID]
	if recorded != nil {
		change.From, change.LastReplicas = p.inForce.Servers, p.Observed.Cluster.Status.Accepted.LastReplicas
	}
	switch {
	case !step.Active(): // its pods may have outlasted it
		change.Restarts = step.Wanted() && !equality.Semantic.DeepEqual(Pod(recorded), Pod(p.Target.Objects[step.ID]))
		return guard.Judge(change)
	case !step.Changes(), p.inForce.HasSpec() && p.Observed.InSync(step.Child, recorded):
		change.Restarts = changesPods(step)
		return guard.Judge(change)
	}

	settings := p.Observed.ByRole(render.RoleSettings).Live
	live := render.ServersOf(step.Live, cmp.Or(target.MaxStreamsIn(settings), p.inForce.Servers.MaxStreams, p.Target.Servers.MaxStreams))
	var fromRecord guard.Verdict
	if recorded != nil {
		fromRecord = guard.Judge(change)
	}
	if len(fromRecord.Held) > 0 || live.Replicas == 0 && p.inForce.Objects != nil {
		return fromRecord
	}
	if step.UndoesEdit() { // bringing back pods that someone scaled away adds nothing new
		live.Replicas = max(live.Replicas, p.Target.Servers.Replicas)
	}
	change.From, change.Restarts = live, changesPods(step)
	return guard.Judge(change)
}

// change has all but the servers that it starts from.
func (p Plan) change(step Step) guard.Change {
	c := guard.Change{To: p.Target.Servers, Switches: !step.Wanted(), KeepData: p.Target.Spec.KeepData, Pods: p.podsOf(step), ClaimsUnknown: p.Observed.ClaimsErr != nil}
	for _, claim := range p.Observed.Claims {
		shards := claim.Shards
		if shards == 0 && !claim.Labelled {
			shards = guard.UnknownShards
		}
		c.Claims = append(c.Claims, guard.Claim{Name: claim.Name, Ordinal: claim.Ordinal, Shards: shards, Terminating: claim.Terminating})
	}
	return c
}

func (p Plan) podsOf(step Step) (pods []guard.Pod) {
	if step.Changes() {
		for i := range p.Observed.Unlisted(step.Child) { // assume the worst of them
			pods = append(pods, guard.Pod{Ordinal: int32(i), MayHoldEvents: true})
		}
	}
	for _, pod := range p.Observed.PodsOf(step.ID) {
		// If someone's edit has not reached a pod yet, undoing the edit leaves that pod alone.
		upToDate := step.UndoesEdit() && equality.Semantic.DeepDerivative(Pod(step.Result), pod.Template)
		pods = append(pods, guard.Pod{Ordinal: pod.Ordinal, MayHoldEvents: pod.ServerStarted, UpToDate: upToDate, Stopping: pod.Stopping})
	}
	if step.ID.Kind == kube.Deployment { // it keeps the pods that are up, and those of its own template
		rank := func(pod guard.Pod) int {
			return slices.Index([]bool{pod.Stopping, !pod.MayHoldEvents, !pod.UpToDate, true}, true)
		}
		slices.SortFunc(pods, func(a, b guard.Pod) int { return rank(b) - rank(a) })
		for i := range pods {
			pods[i].Ordinal = int32(i)
		}
	}
	return pods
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
	// A local result lacks the server's defaults, which Compare knows to pass over.
	template := func(workload *unstructured.Unstructured) *unstructured.Unstructured {
		pod, _, _ := unstructured.NestedFieldNoCopy(workload.Object, "spec", "template")
		return &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"template": pod}}}
	}
	return !equality.Semantic.DeepEqual(before.Annotations, after.Annotations) || len(diff.Compare(template(step.Live), template(step.Result))) > 0
}

// Verdicts returns what a step does to the servers' events.
func (p Plan) Verdicts(step Step) (verdicts []guard.Verdict) {
	for _, j := range p.judge() {
		if j.step.ID == step.ID {
			verdicts = append(verdicts, j.Verdict)
		}
	}
	return verdicts
}
