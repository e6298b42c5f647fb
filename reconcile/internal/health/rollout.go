package health

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/crds/reason"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

const (
	// grace is how long after an edit a failure may still be about the spec before it. It allows for
	// the server's times being cut to whole seconds.
	grace = 4 * time.Second
	// timeToReconnect is how long servers get to find a store that has just come up, and to pass a probe.
	timeToReconnect = 15 * time.Second
)

// OfPods returns the state of both rollouts. It names the store, unless the servers have trouble of their own.
func OfPods(seen observe.Overview, findings Findings, now time.Time) State {
	if !findings.HasSpec {
		return State{}
	}
	servers := RolloutOf(seen, render.RoleServers).State(now)
	if !findings.HasStore {
		return withCure(servers, seen, findings.ImpliedToken)
	}
	store := RolloutOf(seen, render.RoleStore).State(now)
	reconnecting := seen.Store().AvailableSince.Add(timeToReconnect).Sub(now)
	if servers.Reason == reason.StoreUnreachable && reconnecting > 0 { // the probe may have failed before the store was up
		servers = Because(reason.RollingOut, "%s has just come up; waiting for the servers to reach it", seen.Child(render.RoleStore).ID)
		servers.RequeueAfter = min(reconnecting, timeToReconnect)
	}
	return withCure(blame(servers, store), seen, findings.ImpliedToken)
}

func blame(servers, store State) State {
	mayAwaitStore := []string{reason.RollingOut, reason.PodNotReady, reason.StoreUnreachable, reason.RolloutTimedOut}
	switch {
	case store.Phase == crds.PhaseReady:
		return servers
	case slices.Contains(mayAwaitStore, servers.Reason):
		return store.Until(servers.RequeueAfter)
	case store.Reason == reason.RollingOut:
		return Worst(servers, store)
	}
	return Worst(store, servers)
}

// withCure adds what to do about a need that the user never wrote in the spec.
func withCure(state State, seen observe.Overview, token *crds.SecretRef) State {
	// The kubelet names the Secret or, if only the key is missing, the volume.
	isAboutToken := token != nil && (strings.Contains(state.Message, token.Name) || strings.Contains(state.Message, `"`+observe.TokenVolume+`"`))
	claim := seen.Claim
	switch {
	case state.Reason == reason.SecretMissing && isAboutToken:
		state.Message += fmt.Sprintf(". A published cluster needs a token, unless spec.auth.anonymous is true. To make one, run: "+
			"kubectl -n %s create secret generic %s --from-literal=%s=$(openssl rand -hex 32)", seen.Cluster.Namespace, token.Name, token.Key)
	case state.Reason == reason.ClaimLost:
		state.Message += fmt.Sprintf(". To get its streams back, replace %s by one from a snapshot or for its retained volume. "+
			"The store takes a change at its next start, or at once if you delete its pod. %s", claim.ID, HowToStartAnew(seen.Cluster))
	case state.Reason == reason.DatabaseEmpty:
		state.Message += ". To get its streams back, restore the database or mend the URI. " + HowToStartAnew(seen.Cluster)
	case state.Reason == reason.ClaimUnbound && claim.IsActive() && !claim.Volume.Bound: // the scheduler names neither it nor its class
		class := "it has no storage class"
		if claim.Volume.Class != "" {
			class = "check its storage class " + claim.Volume.Class
		}
		state.Message = fmt.Sprintf("%s. %s has no volume; %s. For another class, set spec.storage.volume.storageClassName and delete the claim; "+
			"to do without a volume, set spec.storage.ephemeral", strings.TrimSuffix(state.Message, "."), claim.ID, class)
	}
	return state
}

// HowToStartAnew ends the message of a lost claim or database.
func HowToStartAnew(cluster *observe.Cluster) string {
	return fmt.Sprintf("To start anew with no streams, set spec.keepData to false until the cluster is Ready: "+
		`kubectl -n %s patch sketchlogcluster %s --type=merge -p '{"spec":{"keepData":false}}'`, cluster.Namespace, cluster.Name)
}

// Rollout is one Deployment, with its pods that are not ready or are stopping, by name.
type Rollout struct {
	observe.Object
	unready, stopping []observe.Pod
}

// RolloutOf takes the role of the servers or of the store.
func RolloutOf(seen observe.Overview, role render.Role) Rollout {
	r := Rollout{Object: seen.Child(role)}
	for _, pod := range seen.PodsOf(role) {
		if pod.IsStopping() {
			r.stopping = append(r.stopping, pod)
		} else if !pod.Ready {
			r.unready = append(r.unready, pod)
		}
	}
	return r
}

// State reports a failure only once it is sure to be about the latest spec. Until then, it is RollingOut.
func (r Rollout) State(now time.Time) State {
	w := r.Workload()
	switch {
	case !r.IsActive(): // a gate has said why
		return Because(reason.RollingOut, "%s: waiting until it can be made", r.ID)
	case w.IsComplete():
		return Because(reason.Available, "%d of %d replicas are available", w.Available, w.Wanted)
	case r.Role == render.RoleStore && len(r.stopping) > 0: // its successor cannot start until it has gone
		return r.awaitStop(r.stopping[0], now)
	case !w.Observed && w.Edited && w.ReplicaSetRefused == nil:
		return Because(reason.RollingOut, "%s: waiting for the rollout to start", r.ID)
	}

	rolling := Because(reason.RollingOut, "%s: %d of %d replicas are updated, and %d available", r.ID, w.Updated, w.Wanted, w.Available)
	trouble, isSure := r.trouble()
	graceLeft := min(w.Applied.Add(grace).Sub(now), grace)
	switch {
	case trouble.Reason == "" && len(r.unready) > 0:
		rolling.Message += "; waiting for " + r.nameOf(r.unready[0])
	case trouble.Reason == "":
	case isSure || graceLeft <= 0 || !w.Edited:
		return trouble
	default:
		rolling.RequeueAfter = graceLeft
	}
	return rolling
}

func (r Rollout) awaitStop(pod observe.Pod, now time.Time) State {
	left := pod.StopBy.Add(grace).Sub(now)
	switch {
	case left > 0:
		return Because(reason.RollingOut, "%s: waiting for %s to stop", r.ID, r.nameOf(pod)).Until(left)
	case len(pod.Finalizers) > 0:
		return Because(reason.PodTerminating, "%s is stuck terminating; it has the finalizers %s", r.nameOf(pod), strings.Join(pod.Finalizers, ", "))
	}
	return Because(reason.PodTerminating, "%s is stuck terminating; look at its node", r.nameOf(pod))
}

// trouble also says whether it can be reported at once.
func (r Rollout) trouble() (state State, isSure bool) {
	w := r.Workload()
	pod := r.WorstPod()
	ofPod := Because(pod.Reason, "%s: %s", r.nameOf(pod), pod.Message)
	switch {
	case w.ReplicaSetRefused != nil: // which also leaves the spec unobserved
		return Because(reason.PodsRefused, "%s: %s", r.ID, w.ReplicaSetRefused.Message), false
	case severityOf(pod) == failing:
		ofPod.Phase = crds.PhaseError
		return ofPod, w.Pods > 0 && w.Updated == w.Pods
	// An old ReplicaSet keeps reporting its failure until the pods of the new one are up.
	case w.PodRefused != nil && (!w.PodRefused.LastUpdateTime.Time.Before(w.Applied) || w.Ready == w.Pods && w.Updated < w.Wanted):
		return Because(reason.PodsRefused, "%s: %s", r.ID, w.PodRefused.Message), false
	case w.Paused:
		command := fmt.Sprintf("kubectl -n %s rollout resume deployment/%s", r.ID.Namespace, r.ID.Name)
		return Because(reason.RolloutPaused, "%s: its rollout is paused; run %s", r.ID, command), true
	case severityOf(pod) == slow && w.TimedOut != nil:
		return Because(reason.RolloutTimedOut, "%s: %s %s", r.ID, w.TimedOut.Message, ofPod.Message), false
	case severityOf(pod) >= slow:
		return ofPod, true
	case w.TimedOut != nil:
		return Because(reason.RolloutTimedOut, "%s: %s", r.ID, w.TimedOut.Message), false
	}
	return State{}, false
}

// WorstPod picks among the unready pods of the latest spec, the same one each time. With none, it is the zero Pod.
func (r Rollout) WorstPod() (worst observe.Pod) {
	w := r.Workload()
	for _, pod := range r.unready {
		isLatest := w.Updated == w.Pods || w.Revision == "" || pod.Revision == w.Revision
		if isLatest && severityOf(pod) > severityOf(worst) {
			worst = pod
		}
	}
	return worst
}

func (r Rollout) nameOf(pod observe.Pod) string {
	return kube.ID{Kind: kube.Pod, Namespace: r.ID.Namespace, Name: pod.Name}.String()
}

const (
	unreported  = iota // by the kubelet
	undiagnosed        // its Events may say more
	slow               // it may yet get ready before the rollout's deadline
	waiting            // an autoscaler or a provisioner may end it at any time
	failing
)

func severityOf(pod observe.Pod) int {
	switch {
	case pod.Reason == "" && pod.Since.IsZero():
		return unreported
	case pod.Reason == "":
		return undiagnosed
	case pod.Reason == reason.PodNotReady, pod.Reason == reason.BackupStarting:
		return slow
	case pod.Reason == reason.Unschedulable, pod.Reason == reason.ClaimUnbound:
		return waiting
	}
	return failing
}
