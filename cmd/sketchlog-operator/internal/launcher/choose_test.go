package launcher

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/render"
)

func readyPod(name, container string, command []string) corev1.Pod {
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: container, Command: command}}},
		Status: corev1.PodStatus{
			Conditions:        []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
			ContainerStatuses: []corev1.ContainerStatus{{Name: container, State: running}},
		},
	}
}

func TestTheFittestRunningServerIsChosen(t *testing.T) {
	server := func(name string) corev1.Pod {
		return readyPod(name, render.ServerContainer, render.LauncherCommand("server"))
	}
	crashed, stopping, unready := server("crashed"), server("stopping"), server("unready")
	crashed.Status.ContainerStatuses[0].State.Running = nil
	stopping.DeletionTimestamp = new(metav1.Now())
	unready.Status.Conditions = nil

	pods := []corev1.Pod{
		crashed,
		readyPod("store", render.StoreContainer, render.LauncherCommand("store")),
		readyPod("earlier", render.ServerContainer, []string{"python", "/scripts/launch.py"}),
	}
	if pod := Choose(pods); pod != nil {
		t.Errorf("chose %s", pod.Name)
	}
	for _, better := range []corev1.Pod{stopping, unready, server("ready")} {
		pods = append(pods, better)
		for range 2 {
			slices.Reverse(pods)
			if pod := Choose(pods); pod == nil || pod.Name != better.Name {
				t.Fatalf("chose %v, want %s", pod, better.Name)
			}
		}
	}
}
