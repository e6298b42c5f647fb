package earlier

import (
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render"
)

// The store's file is made on the first claim, beside the old one. This file finds out, while the old pods still serve, whether it can be.

const (
	// hasRoomAnnotation, on the first claim, is the user's word in place of a measurement.
	hasRoomAnnotation = "sketchlog.io/has-room"

	mebibyte = 1 << 20
	// What the store takes beside its file.
	mostLogBytes = 38 * mebibyte
	reserveBytes = 10 * mebibyte
)

// measurement is the termination message of the launcher's program measure.
type measurement struct {
	FileBytes    int64 `json:"fileBytes"`
	FreeBytes    int64 `json:"freeBytes"`
	HasStoreFile bool  `json:"hasStoreFile"`
}

// claimsToMeasure is empty unless the old pods are meant to run, and a second pod can mount the first claim.
func (f Found) claimsToMeasure() []corev1.PersistentVolumeClaim {
	isFirst := func(claim corev1.PersistentVolumeClaim) bool { return claim.Name == f.claimName(0) }
	claims := where(f.Claims, func(claim corev1.PersistentVolumeClaim) bool {
		isMountable := claim.DeletionTimestamp == nil && claim.Status.Phase != corev1.ClaimPending && !slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod)
		return isMountable && (isFirst(claim) || NeedsUpgrade(&claim))
	})
	first := slices.IndexFunc(claims, isFirst)
	if f.oldReplicas() == 0 || first < 0 || claims[first].Annotations[hasRoomAnnotation] == "true" {
		return nil
	}
	return claims
}

// awaitedRoom says why the store's file is not known to fit, or is "".
func (f Found) awaitedRoom(spec crds.Spec) string {
	claims := f.claimsToMeasure()
	if len(claims) == 0 {
		return ""
	}
	var first measurement
	var fileBytes int64
	for _, claim := range claims {
		measured, isKnown := f.measurementOf(claim.Name)
		if !isKnown {
			return fmt.Sprintf("the old pods serve until their claims are measured, or %s is annotated with %s=true%s",
				f.claimName(0), hasRoomAnnotation, f.whyNoReader(f.unmeasuredReaders()))
		}
		fileBytes += measured.FileBytes
		if claim.Name == f.claimName(0) {
			first = measured
		}
	}
	if first.HasStoreFile && spec.KeepsData() {
		return upgradedBefore
	}
	// The states are copied as they are, and each gets a row and an index entry of about 300 bytes.
	newFileBytes := fileBytes * 3 / 2
	lacking := newFileBytes + min(newFileBytes, mostLogBytes) + reserveBytes - first.FreeBytes
	if lacking <= 0 {
		return ""
	}
	return fmt.Sprintf("the old pods serve until %s has room for the streams of all claims. Raise spec.storage.volume.size by %dMi or more, "+
		"or if it cannot grow, restore a backup into a new cluster", f.claimName(0), lacking*11/10/mebibyte+1) // a file system keeps a tenth
}

func (f Found) measurementOf(claim string) (measurement, bool) {
	for _, pod := range f.readerPodsOf(claim) {
		measured, isKnown := measurementIn(pod)
		if isKnown {
			return measured, true
		}
	}
	return measurement{}, false
}

func (f Found) unmeasuredReaders() []corev1.Pod {
	return where(f.podsOf("reader"), func(pod corev1.Pod) bool {
		_, isKnown := measurementIn(pod)
		return !isKnown
	})
}

func measurementIn(pod corev1.Pod) (measured measurement, isKnown bool) {
	for _, container := range pod.Status.ContainerStatuses {
		for _, exit := range []*corev1.ContainerStateTerminated{container.State.Terminated, container.LastTerminationState.Terminated} {
			if container.Name == render.StoreContainer && exit != nil && json.Unmarshal([]byte(exit.Message), &measured) == nil {
				return measured, true
			}
		}
	}
	return measurement{}, false
}

// measuringReaders end at once, so the kubelet starts them again, and the measurements stay fresh.
func (f Found) measuringReaders(children Children) (readers []*unstructured.Unstructured) {
	for _, claim := range f.claimsToMeasure() {
		pod := readerPod(claim.Name, "measure", children)
		// A claim that has grown is measured again with no delay.
		pod.Annotations["sketchlog.io/capacity"] = claim.Status.Capacity.Storage().String()
		claimIn(pod).ReadOnly = true // or the kubelet might change the owners or labels of files that are in use
		for _, old := range f.podsOf("statefulset") {
			if "data-"+old.Name == claim.Name && old.Spec.NodeName != "" {
				pod.Spec.Affinity = onNode(old.Spec.NodeName) // two pods can share a claim only there
				pod.Spec.TopologySpreadConstraints = nil
			}
		}
		readers = append(readers, reader(f.Cluster, claim.Name, pod, children))
	}
	return readers
}

func onNode(name string) *corev1.Affinity {
	isNamed := corev1.NodeSelectorRequirement{Key: "metadata.name", Operator: corev1.NodeSelectorOpIn, Values: []string{name}}
	nodes := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{isNamed}}}}
	return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: nodes}}
}
