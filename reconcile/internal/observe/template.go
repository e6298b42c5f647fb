package observe

import (
	corev1 "k8s.io/api/core/v1"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render"
)

// TokenVolume is the volume in which a pod has its token.
const TokenVolume = "sketchlog-token"

// KeepsStreamsInMemory reports whether a server's pod is one of the Python operator's, or an earlier release's.
// One of ours is known by its label, even if someone has edited its command.
func KeepsStreamsInMemory(server corev1.PodTemplateSpec) bool {
	return server.Labels[workloadLabel] != string(render.RoleServers) && !render.RunsLauncher(server.Spec)
}

// Image returns that of the server's or the store's container.
func Image(pod corev1.PodSpec) string {
	for _, container := range pod.Containers {
		if isMain(container.Name) {
			return container.Image
		}
	}
	return ""
}

// Token returns where a pod takes its token from. It is zero for a pod that has none.
func Token(pod corev1.PodSpec) crds.SecretRef {
	for _, volume := range pod.Volumes {
		if volume.Name == TokenVolume && volume.Secret != nil && len(volume.Secret.Items) > 0 {
			return crds.SecretRef{Name: volume.Secret.SecretName, Key: volume.Secret.Items[0].Key}
		}
	}
	return crds.SecretRef{}
}

// BackupURL returns where a store's pod keeps its copy, or "".
func BackupURL(pod corev1.PodSpec) string {
	for _, container := range pod.InitContainers {
		for _, variable := range container.Env {
			if variable.Name == "SKETCHLOG_BACKUP_URL" {
				return variable.Value
			}
		}
	}
	return ""
}

func isMain(container string) bool {
	return container == render.ServerContainer || container == render.StoreContainer
}
