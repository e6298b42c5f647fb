// Package preview describes a decision, or the deletion of a cluster, for diff and a dry run. It is pure.
package preview

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/crds/reason"
	"sketchlog.io/operator/reconcile/diff"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/plan"
	"sketchlog.io/operator/render"
)

const unreadable = "no right to read it"

// OfDecision takes a decision whose writes and updates of the claim have been dry-run, the state of the pods as they are,
// and the one that a missing Secret would give them.
func OfDecision(snapshot observe.Snapshot, d plan.Decision, claimUpdates []plan.Item, pods, secrets health.State) diff.Cluster {
	c := diff.Cluster{Namespace: snapshot.Cluster.Namespace, Name: snapshot.Cluster.Name, Objects: []diff.Object{}, Warnings: d.Findings.Warnings}
	c.Refused = slices.ContainsFunc(d.Findings.Troubles, func(trouble health.State) bool {
		return trouble.Phase == crds.PhaseError && trouble.Reason != reason.ClaimLost
	})
	items := d.Asked.Where(plan.Item.Wanted)
	if !c.Refused {
		items = append(items, d.Asked.Where(func(item plan.Item) bool {
			return !item.Wanted() && (item.Changes() || snapshot.MayBeLeftOver(item.Object))
		})...)
	}
	for _, item := range items {
		object := diff.Object{Kind: item.Kind, Name: item.ID.Name, Action: diff.Unchanged}
		switch {
		case kube.IsMissingRight(item.Unreadable):
			object.Action = diff.Unknown
			object.Unchecked = unreadable
		case !item.Exists && (c.Refused || !item.Changes()):
			object.Action = diff.Absent
		case c.Refused:
		case item.Changes():
			describe(&object, d, item)
		case item.Kind == kube.Claim && len(claimUpdates) > 0:
			object.Changes = diff.Compare(item.Live, claimUpdates[len(claimUpdates)-1].Result)
			if len(object.Changes) > 0 {
				object.Action = diff.Configured
			}
		}
		c.Objects = append(c.Objects, object)
		if object.Action != diff.Unchanged && item.Writes() && isDue(d, item) { // it may be the pods' cure
			pods = health.State{}
		}
	}
	for _, retired := range snapshot.Earlier.Retired() {
		object := diff.Object{Kind: retired.GetKind(), Name: retired.GetName(), Action: diff.Deleted}
		if object.Kind == kube.StatefulSet {
			object.Consequences = snapshot.Earlier.Forecast(d.Asked.Target.Spec)
		}
		if d.Asked.Target.HasSpec() { // or else the upgrade does not start
			c.Objects = append(c.Objects, object)
		}
	}
	if secrets.Reason != "" {
		pods = secrets
	}
	for _, item := range d.InForce.Items {
		if item.PodRefusal != nil {
			pods = health.Because(reason.PodsRefused, "%s: %v", item.ID, item.PodRefusal)
		}
	}
	predictStatus(&c, d, pods)
	return c
}

func describe(object *diff.Object, d plan.Decision, item plan.Item) {
	changes := diff.Compare(item.Live, item.Result)
	if item.Action == diff.Created {
		changes = diff.Compare(nil, item.Desired)
	}
	restarts, consequences := effectsOf(d.Asked, item)
	if len(changes)+len(consequences) == 0 {
		return // at most our own bookkeeping would be written
	}
	object.Action = item.Action
	object.HeldBack = d.Findings.Held().Reason != "" && !isDue(d, item)
	object.Changes = changes
	object.Restarts = restarts
	object.Consequences = consequences
	object.Unchecked = health.OneLine(item.Unchecked)
}

// isDue is also true of a child that a rejected edit leaves alone, and that is repaired as ever.
func isDue(d plan.Decision, item plan.Item) bool {
	return slices.ContainsFunc(d.InForce.Due, func(due plan.Item) bool {
		return due.ID == item.ID && equality.Semantic.DeepEqual(due.Desired, item.Desired)
	})
}

// predictStatus is the operator's own verdict, on the troubles and the failures of pods that time will not end.
func predictStatus(c *diff.Cluster, d plan.Decision, pods health.State) {
	passing := []string{reason.RollingOut, reason.WaitingForDeletion, reason.Restoring}
	store := d.InForce.Where(func(item plan.Item) bool { return item.Role == render.RoleStore && isDue(d, item) })
	if len(store) > 0 && d.InForce.Transition().Store.Restarted() > 0 { // the claim then goes, and is made anew
		passing = append(passing, reason.ClaimTerminating)
	}
	lasting := d.Findings
	lasting.Troubles = slices.DeleteFunc(slices.Clone(lasting.Troubles), func(s health.State) bool { return slices.Contains(passing, s.Reason) })
	if pods.Phase != crds.PhaseError {
		pods = health.State{Phase: crds.PhaseReady}
	}

	state := lasting.Overall(pods)
	held := lasting.Held()
	c.Phase = state.Phase
	c.Message = health.OneLine(state.Message)
	switch {
	case state.Reason == reason.Paused && d.Asked.Target.HasSpec(): // the objects' lines say so
		c.Message = ""
	case state.Message == pods.Message && held.Reason == reason.WouldLoseData && !d.Asked.Target.Spec.Paused:
		c.Reason = held.Reason
		c.Message = health.OneLine(held.Message + ". Also, " + state.Message)
	case state.Message != pods.Message && !c.Refused:
		c.Reason = state.Reason
	}
}
