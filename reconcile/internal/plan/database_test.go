package plan

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/crds/reason"
	"sketchlog.io/operator/render"
)

const database = "storage: {database: {uriSecretRef: {name: db, key: uri}}}"

func TestAMoveToOrFromADatabaseIsHeldOnceThereAreStreams(t *testing.T) {
	const spec, consent = "{" + database + "}", "{keepData: false, " + database + "}"
	neverReady := applied(consent).recording(spec).set(servers, "status availableReplicas", int64(0))
	neverReady.status.StorageUsed = ""
	moved := applied(consent).with(applied("{}"), store, storeService, claim)
	checkDecisions(t, map[string]decisionCase{
		"a new cluster":          {world{}, spec, created(settings, service, scripts, servers)},
		"from a volume":          {applied("{}"), spec, wouldLose},
		"from an emptyDir":       {applied("{" + ephemeral + "}"), spec, wouldLose},
		"to a volume":            {applied(spec), "{}", wouldLose},
		"that, with no record":   {applied(spec).withoutStatus(), "{}", wouldLose},
		"it never worked":        {neverReady, "{}", configured(settings) + ", " + created(storeService, claim, store) + ", " + configured(servers)},
		"another Secret":         {applied(spec), strings.Replace(spec, "db", "other", 1), configured(servers)}, // a server itself refuses a blank database
		"the store serves on":    {applied("{}"), consent, configured(settings, servers) + " | RollingOut"},
		"until nothing calls it": {moved, consent, "deleted " + store + ", deleted " + storeService},
	})
	message := applied("{}").decide(spec).Findings.Held().Message
	if !strings.Contains(message, "sketchlog-operator backup") || !strings.Contains(message, "sketchlog-operator restore") {
		t.Error(message)
	}
}

func TestStorageThatWasUsedIsRememberedThroughARestoreOfTheNamespace(t *testing.T) {
	for _, spec := range []string{"{}", "{" + database + "}"} {
		restored := applied(spec).withoutStatus().withoutPods(render.RoleStore).withoutPods(render.RoleServers)
		for name := range restored.objects {
			restored.set(name, "status", map[string]any{}).objects[name].SetOwnerReferences(nil)
		}
		decision := restored.decide(spec)
		if decision.InForce.Due[0].Desired.Object["data"].(map[string]any)[render.ExpectsDataVariable] != "true" {
			t.Errorf("%s: the cluster would start empty", spec)
		}

		checkDecisions(t, map[string]decisionCase{spec: {restored, "{" + ephemeral + "}", wouldLose}})

		// A cluster that is made again must not take it from a ConfigMap that is about to be collected.
		owner := clusterWith(spec).OwnerReference()
		owner.UID = "earlier"
		restored.objects[settings].SetOwnerReferences([]metav1.OwnerReference{owner})
		if restored.decide(spec).Findings.Record.StorageUsed != "" {
			t.Errorf("%s: a new cluster could not start", spec)
		}
	}
}

func TestAtNoReplicasTheStoreStopsLast(t *testing.T) {
	const spec = "{replicas: 0}"
	stopping := applied(spec).with(applied("{}"), store).withPods(applied("{}"), render.RoleServers)
	checkDecisions(t, map[string]decisionCase{
		"first":    {applied("{}"), spec, configured(servers) + " | RollingOut"},
		"not yet":  {stopping.eachPod(render.RoleServers, stop), spec, "RollingOut"},
		"and then": {applied(spec).with(applied("{}"), store), spec, configured(store)},
	})
}

func TestUnreadyServersStayInTheServiceOnlyWhileTheyCanRead(t *testing.T) {
	const spec = "{" + database + "}"
	for reason, want := range map[string]string{reason.DatabaseFull: configured(service), reason.DatabaseReadOnly: configured(service), reason.DatabaseTaken: ""} {
		w := applied(spec)
		w.status.Conditions = []metav1.Condition{{Type: "Ready", Reason: reason}}
		checkDecisions(t, map[string]decisionCase{reason + " beside a ready one": {w, spec, ""}})
		checkDecisions(t, map[string]decisionCase{reason: {w.set(servers, "status readyReplicas", int64(0)), spec, want}})
	}
}
