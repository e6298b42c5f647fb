// Package guard judges what a change to the servers does to their events. It is pure.
//
// rules.go is the table of losses, and words.go puts a verdict into words. Tests hold the rules to two
// promises. No series of allowed changes leads where a single change would be held. And for servers
// with storage, passing through 0 replicas changes no verdict.
package guard

import (
	"cmp"
	"slices"

	"sketchlog.io/operator/render"
)

// Change is the step from the servers that run to the ones that a spec asks for.
type Change struct {
	// From is zero for a new cluster.
	From, To render.Servers
	// LastReplicas is the number of servers before From was scaled to 0, or 0 if that is not known.
	LastReplicas int32
	// Restarts is set if the pod template changes, and Switches if another kind of workload takes over.
	Restarts, Switches bool
	KeepData           bool
	// Moves is set if the streams are taken to their new shards.
	Moves bool

	// Pods are those of From.
	Pods []Pod
	// Claims are in the order of their pods. ClaimsUnknown is set instead if we may not list them.
	Claims        []Claim
	ClaimsUnknown bool
}

// Pod is a server's pod.
type Pod struct {
	Name string // empty if the pod could not be listed
	// Ordinal is the pod's place in its workload. Scaling down stops the highest first.
	Ordinal int32
	// MayHoldEvents is set if the server's container has started, and is still running.
	MayHoldEvents bool
	// UpToDate is set if the pod already runs the new template, so that a restart leaves it alone.
	UpToDate bool
	Stopping bool
	// GraceSeconds is the time that it gets to stop, and SaveSeconds the time that it may need.
	GraceSeconds, SaveSeconds int64
}

// Claim is a server's PersistentVolumeClaim.
type Claim struct {
	Name    string
	Ordinal int32
	// Shards is the number with which its streams were written: 0 without sharding, or UnknownShards.
	Shards      int32
	Terminating bool
}

// UnknownShards marks a claim that was made by hand, and does not say how it was written.
const UnknownShards = -1

// isNew reports that we know of no server that ever ran. Any claim is then from an earlier cluster of this name.
func (c Change) isNew() bool { return c.From.Replicas == 0 && c.LastReplicas == 0 }

// before is the number of servers over which the events are spread. At 0 replicas that is the
// number that last ran or, if that is not known, the number of claims.
func (c Change) before() int32 {
	return cmp.Or(c.From.Shards, c.From.Replicas, c.LastReplicas, span(c.keptClaims()))
}

// after is the number of servers that will answer. Scaling to 0 is judged as if it kept the number.
func (c Change) after() int32 { return cmp.Or(c.To.Replicas, c.before()) }

// changesShards reports whether streams would get other homes.
func (c Change) changesShards() bool {
	was, will := c.From.Topology == render.Sharded, c.To.Topology == render.Sharded
	return was != will || was && c.before() != c.after()
}

func (c Change) changesStorage() bool {
	return c.From.Storage != c.To.Storage || c.From.Location != c.To.Location
}

// keptClaims leaves out those that are being deleted, which count as lost already.
func (c Change) keptClaims() []Claim {
	return where(c.Claims, func(claim Claim) bool { return !claim.Terminating })
}

// claimsInUse are those whose events are in query results, or would be again after scaling up from 0.
func (c Change) claimsInUse() []Claim {
	before := c.before()
	return where(c.keptClaims(), func(claim Claim) bool { return c.isNew() || c.From.Storage == render.Volume && claim.Ordinal < before })
}

// hasSavedEvents assumes the worst of what we cannot see: a database, a bucket, or claims that we may not list.
func (c Change) hasSavedEvents() bool {
	return c.From.Storage == render.Database || c.From.Backup != "" || c.From.Storage == render.Volume && c.ClaimsUnknown || len(c.claimsInUse()) > 0
}

// onlyCopies returns the pods whose events would not outlast them. A copy in a bucket does not count, since it may be behind.
func (c Change) onlyCopies() []Pod {
	kept, before := c.keptClaims(), c.before()
	return where(c.Pods, func(pod Pod) bool {
		isOwn := func(claim Claim) bool { return claim.Ordinal == pod.Ordinal }
		saves := c.From.Storage == render.Database || c.From.Storage == render.Volume && (c.ClaimsUnknown || slices.ContainsFunc(kept, isOwn))
		// A deleted claim has its events for as long as its pod exists, even if the server has crashed.
		hasEvents := pod.MayHoldEvents || c.From.Storage == render.Volume && slices.ContainsFunc(c.Claims, isOwn)
		getsTraffic := c.From.Replicas > 0 && (c.From.Topology != render.Sharded || pod.Ordinal < before)
		return hasEvents && !pod.Stopping && getsTraffic && !saves
	})
}

func (c Change) restarts(pod Pod) bool {
	return c.Switches || c.Restarts && !pod.UpToDate && !c.removes(pod)
}

func (c Change) removes(pod Pod) bool {
	return !c.Switches && c.To.Replicas < c.From.Replicas && pod.Ordinal >= c.To.Replicas
}

// stops reports a pod that goes because of the change, whether or not it comes back.
func (c Change) stops(pod Pod) bool { return !pod.Stopping && (c.restarts(pod) || c.removes(pod)) }

// span is the number of servers that it takes to mount all of the claims.
func span(claims []Claim) int32 {
	if len(claims) == 0 {
		return 0
	}
	return claims[len(claims)-1].Ordinal + 1
}

func where[T any](all []T, condition func(T) bool) (matching []T) {
	for _, one := range all {
		if condition(one) {
			matching = append(matching, one)
		}
	}
	return matching
}
