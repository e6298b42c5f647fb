package plan

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/observe"
)

const (
	stranded = "WouldStrandStreams"
	lost     = "WouldLoseData"
)

func createdShards(count int) (outline string) {
	for shard := range count {
		outline += fmt.Sprintf("created Service/c-shard-%d, ", shard)
	}
	return outline
}

func TestResharding(t *testing.T) {
	const three, two, zero = "{replicas: 3, sharding: {}}", "{replicas: 2, sharding: {}}", "{replicas: 0, sharding: {}}"
	const rescaled = "configured " + routerConfig + ", configured " + statefulSet + ", configured " + router
	stopping := applied(zero).with(world{objects: applied(zero).objects, pods: applied(three).pods}, statefulSet)
	checkDecisions(t, map[string]decisionCase{
		"another number":             {applied(three), two, stranded},
		"to none":                    {applied(three), zero, rescaled},
		"from none":                  {applied(zero), two, createdShards(2) + rescaled},
		"from none, too soon":        {stopping, two, "WaitingForDeletion"},
		"the StatefulSet's own":      {applied(three).set(statefulSet, "spec replicas", int64(2)).drifted(statefulSet), three, "configured " + statefulSet},
		"its annotation is gone":     {applied(three).set(statefulSet, "metadata annotations", map[string]any{}), three, "configured " + statefulSet},
		"over a database":            {applied("{storage: {database: {uriSecretRef: {name: d, key: k}}}}"), two, stranded},
		"drift meanwhile":            {applied(three).drifted(service).without(peers), two, "configured " + service + ", created " + peers + " | " + stranded},
		"the router's files deleted": {applied(three).without(routerConfig), two, "created " + routerConfig + " | " + stranded},
	})
}

func TestClaimsDecideTheNumberOfShards(t *testing.T) {
	const plain = "created " + configMap + ", created " + service + ", created " + deployment
	const sharded = "created " + configMap + ", created " + service + ", created " + peers + ", created " + routerConfig + ", created " + statefulSet + ", created " + router
	shards := func(count int) string { return fmt.Sprintf("{replicas: %d, sharding: {}, %s}", count, volume) }
	left := func(spec string) world { return world{claims: applied(spec).claims} }
	byHand := func() world {
		return left(shards(3)).eachClaim(func(c *observe.Claim) { c.Labelled, c.Shards = false, 0 })
	}
	checkDecisions(t, map[string]decisionCase{
		"the same number":         {left(shards(3)), shards(3), createdShards(3) + sharded},
		"no pods":                 {left(shards(3)), shards(0), sharded},
		"another number":          {left(shards(3)), shards(2), stranded},
		"no sharding":             {left(shards(3)), "{replicas: 3, " + volume + "}", stranded},
		"written without":         {left("{" + volume + "}"), shards(1), stranded},
		"no volume":               {left(shards(3)), "{}", plain},
		"they are being deleted":  {left(shards(3)).eachClaim(func(c *observe.Claim) { c.Terminating = true }), shards(2), createdShards(2) + sharded},
		"by hand, the same":       {byHand(), shards(3), createdShards(3) + sharded},
		"by hand, another number": {byHand(), shards(2), stranded},
	})

	observed := world{}.snapshot(shards(1))
	observed.ClaimsErr = errors.New("forbidden")
	if decision := decide(observed); outline(decision) != "Refused" || decision.Failure == nil {
		t.Errorf("shards would start on claims that nobody has looked at: %s", outline(decision))
	}
}

// Each case runs with the record, and as found after an upgrade, when it must first be made from the children.
func TestWhileAnEditIsHeldTheLastSpecIsRepaired(t *testing.T) {
	const kept = "{keepData: true, replicas: 3, " + mesh + ", " + volume + "}"
	const narrowed = "{keepData: true, replicas: 3, maxStreams: 5, serviceType: NodePort, " + mesh + ", " + volume + "}"
	for name, test := range map[string]struct {
		spec   string
		damage func(world) world
		want   string
	}{
		"nothing":                 {narrowed, func(w world) world { return w }, lost},
		"the ConfigMap deleted":   {narrowed, func(w world) world { return w.without(configMap) }, "created " + configMap + " | " + lost},
		"the Service edited":      {narrowed, func(w world) world { return w.drifted(service) }, "configured " + service + " | " + lost},
		"the StatefulSet deleted": {narrowed, func(w world) world { return w.without(statefulSet) }, "created " + statefulSet + " | " + lost},
		"the same, slowly":        {narrowed, func(w world) world { return w.deleting(statefulSet) }, "WaitingForDeletion"},
		"every child deleted": {narrowed, func(w world) world { return w.without(configMap, statefulSet, service, peers, "ConfigMap/c-scripts") },
			"created " + configMap + ", created " + service + ", created " + peers + ", created ConfigMap/c-scripts, created " + statefulSet + " | " + lost},
		"an invalid spec": {"{alpha: 5}", func(w world) world { return w.without(service) }, "created " + service + " | InvalidSpec"},
		"that, paused":    {"{alpha: 5, paused: true}", func(w world) world { return w.without(service) }, "InvalidSpec"},
	} {
		for _, released := range []bool{false, true} {
			before, stored := applied(kept), applied(kept)
			if released {
				stored.accepted = decide(stored.released().snapshot(test.spec)).Findings.Accepted
			}
			decision := decide(test.damage(stored).snapshot(test.spec))
			if have := outline(decision); have != test.want || decision.Findings.Accepted != stored.accepted || released == (stored.accepted.Children == "") {
				t.Errorf("%s, released %v:\nhave %s\nwant %s\nthe record is %.100s", name, released, have, test.want, fmt.Sprint(decision.Findings.Accepted))
			}
			for _, step := range decision.Writes {
				if appliedHash(step.Desired) != appliedHash(before.objects[nameOf(step.ID)]) {
					t.Errorf("%s, released %v: %s is not written as it was", name, released, step.ID)
				}
			}
		}
	}
}

func TestKeepDataJudgesWhatIsLiveToo(t *testing.T) {
	const three, four = "{keepData: true, replicas: 3, " + mesh + "}", "{keepData: true, replicas: 4, " + mesh + "}"
	recording := func(w world, spec string) world {
		w.accepted = applied(spec).accepted
		return w
	}
	scaledByHand := func() world {
		return recording(applied(four), three).set(statefulSet, "metadata", applied(three).drifted(statefulSet).objects[statefulSet].Object["metadata"])
	}
	leftover := recording(applied("{"+volume+"}").with(applied("{}"), deployment), "{keepData: true, maxStreams: 1000, "+volume+"}")
	checkDecisions(t, map[string]decisionCase{
		"scaled up by hand":                {scaledByHand(), three, lost},
		"the same, before the pod started": {scaledByHand().eachPod(func(pod *observe.Pod) { pod.ServerStarted = pod.Ordinal < 3 }), three, "configured " + statefulSet},
		"scaled down by hand": {applied("{keepData: true, replicas: 2}").set(deployment, "spec replicas", int64(1)).drifted(deployment), "{keepData: true, replicas: 2}",
			"configured " + deployment},
		"recorded, but not applied":   {recording(applied(three), four), four, "configured " + statefulSet},
		"the same, and changed back":  {recording(applied(three), four), three, ""},
		"a workload that was left":    {leftover, "{keepData: true, maxStreams: 1000, " + volume + "}", "configured " + statefulSet + " | " + lost},
		"pods that we could not list": {world{objects: applied("{}").objects}, "{keepData: true, image: b}", lost},
	})
}

func TestTheRecordKeepsTheNumberOfReplicasWhileThereAreNone(t *testing.T) {
	stored := applied("{replicas: 3, " + volume + "}")
	for _, step := range []struct {
		spec string
		last int32
	}{{"{replicas: 0, " + volume + "}", 3}, {"{replicas: 0, image: b, " + volume + "}", 3}, {"{replicas: 2, " + volume + "}", 0}} {
		record := decide(stored.snapshot(step.spec)).Findings.Accepted
		if want := (crds.Accepted{Spec: clusterWith(step.spec).Spec(), LastReplicas: step.last}); record != want {
			t.Fatalf("have %+v, want %+v", record, want)
		}
		stored = applied(step.spec)
		stored.accepted = record
	}
}

func TestTheChildrenCountForMoreThanAStaleRecord(t *testing.T) {
	const now = "{replicas: 2, sharding: {}}"
	stored := applied(now)
	stored.accepted = applied("{replicas: 3, sharding: {}}").accepted
	if decision := decide(stored.snapshot(now)); outline(decision) != "" || decision.Findings.Accepted != applied(now).accepted {
		t.Errorf("%s, with the record %+v", outline(decision), decision.Findings.Accepted)
	}
}

func TestClaimsAreGuardedWhereverOnThemTheDatabaseIs(t *testing.T) {
	moved := func(replicas int) string {
		return fmt.Sprintf("{replicas: %d, sharding: {}, %s, podTemplate: {spec: {containers: [{name: sketchlog, volumeMounts: [{name: data, mountPath: /data, subPath: a}]}]}}}", replicas, volume)
	}
	checkDecisions(t, map[string]decisionCase{"another number": {world{claims: applied(moved(3)).claims}, moved(2), stranded}})
}

func TestAClaimThatWasNeverMountedHoldsNothingBack(t *testing.T) {
	spec := func(replicas int) string {
		return fmt.Sprintf("{keepData: true, replicas: %d, %s, %s}", replicas, mesh, volume)
	}
	stuck := func() world {
		return applied(spec(4)).eachPod(func(pod *observe.Pod) { pod.Unschedulable, pod.ServerStarted = pod.Ordinal == 3, pod.Ordinal < 3 })
	}
	checkDecisions(t, map[string]decisionCase{
		"it has no volume": {stuck().eachClaim(func(claim *observe.Claim) { claim.Blank = claim.Ordinal == 3 }), spec(3), "configured " + statefulSet},
		"it has one":       {stuck(), spec(3), lost},
	})
}

func TestEachPodGetsTheTimeThatItNeedsToSave(t *testing.T) {
	stored := applied("{keepData: true, replicas: 2, " + mesh + ", " + volume + "}")
	server := &stored.pods[1].Template.Spec.Containers[0]
	server.Env = append(server.Env, corev1.EnvVar{Name: "SKETCHLOG_MAX_STREAMS", Value: "20000"})
	writes := decide(stored.snapshot("{keepData: true, replicas: 2, image: b, " + mesh + ", " + volume + "}")).Writes
	if have := fmt.Sprint(writes[len(writes)-1].StopPods); have != "map[c-sketchlog-1:415]" {
		t.Error(have)
	}
}

func TestPodsThatOutlastTheirStatefulSetAreJudgedAsTheyAre(t *testing.T) {
	const spec = "{keepData: true, replicas: 2, " + mesh + "}"
	orphaned := func(pods world) world {
		w := applied(spec).without(statefulSet)
		w.pods = pods.eachPod(func(pod *observe.Pod) { pod.Orphan = true }).pods
		return w
	}
	checkDecisions(t, map[string]decisionCase{
		"as recorded":    {orphaned(applied(spec)), spec, "created " + statefulSet},
		"another image":  {orphaned(applied("{image: b, replicas: 2, " + mesh + "}")), spec, lost},
		"one pod beyond": {orphaned(applied("{replicas: 3, " + mesh + "}")), spec, lost},
	})
}
