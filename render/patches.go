package render

import (
	"fmt"
	"reflect"
	"strings"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render/internal/podpatch"
)

// applyPodTemplate merges spec.podTemplate into both workloads, each its part.
func applyPodTemplate(podTemplate fields, all []rendered) error {
	if len(podTemplate) == 0 {
		return nil
	}
	servers := withRole(all, RoleServers)
	store := withRole(all, RoleStore)
	if store == nil {
		return applyToPod(*servers, []fields{podTemplate}, all)
	}
	forServers, forStore := podpatch.Split(podTemplate, servers.object.Object, store.object.Object)
	if err := applyToPod(*servers, forServers, all); err != nil {
		return err
	}
	return applyToPod(*store, forStore, all)
}

func applyToPod(workload rendered, patches []fields, all []rendered) error {
	for _, patch := range patches {
		if err := mergeInto(workload, fields{"spec": fields{"template": patch}}); err != nil {
			return err
		}
	}
	return checkPod(workload, all)
}

func mergeInto(child rendered, patch fields) error {
	merged, err := podpatch.Merge(child.object.Object, patch, reflect.New(child.goType).Interface())
	if err != nil {
		return err
	}
	if child.IsWorkload() {
		podpatch.KeepOurs(merged, child.unpatched.Object)
	}
	child.object.Object = merged
	return nil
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
	before := child.object.Object
	if err := mergeInto(child, patch.Patch); err != nil {
		return fmt.Errorf("patch: %w", err)
	}
	if err := checkProtected(child, before); err != nil {
		return fmt.Errorf("patch.%w", err)
	}

	store := withRole(all, RoleStoreService)
	switch {
	case child.IsWorkload():
		if err := checkPod(child, all); err != nil {
			return fmt.Errorf("patch: spec.template: %w", err)
		}
	case store == nil:
	case child.Role == RoleNetworkPolicy:
		return checkPolicy(child)
	case child.Role == RolePublisher && len(portsUsed(child, store.object.GetName())) > 0:
		return fmt.Errorf("patch: it sends requests to %s, which is only for the servers", store.object.GetName())
	}
	return nil
}

// patchedChild finds the child that a patch is for. With no name, that is the first of its kind.
func patchedChild(patch crds.Patch, all []rendered) (rendered, error) {
	store := withRole(all, RoleStore)
	if patch.Kind == "StatefulSet" && store != nil {
		return rendered{}, fmt.Errorf("kind: no child is a StatefulSet; write kind: Deployment for the servers, and "+
			"add name: %s for the store, which has the claim", store.object.GetName())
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
