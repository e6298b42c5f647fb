package render

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestBothPodsRunTheLauncherAndRollWithIt(t *testing.T) {
	for _, id := range []string{serversID, storeID} {
		expectField(t, "{}", id, `.spec.template.metadata.annotations.sketchlog\.io/launcher-hash`, launcher().sourceHash)
	}
	for _, object := range mustRender(t, `{backup: {url: "s3://b"}}`).Objects {
		pod := PodTemplate(object).Spec
		if RunsLauncher(pod) != (object.GetKind() == "Deployment") {
			t.Errorf("RunsLauncher is wrong about %s", object.GetName())
		}
		for _, container := range pod.InitContainers {
			if container.Name != "litestream" && !slices.Equal(container.Command, LauncherCommand(container.Name)) {
				t.Errorf("%s runs %q", container.Name, container.Command)
			}
		}
	}
	earlier := corev1.Container{Name: ServerContainer, Command: []string{"python", "/scripts/launch.py"}}
	if RunsLauncher(corev1.PodSpec{Containers: []corev1.Container{earlier}}) {
		t.Error("an earlier release's pod passes for one of ours")
	}
}
