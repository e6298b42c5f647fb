package syncer

import (
	"cmp"
	"context"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/apply"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/plan"
)

// applied is as much of a decision as has been carried out.
type applied struct {
	steps  []apply.Done
	claims []apply.ClaimUpdate
	// observed and findings are as they stand afterwards.
	observed observe.Snapshot
	findings health.Findings
}

// apply carries out a decision. firstAttempt says that nothing has been written for this cluster yet.
func (s *Syncer) apply(ctx context.Context, p plan.Plan, d plan.Decision, firstAttempt bool) (done applied, err error) {
	done = applied{observed: p.Observed, findings: d.Findings}
	cluster := p.Observed.Cluster
	write := s.applier().Repair
	switch {
	case len(d.Writes)+len(d.Prunes)+len(d.Claims) == 0 && !d.Upgrade.Acts():
		return done, nil
	case plan.IsNew(p.Observed):
		write = s.applier().Create
		if !firstAttempt || cluster.Status.Phase != "" {
			err = s.checkUnchanged(ctx, cluster)
		}
	case d.Findings.Accepted != cluster.Status.Accepted && cluster.UID != "":
		// The record goes first. If it lagged behind the children, holding back the next edit would undo this one.
		write = s.applier().Write
		record := crds.Status{Accepted: d.Findings.Accepted, Claim: d.Findings.Claim, StorageUsed: d.Findings.StorageUsed}
		done.observed.Cluster, err = s.patchStatus(ctx, cluster, recordPatch(cluster.Status, record))
		if err != nil { // a spec that was not recorded is not in force
			done.findings.Accepted = cluster.Status.Accepted
			done.findings.Claim = cmp.Or(cluster.Status.Claim, d.Findings.Claim)
			done.findings.StorageUsed = cmp.Or(cluster.Status.StorageUsed, d.Findings.StorageUsed)
		}
	default:
		err = s.checkUnchanged(ctx, cluster)
	}

	if err == nil {
		err = s.applier().BeginStep(ctx, p.Observed, d.Upgrade)
	}
	if err == nil {
		done.steps, err = write(ctx, d.Writes)
	}
	if err == nil {
		var pruned []apply.Done
		pruned, err = s.applier().Write(ctx, d.Prunes)
		done.steps = append(done.steps, pruned...)
	}
	if err == nil {
		var warnings []string
		done.claims, warnings, err = s.applier().UpdateClaim(ctx, p.Observed.Claim, d.Claims, false)
		done.findings.Warnings = append(done.findings.Warnings, warnings...)
	}
	if err == nil {
		err = s.applier().EndStep(ctx, cluster, d.Upgrade)
	}
	if err != nil && plan.IsNew(p.Observed) { // nor is one that never ran
		done.findings.Accepted = crds.Accepted{}
		done.findings.Claim = ""
		done.findings.StorageUsed = ""
	}
	for _, step := range done.steps {
		step.Current = step.After
		done.observed = done.observed.With(step.Child)
	}
	return done, err
}

// checkUnchanged reads the cluster again before a write. The watch may tell us that its children were
// deleted before it tells us that the cluster was, and those must not be repaired.
func (s *Syncer) checkUnchanged(ctx context.Context, cluster *observe.Cluster) error {
	if cluster.UID == "" {
		return nil
	}
	fresh, err := s.GetCluster(ctx, cluster.ID(), s.Selector)
	if err != nil {
		return err
	}
	// A claim that we have not heard of may be a lost one.
	if !cluster.Same(fresh) || cluster.Status.Claim != fresh.Status.Claim || cluster.Status.StorageUsed != fresh.Status.StorageUsed {
		return errStale
	}
	return nil
}

func (s *Syncer) applier() apply.Applier { return apply.Applier{Client: s.Client, Cache: s.Cache} }
