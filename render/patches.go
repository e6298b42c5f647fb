package render

import (
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render/internal/podpatch"
)

// applyPodTemplate merges spec.podTemplate into both workloads, each its part.
func applyPodTemplate(podTemplate fields, all []rendered) error {
	if len(podTemplate) == 0 {
		return nil
	}
	servers, store := *withRole(all, RoleServers), withRole(all, RoleStore)
	if store == nil {
		return applyToPod(servers, []fields{runtime.DeepCopyJSON(podTemplate)})
	}
	forServers, forStore := podpatch.Split(podTemplate, servers.object, store.object)
	if err := applyToPod(servers, forServers); err != nil {
		return err
	}
	return applyToPod(*store, forStore)
}

func applyToPod(workload rendered, patches []fields) error {
	for _, patch := range patches {
		if err := podpatch.Apply(workload.object, workload.unpatched, patch); err != nil {
			return err
		}
	}
	return checkPod(workload)
}

// applyPatches merges spec.patches into the children, in order.
func applyPatches(patches []crds.Patch, all []rendered) error {
	for i, patch := range patches {
		if err := applyPatch(patch, all); err != nil {
			return fmt.Errorf("spec.patches[%d].%w", i, err)
		}
	}
	return nil
}

// applyPatch returns an error that starts with the field that is wrong.
func applyPatch(patch crds.Patch, all []rendered) error {
	child, err := patchedChild(patch, all)
	if err != nil {
		return err
	}
	before := child.object.DeepCopy()
	goValue := reflect.New(child.goType).Interface()
	if err := podpatch.ApplyToObject(child.object, child.unpatched, runtime.DeepCopyJSON(patch.Patch), goValue); err != nil {
		return fmt.Errorf("patch: %w", err)
	}
	for _, field := range protectedFields(child, before) {
		if !reflect.DeepEqual(valueAt(before.Object, field.path...), valueAt(child.object.Object, field.path...)) {
			return fmt.Errorf("patch.%s: cannot be patched, since %s", crds.FieldPath(field.path...), field.because)
		}
	}

	switch child.Role {
	case RoleServers, RoleStore:
		if err := checkPod(child); err != nil {
			return fmt.Errorf("patch: spec.template: %w", err)
		}
	case RoleNetworkPolicy:
		if withRole(all, RoleStore) == nil {
			break
		}
		if err := checkPolicy(child); err != nil {
			return fmt.Errorf("patch.%w", err)
		}
	case RolePublisher:
		store := withRole(all, RoleStoreService)
		if store != nil && len(portsUsed(child, store.object.GetName())) > 0 {
			return fmt.Errorf("patch: it sends requests to %s, which is only for the servers", store.object.GetName())
		}
	}
	return nil
}

// patchedChild finds the child that a patch is for. With no name, that is the first of its kind.
func patchedChild(patch crds.Patch, all []rendered) (rendered, error) {
	store := withRole(all, RoleStore)
	if patch.Kind == "StatefulSet" && store != nil {
		return rendered{}, fmt.Errorf("kind: no child is a StatefulSet; write kind: Deployment for the servers, and add name: %s for the store, which has the claim", store.object.GetName())
	}
	var names []string
	for _, child := range all {
		if child.Kind != patch.Kind {
			continue
		}
		if patch.Name == "" || patch.Name == child.object.GetName() {
			return child, nil
		}
		names = append(names, child.object.GetName())
	}
	if len(names) == 0 {
		return rendered{}, fmt.Errorf("kind: this cluster has no %s", patch.Kind)
	}
	return rendered{}, fmt.Errorf("name: must name a %s of this cluster: %s", patch.Kind, strings.Join(names, ", "))
}
