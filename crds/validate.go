package crds

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"

	"sketchlog.io/operator/crds/internal/schema"
)

const (
	maxStatefulName = 42
	grpcPort        = 7654
	launcherPort    = 7655
)

// validator checks what a schema cannot express. A rule that crd.yaml also has, in CEL, uses the same message.
type validator struct{ schema.Problems }

func (v *validator) cluster(cluster *SketchLogCluster) {
	spec := cluster.Spec
	replicas := int32(1)
	if spec.Replicas != nil {
		replicas = *spec.Replicas
	}

	if spec.Stateful() && len(cluster.Name) > maxStatefulName {
		v.Add("metadata.name", "with mesh, sharding or storage the name may have at most %d characters, or its StatefulSet gets no pods", maxStatefulName)
	}
	if spec.Mesh != nil && replicas > MaxMeshReplicas {
		v.Add("spec.replicas", "a mesh has at most %[1]d replicas, because a stream merges at most %[1]d origins", MaxMeshReplicas)
	}
	if spec.Sharding != nil {
		v.sharding(spec, replicas)
	}
	if spec.ContainerPort == grpcPort {
		v.Add("spec.containerPort", "%d is taken by the grpc port", grpcPort)
	}
	if spec.Storage != nil {
		v.storage(spec.Storage, replicas)
	}
	if spec.Durable() {
		v.durable(spec)
	}
	v.backup(spec)
	if cluster.Namespace != "" {
		v.addAll("metadata.namespace", validation.IsDNS1123Label(cluster.Namespace))
	}
	v.metadata("metadata", cluster.Labels, cluster.Annotations)
	v.metadata("spec.service", spec.Service.Labels, spec.Service.Annotations)
	v.labels("spec.commonLabels", spec.CommonLabels)
	v.annotations("spec.commonAnnotations", spec.CommonAnnotations)
	v.patchMetadata("spec.podTemplate", spec.PodTemplate)
	for i, patch := range spec.Patches {
		v.patchMetadata(schema.ItemPath("spec.patches", i)+".patch", patch.Patch)
	}
	v.resources("spec.resources", spec.Resources)
	v.optionalChildren(spec)
}

// patchMetadata checks the labels and annotations that a patch sets, without its nulls and directives.
func (v *validator) patchMetadata(path string, patch map[string]any) {
	metadata, _ := patch["metadata"].(map[string]any)
	texts := func(field string) map[string]string {
		given, _ := metadata[field].(map[string]any)
		set := map[string]string{}
		for key, value := range given {
			if text, isText := value.(string); isText && key != "$patch" {
				set[key] = text
			}
		}
		return set
	}
	v.metadata(path+".metadata", texts("labels"), texts("annotations"))
}

// faultBelow reports a known fault within a field. The schema check has dropped what was wrong,
// which must not be reported again as missing.
func (v *validator) faultBelow(path string) bool {
	return slices.ContainsFunc(v.Problems, func(p schema.Problem) bool { return strings.HasPrefix(p.Path, path+".") })
}

func (v *validator) sharding(spec Spec, replicas int32) {
	if spec.Mesh != nil {
		v.Add("spec.sharding", "cannot be combined with mesh, in which every replica holds every stream")
	}
	if spec.Storage != nil && spec.Storage.Database != nil {
		v.Add("spec.sharding", "cannot be combined with storage.database; use storage.volume")
	}
	if replicas > MaxShards {
		v.Add("spec.replicas", "sharding allows at most %d replicas", MaxShards)
	}
	if spec.Sharding.Rebalance && !spec.Durable() && !v.faultBelow("spec.storage") {
		v.Add("spec.sharding.rebalance", "needs storage.durable")
	}
	v.resources("spec.sharding.routerResources", spec.Sharding.RouterResources)
}

func (v *validator) storage(storage *Storage, replicas int32) {
	if !v.faultBelow("spec.storage") && (storage.Volume == nil) == (storage.Database == nil) {
		v.Add("spec.storage", "set exactly one of volume and database")
	}
	if storage.Database != nil && replicas > 1 {
		v.Add("spec.replicas", "storage.database allows one replica, because servers on one database overwrite each other")
	}
	if storage.Volume != nil && storage.Volume.Size != nil && storage.Volume.Size.IsZero() {
		v.Add("spec.storage.volume.size", "must be more than 0")
	}
}

func (v *validator) durable(spec Spec) {
	if spec.Storage.Volume == nil && !v.faultBelow("spec.storage") {
		v.Add("spec.storage.durable", "needs storage.volume")
	}
	if spec.Mesh != nil {
		v.Add("spec.storage.durable", "cannot be combined with mesh; use sharding")
	}
	if spec.ContainerPort == launcherPort {
		v.Add("spec.containerPort", "%d is taken by the launcher of storage.durable", launcherPort)
	}
}

func (v *validator) backup(spec Spec) {
	if spec.Backup != nil {
		v.resources("spec.backup.resources", spec.Backup.Resources)
		if !spec.Durable() && !v.faultBelow("spec.storage") {
			v.Add("spec.backup", "needs storage.durable")
		}
	}
	if spec.RestoreFrom == nil {
		return
	}
	if spec.Backup == nil {
		v.Add("spec.restoreFrom", "needs backup, whose bucket and credentials it uses")
	}
	if _, err := time.Parse(time.RFC3339, spec.RestoreFrom.Time); err != nil && spec.RestoreFrom.Time != "" {
		v.Add("spec.restoreFrom.time", "%v", err)
	}
}

func (v *validator) metadata(path string, labels, annotations map[string]string) {
	v.labels(path+".labels", labels)
	v.annotations(path+".annotations", annotations)
}

func (v *validator) labels(path string, labels map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		at := schema.ChildPath(path, key)
		v.addAll(at, validation.IsQualifiedName(key))
		v.addAll(at, validation.IsValidLabelValue(labels[key]))
	}
}

func (v *validator) annotations(path string, annotations map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		v.addAll(schema.ChildPath(path, key), validation.IsQualifiedName(strings.ToLower(key)))
	}
	if err := apivalidation.ValidateAnnotationsSize(annotations); err != nil {
		v.Add(path, "%v", err)
	}
}

func (v *validator) resources(path string, resources Resources) {
	for _, name := range slices.Sorted(maps.Keys(resources.Requests)) {
		at := schema.ChildPath(path+".requests", string(name))
		v.resourceName(at, name)
		if err := resources.CheckRequest(name); err != nil {
			v.Add(at, "%v", err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(resources.Limits)) {
		v.resourceName(schema.ChildPath(path+".limits", string(name)), name)
	}
}

// CheckRequest returns an error if the request for a resource is above its limit.
func (r Resources) CheckRequest(name corev1.ResourceName) error {
	request := r.Requests[name]
	if limit, limited := r.Limits[name]; limited && request.Cmp(limit) > 0 {
		return fmt.Errorf("the request of %s is above the limit of %s", &request, &limit)
	}
	return nil
}

func (v *validator) resourceName(path string, name corev1.ResourceName) {
	standard := []string{"cpu", "memory", "ephemeral-storage"}
	switch text := string(name); {
	case strings.Contains(text, "/"), strings.HasPrefix(text, corev1.ResourceHugePagesPrefix):
		v.addAll(path, validation.IsQualifiedName(text))
	case !slices.Contains(standard, text):
		v.Add(path, "unknown resource%s", schema.Suggest(text, standard))
	}
}

func (v *validator) addAll(path string, causes []string) {
	for _, cause := range causes {
		v.Add(path, "%s", cause)
	}
}
