package render

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render/internal/podpatch"
)

// Changing this restarts the servers of every cluster that does not name an image.
const defaultBackupImage = "docker.io/litestream/litestream:0.5.18"

var defaultBackupResources = crds.Resources{
	Requests: corev1.ResourceList{"cpu": resource.MustParse("20m"), "memory": resource.MustParse("96Mi")},
	Limits:   corev1.ResourceList{"memory": resource.MustParse("512Mi")},
}

// backup is how the servers' files are copied to a bucket.
type backup struct {
	// URL has this cluster's copies, and RestoreURL those that spec.restoreFrom names.
	URL, RestoreURL  string
	RetentionSeconds int64
	Image            string
	PullPolicy       corev1.PullPolicy
	Resources        amounts
}

func newBackup(v *values) *backup {
	spec := v.Spec.Backup
	// A stored format: copies are found again by these names.
	folder := func(namespace, cluster string) string {
		return strings.TrimSuffix(spec.URL, "/") + "/" + cmp.Or(namespace, v.Namespace) + "/" + cmp.Or(cluster, v.Cluster)
	}
	retention, _ := time.ParseDuration(spec.Retention) // the schema has checked it
	b := &backup{URL: folder("", ""), RetentionSeconds: int64(retention.Seconds()), Image: cmp.Or(spec.Image, defaultBackupImage)}
	b.PullPolicy, b.Resources = podpatch.PullPolicy(b.Image), amountsOr(spec.Resources, defaultBackupResources)
	if from := v.Spec.RestoreFrom; from != nil {
		b.RestoreURL = folder(from.Namespace, from.Cluster)
	}
	return b
}

// backupOf returns where a server's pod copies its file to, or "".
func backupOf(pod corev1.PodSpec) string {
	i := slices.IndexFunc(pod.InitContainers, func(c corev1.Container) bool { return c.Name == "backup" })
	if i < 0 {
		return ""
	}
	return cmp.Or(variable(pod.InitContainers[i], "SKETCHLOG_BACKUP_URL"), &corev1.EnvVar{}).Value
}

func backupWarnings(spec crds.Spec, workload rendered) (found []string) {
	if spec.Backup == nil {
		return nil
	}
	if spec.Backup.SecretName == "" && specOf(workload.object).Template.Spec.ServiceAccountName == "default" {
		found = append(found, "spec.backup: it has no secretName, and the pods have no service account of their own, so they may have no credentials for the bucket")
	}
	if spec.RestoreFrom != nil {
		found = append(found, "spec.restoreFrom: take it out once the cluster is Ready, which restarts no pod; "+
			"otherwise a cluster that is made anew from this spec could be filled from there, and not from its own newer copy")
	}
	return found
}
