// Package podpatch merges spec.podTemplate and spec.patches into rendered objects. It is a strategic
// merge, with the differences that docs/resource.md lists.
package podpatch

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

type fields = map[string]any

// Apply merges patch into the workload's pod template. It may change patch. The pod template of
// unpatched, which is the workload as our template made it, says what must be kept.
func Apply(workload, unpatched *unstructured.Unstructured, patch fields) error {
	if len(patch) == 0 {
		return nil
	}
	current, ours := at(workload.Object, "spec", "template"), at(unpatched.Object, "spec", "template")
	base := runtime.DeepCopyJSON(current)
	main := mainContainer(ours)
	otherPorts := takeCollidingPorts(named(containers(current), main), named(containers(patch), main))
	if err := checkPorts(named(containers(patch), main)); err != nil {
		return err
	}
	dropReplaced(base, patch)
	pinPullPolicies(patch)
	bundleNewItems(base, patch)

	merged, err := strategicpatch.StrategicMergeMapPatch(base, patch, corev1.PodTemplateSpec{})
	if err != nil {
		return err
	}
	tidy(merged, current)
	if err := keepOurs(merged, ours); err != nil {
		return err
	}
	if container := named(containers(merged), main); otherPorts != nil {
		container["ports"] = append(items(container, "ports"), tidyList(otherPorts, nil)...)
	}
	at(workload.Object, "spec")["template"] = fields(merged)
	followMain(merged, ours)
	if err := checkDuplicates("", merged); err != nil {
		return err
	}
	return checkPod(merged)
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
		if key == "type" && value == "Recreate" { // a workload's strategy
			delete(base, "rollingUpdate")
		}
		switch value := value.(type) {
		case fields:
			// Done here because strategicpatch leaves an empty mapping after "delete", and may lose the
			// new value after "replace".
			switch value["$patch"] {
			case "delete":
				patch[key] = nil
			case "replace":
				delete(value, "$patch")
				delete(base, key)
			default:
				dropReplaced(at(base, key), value)
			}
		case []any:
			dropReplacedInList(key, items(base, key), value)
		}
	}
}

func dropReplacedInList(key string, base, patch []any) {
	for _, item := range patch {
		item, _ := item.(fields)
		original := named(base, item["name"])
		if key == "volumes" && len(item) > 1 && item["emptyDir"] == nil {
			delete(original, "emptyDir")
		}
		if original != nil {
			dropReplaced(original, item)
		}
	}
}

// pinPullPolicies gives each of the user's containers an explicit imagePullPolicy. A defaulted
// Always would stay after the image's tag changed from latest.
func pinPullPolicies(patch fields) {
	spec := at(patch, "spec")
	for _, container := range slices.Concat(items(spec, "containers"), items(spec, "initContainers")) {
		container, _ := container.(fields)
		if image, ok := container["image"].(string); ok && container["imagePullPolicy"] == nil {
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

// tidy puts our list items before the user's, whose variables may refer to ours, and removes the
// nulls and directives that found nothing to act on.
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

func tidyList(merged, ours []any) []any {
	merged = slices.DeleteFunc(unbundle(merged), func(item any) bool {
		object, _ := item.(fields)
		return object["$patch"] == "delete" || object["$patch"] != nil && len(object) == 1
	})
	rank := func(item any) int {
		object, _ := item.(fields)
		value, _ := object["value"].(string)
		// One of ours that now refers to the user's variables must stay behind them.
		if i := indexOf(ours, object["name"]); i >= 0 && (!strings.Contains(value, "$(") || value == named(ours, object["name"])["value"]) {
			return i
		}
		return len(ours)
	}
	slices.SortStableFunc(merged, func(a, b any) int { return rank(a) - rank(b) })
	for _, item := range merged {
		if item, ok := item.(fields); ok {
			tidy(item, named(ours, item["name"]))
		}
	}
	return merged
}

// keepOurs restores what no patch may take away.
func keepOurs(merged, ours fields) error {
	ourContainer := containers(ours)[0].(fields)
	container := named(containers(merged), ourContainer["name"])
	if container == nil {
		return fmt.Errorf("spec.containers: the container named %s cannot be removed", ourContainer["name"])
	}
	for _, ourSource := range items(ourContainer, "envFrom") {
		container["envFrom"] = append([]any{ourSource}, slices.DeleteFunc(items(container, "envFrom"), func(source any) bool {
			return len(asFields(source)) == 1 && at(asFields(source), "configMapRef")["name"] == at(asFields(ourSource), "configMapRef")["name"]
		})...)
	}

	for _, kind := range []string{"labels", "annotations"} {
		for key, value := range at(ours, "metadata", kind) {
			if err := unstructured.SetNestedField(merged, value, "metadata", kind, key); err != nil {
				return err
			}
		}
	}
	return nil
}

// shared are the fields of a container that say which image it runs, and as whom.
var shared = []string{"image", "imagePullPolicy", "securityContext"}

// followMain gives our init containers that run the main container's image the shared fields
// that it has ended up with. They work on the same files.
func followMain(merged, ours fields) {
	for _, name := range []string{"restore", "backup"} {
		container := named(items(at(merged, "spec"), "initContainers"), name)
		if container == nil || named(items(at(ours, "spec"), "initContainers"), name) == nil {
			continue
		}
		main := runtime.DeepCopyJSON(containers(merged)[0].(fields))
		for _, field := range shared {
			delete(container, field)
			if main[field] != nil {
				container[field] = main[field]
			}
		}
	}
}

func at(object fields, path ...string) fields {
	for _, key := range path {
		object, _ = object[key].(fields)
	}
	return object
}

func items(object fields, key string) []any {
	list, _ := object[key].([]any)
	return list
}

func containers(pod fields) []any { return items(at(pod, "spec"), "containers") }

func indexOf(list []any, name any) int {
	return slices.IndexFunc(list, func(item any) bool {
		object, _ := item.(fields)
		return name != nil && object["name"] == name
	})
}

func named(list []any, name any) fields {
	if i := indexOf(list, name); i >= 0 {
		return list[i].(fields)
	}
	return nil
}
