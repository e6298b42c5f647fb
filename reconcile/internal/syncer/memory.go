package syncer

import (
	"hash/maphash"
	"time"
	"unique"

	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
)

// Memory is what one reconcile of a cluster leaves for the next. It only saves work and sets the
// pace: a restart, which forgets it, reaches the same result.
type Memory struct {
	// settled is the fingerprint of the last state that called for no write.
	settled  uint64
	intent   intent
	failures int
	reported time.Time
	untold   []news // changes that have no Event yet
	fights   map[kube.ID]*fight
	inquiry  *inquiry
}

// intent is what the status needs to know about the last render.
type intent struct {
	workload kube.Kind // empty if the spec is invalid
	warnings []string
	// obstacle, if it has a phase, is why the children are not as rendered.
	obstacle health.Verdict
}

var seed = maphash.MakeSeed()

// fingerprint covers all that the plan's actions depend on.
func (p *pass) fingerprint() uint64 {
	var hash maphash.Hash
	hash.SetSeed(seed)
	hash.WriteString(string(p.cluster.UID))
	maphash.WriteComparable(&hash, p.cluster.Generation)
	for _, step := range p.plan.Steps {
		maphash.WriteComparable(&hash, step.Child != nil)
		if step.Child == nil {
			continue
		}
		standing := step.Child.Standing
		if standing.Stranger == "" {
			hash.WriteString(standing.HeldFields.Value())
		}
		standing.HeldFields = unique.Handle[string]{} // its address means nothing
		maphash.WriteComparable(&hash, standing)
	}
	return hash.Sum64()
}

// A few repairs of one object are instant. Beyond that someone is fighting us, and each repair
// waits twice as long as the one before.
const (
	freeRepairs = 5
	firstWait   = 200 * time.Millisecond
	longestWait = time.Minute
	truce       = 2 * longestWait // a quiet this long ends the fight
	warnEvery   = 30              // repairs; often enough that an Event is always there to see
)

type fight struct {
	rival   string
	repairs int
	last    time.Time
}

func (m *Memory) fightOver(id kube.ID) *fight {
	if m.fights == nil {
		m.fights = map[kube.ID]*fight{}
	}
	if m.fights[id] == nil {
		m.fights[id] = &fight{rival: "another writer"}
	}
	return m.fights[id]
}

func (f *fight) wait(now time.Time) time.Duration {
	if f.repairs < freeRepairs {
		return 0
	}
	return f.last.Add(min(firstWait<<min(f.repairs-freeRepairs, 16), longestWait)).Sub(now)
}

func (f *fight) count(repair time.Time) {
	if repair.Sub(f.last) > truce {
		f.repairs = 0
	}
	f.repairs, f.last = f.repairs+1, repair
}

func (f *fight) String() string {
	return f.rival + " keeps undoing what the operator sets; repairs are slowed down"
}
