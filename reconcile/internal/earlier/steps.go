package earlier

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render"
)

const (
	// savingTime is for servers that save only as they stop, whatever grace period they were given.
	savingTime = 10 * time.Minute
	// shortGrace is for a pod with nothing to save. One that is still starting misses the signal, and clients would wait for all of savingTime.
	shortGrace = 30 * time.Second
	// routersHeadStart lets routers finish their requests before the shards stop.
	routersHeadStart = 10 * time.Second
)

// Step is what to do now. The zero Step has nothing to do.
type Step struct {
	// Obstacle says why the cluster must be left untouched, and what it needs. Doing is for the status of any other step.
	Obstacle, Doing string

	// ServiceSelector is added to that of the live Service, before any other write.
	ServiceSelector map[string]string
	// OnlyPods holds back all but what the new pods need, and what closes the cluster to outsiders.
	OnlyPods bool

	// The rest follow the children's writes, in this order.
	StopPods      []Stop
	Apply, Delete []*unstructured.Unstructured
	MarkClaims    []string
}

// Stop is the deletion of a pod.
type Stop struct {
	Pod          corev1.Pod
	GraceSeconds int64
}

func stopsOf(pods []corev1.Pod) (stops []Stop) {
	for _, pod := range where(pods, staysOn) {
		grace := max(int64(savingTime.Seconds()), ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 0))
		if !isServing(pod) {
			grace = int64(shortGrace.Seconds())
		}
		stops = append(stops, Stop{pod, grace})
	}
	return stops
}

// Acts reports whether the step has a write of its own.
func (s Step) Acts() bool {
	return len(s.ServiceSelector)+len(s.StopPods)+len(s.Apply)+len(s.Delete)+len(s.MarkClaims) > 0
}

// Children are the rendered objects, which a step changes. The store is nil if there is none.
type Children = map[render.Role]*unstructured.Unstructured

// Next changes the children as the step needs them.
func (f Found) Next(spec crds.Spec, children Children, now time.Time) Step {
	hasOldPods := len(f.oldServers()) > 0 || f.oldReplicas() > 0
	if !hasOldPods { // a claim that the user has given up
		f.Claims = where(f.Claims, func(claim corev1.PersistentVolumeClaim) bool { return claim.DeletionTimestamp == nil })
	}
	obstacle := f.obstacle(spec)
	if obstacle != "" {
		return Step{Obstacle: "the upgrade from an earlier release waits, and the cluster is left untouched: " + obstacle}
	}
	if spec.StorageKind() != crds.StorageVolume {
		f.Claims = nil
	}
	if hasOldPods {
		f.prepareBesideOldPods(children)
	}

	isStopping := hasOldPods || len(f.statefulSet()) > 0
	isRead := len(f.unreadClaims()) == 0 || f.isTakenIn()
	if !isStopping && isRead && *spec.Replicas > 0 {
		return f.finish()
	}
	f.announceClaims(spec, children)
	awaited, readers := f.awaitedInTrial(spec, children)
	switch {
	case awaited != "":
		return f.try(awaited, readers, children)
	case isStopping:
		return f.stop(children, now)
	case *spec.Replicas == 0:
		return Step{Delete: f.Retired()}
	}
	return f.read(children)
}

// awaitedInTrial says why the old pods must go on serving, or is "". It also returns the readers that can find out more.
func (f Found) awaitedInTrial(spec crds.Spec, children Children) (string, []*unstructured.Unstructured) {
	oldPodsServe := f.oldReplicas() > 0 || slices.ContainsFunc(f.podsOf("statefulset"), isServing)
	hasSwitched := f.serviceSelector()[workloadLabel] == string(render.RoleServers)
	ailing := f.ailingPod()
	switch {
	case *spec.Replicas == 0 || !oldPodsServe || hasSwitched:
		return "", nil
	case ailing != "":
		return "the old Pod " + ailing + " is not ready. Mend that, or to go on as it is, delete the StatefulSet", nil
	case !f.canStart(spec, children):
		return "the old pods serve until the new ones have started" + whyWaiting(f.newServers()), nil
	}
	return f.awaitedRoom(spec), f.measuringReaders(children)
}

// canStart needs no running store: that waits for a claim that an old pod has.
// With all servers admitted, the room that the old ones leave in a quota is the readers'.
func (f Found) canStart(spec crds.Spec, children Children) bool {
	scheduled := where(f.newServers(), func(pod corev1.Pod) bool { return pod.Spec.NodeName != "" || isServing(pod) })
	switch {
	case len(f.newServers()) < int(*spec.Replicas) || len(scheduled) == 0:
		return false
	case children[render.RoleStore] == nil: // only a ready server has found the database usable
		return slices.ContainsFunc(scheduled, isReady)
	}
	return len(where(scheduled, isServing)) == len(scheduled) && slices.ContainsFunc(f.podsOf(string(render.RoleStore)), staysOn)
}

// ailingPod names an old pod that is not ready while another serves. What ails it, such as a bucket that is down, would stop the store.
func (f Found) ailingPod() string {
	old := where(f.podsOf("statefulset"), staysOn)
	ailing := slices.IndexFunc(old, func(pod corev1.Pod) bool { return !isReady(pod) })
	if ailing < 0 || !slices.ContainsFunc(old, isServing) || f.oldReplicas() == 0 {
		return ""
	}
	return old[ailing].Name
}

func (f Found) try(awaited string, readers []*unstructured.Unstructured, children Children) Step {
	step := Step{Doing: "step 1 of 4: " + awaited, OnlyPods: true, Apply: readers}
	step.Delete = f.readersOtherThan(step.Apply) // or one could keep an old pod from moving to another node
	selector := f.serviceSelector()
	if selector == nil {
		return step
	}
	if selector[workloadLabel] == "" {
		selector[workloadLabel] = "statefulset"
		step.ServiceSelector = selector
	}
	_ = unstructured.SetNestedStringMap(children[render.RoleService].Object, selector, "spec", "selector") // for a write that closes it
	return step
}

func (f Found) stop(children Children, now time.Time) Step {
	step := Step{Doing: "step 2 of 4: waiting for the old servers to save and stop" + firstOf(f.oldServers())}
	if len(f.statefulSet())+len(f.podsOf("statefulset")) == 0 { // their Deployment stops them, as the new ones get ready
		return step
	}
	letRequestsWait(children[render.RoleService])
	routers := f.named("Deployment", "-router", "-mover")
	step.Delete = append(f.readersOtherThan(nil), routers...)
	isRouting := slices.ContainsFunc(f.podsOf("router"), func(pod corev1.Pod) bool {
		return staysOn(pod) || now.Sub(pod.DeletionTimestamp.Time)+time.Duration(*pod.DeletionGracePeriodSeconds)*time.Second < routersHeadStart
	})
	if isRouting {
		if len(routers) == 0 { // they may be orphans
			step.StopPods = stopsOf(f.podsOf("router"))
		}
		return step
	}
	step.StopPods = stopsOf(f.podsOf("statefulset"))
	step.Delete = append(step.Delete, f.statefulSet()...)
	return step
}

func (f Found) read(children Children) Step {
	if !slices.ContainsFunc(f.newServers(), isReady) {
		letRequestsWait(children[render.RoleService])
	}
	var step Step
	var names []string
	for _, claim := range f.unreadClaims() {
		names = append(names, claim.Name)
		if IsClaim(claim.Name) {
			step.Apply = append(step.Apply, sendingReader(f.Cluster, claim.Name, children))
		}
	}
	step.Delete = f.readersOtherThan(step.Apply)
	step.Doing = "step 3 of 4: the store takes in the streams of " + strings.Join(names, ", ") + f.whyNoReader(f.podsOf("reader", string(render.RoleStore)))
	return step
}

func (f Found) readersOtherThan(wanted []*unstructured.Unstructured) []*unstructured.Unstructured {
	return where(f.Retired(), func(object *unstructured.Unstructured) bool {
		isWanted := slices.ContainsFunc(wanted, func(reader *unstructured.Unstructured) bool { return reader.GetName() == object.GetName() })
		return isReader(object) && !isWanted
	})
}

// whyNoReader returns why one of these pods waits, or else what a reader's Deployment says about a pod that was refused.
func (f Found) whyNoReader(pods []corev1.Pod) string {
	why := whyWaiting(where(pods, staysOn))
	if why != "" {
		return why
	}
	for _, object := range f.Retired() {
		conditions, _, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
		for _, condition := range conditions {
			fields := condition.(map[string]any)
			if fields["type"] == "ReplicaFailure" {
				return fmt.Sprint("; ", fields["message"])
			}
		}
	}
	return ""
}

// isTakenIn goes by the readers, since the store may have had a file before their claims came.
func (f Found) isTakenIn() bool {
	for _, claim := range f.unreadClaims() {
		if IsClaim(claim.Name) && !slices.ContainsFunc(f.readerPodsOf(claim.Name), isReady) {
			return false
		}
	}
	return slices.ContainsFunc(f.podsOf(string(render.RoleStore)), isServing) && slices.ContainsFunc(f.newServers(), isReady)
}

// finish deletes the Service of the peers and marks the claims last, since they are the signs that something is left.
func (f Found) finish() Step {
	var step Step
	isPeers := func(object *unstructured.Unstructured) bool { return object.GetName() == f.Cluster+"-peers" }
	step.Delete = append(slices.DeleteFunc(f.Retired(), isPeers), where(f.Retired(), isPeers)...)
	for _, claim := range f.unreadClaims() {
		step.MarkClaims = append(step.MarkClaims, claim.Name)
	}
	if len(step.Delete)+len(step.MarkClaims) > 0 {
		step.Doing = "step 4 of 4: removing what the earlier release has left"
	}
	return step
}

// Forecast says what an upgrade would do besides changing objects.
func (f Found) Forecast(spec crds.Spec) []string {
	lines := []string{"upgrades the cluster: its pods stop once the new ones have started, and requests wait until the streams that they saved are taken in"}
	claims := f.claimsToMeasure()
	if spec.StorageKind() != crds.StorageVolume || len(claims) == 0 {
		return lines
	}
	var readers []string
	for _, claim := range claims {
		readers = append(readers, readerName(f.Cluster, claim.Name))
	}
	return append(lines,
		"meanwhile a Deployment of one pod reads each claim: "+strings.Join(readers, ", "),
		"it waits until "+f.claimName(0)+" has room for the streams of all claims, beside what it has now")
}

// Rest returns the step of an upgrade that must wait. A reader would keep a claim from being deleted, or its old pod from moving.
func (f Found) Rest() Step {
	if f.oldReplicas() == 0 {
		return Step{}
	}
	return Step{Delete: f.readersOtherThan(nil)}
}
