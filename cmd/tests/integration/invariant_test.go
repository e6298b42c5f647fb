package integration

import (
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"sketchlog.io/operator/cmd/internal/scene"
	"sketchlog.io/operator/crds"
)

// This file has what must hold at every moment of the model, also while the operator is at work. It
// looks only at the children, and shares no code with the guard.

// promises are what the operator owes a cluster. It earns them at rest, and the test's own steps release it from them.
type promises struct {
	// onClaim says that the events are on the claim, so the store must mount it.
	onClaim bool
	// onlyIn is the store's pod, if the events would not outlast it.
	onlyIn string
	// lastClaim is the claim that must not be followed by another.
	lastClaim types.UID
	// closed says that no outsider may reach a server that lacks a token.
	closed bool
}

func storeOf(name string) string { return "deployment/" + name + "-store" }

func claimOf(name string) string { return "pvc/data-" + name + "-sketchlog-0" }

// takePromises notes what a cluster at rest is owed. An edit that is held changes nothing about that.
func (m *model) takePromises(name string) {
	spec, status := m.specs[name], m.Cluster(name).Status
	if status.Phase != crds.PhaseReady {
		return
	}
	owed := &promises{closed: true}
	mounts := scene.Field(m.Get(storeOf(name)), mountedClaim) != ""
	if mounts {
		owed.onClaim = true
		owed.lastClaim = m.Get(claimOf(name)).GetUID()
	} else {
		for pod := range m.StorePods(name) {
			owed.onlyIn = pod
		}
	}
	m.promises[name] = owed
	m.releaseBySpec(name, spec)
}

// releaseBySpec gives up what a spec does not ask for.
func (m *model) releaseBySpec(name string, spec map[string]string) {
	owed := m.promises[name]
	if spec["keepData"] == "keepData: false" {
		*owed = promises{closed: owed.closed}
	}
	// A backup that is added to a cluster whose claim is deleted has no copy of it.
	if spec["backup"] != "" && owed.onClaim {
		owed.lastClaim = ""
	}
	if spec["auth"] == anonymous {
		owed.closed = false
	}
}

func (m *model) checkPromises(name string) {
	m.Helper()
	owed := m.promises[name]
	if owed.closed {
		m.checkNoneIsExposed(name)
	}
	if owed.onlyIn != "" && m.StorePods(name)[owed.onlyIn] == "" {
		m.Fatalf("%s had the only copy of its events, and was stopped", owed.onlyIn)
	}
	if owed.onClaim {
		if store := m.Find(storeOf(name)); store != nil && !strings.Contains(scene.Field(store, mountedClaim), name) {
			m.Fatalf("%s took events on a claim, which its store does not mount", name)
		}
	}
	if owed.lastClaim != "" {
		if claim := m.Find(claimOf(name)); claim != nil && claim.GetUID() != owed.lastClaim {
			m.Fatalf("%s has lost its claim, and was given an empty one", name)
		}
	}
}
