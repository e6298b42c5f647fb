// Package plan works out what must be written to make a cluster's children match their rendering,
// has the server check it, and writes it. Previews use the first two steps, so they cannot
// disagree with the operator.
package plan

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"sketchlog.io/operator/reconcile/internal/fields"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
)

// Action is what happens to one object.
type Action string

// The actions.
const (
	Unchanged  Action = "unchanged"
	Created    Action = "created"
	Configured Action = "configured"
	Replaced   Action = "replaced" // deleted, and created again once it is gone
	Deleted    Action = "deleted"  // once the new workload's rollout is complete
)

// Step is the plan for one object.
type Step struct {
	ID     kube.ID
	Action Action
	// Desired is the rendered object with its owner and hash; nil for an object to delete.
	Desired *unstructured.Unstructured
	// Child is the object that has this name now, or nil.
	Child *observe.Child
	// Live is the whole of Child, fetched only where a write is due.
	Live *unstructured.Unstructured
	// Answer is what Live will become. Check sets it, or says in Unchecked why the server could not.
	Answer    *unstructured.Unstructured
	Unchecked string

	// claimed is Live with the fields that our apply must remove recorded as ours, if there are any.
	claimed *unstructured.Unstructured
	fetched bool
}

// Writes reports whether the step is for Apply to carry out.
func (s *Step) Writes() bool { return s.Action != Unchanged && s.Action != Deleted }

// AwaitsDeletion reports whether a wanted object cannot be made until its predecessor is gone.
func (s *Step) AwaitsDeletion() bool { return s.Desired != nil && s.Child != nil && s.Child.Deleting }

// Plan has a step for each name that a cluster's children can have.
type Plan struct {
	Steps []*Step

	client *kube.Client
	cache  *observe.Cache
}

// NameTakenError is a stranger's object in the place of a child.
type NameTakenError struct {
	ID  kube.ID
	Why string
}

func (e *NameTakenError) Error() string {
	return fmt.Sprintf("%s already exists and is not ours: %s", e.ID, e.Why)
}

// Look returns a plan that knows the cluster's children and does nothing to them. It asks the
// server about whatever the cache, which may be nil, does not know.
func Look(ctx context.Context, client *kube.Client, cache *observe.Cache, cluster observe.Key, distrustCache bool) (*Plan, error) {
	p := &Plan{client: client, cache: cache}
	for _, id := range observe.ChildIDs(cluster) {
		step, known := &Step{ID: id, Action: Unchanged}, false
		if !distrustCache {
			step.Child, known = cache.Child(id)
		}
		if !known {
			if err := p.fetch(ctx, step); err != nil {
				return nil, err
			}
		}
		p.Steps = append(p.Steps, step)
	}
	return p, nil
}

func (p *Plan) fetch(ctx context.Context, step *Step) (err error) {
	if step.Live, err = p.client.Find(ctx, step.ID); err != nil {
		return fmt.Errorf("%s: %w", step.ID, err)
	}
	step.fetched = true
	return p.learn(step, step.Live)
}

func (p *Plan) learn(step *Step, object *unstructured.Unstructured) (err error) {
	if step.Child, err = observe.NewChild(object); err != nil {
		return fmt.Errorf("%s: %w", step.ID, err)
	}
	p.cache.RememberChild(step.ID, step.Child)
	return nil
}

// Decide gives each step its action. It settles the ownership of every child, and writes nothing.
func (p *Plan) Decide(ctx context.Context, cluster *observe.Cluster, rendered []*unstructured.Unstructured) error {
	for _, object := range rendered {
		if err := stamp(object, cluster); err != nil {
			return err
		}
		p.Step(kube.ID{Kind: kube.Kind(object.GetKind()), Namespace: object.GetNamespace(), Name: object.GetName()}).Desired = object
	}
	// For a cluster with no children at all, create-only applies stand in for a second look.
	fresh := p.IsFresh()
	for _, step := range p.Steps {
		if step.Desired != nil && !step.fetched && !fresh && !step.inSync(cluster) && !step.isStranger() {
			if err := p.fetch(ctx, step); err != nil {
				return err
			}
		}
		if step.Desired != nil && step.isStranger() {
			return &NameTakenError{ID: step.ID, Why: step.Child.Stranger}
		}
		step.Action = step.decide(cluster)
	}
	return nil
}

func (s *Step) decide(cluster *observe.Cluster) Action {
	switch {
	case s.Child == nil && s.Desired != nil:
		return Created
	case s.Child == nil, s.Child.Deleting, s.isStranger():
		return Unchanged
	case s.Desired == nil:
		return Deleted
	case s.inSync(cluster):
		return Unchanged
	case s.ID.Kind == kube.StatefulSet && claimTemplatesDiffer(s.Live, s.Desired):
		return Replaced
	}
	return Configured
}

func (s *Step) isStranger() bool { return s.Child != nil && s.Child.Stranger != "" }

func (s *Step) inSync(cluster *observe.Cluster) bool {
	child := s.Child
	return child != nil && child.Stranger == "" && child.Owner == cluster.UID && !child.HasPython &&
		child.AppliedHash == s.Desired.GetAnnotations()[observe.HashAnnotation] &&
		fields.Holds(child.HeldFields.Value(), s.Desired.Object)
}

// stamp adds what render cannot know or should not print.
func stamp(object *unstructured.Unstructured, cluster *observe.Cluster) error {
	data, err := json.Marshal(object.Object)
	if err != nil {
		return err
	}
	sum := sha256.Sum256(data)
	if cluster.UID != "" {
		object.SetOwnerReferences([]metav1.OwnerReference{cluster.OwnerReference()})
	}
	return unstructured.SetNestedField(object.Object, hex.EncodeToString(sum[:8]), "metadata", "annotations", observe.HashAnnotation)
}

// Step returns the step for one of the cluster's names.
func (p *Plan) Step(id kube.ID) *Step {
	return p.Steps[slices.IndexFunc(p.Steps, func(step *Step) bool { return step.ID == id })]
}

// Workload returns the step for the Deployment or the StatefulSet.
func (p *Plan) Workload(kind kube.Kind) *Step {
	return p.Steps[slices.IndexFunc(p.Steps, func(step *Step) bool { return step.ID.Kind == kind })]
}

// Where returns the steps that satisfy a condition.
func (p *Plan) Where(condition func(*Step) bool) []*Step {
	return slices.DeleteFunc(slices.Clone(p.Steps), func(step *Step) bool { return !condition(step) })
}

// IsFresh reports whether none of the cluster's names is in use.
func (p *Plan) IsFresh() bool {
	return !slices.ContainsFunc(p.Steps, func(step *Step) bool { return step.Child != nil })
}
