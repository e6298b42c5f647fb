// Package podpatch merges spec.podTemplate and spec.patches into rendered objects. It is a strategic
// merge, with the differences that docs/resource.md lists. The schema has checked each patch's types.
package podpatch

import (
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

// Merge returns a patched copy of an object, whose Go type is that of typed.
func Merge(object, patch fields, typed any) (fields, error) {
	if patch["$patch"] != nil {
		return nil, errors.New("$patch cannot delete or replace a whole child")
	}
	order := podOf(patch)
	base := runtime.DeepCopyJSON(object)
	patch = runtime.DeepCopyJSON(patch)
	dropReplaced(base, patch)
	pinPullPolicies(patch)
	shiftPorts(base, 1)
	shiftPorts(patch, 1)
	merged, err := strategicpatch.StrategicMergeMapPatch(base, patch, typed)
	if err != nil {
		return nil, err
	}
	tidy(merged, object)
	orderInitContainers(podOf(merged), order, podOf(object))
	shiftPorts(merged, -1)
	return merged, nil
}

// alternatives are sets of fields of which Kubernetes allows one at a time.
var alternatives = [][]string{
	{"httpGet", "tcpSocket", "exec", "grpc", "sleep"},
	{"value", "valueFrom"},
	{"fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef", "fileKeyRef"},
}

// dropReplaced removes from base the fields that the patch replaces with an alternative, such as an
// httpGet probe under a tcpSocket one. A plain merge would keep both, which is invalid.
func dropReplaced(base, patch fields) {
	for key, value := range patch {
		for _, set := range alternatives {
			if value != nil && slices.Contains(set, key) {
				maps.DeleteFunc(base, func(other string, _ any) bool { return other != key && slices.Contains(set, other) })
			}
		}
		if key == "type" && value == "Recreate" { // a Deployment's strategy
			delete(base, "rollingUpdate")
		}
		for _, item := range items(patch, key) {
			original := named(items(base, key), item["name"])
			if key == "volumes" && len(item) > 1 && item["emptyDir"] == nil {
				delete(original, "emptyDir")
			}
			dropReplaced(original, item)
		}
		// strategicpatch leaves an empty mapping after "delete", and may lose the new value after "replace".
		switch at(patch, key)["$patch"] {
		case "delete":
			patch[key] = nil
		case "replace":
			delete(at(patch, key), "$patch")
			delete(base, key)
		default:
			dropReplaced(at(base, key), at(patch, key))
		}
	}
}

// pinPullPolicies gives each of the user's containers an explicit imagePullPolicy. A defaulted
// Always would stay after the image's tag changed from latest.
func pinPullPolicies(patch fields) {
	for _, container := range allContainers(podOf(patch)) {
		image, hasImage := container["image"].(string)
		if hasImage && container["imagePullPolicy"] == nil {
			container["imagePullPolicy"] = string(PullPolicy(image))
		}
	}
}

// PullPolicy is what Kubernetes would choose for a new pod with this image.
func PullPolicy(image string) corev1.PullPolicy {
	name, _, hasDigest := strings.Cut(image, "@")
	_, tag, hasTag := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")
	if tag == "latest" || !hasTag && !hasDigest {
		return corev1.PullAlways
	}
	return corev1.PullIfNotPresent
}

// shiftPorts moves UDP and SCTP ports to numbers of their own, or back. The merge matches ports by
// number alone, and would take them for the TCP port.
func shiftPorts(workload fields, direction int64) {
	offsets := map[any]int64{"UDP": 1 << 32, "SCTP": 2 << 32}
	for _, container := range allContainers(podOf(workload)) {
		for _, port := range items(container, "ports") {
			number, hasNumber := port["containerPort"].(int64)
			if hasNumber {
				port["containerPort"] = number + direction*offsets[port["protocol"]]
			}
		}
	}
}

// tidy removes the nulls and directives that found nothing to act on, and puts our list items
// before the user's, whose variables may refer to ours.
func tidy(merged, ours fields) {
	delete(merged, "$patch")
	for key, value := range merged {
		switch value := value.(type) {
		case nil:
			delete(merged, key)
		case fields:
			tidy(value, at(ours, key))
		case []any:
			merged[key] = tidyList(value, items(ours, key))
		}
	}
}

func tidyList(merged []any, ours []fields) []any {
	merged = slices.DeleteFunc(merged, func(item any) bool { return at(item)["$patch"] != nil })
	rank := func(item any) int {
		i := indexOf(ours, at(item)["name"])
		value, _ := at(item)["value"].(string)
		// One of ours that now refers to the user's variables must stay behind them.
		if i < 0 || strings.Contains(value, "$(") && value != ours[i]["value"] {
			return len(ours)
		}
		return i
	}
	slices.SortStableFunc(merged, func(a, b any) int { return rank(a) - rank(b) })
	for _, item := range merged {
		tidy(at(item), named(ours, at(item)["name"]))
	}
	return merged
}

// orderInitContainers moves each new one before the first of ours that follows it in the patch.
func orderInitContainers(merged, patch, ours fields) {
	spec := at(merged, "spec")
	for _, given := range items(at(patch, "spec"), "initContainers") {
		list := items(spec, "initContainers")
		from := indexOf(list, given["name"])
		to := indexOf(list, nextOurs(patch, ours, given))
		if to >= 0 && to < from && !has(ours, "initContainers", given["name"]) {
			all := spec["initContainers"].([]any)
			spec["initContainers"] = slices.Insert(slices.Delete(all, from, from+1), to, any(list[from]))
		}
	}
}

// nextOurs returns the name of the first of our init containers that a patch lists after this one, or nil.
func nextOurs(patch, ours, container fields) any {
	listed := items(at(patch, "spec"), "initContainers")
	for _, later := range listed[indexOf(listed, container["name"])+1:] {
		if has(ours, "initContainers", later["name"]) {
			return later["name"]
		}
	}
	return nil
}
