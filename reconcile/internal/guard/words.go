package guard

import (
	"fmt"
	"slices"
	"strings"

	"sketchlog.io/operator/render"
)

// Consequences returns the lines that diff prints about the pods and their events.
func (v Verdict) Consequences() (lines []string) {
	c := v.change
	if len(v.StopFirst) > 0 {
		lines = append(lines, fmt.Sprintf("the old pods all stop together: saving can take %d s, which is longer than their grace period", v.StopFirst[0].SaveSeconds))
	}
	if v.Restarted > 0 && !v.has(MemoryRestarted) {
		lines = append(lines, v.restarts()+v.fateOfRestarted())
	}
	if v.Removed > 0 && !v.has(MemoryRemoved) && !v.has(ClaimsUnmounted) {
		lines = append(lines, v.stops()+v.fateOfRemoved())
	}
	for _, loss := range v.Losses {
		if !loss.Strands() { // the status line explains those
			lines = append(lines, v.describe(loss))
		}
	}
	if c.From.Durable && !c.To.Durable && c.To.Storage != render.Memory {
		lines = append(lines, "turns durable off: a crash will lose up to a minute of events")
	}
	if line := backupChange(c.From.Backup, c.To.Backup); line != "" {
		lines = append(lines, line)
	}
	if c.From.Auth && !c.To.Auth {
		lines = append(lines, "removes auth: anyone who can reach the servers can read, write and delete every stream")
	}
	return lines
}

func backupChange(from, to string) string {
	switch {
	case from == to:
		return ""
	case from == "":
		return "each server will be copied to " + to + ", and a pod whose claim is empty will restore itself from there"
	case to == "":
		return "ends the backup: a lost claim will lose its streams. The copies at " + from + " stay, and no longer expire"
	}
	return "starts new copies at " + to + ". Those at " + from + " stay, but are no longer restored from, and no longer expire"
}

// WhyHeld says what would be lost, and how to go on. undoesEdit tells it that the change comes
// from repairing someone's edit of the workload, and not from the spec.
func (v Verdict) WhyHeld(undoesEdit bool) string {
	if first := v.Held[0]; first.Strands() {
		return v.describe(first)
	}
	losses := make([]string, len(v.Held))
	for i, loss := range v.Held {
		losses[i] = v.describe(loss)
	}
	text := strings.Join(losses, ". It also ")
	if undoesEdit {
		return "someone has edited it, and undoing that " + text + ". To go on, undo the edit yourself, or set spec.keepData to false"
	}
	return "the change " + text + ". To go on, change the spec back, or set spec.keepData to false"
}

// OfDeletion returns the lines for servers that go because their cluster is deleted.
func OfDeletion(servers render.Servers, pods int32) (lines []string) {
	switch {
	case pods == 0:
	case servers.Storage == render.Memory:
		lines = append(lines, "stops "+Pods(pods)+"; streams held in memory will be lost")
	default:
		lines = append(lines, "stops "+Pods(pods)+"; streams are saved, but can no longer be queried"+riskOfSlowSave(servers.GraceSeconds, servers.SaveSeconds))
	}
	if servers.Storage == render.Database {
		lines = append(lines, "saved streams stay in the database")
	}
	if servers.Backup != "" {
		lines = append(lines, "the copies at "+servers.Backup+" stay; a new cluster of this name restores itself from them")
	}
	return lines
}

func (v Verdict) describe(loss Loss) string {
	c, reshape := v.change, v.change.waysToReshape()
	switch loss {
	case OtherShardsOnClaims:
		return v.describeClaimsOfOtherShards(reshape)
	case OtherShardsRunning, OtherShardsSaved:
		return v.stranded("it has", shardsOf(c.From.Topology, c.before()), map[render.Storage]string{
			render.Memory:   "scale to 0 first, which drops them",
			render.Volume:   reshape,
			render.Database: "first take spec.storage out in an edit of its own, which leaves them behind in the database",
		}[c.From.Storage])
	case OtherShardsStopping:
		return "waiting for its old pods to stop"
	case MemoryRestarted:
		return v.restarts() + "; streams held in memory will be lost"
	case MemoryRemoved:
		return v.stops() + "; the events that they hold will be lost"
	case BackupLeft:
		return "leaves the copies at " + c.From.Backup + ", although a server has lost its claim; that server would start with no streams"
	case ClaimDeleted:
		if c.From.Backup != "" {
			return "stops a pod whose PersistentVolumeClaim has been deleted; events that have not reached the bucket will be lost"
		}
		return "stops a pod whose PersistentVolumeClaim has been deleted; that pod's streams will be lost"
	case StorageLeft:
		return "moves to other storage; saved streams stay in the old storage, and will no longer be read"
	case ClaimsUnmounted:
		return v.describeUnmounted()
	case PodsAdded:
		return "adds pods that do not have the streams; with no sharding or mesh, a query will see only the events of the pod that it reaches"
	case MeshEnded:
		return "ends the mesh; a query will see only the events of the pod that it reaches"
	case MeshNarrowed:
		return "lowers a mesh's maxStreams; saved streams beyond that number will be missing from the other pods' query results"
	}
	panic("no words for the loss " + loss)
}

// waysToReshape offers spec.sharding.rebalance where that could do the job.
func (c Change) waysToReshape() string {
	const byHand, docs = "move them by backup and restore", " (docs/data.md#reshaping)"
	switch {
	case c.From.Topology != render.Sharded && c.before() > 1 && !c.isNew(), c.To.Topology == render.Mesh, c.To.Topology == render.Plain && c.after() > 1:
		return byHand + docs
	case !c.To.Durable || !c.From.Durable && c.From.Replicas > 0:
		return byHand + ". Or first turn on spec.storage.durable alone, and then let spec.sharding.rebalance move them" + docs
	case c.To.Topology == render.Plain:
		return "first go to 1 shard with spec.sharding.rebalance, and then take spec.sharding out" + docs
	}
	return "set spec.sharding.rebalance, which moves them" + docs
}

func (v Verdict) describeClaimsOfOtherShards(reshape string) string {
	c := v.change
	claim := c.claimsOfOtherShards()[0]
	label := fmt.Sprintf("label the claims %s=%d", render.ShardsKey, c.To.Shards)
	if claim.Shards == UnknownShards {
		return fmt.Sprintf("the PersistentVolumeClaims %s were made by hand, and their names suggest streams that were written %s. Those would not be found %s. "+
			"To go on, set spec.replicas to the number of shards that wrote them. If servers are running, scale to 0 first. If the spec is right, %s",
			names(c.keptClaims()), withShards(span(c.keptClaims())), withShards(c.To.Shards), label)
	}
	cure := reshape + ". If the streams are not needed, scale to 0 and then delete the claims"
	if claim.Shards == 0 {
		cure += ". If they are copies of shards' claims, " + label
	}
	return v.stranded("the PersistentVolumeClaim "+claim.Name+" has", claim.Shards, cure)
}

func (v Verdict) stranded(holder string, shards int32, cure string) string {
	c := v.change
	return fmt.Sprintf("%s streams that were written %s, and they would not be found %s. To go on, change the spec back, or %s",
		holder, withShards(shards), withShards(shardsOf(c.To.Topology, c.after())), cure)
}

func (v Verdict) describeUnmounted() string {
	action, events := "starts "+Pods(v.change.To.Replicas), "their events"
	if v.Removed > 0 {
		action = v.stops()
	} else if v.change.From.Replicas > 0 {
		action = "scales down to " + Pods(v.change.To.Replicas)
	}
	if claims := v.change.claimsUnmounted(); len(claims) > 0 {
		events = "the events on " + names(claims)
	}
	return action + "; " + events + " stay in storage, but will be missing from query results" + v.riskOfSlowSave()
}

func (v Verdict) fateOfRestarted() string {
	c := v.change
	switch {
	case c.From.Storage == render.Memory:
		return "; no events are lost, because no server is running"
	case slices.ContainsFunc(v.Losses, func(loss Loss) bool { return loss != ClaimsUnmounted && loss != PodsAdded }):
		return ""
	case c.To.Topology == render.Mesh && c.To.Replicas > 1 && !c.KeepData:
		return "; streams are saved, but a pod's events will be missing from other pods' query results until that pod gets a request for their stream" + v.riskOfSlowSave()
	}
	if c.From.Durable {
		return "; every accepted event is on the volume"
	}
	return "; streams are saved and loaded again" + v.riskOfSlowSave()
}

func (v Verdict) fateOfRemoved() string {
	if v.change.Moves {
		return "; their claims are kept, but will hold no streams"
	}
	if v.change.From.Storage == render.Memory || v.has(ClaimDeleted) || v.has(StorageLeft) {
		return ""
	}
	return "; their streams stay in storage" + v.riskOfSlowSave()
}

func (v Verdict) riskOfSlowSave() string {
	if len(v.tooSlow) == len(v.StopFirst) {
		return ""
	}
	return riskOfSlowSave(v.tooSlow[0].GraceSeconds, v.tooSlow[0].SaveSeconds)
}

func riskOfSlowSave(grace, save int64) string {
	if grace >= save {
		return ""
	}
	return fmt.Sprintf("; saving can take %d s, and a pod is killed after %d s, which loses what it has not saved", save, grace)
}

func (v Verdict) has(loss Loss) bool { return slices.Contains(v.Losses, loss) }

func (v Verdict) restarts() string {
	if v.change.Switches {
		return "replaces " + Pods(v.Restarted)
	}
	return "restarts " + Pods(v.Restarted)
}

func (v Verdict) stops() string { return fmt.Sprintf("stops %d of %s", v.Removed, Pods(v.running)) }

// Pods returns "1 pod", "2 pods" and so on.
func Pods(n int32) string {
	if n == 1 {
		return "1 pod"
	}
	return fmt.Sprintf("%d pods", n)
}

func shardsOf(topology render.Topology, servers int32) int32 {
	if topology != render.Sharded {
		return 0
	}
	return servers
}

func withShards(shards int32) string {
	switch shards {
	case 0:
		return "without sharding"
	case 1:
		return "with 1 shard"
	}
	return fmt.Sprintf("with %d shards", shards)
}

func names(claims []Claim) string {
	all := make([]string, len(claims))
	for i, claim := range claims {
		all[i] = claim.Name
	}
	return strings.Join(all, ", ")
}
