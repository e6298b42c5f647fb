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

	"sketchlog.io/operator/cmd/internal/scene"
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
func (r *rig) asReader() *rig { return r.asUser("view") }

func (r *rig) asUser(role string) *rig {
	r.Kubectl("", "create", "serviceaccount", role)
	r.Kubectl("", "create", "rolebinding", role, "--clusterrole="+role, "--serviceaccount", r.Namespace+":"+role)
	r.Eventually(func() error {
		_, err := r.Admin.Kubectl("", "-n", r.Namespace, "auth", "can-i", "get", "slc", "--as", "system:serviceaccount:"+r.Namespace+":"+role)
		return err
	})
	user := *r
	user.config.Token = r.token(role)
	return &user
}

func TestDiffSpellsOutConsequences(t *testing.T) {
	r := newRig(t)
	r.start()
	const base = "replicas: 3, serviceType: LoadBalancer, " + anonymous + ", resources: {limits: {cpu: 500m}}"
	r.ready("{" + base + "}")
	r.proxy.take()
	for spec, wants := range map[string][]string{
		"{" + base + ", maxStreams: 5}":                           {"~ data.max_streams: 1000 → 5", "! restarts 3 pods; servers keep nothing"},
		"{replicas: 3, serviceType: NodePort, " + anonymous + "}": {"- spec.template.spec.containers[sketchlog].resources.limits.cpu: 500m", "! the load balancer and its address go away"},
		"{replicas: 1}":                                       {"! restarts 1 pod;", "! stops 2 of 3 pods;", "(http) goes away"},
		`{image: "x:2"}`:                                      {"! restarts the store; requests wait until it is back"},
		"{replicas: 0}":                                       {"! stops the store; its streams stay on the claim"},
		"{keepData: false, " + ephemeral + "}":                {"moves to other storage", "/c → Ready"},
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
[dry-run] ConfigMap NS/c-scripts
    unchanged
[dry-run] PersistentVolumeClaim NS/data-c-sketchlog-0
    unchanged
[dry-run] Deployment NS/c-store
    unchanged
[dry-run] Service NS/c-store
    unchanged
[dry-run] Status NS/c → Ready
`, "NS", r.Namespace)
	if have := r.diff("{replicas: 0, serviceType: LoadBalancer, " + anonymous + "}").String(); have != want {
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
	r.Kubectl("", "create", "role", "reader", "--verb=get,list", "--resource=configmaps,services,deployments,statefulsets,pods,pvc")
	r.Kubectl("", "create", "rolebinding", "reader", "--role=reader", "--serviceaccount", r.Namespace+":reader")
	r.config.Token = r.token("reader")
	if diff := r.diff("{}"); diff.Changed() {
		t.Error(diff)
	}
	r.expectText(r.diff("{replicas: 2}").String(), "~ spec.replicas: 1 → 2", "not checked by the server: no right to write it")
	r.expectText(r.log.String(), "cannot read the stored cluster")
}

func TestWhatDiffPredictsIsWhatApplyingDoes(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := newRig(t)
			r.secret("c-token")
			r.start()
			reader, random := r.asReader(), rand.New(rand.NewPCG(seed, 4))
			var fields map[string]string
			for range 14 {
				edited := randomSpec(random, fields)
				spec := joinSpec(edited)
				before, podsBefore := r.children(""), r.allPods()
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
					if difference := gocmp.Diff(before, r.children("")) + gocmp.Diff(podsBefore, r.allPods()); difference != "" || predicted.Changed() {
						t.Fatalf("a held change changed something:\n%s\n%s", predicted, difference)
					}
					continue
				}

				fields = edited
				r.ready(spec)
				r.Eventually(func() error { return r.matchesRender("c", spec) })
				r.Eventually(func() error { return r.unchangedBy(spec) })
				r.checkPrediction(predicted, before, r.children(""))
				r.checkRestarts(predicted, podsBefore)
				if t.Failed() {
					t.Fatalf("predicted:\n%s", predicted)
				}
			}
		})
	}
}

// unchangedBy checks that the next diff is empty. The claim gets its labels a moment after the pods.
func (r *rig) unchangedBy(spec string) error {
	if next := r.diff(spec); next.Changed() {
		return fmt.Errorf("the next diff is not empty:\n%s", next)
	}
	return nil
}

func (r *rig) checkRestarts(predicted reconcile.Diff, before map[string]types.UID) {
	after := r.allPods()
	for _, object := range predicted.Objects {
		if object.Kind != "Deployment" {
			continue
		}
		count := func(pods map[string]types.UID) (all, survivors int) {
			for name := range pods {
				if strings.HasPrefix(name, object.Name+"-") {
					all++
					if before[name] != "" {
						survivors++
					}
				}
			}
			return all, survivors
		}
		old, _ := count(before)
		now, survivors := count(after)
		// Pods beyond the new number are stopped, which is told of separately.
		if int(object.Restarts) != min(old, now)-survivors {
			r.Errorf("%d restarts of %s were predicted; pods were %v, and are %v", object.Restarts, object.Name, before, after)
		}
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
	`-hash]$|/optional-children]$|/storage-used]$|fieldRef.apiVersion$|defaultMode$|SKETCHLOG_EXPECTS_DATA$|/revision]$|\.serviceAccount$|\.resources$|nodePort$|TrafficPolicy$|allocateLoadBalancerNodePorts$|Probe\..*(scheme|Threshold|timeoutSeconds)$|securityContext$`)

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
			isSummary := strings.HasSuffix(change.Path, "(order)") || strings.HasPrefix(change.Path, "binaryData")
			if !isSummary && (text(change.From) != from[change.Path] || text(change.To) != to[change.Path]) {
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
// no other children or pods. The claim only has to be there, as one that exists is used as it is.
func (r *rig) matchesRender(name, spec string) error {
	rendered, err := render.Render(r.parse(name, spec))
	r.Must(err)
	live := r.children("app.kubernetes.io/instance=" + name)
	for _, object := range rendered.Objects {
		if object.GetKind() == "PersistentVolumeClaim" {
			if r.Find("pvc/"+object.GetName()) == nil {
				return fmt.Errorf("%s has no claim", name)
			}
			continue
		}
		id := strings.ToLower(object.GetKind()) + "/" + object.GetName()
		if err := hasEveryValue(live[id], object); err != nil {
			return fmt.Errorf("%s: %w", id, err)
		}
		delete(live, id)
	}
	if len(live) > 0 {
		return fmt.Errorf("%s also has %v", name, slices.Sorted(maps.Keys(live)))
	}
	servers, stores := r.Pods(name), r.StorePods(name)
	if fmt.Sprint(len(servers)) != scene.Field(rendered.Objects[1], ".spec.replicas") || len(stores) != min(len(servers), 1) {
		return fmt.Errorf("%s has the servers %v and the stores %v", name, servers, stores)
	}
	return nil
}

func hasEveryValue(live, rendered *unstructured.Unstructured) error {
	have, want := leaves(live), leaves(rendered)
	for path, value := range want {
		if have[path] != value {
			return fmt.Errorf("%s is %.100q, not %.100q", path, have[path], value)
		}
	}
	for path := range have {
		if _, wanted := want[path]; !wanted && strings.HasPrefix(path, "metadata.labels") {
			return fmt.Errorf("it still has %s", path)
		}
	}
	return nil
}

func TestDiffMarksALowerRetention(t *testing.T) {
	r := newRig(t)
	r.start()
	r.ready("{retentionDays: 30}")
	r.expectText(r.diff("{}").String(), "! lowers retentionDays from 30 to 7")
	if text := r.diff("{retentionDays: 31}").String(); strings.Contains(text, "lowers") {
		t.Error(text)
	}
	r.Kubectl("", "delete", "slc/c", "--cascade=foreground")
	r.expectText(r.diff("{}").String(), "! retentionDays is 7: a stream on the claim")
}
