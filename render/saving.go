package render

import (
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/crds"
)

// SecondsToSave returns the shortest grace period in which a stopping server is sure to save this
// many streams: 15 s, and 20 ms a stream, or more under a low CPU limit. A limit of zero is none.
func SecondsToSave(streams int64, cpuLimit *resource.Quantity) int64 {
	milliseconds := 20.0
	if !cpuLimit.IsZero() {
		milliseconds = max(milliseconds, 10/cpuLimit.AsApproximateFloat64())
	}
	const day = 24 * 60 * 60
	return int64(min(15+math.Ceil(milliseconds*float64(streams)/1000), day))
}

func secondsToSave(spec crds.Spec) int64 {
	return SecondsToSave(spec.MaxStreams, spec.Resources.Limits.Cpu())
}

// graceSeconds returns the grace period for servers that need this long to save, or 0 to leave Kubernetes' default.
func graceSeconds(spec crds.Spec, toSave int64) int64 {
	const margin = 10
	if spec.Durable() { // it has nothing left to save
		return 0
	}
	if spec.Sharding != nil || spec.KeepData && spec.Storage != nil && toSave > corev1.DefaultTerminationGracePeriodSeconds {
		return toSave + margin
	}
	return 0
}

// RaisedGraceAnnotation marks a workload whose servers get a longer grace period because of what
// podTemplate or patches set, such as a CPU limit. Its value is the period without that, where 0 is
// Kubernetes' default.
const RaisedGraceAnnotation = "sketchlog.io/grace-raised-from"

var gracePath = []string{"spec", "template", "spec", "terminationGracePeriodSeconds"}

// raiseGrace gives the patched servers the time that they need, and returns their grace period.
func raiseGrace(spec crds.Spec, workload rendered, servers Servers) int64 {
	needed := graceSeconds(spec, servers.SaveSeconds)
	if spec.Storage == nil || needed <= servers.GraceSeconds || hasOwnGrace(spec, workload) {
		return servers.GraceSeconds
	}
	// Both paths cross only mappings.
	_ = unstructured.SetNestedField(workload.object.Object, needed, gracePath...)
	_ = unstructured.SetNestedField(workload.object.Object, fmt.Sprint(graceSeconds(spec, secondsToSave(spec))), "metadata", "annotations", RaisedGraceAnnotation)
	return needed
}

// hasOwnGrace reports whether the user has chosen the grace period.
func hasOwnGrace(spec crds.Spec, workload rendered) bool {
	return valueAt(spec.PodTemplate, gracePath[2:]) != nil || valueAt(workload.object.Object, gracePath) != valueAt(workload.unpatched.Object, gracePath)
}

// preloads reports whether the servers load their saved streams before they take traffic.
func preloads(spec crds.Spec) bool { return spec.KeepData && spec.Mesh != nil && spec.HasVolume() }
