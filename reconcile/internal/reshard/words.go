package reshard

import (
	"fmt"
	"time"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/target"
)

var doing = map[crds.Step]string{
	crds.StepStarting:  "waiting for every shard, and the pod that starts the move, to be ready",
	crds.StepMoving:    "the streams are being copied to their new shards",
	crds.StepSwitching: "the routers are taking up the number of shards",
	crds.StepFinishing: "the streams are in place, and the last objects are being updated",
}

// State says how far the move of a target has come, or is zero if it has none. wanted is that of the cluster's spec.
func State(t, wanted *target.Target) health.State {
	move := t.Move()
	if move.Step == "" {
		return health.State{}
	}
	state := health.Pending(health.Resharding, "resharding %s, step %s: %s", Describe(move), move.Step, doing[move.Step])
	if goalOf(t) != move.To {
		state = health.Pending(health.Resharding, "cancelling the resharding %s, step %s", Describe(move), move.Step)
	}
	if wanted.Invalid == nil && !t.HasSpecOf(wanted) {
		state.Message += "; the rest of the spec waits until this has ended"
	}
	if move.Step == crds.StepSwitching || move.Step == crds.StepFinishing { // no watch tells us when an old router has gone, or of our own writes
		state.RequeueAfter = 2 * time.Second
	}
	return state
}

// Describe returns a text such as "from 2 to 3 shards".
func Describe(move crds.Move) string {
	switch {
	case move.From == move.To:
		return "to " + Shards(move.To) + ", which is what the saved streams have"
	case move.From == 0 || move.To == 0:
		return "from " + Shards(move.From) + " to " + Shards(move.To)
	}
	return fmt.Sprintf("from %d to %s", move.From, Shards(move.To))
}

// Shards returns a text such as "3 shards".
func Shards(number int32) string {
	switch number {
	case 0:
		return "one server without sharding"
	case 1:
		return "1 shard"
	}
	return fmt.Sprintf("%d shards", number)
}
