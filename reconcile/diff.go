package reconcile

import (
	"context"
	"fmt"
	"slices"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/apply"
	"sketchlog.io/operator/reconcile/internal/diff"
	"sketchlog.io/operator/reconcile/internal/fields"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/plan"
	"sketchlog.io/operator/reconcile/internal/syncer"
	"sketchlog.io/operator/render"
)

// Diff is what reconciling one cluster would do.
type Diff struct {
	Namespace string       `json:"namespace"`
	Name      string       `json:"name"`
	Objects   []ObjectDiff `json:"objects"`
	// Phase is where the cluster is headed. Message says why if that is Error, or if Reason is set.
	Phase crds.Phase `json:"phase"`
	// Reason is set if the operator would hold the change back to protect streams, if the claim
	// is in danger, if the cluster is from an earlier release, or if an API is missing.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Refused is set if the spec cannot be applied. Nothing would change.
	Refused  bool     `json:"refused,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Deleted is set by [Operator.DiffPruned]. Objects then starts with the cluster itself, and Phase is empty.
	Deleted bool `json:"deleted,omitempty"`
}

// ObjectDiff is what would happen to one child, or to the claim.
type ObjectDiff struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Action is created, configured, deleted or unchanged; absent, for a child that
	// cannot be made; or unknown, for an optional child or a claim that we may not read.
	Action string `json:"action"`
	// HeldBack is set if the action would wait: for the end of a pause, or because of the Diff's Reason.
	HeldBack bool     `json:"heldBack,omitempty"`
	Changes  []Change `json:"changes,omitempty"`
	// Restarts is how many running pods would be replaced.
	Restarts     int32    `json:"restarts,omitempty"`
	Consequences []string `json:"consequences,omitempty"`
	// Unchecked says why the API server could not try the write, if it could not.
	Unchecked string `json:"unchecked,omitempty"`
}

// Change is a field that is added (From is nil), removed (To is nil) or changed.
type Change struct {
	Path string `json:"path"`
	From any    `json:"from,omitempty"`
	To   any    `json:"to,omitempty"`
}

// Diff says what storing the cluster would lead to, and writes nothing. As under kubectl
// apply, leaving out replicas keeps the current number, unless an earlier apply had set it.
func (o *Operator) Diff(ctx context.Context, cluster *crds.SketchLogCluster) (Diff, error) {
	s, stored, object, err := o.withSpec(ctx, cluster)
	if kube.IsMissingRight(err) {
		// Before the operator is installed no role covers the resource. The children say enough.
		o.config.Logger.Warn("cannot read the stored cluster; comparing with its children alone", "error", err)
	} else if err != nil {
		return Diff{}, err
	}
	if stored.Deleting {
		return Diff{}, fmt.Errorf("%s is being deleted; ask again once it is gone", stored.ID())
	}
	if cluster.Spec.Replicas == nil && object != nil && !fields.AppliesReplicas(object) {
		if live, err := stored.Decode(stored.Spec()); err == nil {
			s.Spec.Replicas = live.Spec.Replicas
		}
	}
	return o.preview(ctx, s, stored)
}

func (o *Operator) preview(ctx context.Context, s *syncer.Syncer, cluster *observe.Cluster) (Diff, error) {
	preview, err := s.Preview(ctx, cluster)
	if err != nil {
		return Diff{}, err
	}
	findings := preview.Decision.Findings
	d := Diff{Namespace: cluster.Namespace, Name: cluster.Name, Refused: findings.Blocked.Phase == crds.PhaseError, Warnings: findings.Warnings}
	d.Objects = objectDiffs(preview, d.Refused)
	d.predictStatus(preview)
	return d, nil
}

func objectDiffs(preview syncer.Preview, refused bool) []ObjectDiff {
	p := preview.Plan
	objects := []ObjectDiff{}
	steps := p.Where(plan.Step.Wanted)
	if !refused {
		steps = append(steps, p.Where(func(step plan.Step) bool {
			return step.Prunes() || !step.Wanted() && kube.IsMissingRight(step.Unavailable) && p.Observed.InInventory(step.ID.Kind)
		})...)
	}
	for _, step := range steps {
		object := ObjectDiff{Kind: step.ID.Kind, Name: step.ID.Name, Action: string(plan.Unchanged)}
		switch {
		case kube.IsMissingAPI(step.Unavailable):
			object.Action = absent
		case step.Unavailable != nil:
			object.Action, object.Unchecked = unknown, "no right to read it"
		case step.Current == nil && (refused || !step.Changes()):
			object.Action = absent
		case refused:
		case step.IsClaim() && !step.Changes():
			object.describeClaim(preview.Claims)
		default:
			object.describe(step, preview)
		}
		objects = append(objects, object)
	}
	for _, retired := range preview.Decision.Retired {
		object := ObjectDiff{Kind: retired.GetKind(), Name: retired.GetName(), Action: string(plan.Deleted)}
		if object.Kind == "StatefulSet" {
			object.Consequences = preview.Decision.Forecast
		}
		objects = append(objects, object)
	}
	return objects
}

// predictStatus needs the Objects.
func (d *Diff) predictStatus(preview syncer.Preview) {
	findings := preview.Decision.Findings
	anyObject := func(condition func(ObjectDiff) bool) bool { return slices.ContainsFunc(d.Objects, condition) }
	writes := anyObject(func(o ObjectDiff) bool {
		return o.changes() && o.Action != string(plan.Deleted) && (o.Kind != kube.Claim || o.Action == string(plan.Created))
	})
	if findings.Waiting.Phase != "" && len(preview.Decision.Writes) == 0 { // they wait for the pods as those are
		writes = false
	}
	store := preview.Plan.Observed.ByRole(render.RoleStore).ID
	restartsStore := anyObject(func(o ObjectDiff) bool { return o.Name == store.Name && o.Restarts > 0 })
	missesAPI := slices.ContainsFunc(preview.Plan.Steps, func(step plan.Step) bool { return step.Wanted() && kube.IsMissingAPI(step.Unavailable) })

	why := health.State{Phase: crds.PhaseReady}
	switch {
	case d.Refused:
		why = health.State{Phase: crds.PhaseError, Message: findings.Blocked.Message}
	case len(preview.Plan.Steps) == 0: // an upgrade must wait
		why = findings.Blocked
	case findings.Unsafe.Phase == crds.PhaseError:
		why = findings.Unsafe
	case findings.Held.Phase != "" && !preview.Plan.Target.Spec.Paused:
		why = findings.Held
	case preview.Current.Phase == crds.PhaseError && !writes:
		why = health.State{Phase: crds.PhaseError, Message: preview.Current.Message}
	case findings.Held.Phase != "": // by a pause
		why = health.State{Phase: crds.PhasePending}
	case findings.Unsafe.Phase != "" && !restartsStore:
		why = findings.Unsafe
	case missesAPI:
		why = findings.Missing
	}
	d.Phase, d.Reason, d.Message = why.Phase, why.Reason, health.OneLine(why.Message)
}

func (o *ObjectDiff) describeClaim(updates []apply.ClaimUpdate) {
	for _, update := range updates {
		for _, change := range diff.Compare(update.Live, update.Result) {
			o.Action = string(plan.Configured)
			o.Changes = append(o.Changes, Change(change))
		}
	}
}

func (o *ObjectDiff) describe(step plan.Step, preview syncer.Preview) {
	before, after := step.Live, step.Result
	switch step.Action {
	case plan.Unchanged:
		return
	case plan.Created:
		before, after = nil, step.Desired
	}
	for _, change := range diff.Compare(before, after) {
		o.Changes = append(o.Changes, Change(change))
	}
	restarts, consequences := effectsOf(preview.Plan, step)
	if len(o.Changes) == 0 && len(consequences) == 0 {
		return // at most our own bookkeeping would be written
	}
	o.Action, o.HeldBack, o.Unchecked = string(step.Action), slices.Contains(preview.Decision.HeldBack, step.ID), step.Unchecked
	o.Restarts, o.Consequences = restarts, consequences
}

func (o ObjectDiff) changes() bool {
	return !o.staysAsItIs() && !o.HeldBack
}

func (o ObjectDiff) staysAsItIs() bool {
	return o.Action == string(plan.Unchanged) || o.Action == absent || o.Action == unknown
}

const absent, unknown = "absent", "unknown"

// Changed reports whether any object would be written or deleted.
func (d Diff) Changed() bool { return slices.ContainsFunc(d.Objects, ObjectDiff.changes) }
