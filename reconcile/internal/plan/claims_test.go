package plan

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

const claimLost = "ClaimLost"

func lost(spec string) world { return applied(spec).without(claim).withoutPods(render.RoleStore) }

func neverBound(spec string) world {
	w := applied(spec).set(claim, "status", map[string]any{"phase": "Pending"}).eachPod(render.RoleStore, neverRan)
	w.status.Claim = ""
	return w
}

// leftBehind has only the claim of a deleted cluster.
func leftBehind() world {
	return world{objects: map[string]*unstructured.Unstructured{claim: applied("{}").objects[claim]}}
}

func TestALostClaimIsMadeAgainOnlyWithACopyOrConsent(t *testing.T) {
	const copied = "{" + backup + "}"
	withoutStatus := func(spec string) world { return lost(spec).withoutStatus().set(store, "metadata generation", int64(2)) }
	checkDecisions(t, map[string]decisionCase{
		"no backup":                  {lost("{}"), "{}", claimLost},
		"no children either":         {world{status: applied("{}").status}, "{}", created(settings, service, scripts, storeService, store, servers) + " | " + claimLost},
		"an edit goes on":            {lost("{}"), "{replicas: 2}", configured(servers) + " | " + claimLost},
		"a backup is added":          {lost("{}"), copied, claimLost},
		"it never reached the store": {lost("{}").recording(copied), copied, configured(settings) + " | " + claimLost},
		"ephemeral":                  {lost("{}"), "{" + ephemeral + "}", claimLost},
		"keepData is off":            {lost("{}"), "{keepData: false}", created(claim)},
		"that, but paused":           {lost("{}"), "{keepData: false, paused: true}", "Paused"},
		"a backup":                   {lost(copied), copied, created(claim)},
		"the backup is removed":      {lost(copied), "{}", created(claim) + " | " + wouldLose},
		"never bound":                {neverBound("{}").without(claim), "{}", created(claim)},
		"no status":                  {withoutStatus("{}"), "{}", claimLost},
		"that, adding a backup":      {withoutStatus("{}"), copied, claimLost},
		"that, with one already":     {withoutStatus(copied), "{replicas: 2, " + backup + "}", created(claim) + ", " + configured(servers)},
	})
	if lost("{}").decide("{}").Settles {
		t.Error("a cache that is behind could keep the claim lost for ever")
	}
}

func TestTheBucketIsKeptUntilANewClaimIsFilledFromIt(t *testing.T) {
	const copied = "{" + backup + "}"
	made := lost(copied).decide(copied).Writes[0].Desired
	replaced := func(readyStores int64) world {
		return applied(copied).set(claim, "metadata annotations", made.Object["metadata"].(map[string]any)["annotations"]).set(store, "status readyReplicas", readyStores)
	}
	checkDecisions(t, map[string]decisionCase{"it is bound": {replaced(0), "{}", wouldLose}})

	filled := replaced(1)
	changes := filled.decide(copied).Claims
	if len(changes) != 1 || changes[0].Step(filled.snapshot(copied).Claim).Desired.GetAnnotations()[observe.UnfilledAnnotation] != "" {
		t.Errorf("the mark stays on a claim that is filled: %+v", changes)
	}
}

func TestADeletedClaimKeepsItsStoreRunning(t *testing.T) {
	const terminating = "ClaimTerminating"
	deleted := func(spec string) world { return applied(spec).deleting(claim) }
	crashed := deleted("{}").eachPod(render.RoleStore, neverRan).eachPod(render.RoleStore, func(pod *observe.Pod) { pod.Template.Spec.NodeName = "n" })
	checkDecisions(t, map[string]decisionCase{
		"no edit":                {deleted("{}"), "{}", terminating},
		"only the servers":       {deleted("{}"), "{replicas: 2}", configured(servers) + " | " + terminating},
		"a restart":              {deleted("{}"), "{" + storeEdit + "}", wouldLose},
		"no replicas":            {deleted("{}"), "{replicas: 0}", wouldLose},
		"a pod that only holds":  {crashed, "{replicas: 0}", wouldLose},
		"a bucket may be behind": {deleted("{" + backup + "}"), "{replicas: 0, " + backup + "}", wouldLose},
		"a deleted cluster's":    {leftBehind().deleting(claim), "{}", created(settings, service, scripts, storeService, servers) + " | WaitingForDeletion"},
	})
}

func TestWithNoRightToClaimsNoStoreIsMade(t *testing.T) {
	checkDecisions(t, map[string]decisionCase{
		"new":       {world{}.forbidding(kube.Claim), "{}", "Refused"},
		"ephemeral": {world{}.forbidding(kube.Claim), "{" + ephemeral + "}", created(settings, service, scripts, storeService, store, servers)},
		"running":   {applied("{}").forbidding(kube.Claim), "{replicas: 2}", configured(servers)},
	})
}

func TestTheStatusRemembersTheClaim(t *testing.T) {
	for name, test := range map[string]struct {
		stored     world
		spec       string
		remembered bool
	}{
		"it is bound":         {applied("{}").withoutStatus(), "{}", true},
		"it is not":           {neverBound("{}"), "{}", false},
		"a deleted cluster's": {leftBehind().deleting(claim), "{}", false},
		"lost":                {lost("{}"), "{}", true},
		"no replicas":         {lost("{}"), "{replicas: 0}", true},
		"paused":              {lost("{}"), "{paused: true, replicas: 2}", true},
		"a held edit":         {lost("{}"), "{" + ephemeral + "}", true},
		"an invalid spec":     {lost("{}"), "{alpha: 5}", true},
		"no right":            {applied("{}").forbidding(kube.Claim), "{}", true},
		"it was given up":     {applied("{}"), "{keepData: false, " + ephemeral + "}", false},
	} {
		have := test.stored.decide(test.spec).Findings.Claim
		if (have == "data-c-sketchlog-0") != test.remembered {
			t.Errorf("%s: %q", name, have)
		}
	}
}

func TestAClaimThatExistsOnlyGrowsAndGetsOurMetadata(t *testing.T) {
	const fast = "{storage: {volume: {storageClassName: fast}}}"
	for name, test := range map[string]decisionCase{
		"in sync":      {applied("{}"), "{}", ""},
		"it grows":     {applied(fast), "{storage: {volume: {size: 2Gi}}}", "resized map[accessModes:[ReadWriteOnce] resources:map[requests:map[storage:2Gi]] storageClassName:fast]"},
		"a label":      {applied(fast), "{commonLabels: {a: b}}", "labelled map[accessModes:[ReadWriteOnce] resources:map[requests:map[storage:1Gi]] storageClassName:fast]"},
		"made by hand": {applied("{}").foreign(claim), "{}", "labelled <nil>"},
		"not bound":    {neverBound("{}"), "{storage: {volume: {size: 2Gi}}}", ""},
		"smaller":      {applied("{storage: {volume: {size: 2Gi}}}"), "{}", ""},
		"paused":       {applied("{}"), "{paused: true, storage: {volume: {size: 2Gi}}}", ""},
	} {
		live := test.stored.snapshot(test.spec).Claim
		var have string
		for _, change := range test.stored.decide(test.spec).Claims {
			have += fmt.Sprintf("%s %v", change.Verb(live), change.Step(live).Desired.Object["spec"])
		}
		if have != test.want {
			t.Errorf("%s:\nhave %s\nwant %s", name, have, test.want)
		}
	}
}

func TestAClaimThatDiffersFromTheSpecIsAWarning(t *testing.T) {
	const larger = "{storage: {volume: {size: 2Gi}}}"
	for name, test := range map[string]decisionCase{
		"smaller":   {applied(larger), "{}", "cannot shrink to 1Gi"},
		"not bound": {neverBound("{}"), larger, "until bound"},
		"growing":   {applied(larger).set(claim, "status capacity storage", "1Gi"), larger, "has not finished"},
		"its class": {applied("{}"), "{storage: {volume: {storageClassName: fast}}}", "keeps its storage class"},
		"unused":    {leftBehind(), "{" + ephemeral + "}", "no pod mounts"},
		"unseen":    {applied("{}").forbidding(kube.Claim), "{}", "cannot see the claim"},
	} {
		warnings := fmt.Sprint(test.stored.decide(test.spec).Findings.Warnings)
		if !strings.Contains(warnings, test.want) {
			t.Errorf("%s: %s", name, warnings)
		}
	}
}
