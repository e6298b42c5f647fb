package podpatch

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"sketchlog.io/operator/crds"
)

// checkPorts refuses two ports of one number. The merge matches ports by number, and would drop one.
func checkPorts(container fields) error {
	seen := map[any]bool{}
	for _, port := range items(container, "ports") {
		number := port.(fields)["containerPort"]
		if seen[number] {
			return fmt.Errorf("spec.containers[%s].ports: %v is given twice, but ports merge by number", container["name"], number)
		}
		seen[number] = true
	}
	return nil
}

// checkPod refuses a patched pod that Kubernetes would refuse, with an error that is easier to read.
func checkPod(merged fields) error {
	var pod corev1.PodTemplateSpec
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(merged, &pod, true); err != nil {
		return err
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		resources := crds.Resources{Requests: container.Resources.Requests, Limits: container.Resources.Limits}
		for _, name := range slices.Sorted(maps.Keys(resources.Requests)) {
			if err := resources.CheckRequest(name); err != nil {
				return fmt.Errorf("container %s: resources.requests.%s: %w", container.Name, name, err)
			}
		}
	}
	return nil
}
