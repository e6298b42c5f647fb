package guard

import (
	"fmt"
	"strings"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render"
)

// rule is one way in which a change loses streams.
type rule struct {
	// workload is the one whose write brings the loss about.
	workload render.Role
	applies  func(Transition) bool
	words    func(Transition) string
	cure     Cure // may be left out
}

var rules = []rule{
	{
		workload: render.RoleServers,
		applies:  func(t Transition) bool { return t.Servers.ends(InMemory) },
		words:    func(t Transition) string { return t.Servers.endOfServers() + "; streams held in memory will be lost" },
		cure:     takeover,
	},
	{
		workload: render.RoleStore,
		applies:  func(t Transition) bool { return t.Store.ends(OnEmptyDir) },
		words: func(t Transition) string {
			return t.Store.endOfStore() + "; its storage is ephemeral, so every stream will be lost"
		},
	},
	{
		workload: render.RoleStore,
		applies:  func(t Transition) bool { return t.Claim == ClaimDeleted && t.Store.ends(OnClaim) },
		words: func(t Transition) string {
			lost := "its streams"
			if t.From.CopyURL != "" {
				lost = "events that have not reached the bucket"
			}
			return t.Store.endOfStore() + ", whose PersistentVolumeClaim has been deleted; " + lost + " will be lost"
		},
	},
	{
		workload: render.RoleStore,
		applies: func(t Transition) bool {
			return (t.Claim == ClaimDeleted || t.Claim == ClaimEmpty) && t.From.CopyURL != t.To.CopyURL
		},
		words: func(t Transition) string {
			if t.From.CopyURL == "" {
				return "adds a backup that has no copy of the deleted claim; the store would start with no streams"
			}
			return "leaves the copy at " + t.From.CopyURL + " before a lost claim is restored from it; the store would start with no streams"
		},
	},
	{
		workload: render.RoleStore,
		applies: func(t Transition) bool {
			hasStreams := t.From.Kind == crds.StorageVolume && t.Claim != ClaimUnused || t.From.Kind == crds.StorageDatabase && t.UsedDatabase
			return hasStreams && t.To.Kind != t.From.Kind
		},
		words: func(Transition) string {
			return "moves to other storage; saved streams stay in the old storage, and will no longer be read"
		},
	},
}

// Losses says in words what the write of one workload would lose.
func (t Transition) Losses(workload render.Role) (losses []string) {
	for _, rule := range rules {
		if rule.workload == workload && rule.applies(t) {
			losses = append(losses, rule.words(t))
		}
	}
	return losses
}

// WhyHeld says what the write of one workload would lose, and how to go on. It is "" if nothing would be lost.
// The cure is the one that fits where the write comes from, unless a rule has its own.
func (t Transition) WhyHeld(workload render.Role, cure Cure) string {
	losses := t.Losses(workload)
	if len(losses) == 0 {
		return ""
	}
	for _, rule := range rules {
		if rule.workload == workload && rule.cure != "" && rule.applies(t) {
			cure = rule.cure
		}
	}
	return fmt.Sprintf(string(cure), strings.Join(losses, ". It also "))
}

// Cure is the message of a hold, with a %s for the losses.
type Cure string

// The cures.
const (
	SpecEdit     Cure = "the change %s. To go on, change the spec back, or set spec.keepData to false"
	HandEdit     Cure = "someone has edited it, and undoing that %s. To go on, undo the edit yourself, or set spec.keepData to false"
	NewRendering Cure = "it differs from what this operator renders, and updating it %s. To go on, take a backup, and set spec.keepData to false"
	OtherStorage Cure = "the change %s. To take the streams along, stop the writers, run sketchlog-operator backup, set spec.keepData to false " +
		"until the cluster is Ready, and run sketchlog-operator restore. Or change the spec back"
	takeover Cure = "the change %s. To go on, delete the Deployment, or set spec.keepData to false"
)
