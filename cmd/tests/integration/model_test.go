package integration

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"sketchlog.io/operator/cmd/internal/scene"
	"sketchlog.io/operator/crds"
)

var (
	seeds     = flag.Uint64("seeds", 4, "how many seeds TestModel runs")
	firstSeed = flag.Uint64("first-seed", 0, "the first of them")
)

// model is what the test has done so far, and so what must hold once the operator is quiet.
type model struct {
	*rig
	random *rand.Rand
	stop   func()
	specs  map[string]map[string]string
	// atRest has the last spec with which each cluster was seen to be Ready.
	atRest   map[string]map[string]string
	promises map[string]*promises
	claims   map[string]types.UID // those that the test has not deleted
	// lostRecord has the clusters whose ConfigMap has lost its managedFields since they were last settled.
	lostRecord map[string]bool
}

// The cluster named kept always has keepData, and most of its edits are those that a gate looks at.
var modelNames = []string{"a", "kept", "taken"}

// The seeds run beside each other but beside no other test, so that any goroutine that is left over is
// an operator's. A seed fixes the actions; how they interleave with the operator's work is up to the machine.
func TestModel(t *testing.T) {
	needPlane(t)
	before := goleak.IgnoreCurrent()
	t.Cleanup(func() {
		// The proxy's connection may linger. The operator's would have another package's name.
		goleak.VerifyNone(t, before, goleak.IgnoreAnyFunction("net/http.(*http2ClientConn).readLoop"))
	})
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := &model{
				rig: newRig(t), random: rand.New(rand.NewPCG(seed, 5)), specs: map[string]map[string]string{}, atRest: map[string]map[string]string{},
				promises: map[string]*promises{}, claims: map[string]types.UID{}, lostRecord: map[string]bool{},
			}
			m.run()
		})
	}
}

func (m *model) run() {
	stranger := m.Create("configmap", "stranger", "{apiVersion: v1, kind: ConfigMap, metadata: {name: taken-config}}")
	for _, name := range modelNames {
		m.secret(name + "-token")
		m.promises[name] = &promises{closed: true}
	}
	// Leave the shared controllers nothing to do for the next seed.
	m.Cleanup(func() { m.Kubectl("", "delete", "slc", "--all", "--wait=false") })
	m.stop = m.startSweeping()
	m.edit("kept")
	m.settle("kept")
	for range 40 {
		name := pick(m.random, "a", "a", "a", "kept", "kept", "kept", "kept", "taken")
		step := pick(m.random, m.edit, m.edit, m.edit, m.edit, m.edit, m.edit, m.editBadly, m.drift, m.drift, m.deleteChild, m.deleteChild, m.deleteClaim,
			m.deleteStorePod, m.deleteCluster, m.breakRequests, m.breakWatches, m.loseManagedFields, m.restart, m.breathe, m.breathe, m.settle, m.settle)
		step(name)
		m.checkPromises("a")
		m.checkPromises("kept")
		for _, claim := range m.List("pvc", "") {
			if _, known := m.claims[claim.GetName()]; !known && claim.GetDeletionTimestamp() == nil {
				m.claims[claim.GetName()] = claim.GetUID()
			}
		}
	}

	for _, name := range modelNames {
		m.settle(name)
	}
	m.awaitQuiet()
	m.Expect("configmap/taken-config", ".metadata.resourceVersion", stranger.GetResourceVersion())
	for name, uid := range m.claims {
		m.Expect("pvc/"+name, ".metadata['uid', 'deletionTimestamp', 'ownerReferences']", string(uid))
	}
}

// settle ends the faults, and waits until a cluster is as its last accepted spec says.
func (m *model) settle(name string) {
	m.Log("settle", name)
	m.proxy.inject(nil)
	if claim := m.Find(claimOf(name)); claim != nil && claim.GetDeletionTimestamp() != nil {
		m.breathe(name)
		m.checkPromises(name)
		m.deleteStorePod(name)
	}
	// A label that the spec dropped before the ConfigMap was adopted again stays, as the docs say. Those that are wanted come back.
	if m.lostRecord[name] {
		_, _ = m.TryPatch("configmap/"+name+"-config", "{metadata: {labels: {team: null, cost: null}}}") // it may be gone
		delete(m.lostRecord, name)
	}
	m.Eventually(func() error {
		m.checkPromises(name)
		return m.check(name)
	})
	if m.specs[name] != nil {
		m.takePromises(name)
	}
}

func (m *model) check(name string) error {
	spec, exists := m.specs[name]
	if exists && name == "taken" {
		m.Await(name, crds.PhaseError, "NameTaken")
	}
	if !exists || name == "taken" {
		children, pods := m.children("app.kubernetes.io/instance="+name), m.List("pod", "app.kubernetes.io/instance="+name)
		if len(children)+len(pods) > 0 || name == "taken" && m.Find(claimOf(name)) != nil {
			return fmt.Errorf("%s left %v, %d pods, or a claim", name, slices.Collect(maps.Keys(children)), len(pods))
		}
		return nil
	}

	cluster := m.Cluster(name)
	status := cluster.Status
	isHeld := meta.IsStatusConditionTrue(status.Conditions, crds.ConditionHeld)
	reason := cmp.Or(meta.FindStatusCondition(status.Conditions, "Ready"), &metav1.Condition{}).Reason
	switch {
	case status.ObservedGeneration != cluster.Generation:
	case reason == "ClaimLost":
		m.endTheLoss(name)
	case status.Phase == crds.PhaseReady && !isHeld:
		m.atRest[name] = spec
		return m.checkChildren(name, joinSpec(spec))
	case isHeld && reason == "WouldLoseData":
		return m.checkHeld(name, status)
	}
	return fmt.Errorf("%s is neither Ready nor held at generation %d: %+v", name, cluster.Generation, status)
}

// endTheLoss supplies a claim, once the operator has had every chance to make one itself.
func (m *model) endTheLoss(name string) {
	m.breathe(name)
	m.checkPromises(name)
	if m.Find(claimOf(name)) == nil {
		m.Log("supply a claim to", name)
		uid, _ := m.trySupplyClaim(name) // the operator is first if the spec lets it
		if owed := m.promises[name]; owed.lastClaim != "" {
			owed.lastClaim = uid
		}
	}
}

func (m *model) checkChildren(name, spec string) error {
	owner := m.uid("slc/" + name)
	for id, child := range m.children("app.kubernetes.io/instance=" + name) {
		if scene.Field(child, ".metadata.ownerReferences[*].uid") != owner || child.GetDeletionTimestamp() != nil {
			return fmt.Errorf("%s has the wrong owner, or is being deleted", id)
		}
		if child.GetKind() != "Deployment" {
			continue
		}
		if result, err := kstatus.Compute(child); err != nil || result.Status != kstatus.CurrentStatus {
			return fmt.Errorf("%s is not rolled out: %v %w", id, result, err)
		}
	}
	return m.matchesRender(name, spec)
}

// checkHeld wants the children of the last accepted spec, and a hold that diff agrees with.
func (m *model) checkHeld(name string, status crds.Status) error {
	m.breathe(name)
	predicted, err := m.operator().Diff(m.Context(), m.parse(name, joinSpec(m.specs[name])))
	if err != nil || predicted.Message != status.Message {
		return fmt.Errorf("%s is held with %q, but diff says %s %w", name, status.Message, predicted, err)
	}
	if status.Accepted.Spec == "" { // it was held from the start, or before its first status
		return nil
	}
	inForce := status.Accepted.Spec
	if m.Cluster(name).Spec.KeepsData() { // turning it on counts at once, even in an edit that is held
		inForce = strings.Replace(inForce, `"keepData":false`, `"keepData":true`, 1)
	}
	mismatch := m.checkChildren(name, inForce)
	// An ephemeral store may have started from a hand edit, or while an accepted edit was on its way to it.
	// It is rightly kept until someone gives its events up. No pod that was seen at rest is such a one.
	if mismatch != nil && m.promises[name].onlyIn == "" && scene.Field(m.Find(storeOf(name)), mountedClaim) == "" {
		m.Log("give up the events of", name, "since", mismatch)
		m.Delete(storeOf(name), metav1.DeletePropagationBackground)
	}
	return mismatch
}
