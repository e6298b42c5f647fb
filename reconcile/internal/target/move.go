package target

import (
	"strconv"

	"k8s.io/apimachinery/pkg/util/json"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

// Move returns the move to another number of shards that the target is a step of, or the zero Move.
func (t Target) Move() crds.Move { return t.record.Move }

// CanBeRecorded reports whether the status has room for the target's spec.
func (t Target) CanBeRecorded() bool { return t.HasSpec() && len(t.record.Spec) <= maxRecord }

// During returns the target of the same spec at one step of a move.
func (t Target) During(cluster *observe.Cluster, move crds.Move) *Target {
	return t.renderAgain(cluster, t.record.Spec, move)
}

// WithReplicas returns the target of a spec that differs only in that number.
func (t Target) WithReplicas(cluster *observe.Cluster, replicas int32) *Target {
	var spec map[string]any
	_ = json.Unmarshal([]byte(t.record.Spec), &spec) // it has been rendered
	spec["replicas"] = replicas
	data, _ := json.Marshal(spec)
	return t.renderAgain(cluster, string(data), t.Move())
}

func (t Target) renderAgain(cluster *observe.Cluster, specJSON string, move crds.Move) *Target {
	next := renderSpec(cluster, specJSON, move)
	next.Spec.Paused, next.Spec.KeepData, next.Warnings = t.Spec.Paused, t.Spec.KeepData, t.Warnings // as InForce has set them
	return next
}

// Mounts reports whether the target has a pod for a claim.
func (t Target) Mounts(claim *observe.Claim) bool {
	return t.Servers.Storage == render.Volume && claim.Ordinal < t.Servers.Replicas
}

// ShardsLabelOf returns the value that a claim should have in the label [render.ShardsKey], or "" for none.
func (t Target) ShardsLabelOf(claim *observe.Claim) string {
	move, number := t.Move(), ""
	if t.Servers.Shards > 0 {
		number = strconv.Itoa(int(t.Servers.Shards))
	}
	switch {
	case t.Mounts(claim) && (!claim.Labelled || claim.Retired()): // it comes into use, and must say how it is written from now on
		return number
	case move.Step != crds.StepFinishing, claim.Retired():
		return claim.ShardsLabel
	case !t.Mounts(claim) && claim.Ordinal < max(move.From, move.To):
		return render.Retired
	}
	return number
}
