package target

import (
	"cmp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/fields"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

// maxRecord keeps a cluster with its record under etcd's limit. A larger spec goes without one.
const maxRecord = 512 << 10

// InForce returns the target that was last accepted. That is wanted itself, unless the spec has been edited.
// Package reshard adds the step of any move to it.
func InForce(observed observe.Snapshot, wanted *Target) *Target {
	record := observed.Cluster.Status.Accepted
	if record.Spec == observed.Cluster.Spec() || record.Move.Step == "" && wanted.wasApplied(observed) {
		return wanted
	}
	t := renderSpec(observed.Cluster, record.Spec, crds.Move{})
	if t.Invalid != nil { // as it is if there is no such record
		t = fromChildren(observed, cmp.Or(record.Children, appliedChildren(observed)))
	} else if equality.Semantic.DeepEqual(t.Spec, wanted.Spec) {
		return wanted
	}
	// A pause counts at once, even in an edit that is held back. So does turning keepData on, but not off.
	t.Spec.Paused, t.Spec.KeepData = wanted.Spec.Paused, wanted.Spec.KeepData || t.Spec.KeepData
	t.Warnings = wanted.Warnings
	return t
}

// wasApplied reports whether the children are exactly those of this target. They then count for more
// than the record, which an earlier release leaves as it finds it.
func (t Target) wasApplied(observed observe.Snapshot) bool {
	if !t.HasSpec() || observed.IsEmpty() {
		return false
	}
	objects := t.Fit(observed).Objects
	return !slices.ContainsFunc(observed.Children, func(child observe.Child) bool {
		return (child.Active() || t.Wants(child) && child.Unavailable == nil) && !child.HasHashOf(objects[child.ID])
	})
}

// The rest is for a cluster that has children but no record: one from an earlier release, or one
// that was restored without its status.

// appliedChildren returns the children as we last applied them, as a JSON list.
func appliedChildren(observed observe.Snapshot) string {
	var objects []*unstructured.Unstructured
	for _, child := range observed.Children {
		// The children of a deleted cluster of this name are on their way out.
		if child.Active() && child.Live != nil && (child.Current.Owner == "" || child.Current.Owner == observed.Cluster.UID) {
			if object := fields.LastApplied(child.Live); object != nil {
				objects = append(objects, object)
			}
		}
	}
	data, _ := json.Marshal(objects) // cannot fail: they were decoded from JSON
	return string(data)
}

// fromChildren returns the zero Target unless the servers' workload is among the children.
func fromChildren(observed observe.Snapshot, childrenJSON string) *Target {
	var list []*unstructured.Unstructured
	if json.Unmarshal([]byte(childrenJSON), &list) != nil || slices.Contains(list, nil) {
		return &Target{}
	}
	objects, t := byID(list), &Target{}
	for _, child := range observed.Children {
		switch {
		case !child.Row.RunsServers || objects[child.ID] == nil:
		case t.Objects != nil: // halfway through a switch; leave the second workload as it is
			delete(objects, child.ID)
		default:
			t.Objects, t.record.Children = objects, childrenJSON
			t.Servers = render.ServersOf(objects[child.ID], MaxStreamsIn(objects[observed.ByRole(render.RoleSettings).ID]))
		}
	}
	return t
}

// MaxStreamsIn reads the servers' ConfigMap. It returns 0 if there is none.
func MaxStreamsIn(settings *unstructured.Unstructured) int64 {
	if settings == nil {
		return 0
	}
	text, _, _ := unstructured.NestedString(settings.Object, "data", "SKETCHLOG_MAX_STREAMS")
	streams, _ := strconv.ParseInt(text, 10, 64)
	return streams
}

// Record returns what the status should say once the target has taken the place of another, or stays in force itself.
func (t Target) Record(before Target, stored crds.Accepted) crds.Accepted {
	record := t.record
	if t.Objects == nil || len(record.Spec)+len(record.Children) > maxRecord {
		return crds.Accepted{}
	}
	if t.Servers.Replicas == 0 {
		record.LastReplicas = cmp.Or(before.Servers.Replicas, stored.LastReplicas)
	}
	return record
}
