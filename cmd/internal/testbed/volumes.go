package testbed

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const claimProtection = "kubernetes.io/pvc-protection"

// serveClaim binds a claim, unless it names a storage class, which leaves that to a test. A claim
// that has been deleted goes once no scheduled pod has it.
func (n node) serveClaim(ctx context.Context, claim *corev1.PersistentVolumeClaim) {
	claims := n.client.CoreV1().PersistentVolumeClaims(claim.Namespace)
	switch {
	case claim.DeletionTimestamp != nil:
		if slices.Contains(claim.Finalizers, claimProtection) && !n.isInUse(ctx, claim) {
			claim.Finalizers = slices.DeleteFunc(claim.Finalizers, func(name string) bool { return name == claimProtection })
			_, _ = claims.Update(ctx, claim, metav1.UpdateOptions{})
		}
	case claim.Status.Phase != corev1.ClaimBound && claim.Spec.StorageClassName == nil:
		claim.Status.Phase = corev1.ClaimBound
		claim.Status.Capacity = claim.Spec.Resources.Requests
		_, _ = claims.UpdateStatus(ctx, claim, metav1.UpdateOptions{})
	}
}

// isInUse asks the API server, since the cache may lack a pod that has just been scheduled.
func (n node) isInUse(ctx context.Context, claim *corev1.PersistentVolumeClaim) bool {
	pods, err := n.client.CoreV1().Pods(claim.Namespace).List(ctx, metav1.ListOptions{})
	return err != nil || slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
		return isScheduled(&pod) && slices.Contains(claimsOf(&pod), claim.Name)
	})
}

// whyUnschedulable has the scheduler's words for a pod whose claim is not there to be used, or else nothing.
func (n node) whyUnschedulable(pod *corev1.Pod) string {
	for _, name := range claimsOf(pod) {
		claim, err := n.claims.PersistentVolumeClaims(pod.Namespace).Get(name)
		switch {
		case err != nil:
			return fmt.Sprintf("persistentvolumeclaim %q not found", name)
		case claim.DeletionTimestamp != nil:
			return fmt.Sprintf("persistentvolumeclaim %q is being deleted", name)
		case claim.Status.Phase != corev1.ClaimBound:
			return "pod has unbound immediate PersistentVolumeClaims"
		}
	}
	return ""
}

func claimsOf(pod *corev1.Pod) (names []string) {
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			names = append(names, volume.PersistentVolumeClaim.ClaimName)
		}
	}
	return names
}
