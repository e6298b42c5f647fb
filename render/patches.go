package render

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render/internal/podpatch"
)

// applyPatches merges spec.patches into the children, in order.
func applyPatches(cluster *crds.SketchLogCluster, all []rendered) error {
	for i, patch := range cluster.Spec.Patches {
		at := fmt.Sprintf("spec.patches[%d]", i)
		child, err := target(patch, cluster.Name, all)
		if err != nil {
			return fmt.Errorf("%s.%w", at, err)
		}
		before := child.object.DeepCopy()
		if err := podpatch.ApplyToObject(child.object, child.unpatched, runtime.DeepCopyJSON(patch.Patch), reflect.New(child.goType).Interface()); err != nil {
			return fmt.Errorf("%s.patch: %w", at, err)
		}
		for _, field := range protectedFields(cluster.Spec, child, before) {
			if !reflect.DeepEqual(valueAt(before.Object, field.path), valueAt(child.object.Object, field.path)) {
				return fmt.Errorf("%s.patch.%s: cannot be patched, since %s", at, crds.FieldPath(field.path...), field.because)
			}
		}
	}
	return nil
}

// target finds the child that a patch is for. Its error starts with the field that is wrong.
func target(patch crds.Patch, cluster string, all []rendered) (rendered, error) {
	ofKind := slices.DeleteFunc(slices.Clone(all), func(child rendered) bool { return child.Kind != patch.Kind })
	var names []string
	for _, child := range ofKind {
		if child.Name(cluster) == cmp.Or(patch.Name, cluster+"-sketchlog") || patch.Name == "" && len(ofKind) == 1 {
			return child, nil
		}
		names = append(names, child.Name(cluster))
	}
	if len(names) == 0 {
		return rendered{}, fmt.Errorf("kind: this cluster has no %s", patch.Kind)
	}
	return rendered{}, fmt.Errorf("name: must name a %s of this cluster: %s", patch.Kind, strings.Join(names, ", "))
}

// guardedVariables are those on which auth, keepData, storage, the mesh and the shards rest.
var guardedVariables = []string{
	"SKETCHLOG_AUTH_TOKEN", "SKETCHLOG_NAMESPACE_TOKENS", "SKETCHLOG_MAX_STREAMS", "SKETCHLOG_NAMESPACE_QUOTA_MB", "UVICORN_TIMEOUT_GRACEFUL_SHUTDOWN",
	"SKETCHLOG_DB_URI", "SKETCHLOG_OMNIKV_DATA_DIR", "SKETCHLOG_SHARD", "UVICORN_HEADERS",
	"SKETCHLOG_SHARDS", "SKETCHLOG_OTHER_SHARDS", "SKETCHLOG_PEER_ADDRESS", "SKETCHLOG_CONTROL_PORT",
	"SKETCHLOG_BACKUP_FOLDER", "SKETCHLOG_CLUSTER_UID", "SKETCHLOG_RESTORE_URL", "SKETCHLOG_RESTORE_TIME",
	"SKETCHLOG_NODE_ID", "SKETCHLOG_ADVERTISED_ADDRESS", "SKETCHLOG_PEERS", "SKETCHLOG_PEER_ALLOWLIST", "SKETCHLOG_CLUSTER_SECRET",
}

// protectedField is one that must be the same after a patch. In its path, a list's item goes by its name.
type protectedField struct {
	path    []string
	because string
}

// protectedFields lists what the operator relies on in a child. Package podpatch guards the pods.
func protectedFields(cluster crds.Spec, child rendered, before *unstructured.Unstructured) (fields []protectedField) {
	protect := func(because string, parent []string, keys ...string) {
		for _, key := range keys {
			fields = append(fields, protectedField{append(slices.Clone(parent), key), because})
		}
	}
	// keysOf returns the keys of a mapping, before or after the patch, that meet a condition.
	keysOf := func(path []string, condition func(string) bool) []string {
		old, _ := valueAt(before.Object, path).(map[string]any)
		now, _ := valueAt(child.object.Object, path).(map[string]any)
		all := slices.Concat(slices.Sorted(maps.Keys(old)), slices.Sorted(maps.Keys(now)))
		return slices.DeleteFunc(all, func(key string) bool { return !condition(key) })
	}
	metadata, spec, pod := []string{"metadata"}, []string{"spec"}, []string{"spec", "template", "spec"}

	protect("it is the child's identity", nil, "apiVersion", "kind")
	protect("only Kubernetes writes it", nil, "status")
	protect("labels and annotations are all the metadata that a patch may set", metadata,
		keysOf(metadata, func(key string) bool { return key != "labels" && key != "annotations" })...)
	for _, text := range []string{"metadata.labels", "metadata.annotations", "spec.template.metadata.labels"} {
		path := strings.Split(text, ".")
		protect("it is the operator's own", path, keysOf(path, reserved)...)
	}
	protect("it selects the cluster's own objects", spec, "selector", "podSelector", "namespaceSelector")

	switch {
	case child.Kind == "ConfigMap":
		data := []string{"data"}
		protect("the operator must be able to change the ConfigMap", nil, "immutable")
		protect("it comes from the spec; to override a variable, use spec.podTemplate", data, keysOf(data, func(key string) bool {
			return valueAt(child.unpatched.Object, []string{"data", key}) != nil || slices.Contains(guardedVariables, key)
		})...)
	case child.Role == RolePeers:
		protect("pods find each other through this Service", spec, "type", "clusterIP", "clusterIPs", "publishNotReadyAddresses")
	case child.Role == RoleShard:
		protect("the routers reach a shard through this Service", spec, "type", "clusterIP", "clusterIPs", "ports", "publishNotReadyAddresses")
	case child.RunsServers:
		protect("it comes from spec.replicas", spec, "replicas")
		protect("it decides which pod has which streams", spec, "ordinals", "serviceName", "podManagementPolicy")
		protect("claims come from spec.storage.volume, and are never deleted", spec, "volumeClaimTemplates", "persistentVolumeClaimRetentionPolicy")
		protect("it comes from the spec; to override a variable, use spec.podTemplate", append(pod, "containers", "sketchlog", "env"), guardedVariables...)
		if cluster.KeepData {
			protect("keepData gives the servers the time that they need to save", pod, "terminationGracePeriodSeconds")
		}
	case child.Role == RoleRouter:
		const because = "it decides which shard gets a stream"
		protect(because, append(pod, "containers", "haproxy"), "command", "args")
		protect(because, append(pod, "containers", "haproxy", "volumeMounts"), "config")
		protect(because, append(pod, "volumes"), "config")
	}
	return fields
}

func valueAt(value any, path []string) any {
	for _, key := range path {
		switch parent := value.(type) {
		case map[string]any:
			value = parent[key]
		case []any:
			i := slices.IndexFunc(parent, func(item any) bool { return valueAt(item, []string{"name"}) == key })
			if i < 0 {
				return nil
			}
			value = parent[i]
		default:
			return nil
		}
	}
	return value
}
