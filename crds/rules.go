package crds

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	maxStatefulName = 42
	grpcPort        = 7654
)

// rules checks what a schema cannot say. Those that crd.yaml has in CEL use its very words.
func (c *checker) rules(cluster *SketchLogCluster) {
	spec := cluster.Spec
	replicas := int32(1)
	if spec.Replicas != nil {
		replicas = *spec.Replicas
	}

	if spec.Stateful() && len(cluster.Name) > maxStatefulName {
		c.fail("metadata.name", "with mesh or storage the name may have at most %d characters, or its StatefulSet gets no pods", maxStatefulName)
	}
	if spec.Mesh != nil && replicas > MaxMeshReplicas {
		c.fail("spec.replicas", "a mesh has at most %[1]d replicas, because a stream merges at most %[1]d origins", MaxMeshReplicas)
	}
	if spec.ContainerPort == grpcPort {
		c.fail("spec.containerPort", "%d is taken by the grpc port", grpcPort)
	}
	if spec.Storage != nil {
		c.storage(spec.Storage, replicas)
	}
	if cluster.Namespace != "" {
		c.failAll("metadata.namespace", validation.IsDNS1123Label(cluster.Namespace))
	}
	c.metadata("metadata", cluster.Labels, cluster.Annotations)
	c.metadata("spec.service", spec.Service.Labels, spec.Service.Annotations)
	c.metadata("spec.podTemplate.metadata", podMetadata(spec, "labels"), podMetadata(spec, "annotations"))
	c.resources(spec.Resources)
}

// podMetadata returns what the podTemplate sets, without its nulls and directives.
func podMetadata(spec Spec, kind string) map[string]string {
	metadata, _ := spec.PodTemplate["metadata"].(map[string]any)
	given, _ := metadata[kind].(map[string]any)
	set := map[string]string{}
	for key, value := range given {
		if text, isText := value.(string); isText && key != "$patch" {
			set[key] = text
		}
	}
	return set
}

func (c *checker) storage(storage *Storage, replicas int32) {
	// One that is set but wrong has been left out, and complained of, already.
	faulty := slices.ContainsFunc(c.problems, func(p problem) bool { return strings.HasPrefix(p.path, "spec.storage.") })
	if !faulty && (storage.Volume == nil) == (storage.Database == nil) {
		c.fail("spec.storage", "set exactly one of volume and database")
	}
	if storage.Database != nil && replicas > 1 {
		c.fail("spec.replicas", "storage.database allows one replica, because servers on one database overwrite each other")
	}
	if storage.Volume != nil && storage.Volume.Size != nil && storage.Volume.Size.IsZero() {
		c.fail("spec.storage.volume.size", "must be more than 0")
	}
}

func (c *checker) metadata(path string, labels, annotations map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		at := childPath(path+".labels", key)
		c.failAll(at, validation.IsQualifiedName(key))
		c.failAll(at, validation.IsValidLabelValue(labels[key]))
	}
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		c.failAll(childPath(path+".annotations", key), validation.IsQualifiedName(strings.ToLower(key)))
	}
	if err := apivalidation.ValidateAnnotationsSize(annotations); err != nil {
		c.fail(path+".annotations", "%v", err)
	}
}

func (c *checker) resources(resources Resources) {
	for _, name := range slices.Sorted(maps.Keys(resources.Requests)) {
		at := childPath("spec.resources.requests", string(name))
		c.resourceName(at, name)
		request := resources.Requests[name]
		if limit, limited := resources.Limits[name]; limited && request.Cmp(limit) > 0 {
			c.fail(at, "the request of %s is above the limit of %s", &request, &limit)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(resources.Limits)) {
		c.resourceName(childPath("spec.resources.limits", string(name)), name)
	}
}

func (c *checker) resourceName(path string, name corev1.ResourceName) {
	standard := []string{"cpu", "memory", "ephemeral-storage"}
	switch text := string(name); {
	case strings.Contains(text, "/"), strings.HasPrefix(text, corev1.ResourceHugePagesPrefix):
		c.failAll(path, validation.IsQualifiedName(text))
	case !slices.Contains(standard, text):
		c.fail(path, "unknown resource%s", suggest(text, standard))
	}
}

func (c *checker) failAll(path string, causes []string) {
	for _, cause := range causes {
		c.fail(path, "%s", cause)
	}
}
