package read

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/kube"
)

// MissingSecret names the first of some Secrets, or of their keys, that does not exist. It passes over those that we may not read.
func (r Reader) MissingSecret(ctx context.Context, namespace string, needed []crds.SecretRef) (string, error) {
	for _, ref := range needed {
		id := kube.ID{Kind: kube.Secret, Namespace: namespace, Name: ref.Name}
		secret, err := r.Client.Get(ctx, id.Ref())
		switch {
		case kube.IsMissingRight(err):
			continue
		case apierrors.IsNotFound(err):
			return fmt.Sprintf("%s does not exist", id), nil
		case err != nil:
			return "", id.Wrap(err)
		}
		_, hasKey, _ := unstructured.NestedFieldNoCopy(secret.Object, "data", ref.Key)
		if ref.Key != "" && !hasKey {
			return fmt.Sprintf("%s has no key %s", id, ref.Key), nil
		}
	}
	return "", nil
}

// SecretsOf returns those without which a pod cannot start. A Key is empty if any will do.
func SecretsOf(pod corev1.PodSpec) (needed []crds.SecretRef) {
	add := func(name string, isOptional *bool, items ...corev1.KeyToPath) {
		if ptr.Deref(isOptional, false) {
			return
		}
		if len(items) == 0 {
			needed = append(needed, crds.SecretRef{Name: name})
		}
		for _, item := range items {
			needed = append(needed, crds.SecretRef{Name: name, Key: item.Key})
		}
	}
	for _, volume := range pod.Volumes {
		if volume.Secret != nil {
			add(volume.Secret.SecretName, volume.Secret.Optional, volume.Secret.Items...)
		}
		for _, source := range ptr.Deref(volume.Projected, corev1.ProjectedVolumeSource{}).Sources {
			if source.Secret != nil {
				add(source.Secret.Name, source.Secret.Optional, source.Secret.Items...)
			}
		}
	}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, source := range container.EnvFrom {
			if source.SecretRef != nil {
				add(source.SecretRef.Name, source.SecretRef.Optional)
			}
		}
		for _, variable := range container.Env {
			ref := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{}).SecretKeyRef
			if ref != nil {
				add(ref.Name, ref.Optional, corev1.KeyToPath{Key: ref.Key})
			}
		}
	}
	return slices.Compact(needed)
}
