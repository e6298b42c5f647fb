package syncer

import (
	"cmp"
	"context"

	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/observe"
)

// outcome is what a reconcile has to report. After a failure it has as much as was known by then.
type outcome struct {
	observed observe.Snapshot
	findings *health.Findings
	state    health.State
}

// reconcile is one attempt at one cluster: observe → decide → apply → status.
func (s *Syncer) reconcile(ctx context.Context, cluster *observe.Cluster, history *History, skipCache bool) (out outcome, err error) {
	if out.observed, err = s.Snapshot(ctx, cluster, skipCache); err != nil {
		return out, err
	}

	// Most reconciles are about pods, or nothing, and have only the status to bring up to date.
	if history.settled.holdsFor(out.observed) {
		out.findings = new(history.settled.findings)
	} else {
		p, decision, err := s.decide(ctx, out.observed, history.conflicts, false)
		if err != nil {
			return out, err
		}
		done, err := s.apply(ctx, p, decision, history.lastWrite.IsZero() && !skipCache)
		out.observed, out.findings = done.observed, &done.findings
		s.record(history, p, decision, done)
		if err = cmp.Or(err, decision.Failure); err != nil {
			return out, err
		}
		history.settled = settle(decision, done)
	}

	if out.state, err = s.assess(ctx, out.observed, *out.findings, &history.podEvents); err != nil {
		return out, err
	}
	out.state.RequeueAfter, err = s.report(ctx, out, history)
	return out, err
}
