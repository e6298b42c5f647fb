package testbed

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// standInKubelet runs nothing. It reports each pod ready, unless its image has the tag "missing",
// which cannot be pulled, or "held", which is left for a test to report on. So is a mover that has work to do.
func standInKubelet(ctx context.Context, client kubernetes.Interface) {
	report := func(object any) {
		pod := object.(*corev1.Pod).DeepCopy()
		container := pod.Spec.Containers[0]
		if len(pod.Status.ContainerStatuses) > 0 || strings.HasSuffix(container.Image, ":held") || container.Name == "mover" && len(container.Command) > 2 {
			return
		}
		status := corev1.ContainerStatus{Name: container.Name, Image: container.Image}
		if strings.HasSuffix(container.Image, ":missing") {
			status.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: fmt.Sprintf("Back-off pulling image %q", container.Image)}
		} else {
			status.Ready, status.State.Running = true, &corev1.ContainerStateRunning{}
			pod.Status.Phase = corev1.PodRunning
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}}
		}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{status}
		// A conflict means that the pod changed, and so comes round again.
		_, _ = client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	}
	// One long watch: the goroutines of a renewal would look like a leak to the model test.
	pods := coreinformers.NewFilteredPodInformer(client, metav1.NamespaceAll, 0, nil, func(options *metav1.ListOptions) {
		options.TimeoutSeconds = new(int64(24 * 60 * 60))
	})
	_, _ = pods.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: report, UpdateFunc: func(_, pod any) { report(pod) }})
	pods.RunWithContext(ctx)
}
