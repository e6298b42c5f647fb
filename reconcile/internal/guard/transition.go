// Package guard judges what a change does to the streams. It is pure.
//
// rules.go is the table of losses, and words.go has what diff says about a change. Package plan gathers the facts, in keepdata.go.
package guard

import (
	"time"

	"sketchlog.io/operator/crds"
)

// Transition is the way from what runs to what a spec asks for.
type Transition struct {
	// From is zero for a new cluster.
	From, To Storage
	Claim    ClaimState
	// UsedDatabase is set if a server has ever been available on a database.
	UsedDatabase   bool
	Servers, Store Workload
}

// Storage is where a spec keeps its streams.
type Storage struct {
	Kind    crds.StorageKind
	CopyURL string
	// Retention is how far back the copy goes.
	Retention time.Duration
}

// ClaimState is what a cluster's claim holds.
type ClaimState int

// The states of a claim.
const (
	ClaimUnused  ClaimState = iota // it has never had a volume
	ClaimKept                      // it has the streams
	ClaimDeleted                   // it is gone, or goes as soon as its pod does
	ClaimEmpty                     // it took the place of a lost one, and is not restored yet
)

// Workload is the change to one Deployment. The zero Workload is left alone.
type Workload struct {
	// Pods leaves out those that are stopping already.
	Pods []Pod
	// Before and After are the numbers of replicas.
	Before, After int32
	// Restarts is set if the pod template changes.
	Restarts bool
}

// Pod is a server or a store.
type Pod struct {
	Holds Place
	// UpToDate is set if the pod already runs the new template, so that a restart leaves it alone.
	UpToDate bool
}

// Place is where a pod may have events.
type Place int

// The places.
const (
	Nowhere Place = iota
	InMemory
	OnEmptyDir
	OnClaim
)

// ends reports whether a pod that holds events in that place would go, whether or not another follows it.
func (w Workload) ends(place Place) bool {
	var holders int32
	for _, pod := range w.Pods {
		if pod.Holds != place {
			continue
		}
		if w.Restarts && !pod.UpToDate {
			return true
		}
		holders++
	}
	// A Deployment first stops the pods that are not ready.
	return w.After < w.Before && holders > w.After
}

// running allows for a rollout, in which a Deployment has more pods than replicas.
func (w Workload) running() int32 { return min(int32(len(w.Pods)), w.Before) }

// stopped returns how many pods go and do not come back.
func (w Workload) stopped() int32 { return max(0, w.running()-w.After) }

// Restarted returns how many pods go and come back.
func (w Workload) Restarted() int32 {
	var outdated int32
	for _, pod := range w.Pods {
		if w.Restarts && !pod.UpToDate {
			outdated++
		}
	}
	return min(outdated, w.running()-w.stopped())
}
