package render

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render/internal/podpatch"
)

// overruledWarnings names each part of a patch that [podpatch.KeepOurs] has undone.
func overruledWarnings(spec crds.Spec, all []rendered) (found []string) {
	for _, workload := range all {
		if workload.IsWorkload() {
			found = append(found, overruledIn("spec.podTemplate", spec.PodTemplate, workload)...)
		}
	}
	for i, patch := range spec.Patches {
		child, err := patchedChild(patch, all)
		if err == nil && child.IsWorkload() {
			pod, _ := valueAt(patch.Patch, "spec", "template").(fields)
			found = append(found, overruledIn(fmt.Sprintf("spec.patches[%d]", i), pod, child)...)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// orderWarnings is for an init container that is listed before the store's restore, but goes to the servers like any new one.
func orderWarnings(spec crds.Spec, all []rendered) (found []string) {
	if spec.Backup == nil || initContainer(spec.PodTemplate, RestoreContainer) == nil {
		return nil
	}
	store := withRole(all, RoleStore).object
	for _, item := range listAt(spec.PodTemplate, "spec", "initContainers") {
		name, _ := valueAt(item.(fields), "name").(string)
		if name == RestoreContainer {
			break
		}
		if initContainer(valueAt(store.Object, "spec", "template").(fields), name) == nil {
			found = append(found, fmt.Sprintf("spec.podTemplate: the init container %s runs in the servers' pods; "+
				"to run it before the store's restore, list both in a patch on the Deployment %s", name, store.GetName()))
		}
	}
	return found
}

func overruledIn(field string, patch fields, workload rendered) (found []string) {
	for _, kind := range []string{"labels", "annotations"} {
		given, _ := valueAt(patch, "metadata", kind).(fields)
		ours, _ := valueAt(workload.unpatched.Object, "spec", "template", "metadata", kind).(fields)
		for key := range given {
			if ours[key] != nil && given[key] != ours[key] {
				found = append(found, fmt.Sprintf("%s: %s is left out, because the operator relies on its own value", field, key))
			}
		}
	}
	for _, name := range podpatch.BucketContainers {
		given := initContainer(patch, name)
		result := initContainer(valueAt(workload.object.Object, "spec", "template").(fields), name)
		for _, key := range podpatch.Shared {
			if result != nil && given[key] != nil && !equality.Semantic.DeepDerivative(given[key], result[key]) {
				found = append(found, fmt.Sprintf("%s: the %s of the container %s is left out, because it works on the store's files; "+
					"it gets that of the container store", field, key, name))
			}
		}
	}
	return found
}

func initContainer(pod fields, name string) fields {
	for _, item := range listAt(pod, "spec", "initContainers") {
		container, _ := item.(fields)
		if container["name"] == name {
			return container
		}
	}
	return nil
}
