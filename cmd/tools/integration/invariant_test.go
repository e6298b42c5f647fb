package integration

import (
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"sketchlog.io/operator/cmd/tools/internal/scene"
)

// This file has the model's invariant: under keepData, no sequence of steps gets pods into a state
// that a direct edit would be held for. It looks only at the children, and shares no code with the guard.

// shape is how a workload runs its servers.
type shape struct {
	replicas, maxStreams           int
	mesh, sharded, volume, durable bool
}

func (m *model) shapeOf(name string, workload *unstructured.Unstructured) (s shape) {
	variables := scene.Field(workload, `.spec.template.spec.containers[*].env[*].name`)
	s.replicas, _ = strconv.Atoi(scene.Field(workload, ".spec.replicas"))
	s.maxStreams, _ = strconv.Atoi(scene.Field(m.Find("configmap/"+name+"-config"), ".data.SKETCHLOG_MAX_STREAMS")) // 0 while it is deleted
	s.mesh, s.volume = strings.Contains(variables, "SKETCHLOG_PEERS"), strings.Contains(variables, "SKETCHLOG_DB_URI")
	s.sharded, s.durable = workload.GetAnnotations()["sketchlog.io/shards"] != "", strings.Contains(scene.Field(workload, server+".command"), "launch.py")
	return s
}

// workloads returns the Deployment and the StatefulSet of the servers, as far as they exist.
func (m *model) workloads(name string) (found []*unstructured.Unstructured) {
	for _, kind := range []string{"deployment/", "statefulset/"} {
		if workload := m.Find(kind + name + "-sketchlog"); workload != nil && workload.GetDeletionTimestamp() == nil {
			found = append(found, workload)
		}
	}
	return found
}

// events is where a cluster had taken events when it was last seen at rest under keepData.
type events struct {
	// shape is zero once the test itself has destroyed some of them.
	shape shape
	// onlyIn are the pods whose events would not outlast them.
	onlyIn map[string]types.UID
}

// takeEvents notes that a cluster at rest has events in all of its servers.
func (m *model) takeEvents(name string) {
	workloads := m.workloads(name)
	if m.specs[name]["keepData"] == "" || len(workloads) != 1 || !strings.Contains(m.Cluster(name).Status.Accepted.Spec, `"keepData":true`) {
		return
	}
	if had, now := m.events[name].shape, m.shapeOf(name, workloads[0]); had.replicas > 0 && now.replicas > 0 {
		m.Must(had.isAnsweredBy(now, false))
	}
	switch now := m.shapeOf(name, workloads[0]); {
	case now.replicas == 0: // its claims keep those that it had
	case now.volume:
		m.events[name] = events{shape: now}
	default:
		m.events[name] = events{shape: now, onlyIn: m.Pods(name)}
	}
}

// losePods is for a step of the test that stops pods, or lets others stop them.
func (m *model) losePods(name string) {
	if m.events[name].shape.volume {
		m.events[name] = events{shape: m.events[name].shape}
	} else {
		delete(m.events, name)
	}
}

// checkEvents must hold at every moment, also while the operator is at work.
func (m *model) checkEvents(name string) {
	m.Helper()
	had, pods := m.events[name], m.Pods(name)
	for pod, uid := range had.onlyIn {
		if pods[pod] != uid {
			m.Fatalf("%s had the only copy of its events, and was stopped", pod)
		}
	}
	isMoving := func() bool { return scene.Field(m.Find("slc/"+name), ".status.accepted.move") != "" }
	wasMoving := had.shape.volume && isMoving()
	for _, workload := range m.workloads(name) {
		now := m.shapeOf(name, workload)
		if err := had.shape.isAnsweredBy(now, now.durable && (wasMoving || isMoving())); err != nil && had.shape.replicas > 0 && now.replicas > 0 {
			m.Fatalf("%s took events as %+v, and its %s is now %+v: %v", name, had.shape, workload.GetKind(), now, err)
		}
	}
}

func (s shape) isAnsweredBy(now shape, isMoving bool) error {
	switch {
	case now.volume != s.volume:
		return fmt.Errorf("the storage is another")
	case now.replicas < s.replicas:
		return fmt.Errorf("a server is missing")
	case isMoving && now.sharded && (s.sharded || s.replicas == 1): // the servers forward what is not theirs
	case now.durable && now.replicas == 1: // it is shard 0 of 1, with or without sharding
	case now.sharded != s.sharded, s.sharded && now.replicas != s.replicas:
		return fmt.Errorf("streams have other homes")
	case !now.mesh && now.replicas > s.replicas:
		return fmt.Errorf("requests reach servers that lack the events")
	case s.mesh && s.replicas > 1 && (!now.mesh || now.maxStreams != 0 && now.maxStreams < s.maxStreams):
		return fmt.Errorf("servers no longer have all of each other's events")
	}
	return nil
}

// move plays the part of any mover whose servers are there, and so gives the streams their new homes.
func (m *model) move(name string) {
	for pod, goal := range m.movers(name) {
		had, set := m.events[name], m.Find("statefulset/"+name+"-sketchlog")
		if set == nil || m.shapeOf(name, set).replicas < max(goal, had.shape.replicas) {
			continue
		}
		if had.shape.replicas > 1 && !had.shape.sharded {
			m.Fatalf("%s is told to move streams that are spread over servers without sharding", name)
		}
		m.Log("move", name, "to", goal)
		m.checkNoneIsRetired(name, max(goal, had.shape.replicas))
		if had.shape.replicas > 0 {
			had.shape.replicas, had.shape.sharded = goal, true
			m.events[name] = had
		}
		_, _ = m.TryPatch("pod/"+pod, podIsReady, "status") // it may have been replaced
	}
}

func (m *model) checkNoneIsRetired(name string, servers int) {
	isRetired := func(claim *unstructured.Unstructured) bool {
		return claim != nil && claim.GetDeletionTimestamp() == nil && claim.GetLabels()["sketchlog.io/shards"] == "retired"
	}
	for ordinal := range servers {
		if id := fmt.Sprint("pvc/data-", name, "-sketchlog-", ordinal); isRetired(m.Find(id)) {
			m.Fatalf("%s has streams, and is labelled as retired", id)
		}
	}
}
