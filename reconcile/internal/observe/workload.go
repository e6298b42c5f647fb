package observe

import (
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Workload is how far the rollout of a Deployment or StatefulSet has come.
type Workload struct {
	// Edited is whether the spec ever changed; Observed, whether the counts are about the latest.
	Edited, Observed                        bool
	Paused                                  bool // by kubectl rollout pause
	Wanted, Pods, Updated, Ready, Available int32
	// Revision is that of the pods of the latest spec, if the controller has said.
	Revision string
	// ClaimSize is that of the claim template in bytes, or 0 if there is none.
	ClaimSize int64
	// Applied is when our apply last changed the object.
	Applied time.Time
	// From a Deployment's conditions: it could not create its ReplicaSet, or a pod, or missed its deadline.
	ReplicaSetRefused, PodRefused, TimedOut *Failure
}

// Failure is an error that Kubernetes reported.
type Failure struct {
	Message string
	Time    time.Time
}

func newWorkload(object metav1.Object) *Workload {
	w := &Workload{Edited: object.GetGeneration() > 1}
	switch object := object.(type) {
	case *appsv1.Deployment:
		status := object.Status
		w.Observed, w.Wanted = status.ObservedGeneration >= object.Generation, *object.Spec.Replicas
		w.Pods, w.Updated, w.Ready, w.Available = status.Replicas, status.UpdatedReplicas, status.ReadyReplicas, status.AvailableReplicas
		w.Paused = object.Spec.Paused
		for _, condition := range status.Conditions {
			w.note(condition)
		}
	case *appsv1.StatefulSet:
		status := object.Status
		w.Observed, w.Wanted = status.ObservedGeneration >= object.Generation, *object.Spec.Replicas
		w.Pods, w.Updated, w.Ready, w.Available = status.Replicas, status.UpdatedReplicas, status.ReadyReplicas, status.AvailableReplicas
		w.Revision = status.UpdateRevision
		for _, claim := range object.Spec.VolumeClaimTemplates {
			w.ClaimSize = claim.Spec.Resources.Requests.Storage().Value()
		}
	default:
		return nil
	}
	return w
}

func (w *Workload) note(condition appsv1.DeploymentCondition) {
	failure := &Failure{Message: condition.Message, Time: condition.LastUpdateTime.Time}
	switch condition.Type {
	case appsv1.DeploymentReplicaFailure:
		if condition.Status == corev1.ConditionTrue {
			w.PodRefused = failure
		}
	case appsv1.DeploymentProgressing:
		// The message is the only place where a Deployment names its newest ReplicaSet.
		if quoted := strings.Split(condition.Message, `"`); len(quoted) == 3 && !strings.HasPrefix(quoted[0], "Deployment") {
			w.Revision = quoted[1]
		}
		switch condition.Reason {
		case "ProgressDeadlineExceeded":
			w.TimedOut = failure
		case "ReplicaSetCreateError":
			w.ReplicaSetRefused = failure
		}
	}
}
