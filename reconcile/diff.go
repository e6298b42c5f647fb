package reconcile

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"sketchlog.io/operator/crds"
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
	// Reason is set if the operator would hold the change back to protect streams, or an API is missing.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Refused is set if the spec cannot be applied. Nothing would change.
	Refused  bool     `json:"refused,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Deleted is set by [Operator.DiffPruned]. Objects then starts with the cluster itself, and Phase is empty.
	Deleted bool `json:"deleted,omitempty"`
}

// ObjectDiff is what would happen to one child.
type ObjectDiff struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Action is created, configured, replaced, deleted or unchanged; absent, for a child that
	// cannot be made; or unknown, for an optional child that we may not read.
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
	p, findings := preview.Plan, preview.Decision.Findings
	d := Diff{
		Namespace: cluster.Namespace, Name: cluster.Name, Objects: []ObjectDiff{},
		Phase: crds.PhaseReady, Refused: findings.Blocked.Phase == crds.PhaseError, Warnings: findings.Warnings,
	}
	writes, missingAPI := false, false
	steps := p.Where(plan.Step.Wanted)
	if !d.Refused {
		steps = append(steps, p.Where(func(step plan.Step) bool {
			return step.Prunes() || !step.Wanted() && kube.IsMissingRight(step.Unavailable) && p.Observed.InInventory(step.ID.Kind)
		})...)
	}
	for _, step := range steps {
		object := ObjectDiff{Kind: step.ID.Kind, Name: step.ID.Name, Action: string(plan.Unchanged)}
		switch {
		case kube.IsMissingAPI(step.Unavailable):
			object.Action, missingAPI = absent, true
		case step.Unavailable != nil:
			object.Action, object.Unchecked = unknown, "no right to read it"
		case !d.Refused:
			object.describe(step, preview)
		case step.Current == nil:
			object.Action = absent
		}
		d.Objects = append(d.Objects, object)
		writes = writes || object.changes() && step.Writes()
	}
	if !d.Refused {
		d.Objects = append(d.Objects, claimDiffs(preview.Decision.Claims)...)
	}

	pending := func(why health.State) {
		d.Phase, d.Reason, d.Message = crds.PhasePending, why.Reason, health.OneLine(why.Message)
	}
	switch {
	case d.Refused:
		d.Phase, d.Message = crds.PhaseError, health.OneLine(findings.Blocked.Message)
	case findings.Held.Phase != "" && !p.Target.Spec.Paused:
		pending(findings.Held)
	case preview.Current.Phase == crds.PhaseError && !writes:
		d.Phase, d.Message = crds.PhaseError, health.OneLine(preview.Current.Message)
	case slices.ContainsFunc(d.Objects, func(object ObjectDiff) bool { return object.HeldBack }):
		d.Phase = crds.PhasePending
	case findings.Unsafe.Phase != "" && !slices.ContainsFunc(d.Objects, func(object ObjectDiff) bool { return object.Restarts > 0 }):
		pending(findings.Unsafe)
	case missingAPI:
		pending(findings.Missing)
	}
	return d, nil
}

// claimDiffs has one entry for each claim, whose changes come one after the other.
func claimDiffs(changes []plan.ClaimChange) (diffs []ObjectDiff) {
	for _, change := range changes {
		if len(diffs) == 0 || diffs[len(diffs)-1].Name != change.Claim.Name {
			diffs = append(diffs, ObjectDiff{Kind: kube.Claim, Name: change.Claim.Name, Action: string(plan.Configured)})
		}
		object := &diffs[len(diffs)-1]
		object.Changes = append(object.Changes, fieldsOf(change)...)
	}
	return diffs
}

func fieldsOf(change plan.ClaimChange) (changes []Change) {
	claim := change.Claim
	if change.Size != nil {
		return []Change{{"spec.resources.requests.storage", resource.NewQuantity(claim.Requested, resource.BinarySI).String(), change.Size.String()}}
	}
	before, after := &unstructured.Unstructured{}, &unstructured.Unstructured{}
	before.SetLabels(observe.ParseLabels(claim.CommonLabels))
	after.SetLabels(change.Labels)
	before.SetAnnotations(labels.Merge(claim.CommonAnnotations, nil))
	after.SetAnnotations(labels.Merge(change.Annotations, nil))
	if claim.CommonLabels == change.CommonLabels && (claim.LabelsEdited || !claim.Labelled) { // someone has edited them, or the claim was made by hand
		before.SetLabels(map[string]string{})
	}
	if change.ShardsLabel != claim.ShardsLabel {
		for object, value := range map[*unstructured.Unstructured]string{before: claim.ShardsLabel, after: change.ShardsLabel} {
			if value != "" {
				object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{render.ShardsKey: value}))
			}
		}
	}
	for _, change := range diff.Compare(before, after) {
		if change.Path != "metadata.labels" && change.Path != "metadata.annotations" { // an empty mapping
			changes = append(changes, Change(change))
		}
	}
	return changes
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
