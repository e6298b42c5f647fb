package render

import (
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"sketchlog.io/operator/crds"
)

// storageFault says how a patch comes between the servers and their storage, or returns "".
func storageFault(spec crds.Spec, workload rendered) string {
	if spec.Storage == nil || len(spec.PodTemplate)+len(spec.Patches) == 0 {
		return ""
	}
	pod := specOf(workload.object).Template.Spec
	server := serverOf(pod)

	for _, variable := range server.Env {
		ours := variable.Value == volumeURI
		if spec.Storage.Database != nil {
			from := variable.ValueFrom
			ours = from != nil && from.SecretKeyRef != nil && spec.Storage.Database.URISecretRef == crds.SecretRef{Name: from.SecretKeyRef.Name, Key: from.SecretKeyRef.Key}
		}
		if variable.Name == "SKETCHLOG_DB_URI" && !ours || variable.Name == "SKETCHLOG_OMNIKV_DATA_DIR" {
			return fmt.Sprintf("it sets %s, so streams are not saved where spec.storage says", variable.Name)
		}
	}
	if !spec.HasVolume() {
		return ""
	}
	if slices.ContainsFunc(pod.Volumes, func(volume corev1.Volume) bool { return volume.Name == "data" }) {
		return "the volume named data is ignored, because the claim of spec.storage.volume has that name; rename it"
	}
	if mount := mountThatHidesClaim(server); mount != nil {
		return fmt.Sprintf("the mount at %s keeps the server from the streams on its claim", mount.MountPath)
	}
	return launcherFault(spec, workload)
}

// mountThatHidesClaim returns a mount that moves the database from its usual place on the claim, or nil.
func mountThatHidesClaim(server corev1.Container) *corev1.VolumeMount {
	for _, mount := range server.VolumeMounts {
		at := path.Clean(mount.MountPath)
		if at == "/data" && (mount.Name != "data" || mount.ReadOnly || mount.SubPath+mount.SubPathExpr != "") || strings.HasPrefix(at, "/data/sketchlog.db") {
			return &mount
		}
	}
	return nil
}
