// Package earlier recognises what a release without a store has made. Such a cluster is left
// untouched, because its streams are where no store would look.
package earlier

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/render"
)

const workloadLabel = "sketchlog.io/workload"

// Workloads returns the children that only such a release has.
func Workloads() []render.Child {
	apps := appsv1.SchemeGroupVersion
	return []render.Child{
		{Kind: "StatefulSet", Resource: apps.WithResource("statefulsets"), Suffix: "-sketchlog"},
		{Kind: "Deployment", Resource: apps.WithResource("deployments"), Suffix: "-router"},
	}
}

// Made reports whether such a release made an object whose name is still in use: the servers' Deployment, or the claim.
func Made(object metav1.Object) bool {
	switch object := object.(type) {
	case *appsv1.Deployment:
		// A hand edit of the command leaves the label, and the Python operator's pods have none.
		pod := object.Spec.Template
		return pod.Labels[workloadLabel] == "deployment" && !render.RunsLauncher(pod.Spec)
	case *corev1.PersistentVolumeClaim:
		return object.Labels[workloadLabel] == "statefulset"
	}
	return false
}

// IsClaim reports whether only such a release can have a claim of this name.
func IsClaim(name string) bool {
	_, ordinal, _ := render.ParseClaimName(name)
	return ordinal > 0
}

// Explain returns the status of a cluster that has these objects.
func Explain(objects []string) string {
	const most = 5
	found := strings.Join(objects[:min(most, len(objects))], ", ")
	if len(objects) > most {
		found += fmt.Sprintf(" and %d more", len(objects)-most)
	}
	return "an earlier release made " + found + ", so the cluster is left untouched: this release cannot take over its streams. " +
		"To keep them, run the earlier release, or move them by backup and restore. To start anew, delete those objects; with backup, first give backup.url a new prefix"
}
