package plan

import (
	"strings"
	"testing"

	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

func neverRan(pod *observe.Pod) {
	pod.Started = false
	pod.HasRun = false
}

// fromNewerOperator has an ephemeral store whose spec is unchanged, and renders to another pod.
func fromNewerOperator() world {
	return applied("{" + ephemeral + ", " + storeEdit + "}").recording("{" + ephemeral + "}")
}

func editedByHand() world {
	const spec = "{" + ephemeral + "}"
	edited := applied("{" + ephemeral + ", " + storeEdit + "}")
	w := applied(spec).drifted(store).set(store, "spec", edited.objects[store].Object["spec"])
	return w.withoutPods(render.RoleStore).withPods(edited, render.RoleStore)
}

func TestAnEphemeralStoreIsNotEmptied(t *testing.T) {
	const spec, edit = "{" + ephemeral + "}", "{" + ephemeral + ", " + storeEdit + "}"
	checkDecisions(t, map[string]decisionCase{
		"a restart":             {applied(spec), edit, wouldLose},
		"no replicas":           {applied(spec), "{replicas: 0, " + ephemeral + "}", wouldLose},
		"a volume":              {applied(spec), "{}", wouldLose},
		"only the servers":      {applied(spec), "{replicas: 3, " + ephemeral + "}", configured(servers)},
		"keepData is off":       {applied(spec), "{keepData: false, " + edit[1:], configured(settings, store)},
		"it never ran":          {applied(spec).eachPod(render.RoleStore, neverRan), edit, configured(store)},
		"it has crashed":        {applied(spec).eachPod(render.RoleStore, func(pod *observe.Pod) { pod.Started = false }), edit, wouldLose},
		"it is stopping anyway": {applied(spec).eachPod(render.RoleStore, stop), edit, configured(store)},
		"with no record":        {applied(spec).withoutStatus(), edit, wouldLose},

		"a newer operator":         {fromNewerOperator().drifted(service), spec, configured(service) + " | " + wouldLose},
		"that, and a scale":        {fromNewerOperator(), "{replicas: 3, " + ephemeral + "}", configured(servers) + " | " + wouldLose},
		"that, and an image":       {fromNewerOperator(), "{image: b, " + ephemeral + "}", wouldLose},
		"a hand edit":              {editedByHand(), spec, wouldLose},
		"one that reached no pod":  {editedByHand().withoutPods(render.RoleStore).withPods(applied(spec), render.RoleStore), spec, configured(store)},
		"an orphan that stays":     {applied(spec).without(store), spec, created(store)},
		"an orphan that would not": {fromNewerOperator().without(store), spec, wouldLose},
	})
}

func TestOtherStorageIsHeldOnlyIfTheClaimWasUsed(t *testing.T) {
	const edit = "{" + ephemeral + "}"
	checkDecisions(t, map[string]decisionCase{
		"in use":          {applied("{}"), edit, wouldLose},
		"at no replicas":  {applied("{replicas: 0}"), "{replicas: 0, " + ephemeral + "}", wouldLose},
		"with no record":  {applied("{}").withoutStatus(), edit, wouldLose},
		"keepData is off": {applied("{}"), "{keepData: false, " + ephemeral + "}", configured(settings, store)},
		"never bound":     {neverBound(), edit, configured(store)},
	})
}

func TestThePythonOperatorsServersAreNotStoppedWhileOneRuns(t *testing.T) {
	python := func() world {
		w := applied("{}").beforeItsFirstStore().withoutStatus().without(scripts, claim, store, storeService).withoutPods(render.RoleStore).drifted(servers)
		w.set(servers, "metadata annotations", map[string]any{})
		w.set(servers, "spec template metadata", map[string]any{"labels": map[string]any{observe.ClusterLabel: "c"}})
		return w.set(servers, "spec template spec containers", []any{map[string]any{"name": "sketchlog"}})
	}
	takeover := created(scripts, storeService, claim, store) + ", " + configured(servers)
	checkDecisions(t, map[string]decisionCase{
		"one runs":        {python(), "{}", wouldLose},
		"with a record":   {python().recording("{}"), "{}", wouldLose},
		"no replicas":     {python(), "{replicas: 0}", wouldLose},
		"none runs":       {python().eachPod(render.RoleServers, neverRan), "{}", takeover},
		"keepData is off": {python(), "{keepData: false}", configured(settings) + ", " + takeover},
		"it is deleted":   {python().without(servers), "{}", created(scripts, storeService, claim, store, servers)},
	})
}

func TestWhileAnEditIsHeldTheLastSpecIsRepaired(t *testing.T) {
	const edit = "{maxStreams: 5, " + ephemeral + "}"
	stored := applied("{}")
	decision := applied("{}").without(settings, servers).drifted(store).decide(edit)
	if outline(decision) != created(settings)+", "+configured(store)+", "+created(servers)+" | "+wouldLose {
		t.Fatal(outline(decision))
	}
	if decision.Findings.Record.Accepted != stored.status.Accepted {
		t.Errorf("the record is %+v", decision.Findings.Record.Accepted)
	}
	for _, step := range decision.InForce.Due {
		if !observe.SummarizeLive(stored.objects[nameOf(step.ID)]).HasHashOf(step.Desired) {
			t.Errorf("%s is not written as it was", step.ID)
		}
	}
}

func TestAHoldOffersTheCureThatFitsItsCause(t *testing.T) {
	for cure, stored := range map[string]world{
		"change the spec back":   applied("{" + ephemeral + ", " + storeEdit + "}"),
		"undo the edit yourself": editedByHand(),
		"take a backup":          fromNewerOperator(),
	} {
		message := stored.decide("{" + ephemeral + "}").Findings.Held().Message
		if !strings.Contains(message, cure) || !strings.HasPrefix(message, "Deployment ns/c-store: ") {
			t.Errorf("want %q in %q", cure, message)
		}
	}
	scaled := fromNewerOperator().decide("{replicas: 3, " + ephemeral + "}")
	if !strings.Contains(scaled.Findings.Held().Message, "take a backup") || !strings.Contains(scaled.Findings.Record.Accepted.Spec, "replicas") {
		t.Errorf("an edit that leaves the store alone: %+v", scaled.Findings)
	}
}

func TestTheChildrenCountForMoreThanAStaleRecord(t *testing.T) {
	decision := applied("{" + ephemeral + "}").recording("{}").decide("{" + ephemeral + "}")
	if outline(decision) != "" || decision.Findings.Record.Accepted != applied("{"+ephemeral+"}").status.Accepted {
		t.Errorf("%s, with the record %+v", outline(decision), decision.Findings.Record.Accepted)
	}
}
