package integration

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"sketchlog.io/operator/cmd/tools/internal/scene"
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
	atRest map[string]map[string]string
	events map[string]events
	claims map[string]types.UID // those that the test has not deleted
	// wasDeleted has the names that an earlier cluster has had.
	wasDeleted map[string]bool
	// lostRecord has the clusters whose ConfigMap has lost its managedFields since they were last settled.
	lostRecord map[string]bool
	// reshards is set for every fourth seed, whose steps are all about the number of shards of one cluster.
	reshards bool
}

// The cluster named kept always has keepData, and most of its edits change its shape.
var modelNames = []string{"a", "b", "kept", "taken"}

// Not parallel, so that any goroutine that is left over is the operator's. A seed fixes the
// actions; how they interleave with the operator's work is up to the machine.
func TestModel(t *testing.T) {
	needPlane(t)
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		before := goleak.IgnoreCurrent()
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := &model{
				rig: serialRig(t), random: rand.New(rand.NewPCG(seed, 5)), specs: map[string]map[string]string{}, atRest: map[string]map[string]string{},
				events: map[string]events{}, claims: map[string]types.UID{}, wasDeleted: map[string]bool{}, lostRecord: map[string]bool{}, reshards: seed%4 == 3,
			}
			m.run()
		})
		// The proxy's connection may linger. The operator's would have another package's name.
		goleak.VerifyNone(t, before, goleak.IgnoreAnyFunction("net/http.(*http2ClientConn).readLoop"))
	}
}

func (m *model) run() {
	stranger := m.Create("configmap", "stranger", "{apiVersion: v1, kind: ConfigMap, metadata: {name: taken-config}}")
	m.stop = m.startSweeping()
	m.edit("kept")
	m.settle("kept")
	for range 50 {
		name := pick(m.random, "a", "b", "b", "kept", "kept", "kept", "taken")
		step := pick(m.random, m.edit, m.edit, m.edit, m.edit, m.edit, m.edit, m.drift, m.drift, m.deleteChild, m.deleteChild, m.deleteChild, m.deleteClaim, m.deleteCluster,
			m.breakRequests, m.breakWatches, m.loseManagedFields, m.restart, m.breathe, m.breathe, m.move, m.settle)
		if m.reshards {
			name, step = "kept", pick(m.random, step, step, step, m.breathe, m.move, m.move)
		}
		step(name)
		for name := range m.events {
			m.checkEvents(name)
		}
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
		m.Expect("pvc/"+name, ".metadata['uid', 'deletionTimestamp']", string(uid))
	}
	// Leave the shared controllers nothing to do for the next seed.
	for name := range m.specs {
		m.Delete("slc/"+name, metav1.DeletePropagationBackground)
	}
}

// settle ends the faults, and waits until a cluster is as its last accepted spec says.
func (m *model) settle(name string) {
	m.Log("settle", name)
	m.proxy.inject(nil)
	m.releaseClaims(name)
	// A label that the spec dropped before the ConfigMap was adopted again stays, as the docs say. Those that are wanted come back.
	if m.lostRecord[name] {
		_, _ = m.TryPatch("configmap/"+name+"-config", "{metadata: {labels: {team: null, cost: null}}}") // it may be gone
		delete(m.lostRecord, name)
	}
	m.Eventually(func() error {
		m.checkEvents(name)
		m.move(name)
		return m.check(name)
	})
	m.takeEvents(name)
}

func (m *model) check(name string) error {
	// A cluster that is deleted halfway through a replacement leaves its pods behind. The docs say so.
	if m.wasDeleted[name] && m.Find("statefulset/"+name+"-sketchlog") == nil {
		m.deletePods(name, func(pod unstructured.Unstructured) bool {
			hasCurrentEvents := m.events[name].onlyIn[pod.GetName()] == pod.GetUID()
			return pod.GetOwnerReferences() == nil && !hasCurrentEvents
		})
	}
	spec, exists := m.specs[name]
	if exists && name == "taken" {
		m.Await(name, crds.PhaseError, "NameTaken")
	}
	if !exists || name == "taken" {
		if children, pods := m.children("sketchlog-cluster="+name), m.Pods(name); len(children)+len(pods) > 0 {
			return fmt.Errorf("%s left %v and %v", name, slices.Collect(maps.Keys(children)), pods)
		}
		return nil
	}

	cluster := m.Cluster(name)
	status, reason := cluster.Status, scene.Field(m.Get("slc/"+name), `.status.conditions[?(@.type=="Ready")].reason`)
	switch isHeld := meta.IsStatusConditionTrue(status.Conditions, crds.ConditionHeld); {
	case status.ObservedGeneration != cluster.Generation, status.Accepted.Move.Step != "":
	case status.Phase == crds.PhaseReady && !isHeld:
		m.atRest[name] = spec
		return m.checkChildren(name, joinSpec(spec))
	case isHeld && strings.HasPrefix(reason, "Would"):
		return m.checkHeld(name, status)
	}
	return fmt.Errorf("%s is neither Ready nor held at generation %d: %+v", name, cluster.Generation, status)
}

func (m *model) checkChildren(name, spec string) error {
	for id, child := range m.children("sketchlog-cluster=" + name) {
		if scene.Field(child, ".metadata.ownerReferences[*].uid") != m.uid("slc/"+name) || child.GetDeletionTimestamp() != nil {
			return fmt.Errorf("%s has the wrong owner, or is being deleted", id)
		}
	}
	for _, workload := range m.workloads(name) {
		if result, err := kstatus.Compute(workload); err != nil || result.Status != kstatus.CurrentStatus {
			return fmt.Errorf("its %s is not rolled out: %v %w", workload.GetKind(), result, err)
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
	mismatch := m.checkChildren(name, status.Accepted.Spec)
	// Pods with no storage may have started from a hand edit, or while an accepted edit was on its way to them.
	// They are rightly kept until someone gives their events up. No pod that was seen at rest is among them.
	for _, workload := range m.workloads(name) {
		if mismatch != nil && m.events[name].onlyIn == nil && !m.shapeOf(name, workload).volume {
			m.Log("give up the events of", workload.GetKind(), name, "since", mismatch)
			m.Delete(strings.ToLower(workload.GetKind())+"/"+workload.GetName(), metav1.DeletePropagationBackground)
		}
	}
	if mismatch != nil && m.events[name].onlyIn == nil {
		m.deletePods(name, func(pod unstructured.Unstructured) bool {
			return pod.GetOwnerReferences() == nil && scene.Field(&pod, ".spec.volumes[*].persistentVolumeClaim") == ""
		})
	}
	return mismatch
}

func (m *model) edit(name string) {
	// Half of the time, give up an edit that may be held.
	spec := pick(m.random, m.specs[name], m.atRest[name])
	switch {
	case m.reshards:
		spec = randomShards(m.random)
	case name != "kept" || m.random.IntN(4) == 0:
		spec = randomSpec(m.random, spec)
	default:
		spec = randomShape(m.random, spec)
	}
	if name == "kept" {
		spec["keepData"] = "keepData: true"
	} else if spec["keepData"] == "" {
		delete(m.events, name)
	}
	m.Log("apply", name, joinSpec(spec))
	if _, exists := m.specs[name]; exists { // a server-side apply cannot empty a mapping such as disruptionBudget
		m.Patch("slc/"+name, "[{op: replace, path: /spec, value: "+joinSpec(spec)+"}]")
	} else {
		m.Apply(name, joinSpec(spec))
	}
	m.specs[name] = spec
}

func randomShards(random *rand.Rand) map[string]string {
	spec := map[string]string{"storage": durable, "image": pick(random, `image: "x:1"`, `image: "x:1"`, `image: "x:1"`, `image: "x:2"`)}
	if random.IntN(8) > 0 {
		spec["sharding"], spec["replicas"] = rebalance, fmt.Sprint("replicas: ", pick(random, 0, 1, 1, 2, 2, 3, 3, 4))
	}
	return spec
}

// randomShape changes a field that the guard looks at. For a new cluster it picks them all.
func randomShape(random *rand.Rand, spec map[string]string) map[string]string {
	fields := map[string][]string{
		"replicas":   {"replicas: 0", "replicas: 0", "replicas: 1", "replicas: 2", "replicas: 3"},
		"storage":    {volume, volume, durable, durable, ""},
		"maxStreams": {"maxStreams: 10", "maxStreams: 1000"},
		"image":      {`image: "x:1"`, `image: "x:2"`},
		"topology":   {mesh, mesh, "sharding: {}", rebalance, rebalance, ""},
	}
	chosen := []string{pick(random, "replicas", "replicas", "replicas", "storage", "maxStreams", "image", "topology")}
	if spec == nil {
		chosen = slices.Sorted(maps.Keys(fields))
	}
	next := map[string]string{}
	maps.Copy(next, spec)
	for _, field := range chosen {
		if delete(next, field); field == "topology" {
			delete(next, "mesh")
			delete(next, "sharding")
		}
		if choice := pick(random, fields[field]...); choice != "" {
			key, _, _ := strings.Cut(choice, ":")
			next[key] = choice
		}
	}
	if next["sharding"] == rebalance && slices.Contains(chosen, "topology") {
		next["storage"] = durable
	}
	return withoutClashes(next)
}

func (m *model) drift(name string) {
	key := pick(m.random, slices.Sorted(maps.Keys(handEdits))...)
	edit := handEdits[key]
	// An object that has lost both its owner and a label is a stranger's by our own rule.
	if name == "taken" || key == "owner" || key == "label" {
		return
	}
	id := strings.Replace(edit.id, "/c-", "/"+name+"-", 1)
	if edit.id == deployment {
		m.losePods(name)
	}
	_, err := m.TryPatch(id, "["+edit.patch+"]") // it fails if the child or the field is not there
	m.Log("edit", id, key, err)
	m.lostRecord[name] = m.lostRecord[name] || key == "record"
}

func (m *model) deleteChild(name string) {
	child := pick(m.random, configMap, configMap, deployment, statefulSet, statefulSet, service, peers, router, routerConfig, "service/c-shard-0")
	id, policy := strings.Replace(child, "/c-", "/"+name+"-", 1), pick(m.random, metav1.DeletePropagationBackground, metav1.DeletePropagationForeground)
	if name == "taken" || m.Find(id) == nil {
		return
	}
	if child == statefulSet && m.random.IntN(3) == 0 {
		policy = metav1.DeletePropagationOrphan
	} else if child == deployment || child == statefulSet {
		m.losePods(name)
	}
	m.Log("delete", id, policy)
	m.Delete(id, policy)
}

// deleteClaim leaves a claim terminating under its running pod, which then has the only copy of its events.
func (m *model) deleteClaim(name string) {
	pod := fmt.Sprint(name, "-sketchlog-", m.random.IntN(2))
	if m.Find("pvc/data-"+pod) == nil {
		return
	}
	m.settle(name)
	m.Log("delete the claim of", pod)
	m.Delete("pvc/data-"+pod, metav1.DeletePropagationBackground)
	delete(m.claims, "data-"+pod)
	// An edit that is held may go through now, but it must leave this pod alone.
	guarded, uid := m.events[name].shape.volume, m.Pods(name)[pod]
	if delete(m.events, name); guarded && uid != "" {
		m.events[name] = events{onlyIn: map[string]types.UID{pod: uid}}
	}
}

// releaseClaims lets the terminating claims go, with their pods. No controller does so here.
func (m *model) releaseClaims(name string) {
	for _, claim := range m.List("pvc", "sketchlog-cluster="+name) {
		if claim.GetDeletionTimestamp() == nil {
			continue
		}
		m.breathe(name)
		m.checkEvents(name)
		m.losePods(name)
		m.Patch("pvc/"+claim.GetName(), "{metadata: {finalizers: null}}")
		m.deletePods(name, func(pod unstructured.Unstructured) bool { return "data-"+pod.GetName() == claim.GetName() })
	}
}

func (m *model) deletePods(name string, condition func(unstructured.Unstructured) bool) {
	for _, pod := range m.List("pod", "sketchlog-cluster="+name) {
		if condition(pod) {
			m.Log("delete pod", pod.GetName())
			m.Delete("pod/"+pod.GetName(), metav1.DeletePropagationBackground)
		}
	}
}

func (m *model) deleteCluster(name string) {
	policy := pick(m.random, metav1.DeletePropagationBackground, metav1.DeletePropagationForeground)
	m.Log("delete", name, policy)
	delete(m.events, name) // keepData does not hold back a deletion
	m.Delete("slc/"+name, policy)
	m.AwaitGone("slc/" + name)
	delete(m.specs, name)
	m.wasDeleted[name] = true
}

func (m *model) breakRequests(string) {
	faults := m.proxy.faults()
	// This one ends by itself. A timeout short enough to end it would, on a busy machine, cut off good requests too.
	faults["slow"] = func(_ http.ResponseWriter, r *http.Request) bool {
		if describe(r).watch {
			return false
		}
		time.Sleep(time.Second)
		panic(http.ErrAbortHandler)
	}
	kind := pick(m.random, slices.Sorted(maps.Keys(faults))...)
	first := m.random.Int32N(6)
	last := first + 1 + m.random.Int32N(4)
	m.Log("fault", kind, first, last)
	var count atomic.Int32
	m.proxy.inject(func(w http.ResponseWriter, r *http.Request) bool {
		n := count.Add(1)
		return n > first && n <= last && faults[kind](w, r)
	})
}

// breakWatches cuts every connection, and refuses the first lists and watches of one kind afterwards.
func (m *model) breakWatches(string) {
	resource, failures := pick(m.random, "deployments", "statefulsets", "services", "pods", crds.Resource), m.random.Int32N(4)
	m.Log("break the watch of", resource, failures)
	var count atomic.Int32
	m.proxy.inject(func(w http.ResponseWriter, r *http.Request) bool {
		return strings.HasSuffix(r.URL.Path, "/"+resource) && count.Add(1) <= failures && refuse(503)(w, r)
	})
	m.proxy.CloseClientConnections()
}

// loseManagedFields leaves a child as a restore from a backup would, and waits for its adoption.
// A field that the spec dropped before then could not be told from someone else's.
func (m *model) loseManagedFields(name string) {
	id := "service/" + name + "-sketchlog"
	if m.specs[name] == nil || name == "taken" {
		return
	}
	if m.settle(name); m.Cluster(name).Status.Accepted.Spec == "" { // it is held from the start, and has no Service
		return
	}
	m.Log("clear the managedFields of", id)
	m.Patch(id, "{metadata: {managedFields: [{}]}}")
	m.AwaitField(id, `.metadata.managedFields[?(@.operation=="Apply")].manager`, "sketchlog-operator")
}

func (m *model) restart(string) {
	m.Log("restart")
	m.stop()
	m.stop = m.start()
}

// breathe lets the operator get on, so that the next action meets a later stage of its work.
func (m *model) breathe(string) {
	m.awaitLog("msg=sweeping", strings.Count(m.log.String(), "msg=sweeping")+2)
}
