package render

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/crds"
)

// This file has what differs while the streams move to another number of shards.

// counts are the numbers of a cluster. Outside a move, each is spec.replicas.
type counts struct {
	// Servers is how many pods run, and Routed the number that the routers go by.
	Servers, Routed int32
	// Other is the second number that a server's file may have.
	Other int32
}

func countsOf(spec crds.Spec, move crds.Move) counts {
	goal := *spec.Replicas
	if move.Step == "" || move.Step == crds.StepFinishing {
		return counts{goal, goal, goal}
	}
	from, to := max(move.From, 1), move.To
	if move.Step == crds.StepSwitching && goal == to {
		return counts{Servers: max(from, to), Routed: to, Other: from}
	}
	return counts{Servers: max(from, to), Routed: from, Other: to}
}

func hasMover(move crds.Move) bool {
	return move.Step == crds.StepStarting || move.Step == crds.StepMoving
}

// mover is the pod that tells shard 0 to make the move. It runs where and how the servers do, after any patches.
type mover struct {
	Pod        map[string]any
	Image      string
	PullPolicy corev1.PullPolicy
	Token      *corev1.EnvVar
	// Arguments are those of mover.py. Without any, it only shows that it can run.
	Arguments []int32
}

func newMover(spec crds.Spec, move crds.Move, servers *unstructured.Unstructured) *mover {
	server := serverOf(specOf(servers).Template.Spec)
	m := &mover{Pod: map[string]any{}, Image: server.Image, PullPolicy: server.ImagePullPolicy, Token: variable(server, "SKETCHLOG_AUTH_TOKEN")}
	for _, field := range append([]string{"securityContext"}, placementFields...) {
		if value := valueAt(servers.Object, []string{"spec", "template", "spec", field}); value != nil {
			m.Pod[field] = value
		}
	}
	switch goal, pods := *spec.Replicas, max(move.From, move.To); {
	case move.Step == crds.StepStarting:
	case goal == move.To:
		m.Arguments = []int32{goal, pods, pods}
	default: // cancelled, perhaps because a new shard is broken, so do not wait for those
		m.Arguments = []int32{goal, pods, goal}
	}
	return m
}
