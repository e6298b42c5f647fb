package render

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render/internal/podpatch"
)

// Changing this restarts the store of every cluster that does not name an image.
const defaultBackupImage = "docker.io/litestream/litestream:0.5.18"

// All four are set, as the store's are.
var defaultBackupResources = crds.Resources{
	Requests: corev1.ResourceList{"cpu": resource.MustParse("20m"), "memory": resource.MustParse("96Mi")},
	Limits:   corev1.ResourceList{"cpu": resource.MustParse("1"), "memory": resource.MustParse("512Mi")},
}

// backup is how the store's file is copied to a bucket.
type backup struct {
	// URL has this cluster's copy, and RestoreURL the one that spec.restoreFrom names.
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
	image := cmp.Or(spec.Image, defaultBackupImage)
	b := &backup{
		URL:              folder("", ""),
		RetentionSeconds: int64(spec.RetentionTime().Seconds()),
		Image:            image,
		PullPolicy:       podpatch.PullPolicy(image),
		Resources:        amountsOr(spec.Resources, defaultBackupResources),
	}
	from := v.Spec.RestoreFrom
	if from != nil {
		b.RestoreURL = folder(from.Namespace, from.Cluster)
	}
	return b
}
