package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/crds/reason"
	"sketchlog.io/operator/reconcile/diff"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/target"
	"sketchlog.io/operator/render"
)

// Item is the plan for one child, or for the claim.
type Item struct {
	observe.Object // as it was found
	Action         string
	// Live is nil if there is no such object, and Desired if the target does not have it.
	Live, Desired *unstructured.Unstructured

	// A dry run fills in the rest. Result is what the object would become.
	Result *unstructured.Unstructured
	// TakenOver is Live with the fields of others that must go recorded as ours, or nil if there are none.
	TakenOver *unstructured.Unstructured
	// Failure is why the write would fail, and Unchecked why the API server could not try it.
	// With either, Result was worked out locally.
	Failure   error
	Unchecked string
	// PodRefusal is why the namespace would refuse the store's new pod. Only a preview asks.
	PodRefusal error
}

// Wanted reports whether the target has the object.
func (i Item) Wanted() bool { return i.Desired != nil }

// Changes reports whether anything happens to it.
func (i Item) Changes() bool { return i.Action != diff.Unchanged }

// Writes reports whether it is created or configured.
func (i Item) Writes() bool { return i.Wanted() && i.Changes() }

// UndoesEdit reports that the rendered object is unchanged, but someone has edited the live one.
func (i Item) UndoesEdit() bool { return i.Action == diff.Configured && i.HasHashOf(i.Desired) }

// AwaitsDeletion reports whether a terminating object has its name.
func (i Item) AwaitsDeletion() bool { return i.Action == diff.Created && i.Exists }

// comparison is a target beside what there is. It needs only summaries.
type comparison struct {
	Seen   observe.Overview
	Target target.Target
	// Accepted is Target itself, unless that is an edit.
	Accepted target.Target
}

// InSync returns the findings of a cluster whose spec is accepted, and whose objects need no write.
// Any other cluster needs a snapshot and a decision.
func InSync(seen observe.Overview) (findings health.Findings, isInSync bool) {
	if seen.Cluster.Status.Accepted.Spec != seen.Cluster.Spec() || seen.NeedsUpgrade() {
		return findings, false
	}
	asked := target.Asked(seen)
	c := comparison{seen, asked, asked}
	differs := func(item Item) bool { return item.Changes() || item.Wanted() && !item.IsActive() }
	if !asked.HasSpec() || slices.ContainsFunc(c.items(), differs) || len(c.claimUpdates()) > 0 {
		return findings, false
	}
	return c.findings(nil), true
}

func (c comparison) items() (items []Item) {
	for _, child := range c.Seen.Children {
		if child.Role == render.RoleStore {
			items = append(items, c.claimItem())
		}
		desired := c.Target.Desired(child.ID)
		items = append(items, Item{Object: child, Desired: desired, Action: c.action(child, desired)})
	}
	return items
}

func (c comparison) action(child observe.Object, desired *unstructured.Unstructured) string {
	switch {
	case child.IsForeign(), child.Unreadable != nil, !c.Target.HasSpec(), desired == nil && !child.IsActive():
		return diff.Unchanged
	case desired == nil:
		return diff.Deleted
	case !child.IsActive():
		return diff.Created
	case child.Matches(desired) && child.Owner == c.Seen.Cluster.UID && !child.ManagedByPython:
		return diff.Unchanged
	}
	return diff.Configured
}

// findings returns what the status says while the target is in force.
func (c comparison) findings(holds []health.State) health.Findings {
	missing, unreachable := c.missingAPIs()
	f := health.LastFindings(c.Seen.Cluster)
	f.Troubles = slices.Concat(holds, []health.State{c.claimDanger(), missing})
	// A Deployment's counts show only that its pods get ready or unready, so for anything else we must look.
	awaitsPods := slices.ContainsFunc(holds, func(why health.State) bool { return why.Reason == reason.RollingOut })
	if slices.ContainsFunc(c.Seen.Pods, func(pod observe.Pod) bool { return pod.Unwatched && (awaitsPods || !pod.Ready) }) {
		f.LookAgainAfter(5 * time.Second)
	}
	f.Warnings = slices.Concat(c.Target.Warnings, c.claimWarnings(), c.restoreWarnings(), unreachable)
	f.Record.Claim = c.claimOnRecord()
	if !c.Target.HasSpec() {
		return f
	}
	storage := c.Target.Spec.StorageKind()
	f.HasSpec = true
	f.HasStore = storage != crds.StorageDatabase
	f.Record.Accepted = c.Target.Record()
	f.Record.StorageUsed = ""
	if c.Seen.HasUsed(storage) {
		f.Record.StorageUsed = storage
	}
	if c.Target.Spec.Auth == nil || c.Target.Spec.Auth.TokenSecretRef == nil {
		f.ImpliedToken = c.Target.Token
	}
	return f
}

// missingAPIs says which optional children are out of reach. That holds nothing else.
func (c comparison) missingAPIs() (state health.State, warnings []string) {
	var missing []string
	for _, child := range c.Seen.Children {
		switch {
		case c.Target.Wants(child) && kube.IsMissingAPI(child.Unreadable):
			api := child.Resource.GroupResource().String() + " " + child.Resource.Version
			missing = append(missing, fmt.Sprintf("%s cannot be made: Kubernetes does not serve %s; install its CRD", child.ID, api))
		case c.Target.Wants(child) && child.Unreadable != nil:
			missing = append(missing, fmt.Sprintf("%s is out of reach: %v", child.ID, child.Unreadable))
		case c.Seen.MayBeLeftOver(child):
			warnings = append(warnings, fmt.Sprintf("%s may be left over, and cannot be pruned: %v", child.ID, child.Unreadable))
		}
	}
	if missing != nil { // the cache notices most cures at once
		state = health.Because(reason.MissingAPI, "%s", strings.Join(missing, "; ")).Until(time.Minute)
	}
	return state, append(missing, warnings...)
}
