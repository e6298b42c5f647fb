package podpatch

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
)

// Split divides spec.podTemplate between the servers' workload and the store's. Each gets patches
// for [Apply], in order.
func Split(patch fields, servers, store *unstructured.Unstructured) (forServers, forStore []fields) {
	serversPod := at(servers.Object, "spec", "template")
	storePod := at(store.Object, "spec", "template")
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

	server := named(containers(patch), mainContainer(serversPod))
	return []fields{serversPatch}, []fields{sharedPart(server, mainContainer(storePod)), storePatch}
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
	for _, field := range shared {
		value, given := server[field]
		if given {
			container[field] = runtime.DeepCopyJSONValue(value)
		}
	}
	if len(container) == 1 {
		return nil
	}
	return fields{"spec": fields{"containers": []any{container}}}
}

// keep leaves in a list only the items that meet a condition, and removes a list with none.
func keep(parent fields, list string, condition func(fields) bool) {
	if len(items(parent, list)) == 0 {
		return
	}
	kept := slices.DeleteFunc(items(parent, list), func(item any) bool { return !condition(asFields(item)) })
	parent[list] = kept
	if len(kept) == 0 {
		delete(parent, list)
	}
}

func has(pod fields, list string, name any) bool {
	return named(items(at(pod, "spec"), list), name) != nil
}

func mounts(pod fields, volume any) bool {
	all := slices.Concat(items(at(pod, "spec"), "initContainers"), containers(pod))
	return slices.ContainsFunc(all, func(container any) bool {
		uses := slices.Concat(items(asFields(container), "volumeMounts"), items(asFields(container), "volumeDevices"))
		return named(uses, volume) != nil
	})
}

// selects reports whether a term of an affinity is about this pod.
func selects(term, pod fields) bool {
	var given metav1.LabelSelector
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(at(term, "labelSelector"), &given); err != nil {
		return false // the merge reports it
	}
	selector, err := metav1.LabelSelectorAsSelector(&given)
	podLabels, _, _ := unstructured.NestedStringMap(pod, "metadata", "labels")
	return err == nil && selector.Matches(labels.Set(podLabels))
}

// mainContainer returns the name of the container that our template puts first.
func mainContainer(pod fields) any { return containers(pod)[0].(fields)["name"] }
