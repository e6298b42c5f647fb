package observe

import (
	"cmp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render"
)

// TokenVolume is the volume in which a pod has its token.
const TokenVolume = "sketchlog-token"

// Workload is how far the rollout of a Deployment has come.
type Workload struct {
	Setup // of its pod template
	// Edited is whether the spec ever changed; Observed, whether the counts are about the latest.
	Edited, Observed                        bool
	Paused                                  bool // by kubectl rollout pause
	Wanted, Pods, Updated, Ready, Available int32
	// Revision is the ReplicaSet of the latest spec, if the controller has said.
	Revision string
	// RolledOut is set once its pods have all been available, whatever has become of them since.
	RolledOut bool
	// Applied is when our apply last changed the object.
	Applied time.Time
	// AvailableSince is zero unless enough pods are available.
	AvailableSince time.Time
	// The conditions that say that it could not create its ReplicaSet, or a pod, or missed its deadline.
	ReplicaSetRefused, PodRefused, TimedOut *appsv1.DeploymentCondition
}

// IsComplete reports whether every replica of the latest spec is available, and no other is left.
func (w Workload) IsComplete() bool {
	return w.Pods == w.Wanted && (w.Wanted == 0 || w.hasOnlyNewPods() && w.Available == w.Wanted)
}

func (w Workload) hasOnlyNewPods() bool { return w.Observed && w.Updated == w.Pods }

func newWorkload(cluster string, deployment *appsv1.Deployment, applied time.Time) Workload {
	status := deployment.Status
	w := Workload{
		Setup:     SetupOf(cluster, deployment.Spec.Template),
		Edited:    deployment.Generation > 1,
		Observed:  status.ObservedGeneration >= deployment.Generation,
		Paused:    deployment.Spec.Paused,
		Wanted:    *deployment.Spec.Replicas,
		Pods:      status.Replicas,
		Updated:   status.UpdatedReplicas,
		Ready:     status.ReadyReplicas,
		Available: status.AvailableReplicas,
		Applied:   applied,
	}
	for _, condition := range status.Conditions {
		isTrue := condition.Status == corev1.ConditionTrue
		switch {
		case condition.Type == appsv1.DeploymentAvailable && isTrue:
			w.AvailableSince = condition.LastTransitionTime.Time
		case condition.Type == appsv1.DeploymentReplicaFailure && isTrue:
			w.PodRefused = &condition
		case condition.Reason == "NewReplicaSetAvailable":
			w.RolledOut = true
		case condition.Reason == "ProgressDeadlineExceeded":
			w.TimedOut = &condition
		case condition.Reason == "ReplicaSetCreateError":
			w.ReplicaSetRefused = &condition
		}
		// This message is the only place where a Deployment names its newest ReplicaSet.
		quoted := strings.Split(condition.Message, `"`)
		if condition.Type == appsv1.DeploymentProgressing && len(quoted) == 3 && !strings.HasPrefix(quoted[0], "Deployment") {
			w.Revision = quoted[1]
		}
	}
	return w
}

// Setup is what a live pod runs with. No spec can say that: the pod may be from an earlier one,
// from another operator, or from a hand edit. For what a spec wants, ask the spec.
type Setup struct {
	Image     string
	Token     crds.SecretRef
	CopyURL   string
	Retention time.Duration // of that copy
	// RequiresToken and InMemory are about a server. The Python operator's have their streams in memory.
	RequiresToken, InMemory   bool
	MountsClaim, UsesDatabase bool
}

// SetupOf takes a pod, or the template of a Deployment, of the named cluster.
func SetupOf(cluster string, pod corev1.PodTemplateSpec) Setup {
	// One of our servers is known by its label, even if someone has edited its command.
	s := Setup{InMemory: pod.Labels[workloadLabel] != string(render.RoleServers) && !render.RunsLauncher(pod.Spec)}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if isMain(container.Name) {
			s.Image = container.Image
		}
		isServer := container.Name == render.ServerContainer || len(pod.Spec.Containers) == 1 && container.Name == pod.Spec.Containers[0].Name
		for _, variable := range container.Env {
			switch variable.Name {
			case "SKETCHLOG_TOKEN_FILE", "SKETCHLOG_AUTH_TOKEN": // ours, and the makers' own
				s.RequiresToken = s.RequiresToken || isServer && (variable.ValueFrom != nil || variable.Value != "")
			case "SKETCHLOG_DATABASE_FOLDER":
				s.UsesDatabase = true
			case "SKETCHLOG_BACKUP_URL":
				s.CopyURL = cmp.Or(s.CopyURL, variable.Value)
			case "SKETCHLOG_BACKUP_RETENTION_SECONDS":
				s.Retention, _ = time.ParseDuration(variable.Value + "s") // 0 after a hand edit that is no number
			}
		}
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ClaimName == render.ClaimName(cluster) {
			s.MountsClaim = true
		}
		if volume.Name == TokenVolume && volume.Secret != nil && len(volume.Secret.Items) > 0 {
			s.Token = crds.SecretRef{Name: volume.Secret.SecretName, Key: volume.Secret.Items[0].Key}
		}
	}
	return s
}

func isMain(container string) bool {
	return container == render.ServerContainer || container == render.StoreContainer
}
