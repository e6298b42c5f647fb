package podpatch

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
)

// Split divides spec.podTemplate between the servers' workload and the store's. Each gets patches
// of its pod template, in order.
func Split(patch fields, servers, store fields) (forServers, forStore []fields) {
	serversPod := podOf(servers)
	storePod := podOf(store)
	serversPatch := runtime.DeepCopyJSON(patch)
	storePatch := runtime.DeepCopyJSON(patch)

	for _, list := range []string{"initContainers", "containers"} {
		isStores := func(container fields) bool { return has(storePod, list, container["name"]) }
		keep(at(storePatch, "spec"), list, isStores)
		keep(at(serversPatch, "spec"), list, func(container fields) bool { return !isStores(container) })
	}
	storeNeeds := func(volume fields) bool {
		return has(storePod, "volumes", volume["name"]) || mounts(storePatch, volume["name"])
	}
	keep(at(storePatch, "spec"), "volumes", storeNeeds)
	keep(at(serversPatch, "spec"), "volumes", func(volume fields) bool {
		if has(storePod, "volumes", volume["name"]) {
			return has(serversPod, "volumes", volume["name"])
		}
		return mounts(serversPatch, volume["name"]) || !storeNeeds(volume)
	})

	// With one server on every node, a store that had to keep away from them would find none.
	antiAffinity := at(storePatch, "spec", "affinity", "podAntiAffinity")
	keep(antiAffinity, "requiredDuringSchedulingIgnoredDuringExecution", func(term fields) bool {
		return !selects(term, serversPod) || selects(term, storePod)
	})
	// Even an empty mapping is a change, which would restart the store.
	dropIfEmpty(at(storePatch, "spec", "affinity"), "podAntiAffinity")
	dropIfEmpty(at(storePatch, "spec"), "affinity")
	dropHostNetwork(at(storePatch, "spec"))

	server := named(containers(patch), containers(serversPod)[0]["name"])
	return []fields{serversPatch}, []fields{sharedPart(server, containers(storePod)[0]["name"]), storePatch}
}

func dropIfEmpty(parent fields, key string) {
	mapping, isMapping := parent[key].(fields)
	if isMapping && len(mapping) == 0 {
		delete(parent, key)
	}
}

// dropHostNetwork keeps the store's port off the node, where no NetworkPolicy guards it.
func dropHostNetwork(spec fields) {
	delete(spec, "hostNetwork")
	if spec["dnsPolicy"] == "ClusterFirstWithHostNet" {
		delete(spec, "dnsPolicy")
	}
}

// sharedPart is the patch that makes another container run the server's image, as the server's user.
func sharedPart(server fields, name any) fields {
	container := fields{"name": name}
	for _, field := range Shared {
		value, given := server[field]
		if given {
			container[field] = value
		}
	}
	return fields{"spec": fields{"containers": []any{container}}}
}

// keep leaves in a list only the items that meet a condition, and removes a list with none.
func keep(parent fields, list string, condition func(fields) bool) {
	all, _ := parent[list].([]any)
	if len(all) == 0 {
		return
	}
	kept := slices.DeleteFunc(all, func(item any) bool { return !condition(at(item)) })
	parent[list] = kept
	if len(kept) == 0 {
		delete(parent, list)
	}
}

func has(pod fields, list string, name any) bool {
	return named(items(at(pod, "spec"), list), name) != nil
}

func mounts(pod fields, volume any) bool {
	return slices.ContainsFunc(allContainers(pod), func(container fields) bool {
		uses := slices.Concat(items(container, "volumeMounts"), items(container, "volumeDevices"))
		return named(uses, volume) != nil
	})
}

// selects reports whether a term of an affinity is about this pod.
func selects(term, pod fields) bool {
	var given metav1.LabelSelector
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(at(term, "labelSelector"), &given); err != nil {
		return false // the schema has checked the types
	}
	selector, err := metav1.LabelSelectorAsSelector(&given)
	podLabels, _, _ := unstructured.NestedStringMap(pod, "metadata", "labels")
	return err == nil && selector.Matches(labels.Set(podLabels))
}
