package integration

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/crds"
)

// This file has the steps of the model. Each takes the name of a cluster.

func (m *model) edit(name string) { m.apply(name, m.nextSpec(name)) }

func (m *model) nextSpec(name string) map[string]string {
	// Half of the time, give up an edit that may be held.
	spec := pick(m.random, m.specs[name], m.atRest[name])
	if name == "kept" && m.random.IntN(4) > 0 {
		spec = changed(m.random, spec, gatedChoices)
	} else {
		spec = randomSpec(m.random, spec)
	}
	if name == "kept" {
		delete(spec, "keepData")
	}
	return spec
}

func (m *model) apply(name string, spec map[string]string) {
	if spec["ingress"] != "" { // two clusters may not share a host
		spec["ingress"] = "ingress: {host: " + name + "." + m.Namespace + "}"
	}
	m.releaseBySpec(name, spec)
	m.Log("apply", name, joinSpec(spec))
	if _, exists := m.specs[name]; exists { // a server-side apply cannot empty a mapping such as disruptionBudget
		m.Patch("slc/"+name, "[{op: replace, path: /spec, value: "+joinSpec(spec)+"}]")
	} else {
		m.Apply(name, joinSpec(spec))
	}
	m.specs[name] = spec
}

// editBadly keeps the old pods running beside an edit for a while, as its image cannot be pulled.
func (m *model) editBadly(name string) {
	spec := m.nextSpec(name)
	bad := maps.Clone(spec)
	bad["image"] = `image: "x:missing"`
	m.apply(name, bad)
	m.breathe(name)
	m.checkPromises(name)
	m.apply(name, spec)
	m.settle(name)
}

func (m *model) drift(name string) {
	key := pick(m.random, slices.Sorted(maps.Keys(handEdits))...)
	edit := handEdits[key]
	// An object that has lost both its owner and a label is a stranger's by our own rule.
	if name == "taken" || key == "owner" || key == "label" {
		return
	}
	if edit.id == store {
		m.promises[name].onlyIn = ""
	}
	if key == "service type" {
		m.promises[name].closed = false
	}
	id := strings.Replace(edit.id, "/c-", "/"+name+"-", 1)
	_, err := m.TryPatch(id, "["+edit.patch+"]") // it fails if the child or the field is not there
	m.Log("edit", id, key, err)
	m.lostRecord[name] = m.lostRecord[name] || key == "record"
}

func (m *model) deleteChild(name string) {
	child := pick(m.random, append([]string{store, ingress}, defaultChildren...)...)
	id := strings.Replace(child, "/c-", "/"+name+"-", 1)
	policy := pick(m.random, metav1.DeletePropagationBackground, metav1.DeletePropagationForeground)
	if name == "taken" {
		return
	}
	if child == store {
		m.promises[name].onlyIn = ""
	}
	m.Log("delete", id, policy)
	m.Delete(id, policy)
}

// deleteClaim leaves a claim terminating under the store's pod, which then has the only copy of its events.
func (m *model) deleteClaim(name string) {
	if m.Find(claimOf(name)) == nil {
		return
	}
	m.settle(name)
	m.Log("delete the claim of", name)
	owed := m.promises[name]
	if owed.onClaim && owed.lastClaim != "" {
		for pod := range m.StorePods(name) {
			owed.onlyIn = pod
		}
	}
	owed.onClaim = false // an edit that is held may go through once the claim has gone
	m.Delete(claimOf(name), metav1.DeletePropagationBackground)
	delete(m.claims, strings.TrimPrefix(claimOf(name), "pvc/"))
	m.breathe(name)
}

func (m *model) deleteStorePod(name string) {
	m.promises[name].onlyIn = ""
	for pod := range m.StorePods(name) {
		m.Log("delete pod", pod)
		m.Delete("pod/"+pod, metav1.DeletePropagationBackground)
	}
}

func (m *model) deleteCluster(name string) {
	policy := pick(m.random, metav1.DeletePropagationBackground, metav1.DeletePropagationForeground)
	m.Log("delete", name, policy)
	m.promises[name] = &promises{closed: m.promises[name].closed} // keepData does not hold back a deletion
	m.Delete("slc/"+name, policy)
	m.AwaitGone("slc/" + name)
	delete(m.specs, name)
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
	resource, failures := pick(m.random, "deployments", "persistentvolumeclaims", "services", "pods", crds.Resource), m.random.Int32N(4)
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
	id := strings.Replace(pick(m.random, service, storeService, scripts), "/c-", "/"+name+"-", 1)
	if m.specs[name] == nil || name == "taken" {
		return
	}
	m.settle(name)
	if m.Cluster(name).Status.Accepted.Spec == "" { // it is held from the start, and has no children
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
