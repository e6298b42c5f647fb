package plan

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// ClaimsWarningPrefix starts the warning of [Step.ClaimsWarning].
const ClaimsWarningPrefix = "spec.storage.volume: "

// claimTemplatesDiffer reports a change that a StatefulSet accepts only by being replaced.
func claimTemplatesDiffer(live, desired *unstructured.Unstructured) bool {
	return !slices.EqualFunc(specOf(live).Claims, specOf(desired).Claims, func(a, b corev1.PersistentVolumeClaim) bool {
		return a.Name == b.Name && equality.Semantic.DeepEqual(a.Spec.Resources, b.Spec.Resources) &&
			equality.Semantic.DeepEqual(a.Spec.StorageClassName, b.Spec.StorageClassName)
	})
}

// KeepsPods reports whether a replaced StatefulSet hands its pods to its successor. It cannot when
// a volume is added: the successor would try to add it to the running pods, and fail for ever.
func (s *Step) KeepsPods() bool {
	return len(specOf(s.Live).Claims) > 0 || len(specOf(s.Desired).Claims) == 0
}

// ClaimsWarning says what a replacement does not do, if there is anything.
func (s *Step) ClaimsWarning() string {
	if s.Action != Replaced {
		return ""
	}
	before, after := specOf(s.Live).Claims, specOf(s.Desired).Claims
	if len(before) == 0 || len(after) == 0 {
		return ""
	}
	return ClaimsWarningPrefix + fmt.Sprintf("existing claims keep their size and class; to grow one, run: "+
		`kubectl -n %s patch pvc %s-%s-0 -p '{"spec":{"resources":{"requests":{"storage":"%s"}}}}'`,
		s.ID.Namespace, after[0].Name, s.ID.Name, after[0].Spec.Resources.Requests.Storage())
}
