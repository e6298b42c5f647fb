package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/fields"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/target"
	"sketchlog.io/operator/render"
)

const (
	mesh   = "mesh: {secretRef: {name: m, key: k}}"
	volume = "storage: {volume: {}}"

	configMap    = "ConfigMap/c-config"
	deployment   = "Deployment/c-sketchlog"
	statefulSet  = "StatefulSet/c-sketchlog"
	service      = "Service/c-sketchlog"
	peers        = "Service/c-peers"
	router       = "Deployment/c-router"
	routerConfig = "ConfigMap/c-router"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func clusterWith(spec string) *observe.Cluster {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{kind: SketchLogCluster, metadata: {namespace: ns, name: c, uid: cluster-uid}, spec: "+spec+"}"), object); err != nil {
		panic(err)
	}
	return observe.NewCluster(object)
}

// world stands in for a namespace.
type world struct {
	objects  map[string]*unstructured.Unstructured // by "Kind/name"
	pods     []observe.Pod
	claims   []*observe.Claim
	accepted crds.Accepted
}

func nameOf(id kube.ID) string { return id.Kind + "/" + id.Name }

// applied returns a spec that is in force and fully rolled out, with its children as the API server would store them.
func applied(spec string) world {
	cluster := clusterWith(spec)
	rendered := target.Render(cluster).Fit(observe.Empty(cluster))
	w := world{objects: map[string]*unstructured.Unstructured{}, accepted: crds.Accepted{Spec: cluster.Spec()}}
	for id, desired := range rendered.Objects {
		empty := &unstructured.Unstructured{}
		empty.SetGroupVersionKind(desired.GroupVersionKind())
		object := must(fields.Merge(empty, desired))
		replicas, isWorkload, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
		if w.objects[nameOf(id)] = object; isWorkload {
			object.Object["status"] = map[string]any{"replicas": replicas, "updatedReplicas": replicas, "readyReplicas": replicas, "availableReplicas": replicas}
		}
		for ordinal := range int32(replicas) {
			pod := kube.ID{Kind: kube.Pod, Namespace: "ns", Name: fmt.Sprint(id.Name, "-", ordinal)}
			w.pods = append(w.pods, observe.Pod{ID: pod, Workload: id, Ordinal: ordinal, Template: Pod(object), ServerStarted: true, Running: true})
			if id.Kind == kube.StatefulSet && rendered.Servers.Storage == render.Volume {
				w.claims = append(w.claims, &observe.Claim{Name: "data-" + pod.Name, Ordinal: ordinal, Labelled: true, Shards: rendered.Servers.Shards, ShardsLabel: strings.TrimPrefix(fmt.Sprint(rendered.Servers.Shards), "0"), Requested: 1 << 30})
			}
		}
	}
	return w
}

// with adds children of another spec, and their pods.
func (w world) with(other world, names ...string) world {
	for _, name := range names {
		w.objects[name] = other.objects[name]
		w.pods = append(w.pods, where(other.pods, func(pod observe.Pod) bool { return nameOf(pod.Workload) == name })...)
	}
	return w
}

// without deletes children, and their pods.
func (w world) without(names ...string) world {
	for _, name := range names {
		delete(w.objects, name)
		w.pods = where(w.pods, func(pod observe.Pod) bool { return nameOf(pod.Workload) != name })
	}
	return w
}

// released has no record, as under an earlier release.
func (w world) released() world {
	w.accepted = crds.Accepted{}
	return w
}

func (w world) eachPod(edit func(*observe.Pod)) world {
	for i := range w.pods {
		edit(&w.pods[i])
	}
	return w
}

func (w world) eachClaim(edit func(*observe.Claim)) world {
	for _, claim := range w.claims {
		edit(claim)
	}
	return w
}

func (w world) set(name, path string, value any) world {
	set(w.objects[name], value, strings.Split(path, " ")...)
	return w
}

// drifted is a hand edit, which takes fields out of our managedFields entry.
func (w world) drifted(name string) world { return w.set(name, "metadata managedFields", []any{}) }

func (w world) deleting(name string) world {
	return w.set(name, "metadata deletionTimestamp", "2026-01-01T00:00:00Z")
}

func (w world) foreign(name string) world {
	return w.set(name, "metadata", map[string]any{"name": w.objects[name].GetName()})
}

func (w world) snapshot(spec string) observe.Snapshot {
	observed := observe.Empty(clusterWith(spec).WithAccepted(w.accepted))
	observed.Pods, observed.PodsListed, observed.Claims = w.pods, true, w.claims
	for _, child := range observed.Children {
		child.Live, child.Fetched = w.objects[nameOf(child.ID)], true
		child.Current = must(observe.SummarizeUnstructured(child.Live))
		observed = observed.With(child)
	}
	return observed
}

// planFor stands in for the dry runs too, with a result that is the desired object itself.
func planFor(observed observe.Snapshot, to, inForce *target.Target) Plan {
	p := New(observed, to, inForce)
	for i, step := range p.Steps {
		p.Steps[i].Result = step.Desired
	}
	return p
}

// decide takes the steps of package syncer, and knows only what that would read.
func decide(observed observe.Snapshot) Decision {
	wanted := target.Render(observed.Cluster)
	reading := ToRead(observed, wanted)
	for _, child := range observed.Children {
		if !slices.Contains(reading.Children, child.ID) {
			child.Live = nil
			observed = observed.With(child)
		}
	}
	if !reading.Pods {
		observed.Pods, observed.PodsListed = nil, false
	}
	inForce := target.InForce(observed, wanted)
	p := planFor(observed, wanted, inForce)
	d := p.Decide(nil, time.Now())
	if d.Rejected {
		return planFor(observed, inForce, inForce).Decide(nil, time.Now()).InsteadOf(d, p)
	}
	return d
}

// outline says what a decision does now and, after "|", why it does not do more.
func outline(d Decision) string {
	var parts []string
	for _, step := range append(d.Writes, d.Prunes...) {
		parts = append(parts, fmt.Sprint(step.Action, " ", nameOf(step.ID)))
	}
	return strings.Trim(strings.Join(parts, ", ")+" | "+d.Findings.Blocked.Reason, " |")
}

type decisionCase struct {
	stored     world
	spec, want string
}

func checkDecisions(t *testing.T, cases map[string]decisionCase) {
	t.Helper()
	for name, test := range cases {
		decision := decide(test.stored.snapshot(test.spec))
		if have := outline(decision); have != test.want {
			t.Errorf("%s:\nhave %s\nwant %s\n%s", name, have, test.want, decision.Findings.Blocked.Message)
		}
	}
}
