package plan

import (
	"fmt"
	"testing"
	"time"

	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

func TestDecisions(t *testing.T) {
	checkDecisions(t, map[string]decisionCase{
		"new":                {world{}, "{}", created(settings, service, scripts, storeService, claim, store, servers)},
		"new, and ephemeral": {world{}, "{" + ephemeral + "}", created(settings, service, scripts, storeService, store, servers)},
		"in sync":            {applied("{}"), "{}", ""},
		"a setting":          {applied("{}"), "{maxStreams: 5}", configured(settings, servers)},
		"only the store":     {applied("{}"), "{" + storeEdit + "}", configured(store)},
		"no replicas":        {applied("{}"), "{replicas: 0}", configured(servers) + " | RollingOut"},
		"drift":              {applied("{}").drifted(service), "{}", configured(service)},
		"another's addition": {applied("{}").set(service, "metadata annotations theirs", "x"), "{}", ""},
		"a deleted child":    {applied("{}").without(service), "{}", created(service)},
		"no owner":           {applied("{}").set(service, "metadata ownerReferences", []any{}), "{}", configured(service)},
		"a child too many":   {applied("{disruptionBudget: {}}"), "{}", "deleted PodDisruptionBudget/c-sketchlog"},

		"a taken name":           {applied("{}").foreign(storeService), "{maxStreams: 5}", "NameTaken"},
		"a terminating child":    {applied("{}").deleting(service).drifted(settings), "{}", configured(settings) + " | WaitingForDeletion"},
		"paused":                 {applied("{}"), "{paused: true, maxStreams: 5}", "Paused"},
		"paused, with no change": {applied("{}"), "{paused: true}", ""},
		"an invalid spec":        {applied("{}").without(service), "{alpha: 5}", created(service) + " | InvalidSpec"},
		"that, paused":           {applied("{}").without(service), "{alpha: 5, paused: true}", "InvalidSpec"},
	})
}

func TestTheStoreWaitsUntilAServerHasStarted(t *testing.T) {
	const waits, account = "RollingOut", "{podTemplate: {spec: {serviceAccountName: b}}}"
	notStarted := func(pod *observe.Pod) { pod.Started = false }
	for _, spec := range []string{"{image: b}", "{" + auth + "}", account, "{podTemplate: {spec: {nodeSelector: {a: b}}}}"} {
		halfway := func() world { return applied("{}").recording(spec).with(applied(spec), servers) }
		checkDecisions(t, map[string]decisionCase{
			spec + " at first":              {applied("{}"), spec, configured(servers) + " | " + waits},
			spec + " with only old servers": {halfway().set(servers, "status updatedReplicas", int64(0)), spec, waits},
			spec + " with one that hangs": {
				halfway().set(servers, "status replicas", int64(2)).withPods(applied(spec).eachPod(render.RoleServers, notStarted), render.RoleServers), spec, waits},
			spec + " with one that started": {halfway().withPods(applied(spec), render.RoleServers), spec, configured(store)},
			spec + " if it is down anyway":  {applied("{}").eachPod(render.RoleStore, notStarted), spec, configured(store, servers)},
		})
	}

	refused := func(spec, why string) world {
		w := applied("{}").recording(spec).with(applied(spec), servers).set(servers, "status updatedReplicas", int64(0))
		return w.set(servers, "status conditions", []any{map[string]any{"type": "ReplicaFailure", "status": "True", "message": why}})
	}
	const noRoom = `pods "p" is forbidden: exceeded quota: q`
	checkDecisions(t, map[string]decisionCase{
		"no such account":        {refused(account, `serviceaccount "b" not found`), account, waits},
		"no room for a server":   {refused(account, noRoom), account, configured(store)},
		"that, with an image":    {refused("{image: b}", noRoom), "{image: b}", waits},
		"the store's own change": {refused("{}", "denied"), "{storage: {resources: {limits: {memory: 1Gi}}}}", configured(store)},
	})

	mirrored := applied("{}").recording("{image: b}").with(applied("{image: b}"), servers).withoutPods(render.RoleServers).withPods(applied("{image: mirror/b}"), render.RoleServers)
	checkDecisions(t, map[string]decisionCase{
		"a webhook rewrites images": {mirrored, "{image: b}", configured(store)},
		"no server is to start":     {applied("{}"), "{image: b, replicas: 0}", configured(servers) + " | RollingOut"},
	})
}

func TestTheStoreWaitsForVelero(t *testing.T) {
	restored := applied("{}").withoutStatus().without(settings, servers, service, scripts, store, storeService).withoutPods(render.RoleServers)
	restored.eachPod(render.RoleStore, func(pod *observe.Pod) { pod.Restoring = true })
	checkDecisions(t, map[string]decisionCase{"its pod is there": {restored, "{}", created(settings, service, scripts, storeService, servers) + " | Restoring"}})
}

func TestAHandEditOfTheServersDoesNotPassForAnEarlierRelease(t *testing.T) {
	const label = "spec template metadata labels sketchlog.io/workload"
	otherCommand := func() world {
		return applied("{}").drifted(servers).set(servers, "spec template spec containers", []any{map[string]any{"name": "sketchlog"}})
	}
	checkDecisions(t, map[string]decisionCase{
		"an edit of a command":  {otherCommand(), "{}", configured(servers)},
		"an edit of that label": {applied("{}").drifted(servers).set(servers, label, "deployment"), "{}", configured(servers)},
	})
}

func TestOnlyAClusterWithNothingToDoNeedsNoSnapshot(t *testing.T) {
	for name, test := range map[string]decisionCase{
		"in sync":               {applied("{}"), "{}", "true"},
		"a pod is stopping":     {applied("{}").eachPod(render.RoleServers, stop), "{}", "true"},
		"new":                   {world{}, "{}", "false"},
		"no record":             {applied("{}").withoutStatus(), "{}", "false"},
		"an edited Service":     {applied("{}").drifted(service), "{}", "false"},
		"an edited claim":       {applied("{}").drifted(claim), "{}", "false"},
		"a stranger's Service":  {applied("{}").foreign(service), "{}", "false"},
		"no claim in the cache": {applied("{}").without(claim), "{}", "false"},
		"an edit of no child":   {applied("{}"), "{paused: true}", "false"},
		"an invalid record":     {applied("{}").recording("{alpha: 5}"), "{alpha: 5}", "false"},
	} {
		_, isInSync := InSync(test.stored.snapshot(test.spec).Overview)
		if fmt.Sprint(isInSync) != test.want {
			t.Errorf("%s: %v", name, isInSync)
		}
	}
}

func TestRepairsBackOff(t *testing.T) {
	in := Inputs{Snapshot: applied("{}").drifted(service).snapshot("{}"), Conflicts: Conflicts{}, Now: time.Now()}
	id := in.Snapshot.Child(render.RoleService).ID
	var waits []time.Duration
	for range 16 {
		wait := Decide(in).Findings.Overall(health.State{}).RequeueAfter
		in.Now = in.Now.Add(wait)
		if len(Decide(in).InForce.Due) != 1 {
			t.Fatalf("still held after %s", wait)
		}
		waits = append(waits, wait)
		in.Conflicts.Repaired(id, in.Now)
	}
	if have := fmt.Sprint(waits); have != "[0s 0s 0s 0s 0s 200ms 400ms 800ms 1.6s 3.2s 6.4s 12.8s 25.6s 51.2s 1m0s 1m0s]" {
		t.Error(have)
	}
	in.Now = in.Now.Add(resetAfter + time.Second)
	in.Conflicts.Repaired(id, in.Now)
	if len(Decide(in).InForce.Due) != 1 {
		t.Error("a long break did not end the conflict")
	}
}
