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
func Next(observed observe.Snapshot, wanted, inForce *target.Target, now time.Time) (_, _ *target.Target) {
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

	isEdited := wanted != inForce
	inForce = inForce.During(cluster, move)
	switch {
	case wanted.Invalid != nil:
		return wanted, inForce
	case isEdited && mayJoin(observed, wanted, inForce):
		return wanted.During(cluster, move), inForce
	}
	return inForce, inForce
}

// Outcome returns what the cluster's spec comes to after all moves, for a preview. next is the first result of [Next].
func Outcome(observed observe.Snapshot, wanted, next *target.Target) *target.Target {
	move := next.Move()
	keepsNumber := wanted.Servers.Shards == goalOf(next)
	if move.Step == "" || !keepsNumber && !rebalances(wanted, next) {
		return wanted
	}
	return wanted.During(observed.Cluster, crds.Move{From: move.From, To: wanted.Servers.Shards, Step: crds.StepFinishing})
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

// mayJoin reports whether an edit of other fields goes ahead during the move. It does if it disturbs nothing, or may be the cure for what is wrong.
func mayJoin(observed observe.Snapshot, wanted, inForce *target.Target) bool {
	keepsShards := wanted.Servers.Shards == goalOf(inForce) && wanted.Servers.Replicas == *inForce.Spec.Replicas && wanted.Servers.Durable && wanted.CanBeRecorded()
	step := inForce.Move().Step
	return keepsShards && (step == crds.StepStarting || step == crds.StepFinishing || isStuck(observed))
}

// goalOf returns the number of shards that a target's spec has, or 0 without sharding.
func goalOf(t *target.Target) int32 {
	if t.Spec.Sharding == nil {
		return 0
	}
	return *t.Spec.Replicas
}
