package plan

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

const claimLost = "ClaimLost"

func lost(spec string) world { return applied(spec).without(claim).withoutPods(render.RoleStore) }

func neverBound() world {
	w := applied("{}").set(claim, "status", map[string]any{"phase": "Pending"}).eachPod(render.RoleStore, neverRan)
	w.status.Claim = ""
	return w.beforeItsFirstStore().set(store, "status availableReplicas", int64(0))
}

// beforeItsFirstStore does not know yet that the claim has a file.
func (w world) beforeItsFirstStore() world {
	w.status.StorageUsed = ""
	return w.with(unused("{}"), settings)
}

// leftBehind has only the claim of a deleted cluster.
func leftBehind() world {
	return world{objects: map[string]*unstructured.Unstructured{claim: applied("{}").objects[claim]}}
}

func TestALostClaimIsMadeAgainOnlyWithACopyOrConsent(t *testing.T) {
	const copied = "{" + backup + "}"
	withoutStatus := func(spec string) world {
		return lost(spec).withoutStatus().with(unused(spec), settings).set(store, "metadata generation", int64(2))
	}
	checkDecisions(t, map[string]decisionCase{
		"no backup":                  {lost("{}"), "{}", claimLost},
		"no children either":         {world{status: applied("{}").status}, "{}", created(settings, service, scripts, storeService, store, servers) + " | " + claimLost},
		"an edit goes on":            {lost("{}"), "{replicas: 2}", configured(servers) + " | " + claimLost},
		"a backup is added":          {lost("{}"), copied, claimLost},
		"it never reached the store": {lost("{}").recording(copied), copied, configured(settings) + " | " + claimLost},
		"ephemeral":                  {lost("{}"), "{" + ephemeral + "}", claimLost},
		"keepData is off":            {lost("{}"), "{keepData: false}", configured(settings) + ", " + created(claim)},
		"that, but paused":           {lost("{}"), "{keepData: false, paused: true}", claimLost},
		"a backup":                   {lost(copied), copied, created(claim)},
		"the backup is removed":      {lost(copied), "{}", created(claim) + " | " + wouldLose},
		"never bound":                {neverBound().without(claim), "{}", created(claim)},
		"no status":                  {withoutStatus("{}"), "{}", claimLost},
		"that, adding a backup":      {withoutStatus("{}"), copied, claimLost},
		"that, with one already":     {withoutStatus(copied), "{replicas: 2, " + backup + "}", created(claim) + ", " + configured(servers)},
	})
	if lost("{}").decide("{}").Findings.Overall(health.State{}).RequeueAfter == 0 {
		t.Error("a cache that is behind could keep the claim lost for ever")
	}
}

func TestABlankClaimIsRefusedOnceAStoreHasBeenAvailableOnTheClaim(t *testing.T) {
	const temporary = "{" + ephemeral + "}"
	first := func() world { return applied("{}").beforeItsFirstStore() }
	// The Deployment has the claim, and its counts are still those of the ephemeral store.
	moving := func() world { return first().set(store, "metadata generation", int64(2)) }
	for name, test := range map[string]struct {
		stored             world
		spec               string
		remembered, refuse bool
	}{
		"it is available":       {first(), "{}", true, true},
		"it is not yet":         {first().set(store, "status availableReplicas", int64(0)), "{}", false, false},
		"the claim is lost":     {lost("{}").set(store, "status availableReplicas", int64(0)), "{}", true, true},
		"no replicas":           {applied("{replicas: 0}"), "{replicas: 0}", true, true},
		"a held edit":           {applied("{}"), temporary, true, true},
		"an invalid edit":       {applied("{}").set(store, "status availableReplicas", int64(0)), "{alpha: 5}", true, true},
		"keepData is off":       {applied("{}"), "{keepData: false}", true, false},
		"to ephemeral":          {applied("{}"), "{keepData: false, " + ephemeral + "}", false, false},
		"beside an old claim":   {applied(temporary).with(applied("{}"), claim), temporary, false, false},
		"from ephemeral":        {applied(temporary).with(applied("{}"), claim).recording("{keepData: false}").eachPod(render.RoleStore, neverRan), "{}", false, false},
		"that, unobserved":      {moving(), "{}", false, false},
		"that, with an old pod": {moving().set(store, "status observedGeneration", int64(2)).set(store, "status updatedReplicas", int64(0)), "{}", false, false},
	} {
		decision := test.stored.decide(test.spec)
		config := test.stored.objects[settings]
		for _, step := range where(decision.InForce.Due, func(step Item) bool { return nameOf(step.ID) == settings }) {
			config = step.Desired
			if step.UndoesEdit() {
				t.Errorf("%s: the write counts as a repair", name)
			}
		}
		value, _, _ := unstructured.NestedString(config.Object, "data", render.ExpectsDataVariable)
		if (decision.Findings.Record.StorageUsed != "") != test.remembered || (value == "true") != test.refuse {
			t.Errorf("%s: the status has %v, and the ConfigMap %q", name, decision.Findings.Record.StorageUsed, value)
		}
	}
	checkDecisions(t, map[string]decisionCase{"no pod restarts": {first(), "{}", configured(settings)}})
}

func TestOnlyTheBucketThatTheStoreHasUsedHasACopy(t *testing.T) {
	const copied, moved = "{" + backup + "}", "{backup: {url: 's3://other', secretName: s}}"
	for _, spec := range []string{moved, "{}"} {
		decision := lost(copied).recording(spec).decide(spec)
		message := decision.Findings.Held().Message
		if !strings.Contains(message, "leaves the copy at s3://bucket/") || !strings.Contains(message, "change the spec back") {
			t.Errorf("%s: %s: %q", spec, outline(decision), message)
		}
		made := where(decision.InForce.Due, func(item Item) bool { return item.Kind == kube.Claim })
		if len(made) != 1 || made[0].Desired.GetAnnotations()[render.AwaitsRestoreAnnotation] == "" {
			t.Errorf("%s: no new claim awaits the copy: %s", spec, outline(decision))
		}
	}
}

func TestTheBucketIsKeptUntilANewClaimIsFilledFromIt(t *testing.T) {
	const copied = "{" + backup + "}"
	made := lost(copied).decide(copied).InForce.Due[0].Desired
	replaced := func(readyStores int64) world {
		return applied(copied).set(claim, "metadata annotations", made.Object["metadata"].(map[string]any)["annotations"]).set(store, "status readyReplicas", readyStores)
	}
	checkDecisions(t, map[string]decisionCase{"it is bound": {replaced(0), "{}", wouldLose}})

	filled := replaced(1)
	changes := filled.decide(copied).InForce.ClaimUpdates
	if len(changes) != 1 || changes[0].Metadata.GetAnnotations()[render.AwaitsRestoreAnnotation] != "" {
		t.Errorf("the mark stays on a claim that is filled: %+v", changes)
	}
}

func TestADeletedClaimKeepsItsStoreRunning(t *testing.T) {
	const terminating = "ClaimTerminating"
	deleted := func(spec string) world { return applied(spec).deleting(claim) }
	crashed := deleted("{}").eachPod(render.RoleStore, neverRan).eachPod(render.RoleStore, func(pod *observe.Pod) { pod.OnNode = true })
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

func TestTheStatusRemembersTheClaim(t *testing.T) {
	for name, test := range map[string]struct {
		stored     world
		spec       string
		remembered bool
	}{
		"it is bound":         {applied("{}").withoutStatus(), "{}", true},
		"it is not":           {neverBound(), "{}", false},
		"a deleted cluster's": {leftBehind().deleting(claim), "{}", false},
		"lost":                {lost("{}"), "{}", true},
		"no replicas":         {lost("{}"), "{replicas: 0}", true},
		"paused":              {lost("{}"), "{paused: true, replicas: 2}", true},
		"a held edit":         {lost("{}"), "{" + ephemeral + "}", true},
		"an invalid spec":     {lost("{}"), "{alpha: 5}", true},
		"it was given up":     {applied("{}"), "{keepData: false, " + ephemeral + "}", false},
	} {
		have := test.stored.decide(test.spec).Findings.Record.Claim
		if (have == "data-c-sketchlog-0") != test.remembered {
			t.Errorf("%s: %q", name, have)
		}
	}
}

func TestAClaimThatExistsOnlyGrowsAndGetsOurMetadata(t *testing.T) {
	const fast = "{storage: {volume: {storageClassName: fast}}}"
	for name, test := range map[string]decisionCase{
		"in sync":      {applied("{}"), "{}", ""},
		"it grows":     {applied(fast), "{storage: {volume: {size: 2Gi}}}", "resized"},
		"a label":      {applied(fast), "{commonLabels: {a: b}}", "metadata"},
		"made by hand": {applied("{}").foreign(claim), "{}", "metadata"},
		"not bound":    {neverBound(), "{storage: {volume: {size: 2Gi}}}", ""},
		"smaller":      {applied("{storage: {volume: {size: 2Gi}}}"), "{}", ""},
		"paused":       {applied("{}"), "{paused: true, storage: {volume: {size: 2Gi}}}", ""},
	} {
		var changes []string
		for _, change := range test.stored.decide(test.spec).InForce.ClaimUpdates {
			changes = append(changes, map[bool]string{true: "resized", false: "metadata"}[change.Size != nil])
		}
		have := strings.Join(changes, "")
		if have != test.want {
			t.Errorf("%s:\nhave %s\nwant %s", name, have, test.want)
		}
	}
}

func TestAClaimThatDiffersFromTheSpecIsAWarning(t *testing.T) {
	const larger = "{storage: {volume: {size: 2Gi}}}"
	for name, test := range map[string]decisionCase{
		"smaller":   {applied(larger), "{}", "cannot shrink to 1Gi"},
		"not bound": {neverBound(), larger, "until bound"},
		"growing":   {applied(larger).set(claim, "status capacity storage", "1Gi"), larger, "has not finished"},
		"its class": {applied("{}"), "{storage: {volume: {storageClassName: fast}}}", "keeps its storage class"},
		"unused":    {leftBehind(), "{" + ephemeral + "}", "no pod mounts"},
	} {
		warnings := fmt.Sprint(test.stored.decide(test.spec).Findings.Warnings)
		if !strings.Contains(warnings, test.want) {
			t.Errorf("%s: %s", name, warnings)
		}
	}
}
