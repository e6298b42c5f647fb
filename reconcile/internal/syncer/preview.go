package syncer

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/crds/reason"
	"sketchlog.io/operator/reconcile/diff"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/plan"
	"sketchlog.io/operator/reconcile/internal/preview"
	"sketchlog.io/operator/reconcile/internal/read"
	"sketchlog.io/operator/render"
)

// Preview takes the road of Sync up to its decision, and describes that.
func (s *Syncer) Preview(ctx context.Context, cluster *observe.Cluster) (described diff.Cluster, err error) {
	ctx = s.withLogger(ctx, cluster)
	a := &attempt{Syncer: s, history: &History{}, cluster: cluster}
	err = a.retry(ctx, false, func() (err error) {
		described, err = a.preview(ctx)
		return err
	})
	return described, err
}

func (a *attempt) preview(ctx context.Context) (diff.Cluster, error) {
	snapshot, err := a.Reader.Snapshot(ctx, a.cluster, nil)
	if err != nil {
		return diff.Cluster{}, err
	}
	dryRun := func(item plan.Item) plan.Item { return excused(a.Applier.DryRunPod(ctx, a.Applier.DryRun(ctx, item))) }
	decision := plan.Decide(plan.Inputs{Snapshot: snapshot, Now: time.Now(), DryRun: dryRun, IsPreview: true})
	if kube.IsTransient(decision.Failure()) {
		return diff.Cluster{}, decision.Failure()
	}
	claimUpdates, warnings, err := a.Applier.DryRunClaim(ctx, decision.InForce)
	if err != nil {
		return diff.Cluster{}, err
	}
	decision.Findings.Warnings = append(decision.Findings.Warnings, warnings...)

	a.seen = &snapshot.Overview
	a.findings = decision.Findings
	pods, err := a.judgePods(ctx)
	if kube.IsMissingRight(err) {
		kube.Logger(ctx).Warn("cannot tell whether the pods are failing", "error", err)
		err = nil
	}
	if err != nil {
		return diff.Cluster{}, err
	}
	secrets, err := a.judgeSecrets(ctx, &decision)
	return preview.OfDecision(snapshot, decision, claimUpdates, pods, secrets), err
}

// judgeSecrets returns the state of pods that would lack a Secret. One that only the Ingress lacks becomes a warning.
func (a *attempt) judgeSecrets(ctx context.Context, d *plan.Decision) (health.State, error) {
	if !a.MayReadSecrets || !d.InForce.Target.HasSpec() || *d.InForce.Target.Spec.Replicas == 0 {
		return health.State{}, nil
	}
	ingress := d.InForce.Target.Spec.Ingress
	if ingress != nil && ingress.TLSSecretName != "" {
		missing, err := a.missingSecret(ctx, []crds.SecretRef{{Name: ingress.TLSSecretName}})
		if err != nil {
			return health.State{}, err
		}
		if missing != "" {
			d.Findings.Warnings = append(d.Findings.Warnings, "spec.ingress.tlsSecretName: "+missing+"; unless something such as cert-manager makes it, HTTPS has no certificate")
		}
	}
	for _, item := range d.InForce.Where(func(item plan.Item) bool { return item.Wanted() && item.IsWorkload() }) {
		missing, err := a.missingSecret(ctx, read.SecretsOf(render.PodTemplate(item.Desired).Spec))
		if err != nil || missing != "" {
			return health.Because(reason.SecretMissing, "%s: no new pod can start, because %s", item.ID, missing), err
		}
	}
	return health.State{}, nil
}

func (a *attempt) missingSecret(ctx context.Context, needed []crds.SecretRef) (string, error) {
	needed = slices.DeleteFunc(needed, func(ref crds.SecretRef) bool { return slices.Contains(a.ComingSecrets, ref.Name) })
	return a.Reader.MissingSecret(ctx, a.cluster.Namespace, needed)
}

// excused takes back a failure that the operator would not meet.
func excused(item plan.Item) plan.Item {
	switch {
	case kube.IsMissingRight(item.Failure):
		item.Unchecked = "no right to write it"
	case apierrors.IsNotFound(item.Failure) && item.Live == nil:
		item.Unchecked = "namespace " + item.ID.Namespace + " does not exist"
	default:
		return item
	}
	item.Failure = nil
	return item
}
