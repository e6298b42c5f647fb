package podpatch

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Shared are the fields of a container that say which image it runs, and as whom.
var Shared = []string{"image", "imagePullPolicy", "securityContext"}

// BucketContainers are those of the store's pod that use the bucket.
var BucketContainers = []string{"restore", "backup"}

// KeepOurs gives a patched workload back what no patch may take from the pod that our template made.
func KeepOurs(workload, unpatched fields) {
	pod := podOf(workload)
	ours := podOf(unpatched)
	ourMain := containers(ours)[0]
	main := named(containers(pod), ourMain["name"])
	if main == nil {
		return // the caller refuses such a pod
	}
	for _, kind := range []string{"labels", "annotations"} {
		for key, value := range at(ours, "metadata", kind) {
			_ = unstructured.SetNestedField(pod, value, "metadata", kind, key) // the schema allows only mappings there
		}
	}
	main["envFrom"] = slices.Concat(ourMain["envFrom"].([]any), othersSources(main, ourMain))

	// These run the main container's image, and work on its files.
	for _, name := range BucketContainers {
		container := named(allContainers(pod), name)
		original := named(allContainers(ours), name)
		if container == nil || original == nil {
			continue
		}
		// The last source of a variable counts, and ours say whether the store may start empty.
		container["envFrom"] = slices.Concat(othersSources(container, original), original["envFrom"].([]any))
		for _, field := range Shared {
			delete(container, field)
			if main[field] != nil {
				container[field] = runtime.DeepCopyJSONValue(main[field])
			}
		}
	}
}

func othersSources(container, ours fields) (sources []any) {
	for _, source := range items(container, "envFrom") {
		if !slices.ContainsFunc(items(ours, "envFrom"), func(our fields) bool { return reflect.DeepEqual(source, our) }) {
			sources = append(sources, source)
		}
	}
	return sources
}

// ShareBucketAccess gives each of the bucket's containers the variables and mounts that only the other has.
// Otherwise one could prove a copy that the other cannot restore.
func ShareBucketAccess(store fields) {
	restore := named(allContainers(podOf(store)), BucketContainers[0])
	backup := named(allContainers(podOf(store)), BucketContainers[1])
	lend := func(from, to fields) {
		to["envFrom"] = slices.Concat(othersSources(from, to), to["envFrom"].([]any))
		for list, key := range map[string]string{"env": "name", "volumeMounts": "mountPath"} {
			for _, item := range items(from, list) {
				if !slices.ContainsFunc(items(to, list), func(own fields) bool { return own[key] == item[key] }) {
					to[list] = append(to[list].([]any), runtime.DeepCopyJSON(item))
				}
			}
		}
	}
	lend(restore, backup)
	lend(backup, restore)
}
