package render

import (
	"fmt"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/crds"
)

var defaults = sync.OnceValue(func() crds.Spec {
	cluster, err := (&crds.SketchLogCluster{ObjectMeta: metav1.ObjectMeta{Name: "defaults"}}).Complete()
	if err != nil {
		panic(err) // an empty spec is valid
	}
	return cluster.Spec
})

func warnings(spec crds.Spec) []string {
	var found []string
	if *spec.Replicas > 1 && spec.Mesh == nil {
		found = append(found, fmt.Sprintf(
			"spec.replicas: without spec.mesh each of the %d replicas holds a part of the data, so answers depend on the pod that is asked",
			*spec.Replicas))
	}
	if limit, need := spec.Resources.Limits.Memory(), streamsMiB(spec.MaxStreams); !limit.IsZero() && need > limit.Value()>>20 {
		found = append(found, fmt.Sprintf(
			"spec.maxStreams: %d streams can take %dMi, more than the memory limit of %s", spec.MaxStreams, need, limit))
	}
	ignored := func(field string, changed bool) {
		if changed {
			found = append(found, "spec."+field+": has no effect, because SketchLog server 1.2.5 does not read it")
		}
	}
	ignored("retentionDays", spec.RetentionDays != defaults().RetentionDays)
	ignored("sketchType", spec.SketchType != defaults().SketchType)
	ignored("alpha", spec.Alpha != defaults().Alpha)
	return found
}
