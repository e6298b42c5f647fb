// Package earlier brings the clusters of earlier releases to the present shape. It is pure, and no other
// package knows their shapes: a StatefulSet of shards, of a mesh or of plain replicas, with a claim for
// each pod or a database, or a Deployment with its streams in memory.
//
// An upgrade has four steps, which [Found.Next] works out anew from what exists. So it can be cut off anywhere.
//
//  1. Try: the new pods start beside the old ones, which go on serving. A pod for each claim measures it.
//  2. Stop: clients go to the new servers, where their requests wait, and the old pods stop.
//  3. Read: a pod for each claim sends its file to the store, which makes its own from them.
//  4. Finish: what is left is deleted, and the claims are marked, so that they are never read again.
package earlier

import (
	"regexp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render"
)

const (
	// TakenInAnnotation marks a claim whose streams the store has.
	TakenInAnnotation = "sketchlog.io/taken-in"

	workloadLabel = "sketchlog.io/workload"
	shardsLabel   = "sketchlog.io/shards"
	// awaitsVariable keeps a server from making its tables, and so from reading what the old one has yet to save.
	awaitsVariable = "SKETCHLOG_AWAITS_EARLIER"
)

// Kinds are those of the objects that only an earlier release, or an upgrade, has.
var Kinds = []string{"StatefulSet", "Deployment", "ConfigMap", "PodDisruptionBudget", "ServiceMonitor", "Service"}

// retiredSuffix follows the cluster's name in all of those but the StatefulSet's.
var retiredSuffix = regexp.MustCompile(`^-(router|mover|peers|shard-\d+|reader-\d+)$`)

// Signs are the objects whose existence shows that there is something to do.
var Signs = []render.Child{{Kind: "StatefulSet", Suffix: "-sketchlog"}, {Kind: "Service", Suffix: "-peers"}}

// IsSign reports whether a row is one of them.
func IsSign(row render.Child) bool { return row.Role == "" }

// NeedsUpgrade is for the objects whose names are still in use: the servers' Deployment, and claims.
func NeedsUpgrade(object metav1.Object) bool {
	switch object := object.(type) {
	case *appsv1.Deployment:
		// A hand edit of the command leaves the label, and the Python operator's pods have none.
		pod := object.Spec.Template
		return pod.Labels[workloadLabel] == "deployment" && !render.RunsLauncher(pod.Spec) || hasVariable(pod.Spec, awaitsVariable)
	case *corev1.PersistentVolumeClaim:
		isEarlier := IsClaim(object.Name) || object.Labels[workloadLabel] == "statefulset"
		return isEarlier && object.Annotations[TakenInAnnotation] == ""
	}
	return false
}

// IsClaim reports whether only an earlier release can have a claim of this name.
func IsClaim(name string) bool { return ordinalOf(name) > 0 }

// storageOf returns where a server of an earlier release saves. It is "" for nowhere.
func storageOf(pod corev1.PodSpec) crds.StorageKind {
	hasClaim := slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == "data" && v.PersistentVolumeClaim != nil })
	switch {
	case !hasVariable(pod, "SKETCHLOG_DB_URI"):
		return ""
	case hasClaim:
		return crds.StorageVolume
	}
	return crds.StorageDatabase
}

func ordinalOf(claim string) int32 {
	_, ordinal, _ := render.ParseClaimName(claim)
	return ordinal
}

func hasVariable(pod corev1.PodSpec, name string) bool {
	return slices.ContainsFunc(pod.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == name })
	})
}
