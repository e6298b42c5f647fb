package integration

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"sketchlog.io/operator/cmd/tools/internal/scene"
	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile"
	"sketchlog.io/operator/render"
)

func (r *rig) diff(spec string) reconcile.Diff {
	r.Helper()
	diff, err := r.operator().Diff(r.Context(), r.parse("c", spec))
	r.Must(err)
	return diff
}

// asReader returns the rig with a user who has the view role.
func (r *rig) asReader() *rig {
	r.Kubectl("", "create", "serviceaccount", "reader")
	r.Kubectl("", "create", "rolebinding", "reader", "--clusterrole=view", "--serviceaccount", r.Namespace+":reader")
	r.Eventually(func() error {
		_, err := r.Admin.Kubectl("", "-n", r.Namespace, "auth", "can-i", "get", "slc", "--as", "system:serviceaccount:"+r.Namespace+":reader")
		return err
	})
	reader := *r
	reader.config.Token = r.token("reader")
	return &reader
}

func TestDiffSpellsOutConsequences(t *testing.T) {
	r := newRig(t)
	r.start()
	const base = "replicas: 3, serviceType: LoadBalancer, resources: {limits: {cpu: 500m}}"
	r.ready("{" + base + "}")
	r.proxy.take()
	for spec, wants := range map[string][]string{
		"{" + base + ", maxStreams: 5}":                       {"~ data.max_streams: 1000 → 5", "! restarts 3 pods; streams held in memory will be lost"},
		"{replicas: 3, serviceType: NodePort}":                {"- spec.template.spec.containers[sketchlog].resources.limits.cpu: 500m", "! the load balancer and its address go away"},
		"{replicas: 1}":                                       {"! restarts 1 pod;", "! stops 2 of 3 pods; the events that they hold will be lost", "(http) goes away"},
		"{" + base + ", " + mesh + "}":                        {"+ spec.serviceName: c-peers", "- spec.replicas: 3", "! deleted once StatefulSet", "! replaces 3 pods; streams held"},
		"{" + base + ", paused: true, alpha: 0.1}":            {"! held back while the cluster is paused", "/c → Pending"},
		"{paused: true, podTemplate: {spec: {dnsPolicy: x}}}": {"would refuse this once the pause ends", "/c → Pending"},
		"{podTemplate: {spec: {initContainers: [{name: i, image: i, restartPolicy: Always}]}}}": {"initContainers[i].restartPolicy: Always"},
		"{podTemplate: {spec: {dnsPolicy: x}}}":                                                 {"/c → Error: Deployment", "Unsupported value"},
	} {
		r.expectText(r.diff(spec).String(), wants...)
	}
	if diff := r.diff("{" + strings.Replace(base, "500m", "0.5", 1) + "}"); diff.Changed() {
		t.Errorf("a respelt quantity:\n%s", diff)
	}
	if writes := childWrites(r.proxy.take()); len(writes) > 0 {
		t.Errorf("a diff wrote: %v", writes)
	}

	r.ready("{replicas: 0}")
	want := strings.ReplaceAll(`[dry-run] ConfigMap NS/c-config
    unchanged
[dry-run] Deployment NS/c-sketchlog
    unchanged
[dry-run] Service NS/c-sketchlog
    ~ spec.type: ClusterIP → LoadBalancer
[dry-run] Status NS/c → Ready
`, "NS", r.Namespace)
	if have := r.diff("{replicas: 0, serviceType: LoadBalancer}").String(); have != want {
		t.Errorf("defaults or placeholders show:\n%s", have)
	}

	r.ready("{}")
	r.Kubectl("", "scale", cluster, "--replicas=2")
	r.AwaitReady("c")
	if diff := r.diff("{}"); diff.Changed() {
		t.Errorf("a file with no replicas leaves the autoscaler's number alone:\n%s", diff)
	}

	r.Kubectl(r.Manifest("c", "{replicas: 2}"), "apply", "-f", "-")
	r.expectText(r.diff("{}").String(), "~ spec.replicas: 2 → 1")

	r.Apply("c", `{replicas: 1, image: "x:missing"}`)
	r.Await("c", crds.PhaseError, "ImagePullFailed")
	r.expectText(r.diff(`{image: "x:missing"}`).String(), "→ Error: Pod ")
	r.expectText(r.diff("{}").String(), "→ Ready")
}

func TestDiffForAReaderWhomNoRoleLetsSeeClusters(t *testing.T) {
	r := newRig(t)
	r.converge("{}")
	r.Kubectl("", "create", "serviceaccount", "reader")
	r.Kubectl("", "create", "role", "reader", "--verb=get", "--resource=configmaps,services,deployments,statefulsets")
	r.Kubectl("", "create", "rolebinding", "reader", "--role=reader", "--serviceaccount", r.Namespace+":reader")
	r.config.Token = r.token("reader")
	if diff := r.diff("{}"); diff.Changed() {
		t.Error(diff)
	}
	r.expectText(r.diff("{replicas: 2}").String(), "~ spec.replicas: 1 → 2", "not checked by the server: no right to write it")
	r.expectText(r.log.String(), "cannot read the stored cluster")
}

// randomSpec changes a few fields of a spec, which is kept as field → YAML. The result is valid, but may be held back.
func randomSpec(random *rand.Rand, spec map[string]string) map[string]string {
	choices := [][]string{
		{"replicas: 0", "replicas: 1", "replicas: 2", "replicas: 3"},
		{`image: "x:1"`, `image: "x:2"`},
		{"maxStreams: 10", "maxStreams: 1000"},
		{"alpha: 0.05"},
		{"serviceType: NodePort", "serviceType: LoadBalancer"},
		{"containerPort: 8080"},
		{"resources: {limits: {cpu: 0.5}}", "resources: {limits: {cpu: 500m}}", "resources: {requests: {memory: 1Gi}}"},
		{"auth: {tokenSecretRef: {name: a, key: k}}"},
		{mesh},
		{"sharding: {}"},
		{"keepData: true"},
		{"commonLabels: {team: a}", "commonLabels: {team: b, cost: c}"},
		{"disruptionBudget: {}", "disruptionBudget: {minAvailable: 50%}", "networkPolicy: {}", "ingress: {host: a.b}"},
		{"commonAnnotations: {a: b}", "patches: [{kind: Service, patch: {spec: {publishNotReadyAddresses: true}}}]"},
		{"storage: {volume: {size: 1Gi}}", "storage: {volume: {size: 2Gi}}", durable},
		{"service: {labels: {a: b}}", `service: {annotations: {a.b/c: "1\n2"}}`},
		{"podTemplate: {spec: {nodeSelector: {a: b}}}", "podTemplate: {spec: {dnsPolicy: ClusterFirst}}",
			"podTemplate: {spec: {containers: [{name: sketchlog, env: [{name: A, value: a}, {name: B, value: b}]}]}}",
			"podTemplate: {spec: {containers: [{name: sketchlog, env: [{name: B, value: b}, {name: A, value: a}]}]}}",
			"podTemplate: {spec: {containers: [{name: sketchlog, readinessProbe: {tcpSocket: {port: http}}}]}}"},
	}
	next := map[string]string{}
	maps.Copy(next, spec)
	for range 1 + random.IntN(3) {
		choice := pick(random, pick(random, choices...)...)
		field, _, _ := strings.Cut(choice, ":")
		if _, set := next[field]; set && random.IntN(2) == 0 {
			delete(next, field)
		} else {
			next[field] = choice
			delete(next, map[string]string{"mesh": "sharding", "sharding": "mesh"}[field])
		}
	}
	return withoutClashes(next)
}

const durable = "storage: {volume: {size: 1Gi}, durable: true}"

// withoutClashes gives up durable and rebalance where another field rules them out.
func withoutClashes(spec map[string]string) map[string]string {
	if spec["storage"] == durable && (spec["mesh"] != "" || strings.Contains(spec["podTemplate"], "readinessProbe")) {
		spec["storage"] = volume
	}
	if spec["sharding"] == rebalance && spec["storage"] != durable {
		spec["sharding"] = "sharding: {}"
	}
	return spec
}

func TestWhatDiffPredictsIsWhatApplyingDoes(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := newRig(t)
			r.start()
			reader, random := r.asReader(), rand.New(rand.NewPCG(seed, 4))
			var fields map[string]string
			for range 14 {
				edited := randomSpec(random, fields)
				spec := joinSpec(edited)
				before, podsBefore := r.children(""), r.Pods("c")
				predicted, local := r.diff(spec), reader.diff(spec)
				t.Log(spec)
				for i := range local.Objects {
					local.Objects[i].Unchecked = ""
				}
				if local.String() != predicted.String() {
					t.Errorf("a reader sees:\n%s\na writer:\n%s", local, predicted)
				}

				if predicted.Reason != "" {
					r.Apply("c", spec)
					r.Await("c", crds.PhasePending, predicted.Reason, predicted.Message)
					if difference := gocmp.Diff(before, r.children("")) + gocmp.Diff(podsBefore, r.Pods("c")); difference != "" || predicted.Changed() {
						t.Fatalf("a held change changed something:\n%s\n%s", predicted, difference)
					}
					continue
				}

				fields = edited
				r.ready(spec)
				r.Eventually(func() error { return r.matchesRender("c", spec) })
				r.Eventually(func() error { return r.unchangedBy(spec) })
				r.checkPrediction(predicted, before, r.children(""))
				r.checkRestarts(predicted, before, podsBefore)
				if t.Failed() {
					t.Fatalf("predicted:\n%s", predicted)
				}
			}
		})
	}
}

// unchangedBy checks that the next diff is empty. Claims get their labels a moment after the pods.
func (r *rig) unchangedBy(spec string) error {
	if next := r.diff(spec); next.Changed() {
		return fmt.Errorf("the next diff is not empty:\n%s", next)
	}
	return nil
}

func (r *rig) checkRestarts(predicted reconcile.Diff, before map[string]*unstructured.Unstructured, podsBefore map[string]types.UID) {
	restarts, after := 0, r.Pods("c")
	for _, object := range predicted.Objects {
		restarts += int(object.Restarts)
	}
	survivors := 0
	for name, uid := range podsBefore {
		if after[name] == uid {
			survivors++
		}
	}
	// Within one workload, pods beyond the new number are stopped, which is told of separately.
	expected := min(len(podsBefore), len(after))
	if (before[deployment] == nil) != (r.Find(deployment) == nil) {
		expected = len(podsBefore)
	}
	if restarts != expected-survivors {
		r.Errorf("%d restarts were predicted; pods were %v, and are %v", restarts, podsBefore, after)
	}
}

// leaves flattens an object in the notation of a diff, by other means than the product's.
func leaves(object *unstructured.Unstructured) map[string]string {
	found := map[string]string{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		list, _ := value.([]any)
		switch fields, isMap := value.(map[string]any); {
		case isMap && len(fields) > 0:
			for key, child := range fields {
				if strings.ContainsAny(key, "./") {
					walk(path+"["+key+"]", child)
				} else if key != "name" || !strings.HasSuffix(path, "]") {
					walk(strings.TrimPrefix(path+"."+key, "."), child)
				}
			}
		case len(list) > 0 && strings.HasPrefix(fmt.Sprint(list[0]), "map["):
			for i, item := range list {
				named := &unstructured.Unstructured{Object: item.(map[string]any)}
				walk(fmt.Sprintf("%s[%s]", path, cmp.Or(scene.Field(named, ".name"), named.GetName(), fmt.Sprint(i))), item)
			}
		default:
			found[path] = fmt.Sprint(value)
		}
	}
	if object != nil {
		walk("", object.Object)
	}
	return found
}

// unshown are the fields that a diff leaves out on purpose: bookkeeping, and the server's own additions.
var unshown = regexp.MustCompile(`^(apiVersion|kind|status\..*)$|^metadata\.(name|uid|resourceVersion|generation|creationTimestamp|managedFields|ownerReferences)|` +
	`-hash]$|/claim-templates]$|/optional-children]$|fieldRef.apiVersion$|/revision]$|\.serviceAccount$|\.resources$|nodePort$|TrafficPolicy$|allocateLoadBalancerNodePorts$|Probe\..*(scheme|Threshold|timeoutSeconds)$|securityContext$|` +
	`volumeClaimTemplates\[data]\.(apiVersion|kind|status|spec.volumeMode|metadata.creationTimestamp)`)

func (r *rig) checkPrediction(predicted reconcile.Diff, before, after map[string]*unstructured.Unstructured) {
	r.Helper()
	mentioned := map[string]bool{}
	for _, object := range predicted.Objects {
		id := strings.ToLower(object.Kind) + "/" + object.Name
		if mentioned[id] = true; object.Kind == "PersistentVolumeClaim" {
			continue // no child; unchangedBy has checked it
		}
		from, to := leaves(before[id]), leaves(after[id])
		action := "configured"
		switch {
		case before[id] == nil:
			action = "created"
		case after[id] == nil:
			action = "deleted"
		case from["metadata.uid"] != to["metadata.uid"]:
			action = "replaced"
		case object.Action == "unchanged": // any changed field is caught below
			action = object.Action
		case len(object.Changes) == 0 && object.Restarts == 0:
			action = "unchanged"
		}
		if action != object.Action {
			r.Errorf("%s was %s, not %s", id, action, object.Action)
		}

		shown := map[string]bool{}
		for _, change := range object.Changes {
			shown[change.Path] = true
			text := func(value any) string { return strings.TrimSuffix(fmt.Sprint(value), "<nil>") }
			if !strings.HasSuffix(change.Path, "(order)") && (text(change.From) != from[change.Path] || text(change.To) != to[change.Path]) {
				r.Errorf("%s %s went from %q to %q, not as %+v", id, change.Path, from[change.Path], to[change.Path], change)
			}
		}
		for _, path := range slices.Concat(slices.Collect(maps.Keys(from)), slices.Collect(maps.Keys(to))) {
			if before[id] != nil && after[id] != nil && from[path] != to[path] && !shown[path] && !unshown.MatchString(path) {
				r.Errorf("%s %s went from %q to %q unannounced", id, path, from[path], to[path])
			}
		}
	}
	for _, id := range slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after))) {
		if !mentioned[id] {
			r.Errorf("%s is not mentioned", id)
		}
	}
}

// matchesRender checks that a cluster has the rendered children, with every rendered value, and
// no other children or pods.
func (r *rig) matchesRender(name, spec string) error {
	rendered, err := render.Render(r.parse(name, spec))
	r.Must(err)
	live := r.children("sketchlog-cluster=" + name)
	if len(live) != len(rendered.Objects) {
		return fmt.Errorf("%s has %v", name, slices.Sorted(maps.Keys(live)))
	}
	for _, object := range rendered.Objects {
		id := strings.ToLower(object.GetKind()) + "/" + object.GetName()
		have := leaves(live[id])
		for path, want := range leaves(object) {
			// The claim template keeps its size until new claims are needed, and its number of shards while there are none.
			kept := strings.HasSuffix(path, "requests.storage") || rendered.Servers.Replicas == 0 && strings.HasSuffix(path, "labels[sketchlog.io/shards]")
			if have[path] != want && !kept {
				return fmt.Errorf("%s %s is %q, not %q", id, path, have[path], want)
			}
		}
		for path := range have {
			if _, rendered := leaves(object)[path]; !rendered && strings.HasPrefix(path, "metadata.labels") {
				return fmt.Errorf("%s still has %s", id, path)
			}
		}
	}
	if pods, want := r.Pods(name), scene.Field(rendered.Objects[1], ".spec.replicas"); fmt.Sprint(len(pods)) != want {
		return fmt.Errorf("%s has the pods %v, not %s", name, pods, want)
	}
	return nil
}
