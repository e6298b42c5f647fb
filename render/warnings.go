package render

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sketchlog.io/operator/crds"
)

// accuracy is that of every stream's percentiles, whatever spec.alpha says.
const accuracy = 0.01

// manualsImage is the one in the Python operator's manual, with any tag.
var manualsImage = regexp.MustCompile(`^(docker\.io/)?sketchlog/sketchlog($|[:@])`)

var defaults = sync.OnceValue(func() crds.Spec {
	cluster, err := (&crds.SketchLogCluster{ObjectMeta: metav1.ObjectMeta{Name: "defaults"}}).Complete()
	if err != nil {
		panic(err) // an empty spec is valid
	}
	return cluster.Spec
})

func warnings(spec crds.Spec, all []rendered) []string {
	return slices.Concat(
		settingWarnings(spec),
		obsoleteWarnings(spec),
		backupWarnings(spec, all),
		accessWarnings(spec, all),
		portWarnings(all),
		budgetWarnings(spec, all),
		reservedWarnings(spec),
		overruledWarnings(spec, all),
		orderWarnings(spec, all),
		releaseLabelWarnings(spec, *withRole(all, RoleServers)),
	)
}

func settingWarnings(spec crds.Spec) (found []string) {
	if manualsImage.MatchString(spec.Image) {
		found = append(found, "spec.image: SketchLog's makers do not publish sketchlog/sketchlog; leave the field out, or use "+defaults().Image)
	}
	if spec.Alpha < accuracy {
		found = append(found, fmt.Sprintf("spec.alpha: is not met; every stream has an accuracy of %v", accuracy))
	}
	if spec.StorageKind() == crds.StorageEphemeral {
		found = append(found, "spec.storage.ephemeral: every stream is lost whenever the store's pod is replaced")
	}
	if !hasStore(spec) && len(newAmounts(spec.Storage.Resources)) > 0 {
		found = append(found, "spec.storage.resources: has no effect, since a cluster with a database has no store")
	}
	return found
}

// obsoleteWarnings is the only reader of the fields that it names.
func obsoleteWarnings(spec crds.Spec) []string {
	var given []string
	if spec.Mesh != nil {
		given = append(given, "spec.mesh")
	}
	if spec.Sharding != nil {
		given = append(given, "spec.sharding")
	}
	if spec.Storage != nil && spec.Storage.Durable {
		given = append(given, "spec.storage.durable")
	}
	if len(given) == 0 {
		return nil
	}
	advice := given[0] + ": can be removed"
	if len(given) > 1 {
		advice += ", as can " + strings.Join(given[1:], " and ")
	}
	return []string{advice + "; every replica always gives exact answers, and a write is always answered only once it is on the disk"}
}

// accessWarnings is about who can reach the servers: anyone, or not those who should.
func accessWarnings(spec crds.Spec, all []rendered) (found []string) {
	published := isPublished(all)
	if published && spec.IsAnonymous() {
		found = append(found, "spec.auth.anonymous: the cluster is published, and anyone who can reach it can read, write and delete every stream")
	}
	if spec.NetworkPolicy != nil && len(spec.NetworkPolicy.From) == 0 && (published || spec.Monitoring != nil) {
		found = append(found, "spec.networkPolicy: it lets in only this namespace; "+
			"list an ingress controller, a Prometheus or clients that are elsewhere in from")
	}
	if spec.HTTPRoute != nil && len(spec.HTTPRoute.ParentRefs) == 0 {
		found = append(found, "spec.httpRoute: with no parentRefs, no Gateway serves the route")
	}
	return found
}

func budgetWarnings(spec crds.Spec, all []rendered) []string {
	child := withRole(all, RoleBudget)
	replicas := int(*spec.Replicas)
	if child == nil || replicas == 0 {
		return nil
	}
	budget := typed[policyv1.PodDisruptionBudget](*child).Spec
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
		field := "spec.commonLabels"
		value := spec.CommonLabels[key]
		own, isSet := valueAt(servers.object.Object, "spec", "template", "metadata", "labels", key).(string)
		if isSet {
			field = "spec.podTemplate"
			value = own
		}
		// A label with the image's tag changes only when the pods restart anyway.
		if value != "" && !strings.HasSuffix(spec.Image, ":"+value) {
			found = append(found, fmt.Sprintf("%s: the label %s usually changes with each release, and each change of a pod's label restarts the pod; "+
				"put it in spec.commonAnnotations instead", field, key))
		}
	}
	return found
}
