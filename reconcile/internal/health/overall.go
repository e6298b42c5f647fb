package health

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

// timeToReconnect is how long servers get to find a store that has just come up, and to pass a probe.
const timeToReconnect = 15 * time.Second

// Overall returns a cluster's state, from the findings and the states of its two rollouts.
func Overall(observed observe.Snapshot, findings Findings, servers, store State, now time.Time) State {
	servers = unlessReconnecting(servers, observed, now)
	pods := withCure(ofPods(servers, store), observed, findings.ImpliedToken)
	if findings.Unsafe.Phase == crds.PhaseError { // the pods only fail for lack of the claim
		return Worst(findings.Blocked, findings.Unsafe, pods)
	}
	return Worst(findings.Blocked, pods, findings.Unsafe, findings.Waiting, findings.Missing)
}

// unlessReconnecting keeps a failed probe from before the store was up from counting as an Error.
func unlessReconnecting(servers State, observed observe.Snapshot, now time.Time) State {
	store := observed.ByRole(render.RoleStore)
	if servers.Reason != observe.StoreUnreachable || !store.Active() {
		return servers
	}
	left := store.Current.Workload.AvailableSince.Add(timeToReconnect).Sub(now)
	if left <= 0 {
		return servers
	}
	waiting := Pending(RollingOut, "%s has just come up; waiting for the servers to reach it", store.ID)
	waiting.RequeueAfter = min(left, timeToReconnect)
	return waiting
}

// ofPods names the cause: the store, unless the servers have trouble of their own.
func ofPods(servers, store State) State {
	mayAwaitStore := slices.Contains([]string{RollingOut, observe.PodNotReady, observe.StoreUnreachable, RolloutTimedOut}, servers.Reason)
	switch {
	case store.Phase == crds.PhaseReady, store.Phase == "":
		return Worst(servers, store)
	case mayAwaitStore:
		return Worst(store, State{RequeueAfter: servers.RequeueAfter})
	case store.Reason == RollingOut:
		return Worst(servers, store)
	}
	return Worst(store, servers)
}

// withCure adds what to do about a need that the user never wrote in the spec.
func withCure(state State, observed observe.Snapshot, token *crds.SecretRef) State {
	switch {
	case state.Reason == observe.SecretMissing && token != nil && isAboutToken(state.Message, token.Name):
		state.Message += fmt.Sprintf(". A published cluster needs a token, unless spec.auth.anonymous is true. To make one, run: "+
			"kubectl -n %s create secret generic %s --from-literal=%s=$(openssl rand -hex 32)", observed.Cluster.Namespace, token.Name, token.Key)
	case state.Reason == ClaimLost:
		state.Message += fmt.Sprintf(". To get its streams back, replace %s by one from a snapshot or for its retained volume. "+
			"The store takes a change at its next start, or at once if you delete its pod. %s", observed.Claim.ID, HowToStartAnew(observed.Cluster))
	case state.Reason == observe.DatabaseEmpty:
		state.Message += ". To get its streams back, restore the database or mend the URI. " + HowToStartAnew(observed.Cluster)
	case state.Reason == observe.ClaimUnbound && observed.Claim.Active() && !observed.Claim.Current.Claim.Bound:
		state.Message = strings.TrimSuffix(state.Message, ".") + ". " + cureForUnbound(observed.Claim)
	}
	return state
}

// HowToStartAnew ends the message of a lost claim or database.
func HowToStartAnew(cluster *observe.Cluster) string {
	return fmt.Sprintf("To start anew with no streams, set spec.keepData to false until the cluster is Ready: "+
		`kubectl -n %s patch sketchlogcluster %s --type=merge -p '{"spec":{"keepData":false}}'`, cluster.Namespace, cluster.Name)
}

// cureForUnbound names what the scheduler does not: the claim and its class.
func cureForUnbound(claim observe.Child) string {
	class := "it has no storage class"
	if claim.Current.Claim.Class != "" {
		class = "check its storage class " + claim.Current.Claim.Class
	}
	return fmt.Sprintf("%s has no volume; %s. For another class, set spec.storage.volume.storageClassName and delete the claim; "+
		"to do without a volume, set spec.storage.ephemeral", claim.ID, class)
}

// isAboutToken looks for a name: the kubelet gives the Secret's or, if only the key is missing, the volume's.
func isAboutToken(message, secret string) bool {
	return strings.Contains(message, secret) || strings.Contains(message, `"`+observe.TokenVolume+`"`)
}
