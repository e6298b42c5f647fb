// Package reshard is the state machine of a move to another number of shards. It is pure, and
// remembers nothing: the step is in the cluster's status, and whether it is done shows in the children.
//
//	Starting   the new shards start, and so does the mover, which does nothing yet
//	Moving     the mover has shard 0 move the streams, and gets ready once that is done
//	Switching  the routers go by the new number; until then, servers forward what is no longer theirs
//	Finishing  retired shards stop, and the claims get their new labels
//
// The servers decide for themselves when a stream changes its home (templates/launcher/shard.py).
// These steps only make sure that every pod which they may need is there.
package reshard

import (
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/target"
)

// Next takes the targets of the cluster's spec and of the last accepted one, and returns them as
// they should be now. Without a move they come back as they are. If the spec must wait its turn, both are the one in force.
func Next(observed observe.Snapshot, wanted, inForce *target.Target, now time.Time) (next, current *target.Target) {
	cluster, move := observed.Cluster, observed.Cluster.Status.Accepted.Move
	if move.Step != "" && inForce.HasSpec() {
		inForce = withGoalOf(wanted, inForce, cluster, move)
		move = advance(observed, wanted, inForce.During(cluster, move), now)
	} else {
		move = crds.Move{}
	}
	if move.Step == "" {
		return begin(observed, wanted, inForce), inForce
	}

	current = inForce.During(cluster, move)
	if wanted.Invalid != nil {
		return wanted, current
	}
	edit, stuck := wanted, isStuck(observed)
	if stuck && wanted.Spec.Sharding != nil && goalOf(current) > 0 { // a new number must wait, but what comes with it may be the cure
		edit = wanted.WithReplicas(cluster, goalOf(current))
	}
	disturbsNothing := move.Step == crds.StepStarting || move.Step == crds.StepFinishing
	if wanted != inForce && !edit.HasSpecOf(current) && keepsShards(edit, current) && (stuck || disturbsNothing) {
		return edit.During(cluster, move), current
	}
	return current, current
}

// Outcome returns what the cluster's spec comes to after all moves, for a preview. next is the first result of [Next], and has a move.
func Outcome(observed observe.Snapshot, wanted, next *target.Target) *target.Target {
	if wanted.Servers.Shards != goalOf(next) && !rebalances(wanted, next) {
		return wanted
	}
	return wanted.During(observed.Cluster, crds.Move{From: next.Move().From, To: wanted.Servers.Shards, Step: crds.StepFinishing})
}

// withGoalOf cancels a move if spec.replicas has been set back, or takes it up again. The rest of that edit may have to wait.
func withGoalOf(wanted, inForce *target.Target, cluster *observe.Cluster, move crds.Move) *target.Target {
	goal, mayTurn := wanted.Servers.Replicas, move.Step == crds.StepStarting || move.Step == crds.StepMoving
	if mayTurn && goal != inForce.Servers.Replicas && (goal == max(move.From, 1) || goal == move.To) {
		inForce = inForce.WithReplicas(cluster, goal)
	}
	if equality.Semantic.DeepEqual(inForce.Spec, wanted.Spec) {
		return wanted
	}
	return inForce
}

// keepsShards reports whether an edit can be made in the middle of a move.
func keepsShards(edit, current *target.Target) bool {
	return edit.Servers.Shards == goalOf(current) && edit.Servers.Replicas == *current.Spec.Replicas && edit.Servers.Durable && edit.CanBeRecorded()
}

// goalOf returns the number of shards that a target's spec has, or 0 without sharding.
func goalOf(t *target.Target) int32 {
	if t.Spec.Sharding == nil {
		return 0
	}
	return *t.Spec.Replicas
}
