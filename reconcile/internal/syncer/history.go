package syncer

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/plan"
)

// History is what the reconciles of one cluster remember. It only saves work and sets the pace:
// after a restart, which forgets it, the children come out the same.
type History struct {
	uid       types.UID
	settled   settled
	failures  failures
	conflicts plan.Conflicts
	podEvents podEventsByRole

	unsent                []event
	lastWrite, lastStatus time.Time
}

// belongTo forgets an earlier cluster of the same name.
func (h *History) belongTo(cluster *observe.Cluster) {
	if h.uid != cluster.UID {
		*h = History{uid: cluster.UID}
	}
}

// settled is a snapshot in which there was nothing left to do.
type settled struct {
	fingerprint uint64
	findings    health.Findings
	expires     time.Time // zero for never
}

func settle(decision plan.Decision, done applied) (s settled) {
	if decision.Settles {
		s.fingerprint, s.findings = done.observed.Fingerprint(), done.findings
	}
	if len(done.claims) < len(decision.Claims) { // what refused a claim's patch may allow it later
		s.expires = time.Now().Add(time.Minute)
	}
	return s
}

func (s settled) holdsFor(observed observe.Snapshot) bool {
	return s.fingerprint == observed.Fingerprint() && (s.expires.IsZero() || time.Now().Before(s.expires))
}

// failures is a run of failed reconciles.
type failures struct {
	count int
	// After a rollback, a cluster of this generation is left alone until then. The deletions trigger a
	// reconcile, which would otherwise create the same children again at once.
	generation int64
	leaveUntil time.Time
}

// record notes the steps just done: their Events, and which of them were repairs.
func (s *Syncer) record(h *History, p plan.Plan, decision plan.Decision, done applied) {
	repair := decision.Rejected || !p.IsEdit && p.Observed.Cluster.Observed() && decision.Upgrade.Doing == ""
	events := eventsFor(p.Observed, done, repair)
	if len(events) > 0 {
		h.lastWrite = time.Now()
		h.unsent = append(h.unsent, events...)
	}
	if !repair {
		h.conflicts = nil
		return
	}
	h.conflicts = h.conflicts.WithLastManagers(decision.Writes)
	for _, step := range done.steps {
		if !step.Writes() {
			continue
		}
		if isRepair(p.Observed, step) {
			s.Metrics.Repaired(step.ID.Kind)
		}
		conflict := h.conflicts[step.ID].Repaired(time.Now())
		if h.conflicts[step.ID] = conflict; conflict.NeedsEvent() {
			h.unsent = append(h.unsent, event{corev1.EventTypeWarning, health.FieldConflict, conflict.Describe(step.Step)})
		}
	}
}
