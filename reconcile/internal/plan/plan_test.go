package plan

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/target"
	"sketchlog.io/operator/render"
)

func TestDecisions(t *testing.T) {
	switching := func() world { return applied("{}").with(applied("{"+mesh+"}"), statefulSet, peers) }
	checkDecisions(t, map[string]decisionCase{
		"new":                {world{}, "{}", "created " + configMap + ", created " + service + ", created " + deployment},
		"in sync":            {applied("{}"), "{}", ""},
		"a setting":          {applied("{}"), "{maxStreams: 5}", "configured " + configMap + ", configured " + deployment},
		"only the Service":   {applied("{}"), "{serviceType: NodePort}", "configured " + service},
		"drift":              {applied("{}").drifted(service), "{}", "configured " + service},
		"another's addition": {applied("{}").set(service, "metadata annotations theirs", "x"), "{}", ""},
		"a deleted child":    {applied("{}").without(service), "{}", "created " + service},
		"no owner":           {applied("{}").set(service, "metadata ownerReferences", []any{}), "{}", "configured " + service},
		"a volume is added":  {applied("{" + mesh + "}"), "{" + mesh + ", " + volume + "}", "replaced " + statefulSet},

		"a switch starts":       {applied("{}"), "{" + mesh + "}", "configured " + configMap + ", created " + peers + ", created " + statefulSet},
		"a switch is under way": {switching().set(deployment, "status availableReplicas", int64(0)), "{}", ""},
		"a switch is done":      {switching(), "{}", "deleted " + statefulSet + ", deleted " + peers},
		"a switch with no pods": {applied("{replicas: 0, " + volume + "}"), "{replicas: 0}", "created " + deployment + ", deleted " + statefulSet + ", deleted " + peers},
		"a switch and an edit":  {switching(), "{image: b}", "configured " + deployment},

		"a taken name":            {applied("{}").foreign(service), "{maxStreams: 5}", "NameTaken"},
		"an unused, taken name":   {switching().without(statefulSet).foreign(peers), "{}", ""},
		"a terminating child":     {applied("{}").deleting(service).drifted(configMap), "{}", "configured " + configMap + " | WaitingForDeletion"},
		"paused":                  {applied("{}"), "{paused: true, maxStreams: 5}", "Paused"},
		"paused, with no change":  {applied("{}"), "{paused: true}", ""},
		"paused, with a leftover": {switching(), "{paused: true}", "Paused"},
	})
}

func TestAChildThatOldPodsDoNotNeedIsPrunedAtOnce(t *testing.T) {
	checkDecisions(t, map[string]decisionCase{"a budget": {applied("{disruptionBudget: {}}"), "{image: b}",
		"configured " + deployment + ", deleted PodDisruptionBudget/c-sketchlog"}})
}

func TestWhatIsReadBeforeAPlan(t *testing.T) {
	const everything = "{[ConfigMap ns/c-config Deployment ns/c-sketchlog Service ns/c-sketchlog] true true}"
	for name, test := range map[string]decisionCase{
		"new":                     {world{}, "{}", "{[] false false}"},
		"new, with more":          {world{}, "{ingress: {}, " + volume + "}", "{[Ingress ns/c-sketchlog] false true}"},
		"in sync":                 {applied("{}"), "{}", "{[] false false}"},
		"in sync, with no record": {applied("{}").released(), "{}", "{[] false false}"},
		"an edited Service":       {applied("{}").drifted(service), "{}", "{[Service ns/c-sketchlog] false false}"},
		"edited servers":          {applied("{}").drifted(deployment), "{}", everything},
		"an edit of the spec":     {applied("{}"), "{keepData: true}", everything},
		"an edit, with no record": {applied("{}").released(), "{serviceType: NodePort}", everything},
		"an invalid spec":         {applied("{}").released(), "{alpha: 5}", everything},
	} {
		observed := test.stored.snapshot(test.spec)
		if have := fmt.Sprint(ToRead(observed, target.Render(observed.Cluster))); have != test.want {
			t.Errorf("%s: have %s, want %s", name, have, test.want)
		}
	}
}

func TestOrphanedPodsAreCollectedOnceTheDeploymentIsUp(t *testing.T) {
	leftover := func() world {
		return applied("{}").with(applied("{"+mesh+"}"), peers, statefulSet).eachPod(func(pod *observe.Pod) { pod.Orphan = nameOf(pod.Workload) == statefulSet })
	}
	replaced := func() world {
		w := leftover()
		delete(w.objects, statefulSet)
		return w
	}
	for want, stored := range map[string]world{
		"created " + deployment:                            replaced().without(deployment),
		"created " + statefulSet + " | WaitingForDeletion": replaced(),
		"WaitingForDeletion":                               leftover(),
	} {
		if decision := decide(stored.snapshot("{}")); outline(decision) != want || decision.Settles {
			t.Errorf("have %s, want %s; settles: %v", outline(decision), want, decision.Settles)
		}
	}
}

func TestClientsStayOnTheOldServersUntilTheNewOnesAreUp(t *testing.T) {
	const shards, old = "{replicas: 2, sharding: {}}", "map[sketchlog-cluster:c sketchlog.io/workload:deployment]"
	const routers = "map[app.kubernetes.io/component:router app.kubernetes.io/instance:c sketchlog.io/workload:router]"
	adding := func() world { return applied(shards).with(applied("{}"), deployment, service) }
	removing := func() world {
		return applied("{}").with(applied(shards), statefulSet, peers, router, routerConfig, service)
	}
	down := func(w world, name string) world { return w.set(name, "status availableReplicas", int64(0)) }
	for name, test := range map[string]decisionCase{
		"sharding is added":       {applied("{}"), shards, old},
		"no router is ready":      {down(adding(), router), shards, old},
		"a shard is not ready":    {down(adding(), statefulSet), shards, old},
		"the Service is deleted":  {down(adding(), router).without(service), shards, old},
		"the old server is down":  {down(adding(), router).set(deployment, "status readyReplicas", int64(0)), shards, routers},
		"all is up":               {adding(), shards, routers},
		"the old server is held":  {applied("{keepData: true, replicas: 2, sharding: {}}").with(applied("{}"), deployment, service), "{keepData: true, replicas: 2, sharding: {}}", old},
		"sharding is removed":     {down(removing(), deployment), "{}", routers},
		"its successor is up":     {removing(), "{}", "map[sketchlog-cluster:c]"},
		"a mesh, with no router":  {applied("{" + mesh + "}"), shards, "map[sketchlog-cluster:c sketchlog.io/workload:statefulset]"},
		"a mesh, and one running": {applied("{"+mesh+"}").with(applied(shards), router), shards, routers},
	} {
		step := first(where(decide(test.stored.snapshot(test.spec)).Writes, func(step Step) bool { return step.Row.Role == render.RoleService }))
		if step.Desired == nil {
			t.Errorf("%s: the Service is not written", name)
		} else if selector, _, _ := unstructured.NestedMap(step.Desired.Object, "spec", "selector"); fmt.Sprint(selector) != test.want {
			t.Errorf("%s: the Service selects %v, want %s", name, selector, test.want)
		}
	}
	checkDecisions(t, map[string]decisionCase{"a mesh keeps its pods until a router runs": {applied("{" + mesh + "}"), shards,
		createdShards(2) + "configured " + configMap + ", configured " + service + ", configured " + peers + ", created " + routerConfig + ", created " + router}})
}

func TestRepairsBackOff(t *testing.T) {
	observed := applied("{}").drifted(service).snapshot("{}")
	inForce := target.Render(observed.Cluster)
	p, now := planFor(observed, inForce, inForce), time.Now()
	step, conflicts := p.Where(Step.Writes)[0], Conflicts{}
	var waits []time.Duration
	for range 16 {
		wait := p.Decide(conflicts, now).Findings.Blocked.RequeueAfter
		if now = now.Add(wait); len(p.Decide(conflicts, now).Writes) != 1 {
			t.Fatalf("still held after %s", wait)
		}
		waits, conflicts[step.ID] = append(waits, wait), conflicts[step.ID].Repaired(now)
	}
	if have := fmt.Sprint(waits); have != "[0s 0s 0s 0s 0s 200ms 400ms 800ms 1.6s 3.2s 6.4s 12.8s 25.6s 51.2s 1m0s 1m0s]" {
		t.Error(have)
	}
	now = now.Add(resetAfter + time.Second)
	if conflicts[step.ID] = conflicts[step.ID].Repaired(now); len(p.Decide(conflicts, now).Writes) != 1 {
		t.Error("a long break did not end the conflict")
	}
}

func TestTheGossipSettingsNeverReachOnlySomePods(t *testing.T) {
	const spec = "{replicas: 2, " + mesh + "}"
	unmarked := func(stored world, names ...string) world {
		for _, name := range names {
			stored.set(name, "metadata annotations", map[string]any{})
		}
		return stored
	}
	replacing := func(w world) world {
		delete(w.objects, statefulSet)
		return w.eachPod(func(pod *observe.Pod) { pod.Orphan = true })
	}
	recorded := func(w world) world {
		w.accepted.DefaultGossip = true
		return w
	}
	for name, test := range map[string]struct {
		stored world
		tuned  bool
	}{
		"a new mesh":                          {world{}, true},
		"from one server":                     {applied("{" + volume + "}").released(), true},
		"only the headless Service is left":   {applied(spec).released().without(configMap, statefulSet), true},
		"one marker is lost":                  {unmarked(applied(spec), statefulSet).released(), true},
		"both are lost amid a replacement":    {replacing(applied(spec).without(configMap)), true},
		"shards left their pods behind":       {replacing(applied("{replicas: 2, sharding: {}}")).released(), true},
		"running untuned":                     {unmarked(applied(spec), statefulSet, configMap).released(), false},
		"untuned, as the record says":         {recorded(unmarked(applied(spec), statefulSet, configMap)), false},
		"untuned, amid a replacement":         {replacing(unmarked(applied(spec), configMap)).released(), false},
		"untuned, and its pods have all gone": {recorded(unmarked(applied("{replicas: 0, "+mesh+"}"), statefulSet, configMap)), true},
	} {
		observed := test.stored.snapshot(spec)
		settings := target.Render(observed.Cluster).Fit(observed).Objects[observed.ByRole(render.RoleSettings).ID]
		_, tuned, _ := unstructured.NestedString(settings.Object, "data", "SKETCHLOG_SYNC_INTERVAL")
		if record := decide(observed).Findings.Accepted; tuned != test.tuned || record.DefaultGossip == tuned {
			t.Errorf("%s: tuned is %v, and the record %+v", name, tuned, record)
		}
	}
}
