package observe

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"sketchlog.io/operator/render"
)

// Claim is the PersistentVolumeClaim of one server. It outlives its pod, and its cluster.
type Claim struct {
	Name, ResourceVersion string
	Ordinal               int32
	// Labelled is false for a claim that lacks the labels which our StatefulSet gives, such as one made by hand.
	Labelled bool
	// ShardsLabel is the value of the label [render.ShardsKey]. Shards is its number, or 0 if it has none.
	ShardsLabel        string
	Shards             int32
	Class              string
	Bound, Terminating bool
	// Blank is set if the claim has no volume yet, and will get an empty one.
	Blank bool
	// CommonLabels is the value of [render.CommonLabelsAnnotation]. LabelsEdited says that the labels no longer match it.
	CommonLabels string
	LabelsEdited bool
	// CommonAnnotations has the keys in [render.CommonAnnotationsAnnotation], with the values that they have now.
	CommonAnnotations map[string]string
	// OtherAnnotations are the keys that someone else has set.
	OtherAnnotations []string
	// Requested and Capacity are in bytes. They differ while the volume grows.
	Requested, Capacity int64
}

// Retired reports a claim whose streams have all moved to other shards.
func (c *Claim) Retired() bool { return c.ShardsLabel == render.Retired }

// newClaim also returns the cluster whose server would mount the claim. For any other claim it returns nil.
func newClaim(claim *corev1.PersistentVolumeClaim) (Key, *Claim) {
	cluster, ordinal, isOurs := render.ParseClaimName(claim.Name)
	if !isOurs {
		return Key{}, nil
	}
	has := func(set labels.Set) bool {
		return labels.SelectorFromValidatedSet(set).Matches(labels.Set(claim.Labels))
	}
	common := claim.Annotations[render.CommonLabelsAnnotation]
	ours, others := splitAnnotations(claim.Annotations)
	shards, _ := strconv.ParseUint(claim.Labels[render.ShardsKey], 10, 31)
	return Key{Namespace: claim.Namespace, Name: cluster}, &Claim{
		Name: claim.Name, ResourceVersion: claim.ResourceVersion, Ordinal: ordinal,
		Labelled: has(ClaimLabels(cluster)), ShardsLabel: claim.Labels[render.ShardsKey], Shards: int32(shards),
		Class: *cmp.Or(claim.Spec.StorageClassName, new("")), Bound: claim.Status.Phase == corev1.ClaimBound, Terminating: claim.DeletionTimestamp != nil,
		Blank:        claim.Spec.VolumeName == "" && claim.Spec.DataSource == nil && claim.Spec.DataSourceRef == nil && claim.Spec.Selector == nil,
		CommonLabels: common, LabelsEdited: !has(ParseLabels(common)), CommonAnnotations: ours, OtherAnnotations: others,
		Requested: claim.Spec.Resources.Requests.Storage().Value(), Capacity: claim.Status.Capacity.Storage().Value(),
	}
}

func splitAnnotations(all map[string]string) (ours map[string]string, others []string) {
	recorded := strings.Split(all[render.CommonAnnotationsAnnotation], ",")
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if slices.Contains(recorded, key) {
			ours = labels.Merge(ours, labels.Set{key: all[key]})
		} else {
			others = append(others, key)
		}
	}
	return ours, others
}

// ClaimLabels returns the labels that a StatefulSet gives its claims: those of its selector.
func ClaimLabels(cluster string) labels.Set {
	return labels.Set{ClusterLabel: cluster, WorkloadLabel: "statefulset"}
}

// ParseLabels reads the value of [render.CommonLabelsAnnotation].
func ParseLabels(text string) labels.Set {
	set, _ := labels.ConvertSelectorToLabelsMap(text) // if someone has garbled it, it is written anew
	return set
}
