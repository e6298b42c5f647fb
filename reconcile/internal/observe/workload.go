package observe

import (
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/render"
)

// Workload is how far the rollout of a Deployment has come.
type Workload struct {
	// Edited is whether the spec ever changed; Observed, whether the counts are about the latest.
	Edited, Observed                        bool
	Paused                                  bool // by kubectl rollout pause
	Wanted, Pods, Updated, Ready, Available int32
	// Revision is that of the pods of the latest spec, if the controller has said.
	Revision string
	// RolledOut is set once those pods have all been available, whatever has become of them since.
	RolledOut    bool
	MountsClaim  bool
	UsesDatabase bool
	// Applied is when our apply last changed the object.
	Applied time.Time
	// AvailableSince is zero unless enough pods are available.
	AvailableSince time.Time
	// From its conditions: it could not create its ReplicaSet, or a pod, or missed its deadline.
	ReplicaSetRefused, PodRefused, TimedOut *Failure
}

// OverQuota reports that a quota has no room for another pod. Only the message tells that from other refusals.
func (w *Workload) OverQuota() bool {
	return w.PodRefused != nil && strings.Contains(w.PodRefused.Message, "exceeded quota")
}

// Failure is an error that Kubernetes reported.
type Failure struct {
	Message string
	Time    time.Time
}

func newWorkload(cluster string, deployment *appsv1.Deployment, applied *metav1.Time) *Workload {
	status := deployment.Status
	w := &Workload{
		Edited:       deployment.Generation > 1,
		Observed:     status.ObservedGeneration >= deployment.Generation,
		Paused:       deployment.Spec.Paused,
		MountsClaim:  MountsClaim(deployment.Spec.Template.Spec, cluster),
		UsesDatabase: render.UsesDatabase(deployment.Spec.Template.Spec),
		Wanted:       *deployment.Spec.Replicas,
		Pods:         status.Replicas,
		Updated:      status.UpdatedReplicas,
		Ready:        status.ReadyReplicas,
		Available:    status.AvailableReplicas,
	}
	if applied != nil {
		w.Applied = applied.Time
	}
	for _, condition := range status.Conditions {
		w.note(condition)
	}
	return w
}

func (w *Workload) note(condition appsv1.DeploymentCondition) {
	failure := &Failure{Message: condition.Message, Time: condition.LastUpdateTime.Time}
	switch condition.Type {
	case appsv1.DeploymentAvailable:
		if condition.Status == corev1.ConditionTrue {
			w.AvailableSince = condition.LastTransitionTime.Time
		}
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
		case "NewReplicaSetAvailable":
			w.RolledOut = true
		case "ProgressDeadlineExceeded":
			w.TimedOut = failure
		case "ReplicaSetCreateError":
			w.ReplicaSetRefused = failure
		}
	}
}
