package render

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sketchlog.io/operator/crds"
)

// maxMeshStreams is the most with which a mesh was seen to converge.
const maxMeshStreams = 1000

var defaults = sync.OnceValue(func() crds.Spec {
	cluster, err := (&crds.SketchLogCluster{ObjectMeta: metav1.ObjectMeta{Name: "defaults"}}).Complete()
	if err != nil {
		panic(err) // an empty spec is valid
	}
	return cluster.Spec
})

func warnings(spec crds.Spec, servers Servers, all []rendered) []string {
	var found []string
	warn := func(format string, args ...any) { found = append(found, fmt.Sprintf(format, args...)) }
	if spec.Image == defaults().Image {
		warn("spec.image: SketchLog's makers do not publish the default, %s; use ghcr.io/sbalavignesh123/sketchlog:<version>", spec.Image)
	}
	replicas := int64(*spec.Replicas)
	if replicas > 1 && spec.Mesh == nil && spec.Sharding == nil {
		warn("spec.replicas: without spec.mesh or spec.sharding each of the %d replicas holds a part of the data, "+
			"so answers depend on the pod that is asked; use spec.sharding", replicas)
	}
	if spec.Mesh != nil && spec.MaxStreams > maxMeshStreams {
		warn("spec.maxStreams: a mesh of more than %d streams takes minutes to agree, or never does; use spec.sharding", maxMeshStreams)
	}
	limit, need, copies := spec.Resources.Limits.Memory(), streamsMiB(spec.MaxStreams), ""
	if spec.Mesh != nil && replicas > 1 {
		need, copies = min(need, math.MaxInt64/replicas)*replicas, fmt.Sprintf(" with a copy from each of %d replicas", replicas)
	}
	if !limit.IsZero() && need > limit.Value()>>20 {
		warn("spec.maxStreams: %d streams can take %dMi%s, more than the memory limit of %s", spec.MaxStreams, need, copies, limit)
	}
	if spec.KeepData && spec.Storage == nil {
		warn("spec.keepData: without spec.storage, streams are still lost when a pod crashes or is evicted")
	}
	if spec.KeepData && spec.Storage != nil && !spec.Durable() {
		warn("spec.keepData: without spec.storage.durable, a crash loses up to a minute of events, a clean stop can lose a few, " +
			"and events are accepted even while they cannot be saved")
	}
	if !spec.KeepData && spec.Mesh != nil && spec.HasVolume() && replicas > 1 {
		warn("spec.mesh: after a restart, a pod's saved streams are missing from other pods' query results until that pod gets a request for them; set spec.keepData")
	}
	if spec.Storage != nil && servers.GraceSeconds < servers.SaveSeconds {
		cure := "set spec.keepData"
		if hasOwnGrace(spec, serversWorkload(all)) {
			cure = "raise terminationGracePeriodSeconds in spec.podTemplate"
		}
		warn("spec.storage: saving %d streams can take %d s, and a pod that stops is killed after %d s, which loses events; %s",
			servers.MaxStreams, servers.SaveSeconds, servers.GraceSeconds, cure)
	}
	ignored := func(field string, changed bool) {
		if changed {
			warn("spec.%s: has no effect, because SketchLog server 1.2.5 does not read it", field)
		}
	}
	ignored("retentionDays", spec.RetentionDays != defaults().RetentionDays)
	ignored("sketchType", spec.SketchType != defaults().SketchType)
	ignored("alpha", spec.Alpha != defaults().Alpha)
	return slices.Concat(found, backupWarnings(spec, serversWorkload(all)), accessWarnings(spec, all), portWarnings(all),
		budgetWarnings(spec, all), reservedWarnings(spec), releaseLabelWarnings(spec, serversWorkload(all)))
}

// accessWarnings is about who can reach the servers: anyone, or not those who should.
func accessWarnings(spec crds.Spec, all []rendered) (found []string) {
	exposed := false
	for _, child := range all {
		var field, what string
		if child.Role == RolePublisher {
			field, what = child.field, child.Kind
		}
		// A patch may have set the type, so look at the object.
		if kind, _, _ := unstructured.NestedString(child.object.Object, "spec", "type"); kind == "LoadBalancer" || kind == "NodePort" {
			field, what = "spec.serviceType", kind
		}
		if exposed = exposed || field != ""; field != "" && spec.Auth == nil {
			found = append(found, fmt.Sprintf("%s: without spec.auth, anyone who can reach the %s can read, write and delete every stream", field, what))
		}
	}
	if spec.NetworkPolicy != nil && len(spec.NetworkPolicy.From) == 0 && (exposed || spec.Monitoring != nil) {
		found = append(found, "spec.networkPolicy: it lets in only this namespace; list an ingress controller, a Prometheus or clients that are elsewhere in from")
	}
	if spec.HTTPRoute != nil && len(spec.HTTPRoute.ParentRefs) == 0 {
		found = append(found, "spec.httpRoute: with no parentRefs, no Gateway serves the route")
	}
	return found
}

func budgetWarnings(spec crds.Spec, all []rendered) []string {
	i, replicas := slices.IndexFunc(all, func(child rendered) bool { return child.Role == RoleBudget }), int(*spec.Replicas)
	if i < 0 || replicas == 0 {
		return nil
	}
	var budget crds.DisruptionBudget
	patched, _ := all[i].object.Object["spec"].(map[string]any)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(patched, &budget) // the schema has checked the types
	// Kubernetes rounds a percentage up. The error is for a field that is not set.
	most, mostErr := intstr.GetScaledValueFromIntOrPercent(budget.MaxUnavailable, replicas, true)
	least, leastErr := intstr.GetScaledValueFromIntOrPercent(budget.MinAvailable, replicas, true)
	if mostErr == nil && most == 0 || leastErr == nil && least >= replicas {
		return []string{"spec.disruptionBudget: it allows no eviction of a ready server, so it blocks the drain of every node that has one"}
	}
	return nil
}

func reservedWarnings(spec crds.Spec) (found []string) {
	check := func(field string, metadata map[string]string) {
		for _, key := range slices.Sorted(maps.Keys(metadata)) {
			if reserved(key) {
				found = append(found, fmt.Sprintf("spec.%s: %s is left out, because the operator relies on its own value", field, key))
			}
		}
	}
	check("commonLabels", spec.CommonLabels)
	check("commonAnnotations", spec.CommonAnnotations)
	return found
}

// releaseLabels are those to which common tools give a new value with each release.
var releaseLabels = []string{"app.kubernetes.io/version", "chart", "helm.sh/chart", "skaffold.dev/run-id", "tags.datadoghq.com/version", "version"}

func releaseLabelWarnings(spec crds.Spec, servers rendered) (found []string) {
	for _, key := range releaseLabels {
		field, value := "spec.commonLabels", spec.CommonLabels[key]
		if own, isSet := valueAt(servers.object.Object, []string{"spec", "template", "metadata", "labels", key}).(string); isSet {
			field, value = "spec.podTemplate", own
		}
		// A label with the image's tag changes only when the pods restart anyway.
		if value != "" && !strings.HasSuffix(spec.Image, ":"+value) {
			found = append(found, fmt.Sprintf("%s: the label %s usually changes with each release, and each change of a pod's label restarts the servers; "+
				"put it in spec.commonAnnotations instead", field, key))
		}
	}
	return found
}
