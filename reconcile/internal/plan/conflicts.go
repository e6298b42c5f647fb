package plan

import (
	"cmp"
	"time"

	"sketchlog.io/operator/crds/reason"
	"sketchlog.io/operator/reconcile/internal/fields"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
)

// The first few repairs of an object are immediate. More than that means that another writer keeps
// undoing them, so each further repair waits twice as long as the one before.
const (
	immediateRepairs = 5
	firstBackoff     = 200 * time.Millisecond
	longestBackoff   = time.Minute
	resetAfter       = 2 * longestBackoff // with no repair for this long, counting starts again
	repairsPerEvent  = 30                 // often enough that an Event is there to see before it expires
)

// Conflicts has the latest run of repairs of each child.
type Conflicts map[kube.ID]conflict

type conflict struct {
	repairs int
	last    time.Time
	manager string // the other writer, if known
}

// Suspect notes who last changed an item. Call it for every attempt: a repair may erase that manager's entry, and then fail.
func (c Conflicts) Suspect(item Item) {
	if item.Live != nil {
		run := c[item.ID]
		run.manager = cmp.Or(fields.LastOtherManager(item.Live), run.manager)
		c[item.ID] = run
	}
}

// Repaired counts a repair. It returns a state if that deserves an Event.
func (c Conflicts) Repaired(id kube.ID, now time.Time) health.State {
	run := c[id]
	if now.Sub(run.last) > resetAfter {
		run.repairs = 0
	}
	run.repairs++
	run.last = now
	c[id] = run
	if run.repairs%repairsPerEvent != immediateRepairs {
		return health.State{}
	}
	return run.state(id)
}

func (c conflict) state(id kube.ID) health.State {
	writer := cmp.Or(c.manager, "another writer")
	return health.Because(reason.FieldConflict, "%s: %s keeps undoing what the operator sets; repairs are slowed down", id, writer)
}

// backOff is the gate that holds the repairs that come too soon after the last. A new spec never waits for it.
func backOff(p Plan) (h hold) {
	for _, item := range p.Where(Item.Writes) {
		run := p.in.Conflicts[item.ID]
		if p.IsEdit || run.repairs < immediateRepairs {
			continue
		}
		backoff := min(firstBackoff<<min(run.repairs-immediateRepairs, 16), longestBackoff)
		left := run.last.Add(backoff).Sub(p.in.Now)
		if left > 0 {
			h = hold{items: append(h.items, item), why: health.Worst(h.why, run.state(item.ID).Until(left))}
		}
	}
	return h
}
