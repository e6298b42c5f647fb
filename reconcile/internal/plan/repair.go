package plan

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"sketchlog.io/operator/reconcile/internal/fields"
)

// An apply cannot remove what another manager holds. So to be rid of such a field we first claim
// it, by recording it as ours, and then apply without it.

func (s *Step) base() *unstructured.Unstructured {
	if s.claimed != nil {
		return s.claimed
	}
	return s.Live
}

// claimKnown claims what must go although the server would accept it: the Python operator's
// fields, and our own container under another name.
func (s *Step) claimKnown() (err error) {
	s.claimed = nil
	if s.Action != Configured {
		return nil
	}
	if s.Child.HasPython {
		if s.claimed, err = fields.ClaimPython(s.Live); err != nil {
			return err
		}
	}
	name := s.renamedContainer()
	if name == "" {
		return nil
	}
	parts, err := s.foreignParts()
	if err != nil {
		return err
	}
	path := fmt.Sprintf(".spec.template.spec.containers[name=%q]", name)
	s.claimed, err = fields.Claim(s.base(), slices.DeleteFunc(parts, func(part fields.Part) bool { return part.Path.String() != path }))
	return err
}

// renamedContainer returns the container that serves our port if ours is gone. Left in place, the
// two would fight for that port.
func (s *Step) renamedContainer() string {
	if !s.ID.Kind.IsWorkload() {
		return ""
	}
	ours, renamed := Pod(s.Desired).Spec.Containers[0], ""
	for _, container := range Pod(s.Live).Spec.Containers {
		if container.Name == ours.Name {
			return ""
		}
		if len(ours.Ports) > 0 && slices.Contains(container.Ports, ours.Ports[0]) {
			renamed = container.Name
		}
	}
	return renamed
}

func (s *Step) foreignParts() ([]fields.Part, error) {
	merged, err := fields.Merge(s.base(), s.Desired)
	if err != nil {
		return nil, err
	}
	return fields.Foreign(merged)
}

// claimOffenders finds what others added that makes our apply invalid, with the server as the
// judge: it drops all that they added, then puts back each part that does no harm. If dropping
// everything does not help, the fault is the spec's and the refusal stands.
func (p *Plan) claimOffenders(ctx context.Context, step *Step, refusal error) error {
	dropped, err := step.foreignParts()
	if err != nil || len(dropped) == 0 {
		return refusal
	}
	base := step.base()
	passes := func(without []fields.Part) (bool, error) {
		claimed, err := fields.Claim(base, without)
		if err != nil {
			return false, err
		}
		answer, err := p.tryClaimed(ctx, step, claimed)
		if apierrors.IsInvalid(err) {
			return false, nil
		}
		if err == nil {
			step.claimed, step.Answer = claimed, answer
		}
		return err == nil, err
	}

	if ok, err := passes(dropped); err != nil {
		return err
	} else if !ok {
		return refusal
	}
	// Go round again after any success: a sidecar can come back only after its volume has.
	for progress := true; progress && len(dropped) > 1; {
		progress = false
		for i := range slices.Backward(dropped) {
			fewer := slices.Delete(slices.Clone(dropped), i, i+1)
			ok, err := passes(fewer)
			if err != nil {
				return err
			}
			if ok {
				dropped, progress = fewer, true
			}
		}
	}
	return nil
}

// Pod returns the pod template of a workload.
func Pod(workload *unstructured.Unstructured) corev1.PodTemplateSpec {
	return specOf(workload).Template
}

// workloadSpec is what a Deployment's and a StatefulSet's spec have that matters here.
type workloadSpec struct {
	Template corev1.PodTemplateSpec         `json:"template"`
	Claims   []corev1.PersistentVolumeClaim `json:"volumeClaimTemplates"`
}

func specOf(workload *unstructured.Unstructured) (spec workloadSpec) {
	object, _ := workload.Object["spec"].(map[string]any)
	// Both the server and render have checked these types already.
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object, &spec)
	return spec
}
