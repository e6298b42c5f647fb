package plan

import (
	"cmp"
	"fmt"
	"time"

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

// Conflicts has the recent drift repairs of each child.
type Conflicts map[kube.ID]Conflict

// Conflict is a run of repairs of one child.
type Conflict struct {
	repairs int
	last    time.Time
	manager string // the other writer, if known
}

// WithLastManagers returns the conflicts with the manager that last changed each step's object.
// Call it for every attempt: a repair may erase that manager's entry, and then fail.
func (c Conflicts) WithLastManagers(steps []Step) Conflicts {
	if c == nil && len(steps) > 0 {
		c = Conflicts{}
	}
	for _, step := range steps {
		if conflict := c[step.ID]; step.Live != nil {
			conflict.manager = cmp.Or(fields.LastOtherManager(step.Live.GetManagedFields()), conflict.manager)
			c[step.ID] = conflict
		}
	}
	return c
}

// Repaired returns the conflict after one more repair.
func (c Conflict) Repaired(now time.Time) Conflict {
	if now.Sub(c.last) > resetAfter {
		c.repairs = 0
	}
	return Conflict{repairs: c.repairs + 1, last: now, manager: c.manager}
}

// NeedsEvent reports whether the latest repair should be followed by a warning.
func (c Conflict) NeedsEvent() bool { return c.repairs%repairsPerEvent == immediateRepairs }

// Describe says who is undoing the step's work.
func (c Conflict) Describe(step Step) string {
	return fmt.Sprintf("%s: %s keeps undoing what the operator sets; repairs are slowed down", step.ID, cmp.Or(c.manager, "another writer"))
}

// backOff is the gate that holds the repairs that come too soon after the last.
func (c Conflicts) backOff(p Plan, now time.Time) (h hold) {
	for _, step := range p.Where(Step.Writes) {
		conflict := c[step.ID]
		if conflict.repairs < immediateRepairs {
			continue
		}
		backoff := min(firstBackoff<<min(conflict.repairs-immediateRepairs, 16), longestBackoff)
		why := health.Pending(health.FieldConflict, "%s", conflict.Describe(step))
		if why.RequeueAfter = conflict.last.Add(backoff).Sub(now); why.RequeueAfter > 0 {
			h = hold{steps: append(h.steps, step), why: health.Worst(h.why, why)}
		}
	}
	return h
}
