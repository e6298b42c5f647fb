package plan

import (
	"fmt"
	"strings"
	"time"

	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
)

// The API of an optional child, or our right to it, may be missing. That holds back nothing else.

// missingAPIRetry is how often a cluster that waits for an API has the cache look for it.
const missingAPIRetry = 3 * time.Second

// missingAPIs says which optional children are out of reach. The state is for those that the spec asks for.
func (p Plan) missingAPIs() (state health.State, warnings []string) {
	var missing []string
	for _, step := range p.Where(func(step Step) bool { return step.Row.Optional && step.Unavailable != nil }) {
		switch resource := step.Row.Resource; {
		case step.Wanted() && kube.IsMissingAPI(step.Unavailable):
			missing = append(missing, fmt.Sprintf("%s cannot be made: Kubernetes does not serve %s %s; install its CRD", step.ID, resource.GroupResource(), resource.Version))
		case step.Wanted():
			missing = append(missing, fmt.Sprintf("%s is out of reach: %v", step.ID, step.Unavailable))
		case p.Observed.InInventory(step.ID.Kind) && !kube.IsMissingAPI(step.Unavailable):
			warnings = append(warnings, fmt.Sprintf("%s may be left over, and cannot be pruned: %v", step.ID, step.Unavailable))
		}
	}
	if missing != nil {
		state = health.Pending(health.MissingAPI, "%s", strings.Join(missing, "; "))
		state.RequeueAfter = missingAPIRetry
	}
	return state, append(missing, warnings...)
}
