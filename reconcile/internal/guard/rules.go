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
}

var rules = []rule{
	{
		workload: render.RoleServers,
		applies:  func(t Transition) bool { return t.Servers.ends(InMemory) },
		words:    func(t Transition) string { return t.Servers.endOfServers() + "; streams held in memory will be lost" },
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

// WhyHeld says what would be lost, and how to go on.
func WhyHeld(losses []string, cause Cause) string {
	return fmt.Sprintf(string(cause), strings.Join(losses, ". It also "))
}

// Cause is where a change comes from. It words the hold.
type Cause string

// The causes.
const (
	SpecEdit     Cause = "the change %s. To go on, change the spec back, or set spec.keepData to false"
	HandEdit     Cause = "someone has edited it, and undoing that %s. To go on, undo the edit yourself, or set spec.keepData to false"
	OtherStorage Cause = "the change %s. To take the streams along, stop the writers, run sketchlog-operator backup, set spec.keepData to false " +
		"until the cluster is Ready, and run sketchlog-operator restore. Or change the spec back"
	NewRendering Cause = "it differs from what this operator renders, and updating it %s. To go on, take a backup, and set spec.keepData to false"
	Takeover     Cause = "the change %s. To go on, delete the Deployment, or set spec.keepData to false"
)
