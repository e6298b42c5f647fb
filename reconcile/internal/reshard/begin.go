package reshard

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/target"
	"sketchlog.io/operator/render"
)

// begin returns the first step of the move that a spec calls for. If it calls for none, or none is
// allowed, that is wanted itself, and package guard holds back a change that would strand streams.
func begin(observed observe.Snapshot, wanted, inForce *target.Target) *target.Target {
	cluster, to := observed.Cluster, wanted.Servers.Shards
	if !wanted.Servers.Durable || wanted.Servers.Replicas == 0 || !wanted.CanBeRecorded() || observed.ClaimsErr != nil {
		return wanted
	}
	others := numbersWritten(observed, inForce).Delete(to).UnsortedList()
	switch {
	case len(others) == 0:
		return wanted
	case filesSay(observed, to): // only our labels are wrong
		return wanted.During(cluster, crds.Move{From: to, To: to, Step: crds.StepFinishing})
	case len(others) > 1 || !rebalances(wanted, inForce) || !canHandOver(inForce):
		return wanted
	}

	from := others[0]
	hasClaimsBeyond := slices.ContainsFunc(observed.Claims, func(claim *observe.Claim) bool { return inUse(claim) && claim.Ordinal >= max(from, 1) })
	serves := inForce.HasSpec() && inForce.Servers.Shards == from && observed.StatefulSet().Active() && observed.StatefulSet().Current.Workload.Ready > 0
	switch {
	case to == 0 && from > 1, from == 0 && (inForce.Servers.Replicas > 1 || hasClaimsBeyond):
		return wanted
	case from == 0:
		// One server is shard 0 of 1 already. It gets its routers first, and any further shards are a move of their own.
		return wanted.WithReplicas(cluster, 1).During(cluster, crds.Move{From: 0, To: 1, Step: crds.StepFinishing})
	case to == 0:
		return wanted.During(cluster, crds.Move{From: 1, To: 0, Step: crds.StepFinishing})
	case serves && !hasClaimsBeyond && !numbersWritten(observed, inForce).Has(to):
		return wanted.During(cluster, crds.Move{From: from, To: to, Step: crds.StepStarting})
	}
	// An earlier move may have been cut off, and its status lost. Start at Moving, where even a cancel runs the mover.
	return wanted.During(cluster, crds.Move{From: from, To: to, Step: crds.StepMoving})
}

// rebalances reports whether the user has allowed a move. Taking sharding out takes its rebalance out too, so then the last one counts.
func rebalances(wanted, inForce *target.Target) bool {
	if wanted.Spec.Sharding == nil {
		return wanted.Servers.Replicas == 1 && inForce.Spec.Sharding != nil && inForce.Spec.Sharding.Rebalance
	}
	return wanted.Spec.Sharding.Rebalance
}

// canHandOver is false for running servers that have no launcher.
func canHandOver(inForce *target.Target) bool {
	return inForce.Servers.Replicas == 0 || inForce.Servers.Durable
}

// numbersWritten returns each number of shards that the claims or the last accepted spec name. 0 is for no sharding.
func numbersWritten(observed observe.Snapshot, inForce *target.Target) sets.Set[int32] {
	numbers := sets.New[int32]()
	for _, claim := range observed.Claims {
		if inUse(claim) && (claim.Labelled || claim.Shards > 0) {
			numbers.Insert(claim.Shards)
		}
	}
	if last := inForce.Servers; last.Storage == render.Volume && last.Replicas > 0 {
		numbers.Insert(last.Shards)
	} else if stopped := observed.Cluster.Status.Accepted.LastReplicas; last.Durable && last.Topology == render.Sharded && len(numbers) == 0 && stopped > 0 {
		numbers.Insert(stopped)
	}
	return numbers
}

func inUse(claim *observe.Claim) bool { return !claim.Terminating && !claim.Retired() }

// filesSay reports that no server has started, because their files or their copies in the bucket are those of this number of shards.
func filesSay(observed observe.Snapshot, shards int32) bool {
	pods := observed.PodsOf(observed.StatefulSet().ID)
	agrees := func(pod observe.Pod) bool { return pod.NeedsShards == shards }
	disagrees := func(pod observe.Pod) bool { return pod.ServerStarted || pod.NeedsShards != 0 && !agrees(pod) }
	return shards > 0 && slices.ContainsFunc(pods, agrees) && !slices.ContainsFunc(pods, disagrees)
}
