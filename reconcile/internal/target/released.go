package target

import (
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

// An upgrade of the operator restarts no server, and cuts no client off. This file keeps what children got from an
// earlier release, where today's rendering would give them something else.

// keepDefaultGossip keeps our gossip settings from a mesh that was started without them, until it
// has no pods. A pod that has them refuses the large messages of one that lacks them.
func (t *Target) keepDefaultGossip(observed observe.Snapshot) {
	if t.record.DefaultGossip = t.Spec.Mesh != nil && runsDefaultGossip(observed); !t.record.DefaultGossip {
		return
	}
	t.warn("spec.mesh: this mesh runs with the server's default gossip settings, which stall above about 100 streams; " +
		"to get faster ones, scale it to 0 and back, which without storage loses its streams")
	for id, object := range t.Objects {
		t.Objects[id] = withoutAnnotation(object, observe.GossipAnnotation)
	}
	settings := t.Objects[observed.ByRole(render.RoleSettings).ID].Object
	unstructured.RemoveNestedField(settings, "data", "SKETCHLOG_MAX_MESH_PAYLOAD_BYTES")
	unstructured.RemoveNestedField(settings, "data", "SKETCHLOG_SYNC_INTERVAL")
}

func runsDefaultGossip(observed observe.Snapshot) bool {
	record, set := observed.Cluster.Status.Accepted, observed.StatefulSet()
	marked := slices.ContainsFunc(observed.Children, func(child observe.Child) bool { return child.Current != nil && child.Current.TunedGossip })
	switch {
	case marked, record.Spec != "" && !record.DefaultGossip, set.Foreign():
		return false
	case set.Current == nil: // halfway through a replacement, its pods have no owner
		return !observed.IsEmpty() && slices.ContainsFunc(observed.Orphans(), func(pod observe.Pod) bool { return render.TopologyOf(pod.Template.Spec) == render.Mesh })
	case set.Live != nil && render.ServersOf(set.Live, 0).Topology != render.Mesh:
		return false
	}
	return set.Current.Workload.Wanted > 0 || set.Current.Workload.Pods > 0
}

// keepShortGrace leaves a StatefulSet as it is if a longer grace period is all that would change in it.
func (t *Target) keepShortGrace(observed observe.Snapshot) {
	child := observed.StatefulSet()
	if !t.Wants(child) || !child.Active() {
		return
	}
	short, err := strconv.ParseInt(t.Objects[child.ID].GetAnnotations()[render.RaisedGraceAnnotation], 10, 64)
	if err != nil {
		return
	}
	released, path := withoutAnnotation(t.Objects[child.ID], render.RaisedGraceAnnotation), []string{"spec", "template", "spec", "terminationGracePeriodSeconds"}
	if set(released, short, path...); short == 0 {
		unstructured.RemoveNestedField(released.Object, path...)
	}
	if hashOf(released) == child.Current.AppliedHash {
		t.Objects[child.ID], t.Servers = released, render.ServersOf(released, t.Spec.MaxStreams)
		t.warn(fmt.Sprintf("spec.podTemplate: saving can take %d s, and the running pods are killed after %d s, which loses events; "+
			"they get more time with the next change to their StatefulSet, which restarts them safely under spec.keepData", t.Servers.SaveSeconds, t.Servers.GraceSeconds))
	}
}

// keepRouteWithoutTimeout leaves an HTTPRoute as it is if a timeout is all that would change in it.
// Some gateways drop a route that has one.
func (t *Target) keepRouteWithoutTimeout(observed observe.Snapshot) {
	for _, child := range observed.Children {
		if child.ID.Kind != kube.HTTPRoute || !t.Wants(child) || !child.Active() || t.Spec.Sharding == nil || hashOf(t.Objects[child.ID]) == child.Current.AppliedHash {
			continue
		}
		released := t.Objects[child.ID].DeepCopy()
		rules, _, _ := unstructured.NestedSlice(released.Object, "spec", "rules")
		if len(rules) != 1 || fmt.Sprint(rules[0].(map[string]any)["timeouts"]) != "map[request:90s]" {
			continue // a patch has written them
		}
		delete(rules[0].(map[string]any), "timeouts")
		if set(released, rules, "spec", "rules"); hashOf(released) == child.Current.AppliedHash {
			t.Objects[child.ID] = released
			t.warn("spec.httpRoute: the route has no timeout, so a gateway may give up while a router waits for a shard; " +
				"it gets one with its next change, or if you delete it. If your gateway supports no timeouts, write the route's rules in spec.patches")
		}
	}
}

func (t *Target) warn(warning string) { t.Warnings = append(slices.Clip(t.Warnings), warning) }

// withoutAnnotation returns a deep copy, as it would have been rendered without the annotation.
func withoutAnnotation(object *unstructured.Unstructured, key string) *unstructured.Unstructured {
	copied := object.DeepCopy()
	if unstructured.RemoveNestedField(copied.Object, "metadata", "annotations", key); len(copied.GetAnnotations()) == 0 {
		copied.SetAnnotations(nil)
	}
	return copied
}
