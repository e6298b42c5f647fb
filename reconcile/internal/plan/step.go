package plan

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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
	Deleted    Action = "deleted"
)

// Step is the plan for one child, or for the claim.
type Step struct {
	observe.Child // as it was found
	Action        Action
	// Desired is nil for a child that the target does not have.
	Desired *unstructured.Unstructured

	// A dry run fills in the rest. Result is what the object would become.
	Result *unstructured.Unstructured
	// TakenOver is Live with the fields of others that must go recorded as ours, or nil if there are none.
	TakenOver *unstructured.Unstructured
	// Failure is why the write would fail, and Unchecked why the API server could not try it.
	// With either, Result was worked out locally.
	Failure   error
	Unchecked string
}

// IsClaim reports whether the step is that of the claim.
func (s Step) IsClaim() bool { return s.ID.Kind == kube.Claim }

// Wanted reports whether the target has this child.
func (s Step) Wanted() bool { return s.Desired != nil }

// Changes reports whether the step does anything.
func (s Step) Changes() bool { return s.Action != Unchanged }

// Writes reports whether the step creates or updates a child that the target has.
func (s Step) Writes() bool { return s.Wanted() && s.Changes() }

// Prunes reports whether the step deletes a child that the target no longer has.
func (s Step) Prunes() bool { return !s.Wanted() && s.Changes() }

// UndoesEdit reports that the rendered object is unchanged, but someone has edited the live one.
func (s Step) UndoesEdit() bool { return s.Action == Configured && s.HasHashOf(s.Desired) }

// AwaitsDeletion reports whether the step must wait until a terminating object of its name is gone.
func (s Step) AwaitsDeletion() bool { return s.Action == Created && s.Current != nil }
