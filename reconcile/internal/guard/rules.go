package guard

import (
	"slices"

	"sketchlog.io/operator/render"
)

// Loss is one way in which a change takes events out of query results.
type Loss string

// The losses.
const (
	OtherShardsOnClaims Loss = "OtherShardsOnClaims" // the claims were written with another number of shards
	OtherShardsRunning  Loss = "OtherShardsRunning"  // the servers run with another number
	OtherShardsSaved    Loss = "OtherShardsSaved"    // the number changes together with the storage
	OtherShardsStopping Loss = "OtherShardsStopping" // pods of another number have yet to stop

	MemoryRestarted Loss = "MemoryRestarted" // a pod with no storage is replaced
	MemoryRemoved   Loss = "MemoryRemoved"   // a pod with no storage is scaled away
	ClaimDeleted    Loss = "ClaimDeleted"    // a pod stops, and its claim goes with it
	StorageLeft     Loss = "StorageLeft"     // the servers move to other storage
	BackupLeft      Loss = "BackupLeft"      // the bucket is left while it has the only copy of a server's streams
	ClaimsUnmounted Loss = "ClaimsUnmounted" // a claim is left with no pod
	PodsAdded       Loss = "PodsAdded"       // requests are spread over more pods that share nothing
	MeshEnded       Loss = "MeshEnded"       // the pods stop copying each other's events
	MeshNarrowed    Loss = "MeshNarrowed"    // the pods of a mesh load fewer of their saved streams
)

// rule is one row of the table.
type rule struct {
	loss Loss
	// strands marks streams that would be looked for on the wrong shard. That is held even without keepData.
	strands bool
	applies func(Change) bool
}

var rules = []rule{
	{OtherShardsOnClaims, true, func(c Change) bool {
		return c.To.Storage == render.Volume && c.To.Replicas > 0 && len(c.claimsOfOtherShards()) > 0
	}},
	{OtherShardsRunning, true, func(c Change) bool {
		// Streams in memory are lost anyway when sharding is added or removed, since the pods restart.
		outlastIt := c.From.Storage != render.Memory || c.From.Topology == c.To.Topology
		return c.changesShards() && c.From.Replicas > 0 && c.To.Replicas > 0 && outlastIt
	}},
	{OtherShardsSaved, true, func(c Change) bool {
		return c.changesShards() && c.changesStorage() && c.From.Storage != render.Memory && c.hasSavedEvents()
	}},
	{OtherShardsStopping, true, func(c Change) bool {
		return c.changesShards() && c.From.Topology == render.Sharded && c.From.Replicas == 0 && c.To.Replicas > 0 && len(c.Pods) > 0
	}},

	{MemoryRestarted, false, func(c Change) bool {
		return c.From.Storage == render.Memory && slices.ContainsFunc(c.onlyCopies(), c.restarts)
	}},
	{MemoryRemoved, false, func(c Change) bool {
		return c.From.Storage == render.Memory && slices.ContainsFunc(c.onlyCopies(), c.removes)
	}},
	{ClaimDeleted, false, func(c Change) bool {
		return c.From.Storage == render.Volume && slices.ContainsFunc(c.onlyCopies(), c.stops)
	}},
	{StorageLeft, false, func(c Change) bool {
		return c.From.Storage != render.Memory && c.changesStorage() && c.hasSavedEvents()
	}},
	{BackupLeft, false, func(c Change) bool {
		lacksAClaim := !c.ClaimsUnknown && len(c.claimsInUse()) < int(c.before())
		return c.From.Backup != "" && c.To.Backup != c.From.Backup && lacksAClaim
	}},
	{ClaimsUnmounted, false, func(c Change) bool {
		unseen := c.ClaimsUnknown && c.From.Storage == render.Volume && c.after() < c.before()
		return unseen || len(c.claimsUnmounted()) > 0
	}},
	{PodsAdded, false, func(c Change) bool {
		grows := c.before() > 0 && c.after() > c.before()
		return grows && c.To.Topology == render.Plain && (c.hasSavedEvents() || len(c.onlyCopies()) > 0)
	}},
	{MeshEnded, false, func(c Change) bool {
		return c.isSavedMesh() && c.To.Topology != render.Mesh && c.after() > 1
	}},
	{MeshNarrowed, false, func(c Change) bool {
		return c.isSavedMesh() && c.To.Topology == render.Mesh && c.To.MaxStreams < c.From.MaxStreams
	}},
}

// isSavedMesh reports servers whose answers are whole only because each loads its own streams and copies the others'.
func (c Change) isSavedMesh() bool {
	// A mesh that was asked for at 0 replicas has never run on the claims of shards.
	hasShardsClaims := slices.ContainsFunc(c.keptClaims(), func(claim Claim) bool { return claim.Shards > 0 })
	return c.From.Topology == render.Mesh && c.before() > 1 && c.hasSavedEvents() && !hasShardsClaims
}

// claimsUnmounted returns the claims in use that would have no pod. If the storage is left for
// another, that is the loss to name instead.
func (c Change) claimsUnmounted() []Claim {
	if c.From.Storage != render.Memory && c.changesStorage() {
		return nil
	}
	after := c.after()
	return where(c.claimsInUse(), func(claim Claim) bool {
		return claim.Ordinal >= after || c.To.Storage != render.Volume && c.To.Replicas > 0
	})
}

// claimsOfOtherShards returns the claims that do not fit the new number of shards. Claims that
// were made by hand fit if there is one for each shard, or if the claims beside them say so.
func (c Change) claimsOfOtherShards() []Claim {
	kept := c.keptClaims()
	allUnknown := !slices.ContainsFunc(kept, func(claim Claim) bool { return claim.Shards != UnknownShards })
	return where(kept, func(claim Claim) bool {
		if claim.Shards != UnknownShards {
			return claim.Shards != c.To.Shards
		}
		return c.To.Topology == render.Sharded && (claim.Ordinal >= c.To.Shards || allUnknown && span(kept) < c.To.Shards)
	})
}
