package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/earlier"
	"sketchlog.io/operator/reconcile/internal/fields"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/target"
	"sketchlog.io/operator/render"
)

const (
	ephemeral = "storage: {ephemeral: true}"
	backup    = "backup: {url: 's3://bucket', secretName: s}"
	auth      = "auth: {tokenSecretRef: {name: a, key: k}}"
	// storeEdit concerns only the store, and restarts it.
	storeEdit = "podTemplate: {spec: {containers: [{name: store, env: [{name: A, value: a}]}]}}"

	settings     = "ConfigMap/c-config"
	servers      = "Deployment/c-sketchlog"
	service      = "Service/c-sketchlog"
	scripts      = "ConfigMap/c-scripts"
	claim        = "PersistentVolumeClaim/data-c-sketchlog-0"
	store        = "Deployment/c-store"
	storeService = "Service/c-store"
	ingress      = "Ingress/c-sketchlog"

	wouldLose = "WouldLoseData"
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
	objects map[string]*unstructured.Unstructured // by "Kind/name"
	pods    []observe.Pod
	status  crds.Status
	// forbidden are the kinds that may not be read.
	forbidden []string
}

func nameOf(id kube.ID) string { return id.Kind + "/" + id.Name }

// applied returns a spec that is in force and fully rolled out, with its objects as the API server would store them.
func applied(spec string) world {
	cluster := clusterWith(spec)
	kind := target.Render(cluster).Spec.StorageKind()
	if kind != crds.StorageEphemeral {
		cluster.Status.StorageUsed = kind
	}
	return worldOf(cluster)
}

// unused is like applied, for storage from which nothing has served yet.
func unused(spec string) world { return worldOf(clusterWith(spec)) }

func worldOf(cluster *observe.Cluster) world {
	observed := observe.Empty(cluster)
	rendered := target.Render(cluster).Fit(observed)
	if rendered.Invalid != nil {
		panic(rendered.Invalid)
	}
	w := world{objects: map[string]*unstructured.Unstructured{}, status: crds.Status{Accepted: rendered.Record(), StorageUsed: cluster.Status.StorageUsed}}
	for id, desired := range rendered.Objects {
		empty := &unstructured.Unstructured{}
		empty.SetGroupVersionKind(desired.GroupVersionKind())
		object := must(fields.Merge(empty, desired))
		w.objects[nameOf(id)] = object
		switch id.Kind {
		case kube.Claim:
			object.Object["status"] = map[string]any{"phase": "Bound", "capacity": map[string]any{"storage": rendered.Spec.Volume().Size.String()}}
			w.status.Claim = id.Name
		case kube.Deployment:
			replicas := int64(replicasOf(object))
			object.Object["status"] = map[string]any{"replicas": replicas, "updatedReplicas": replicas, "readyReplicas": replicas, "availableReplicas": replicas}
			for range replicas {
				w.pods = append(w.pods, observe.Pod{Role: observed.Child(id).Row.Role, Revision: "r", Template: render.PodTemplate(object), Started: true, HasRun: true})
			}
		}
	}
	return w
}

// with takes objects, but no pods, from another world.
func (w world) with(other world, names ...string) world {
	for _, name := range names {
		w.objects[name] = other.objects[name]
	}
	return w
}

// withPods adds another world's pods of one role.
func (w world) withPods(other world, role render.Role) world {
	w.pods = append(w.pods, where(other.pods, func(pod observe.Pod) bool { return pod.Role == role })...)
	return w
}

// without deletes objects, and leaves their pods.
func (w world) without(names ...string) world {
	for _, name := range names {
		delete(w.objects, name)
	}
	return w
}

func (w world) withoutPods(role render.Role) world {
	w.pods = where(w.pods, func(pod observe.Pod) bool { return pod.Role != role })
	return w
}

func (w world) withoutStatus() world {
	w.status = crds.Status{}
	return w
}

// recording has accepted a spec that the children have yet to get.
func (w world) recording(spec string) world {
	w.status.Accepted.Spec = clusterWith(spec).Spec()
	return w
}

func (w world) forbidding(kind string) world {
	w.forbidden = append(w.forbidden, kind)
	return w
}

func (w world) eachPod(role render.Role, edit func(*observe.Pod)) world {
	for i := range w.pods {
		if w.pods[i].Role == role {
			edit(&w.pods[i])
		}
	}
	return w
}

func (w world) set(name, path string, value any) world {
	if err := unstructured.SetNestedField(w.objects[name].Object, value, strings.Split(path, " ")...); err != nil {
		panic(err)
	}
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
	cluster := clusterWith(spec)
	cluster.Status = w.status
	observed := observe.Empty(cluster)
	observed.Pods = w.pods
	observed.PodsListed = !slices.Contains(w.forbidden, kube.Pod)
	for _, child := range append(observed.Children, observed.Claim) {
		child.Live = w.objects[nameOf(child.ID)]
		if slices.Contains(w.forbidden, child.ID.Kind) {
			child.Live = nil
			child.Unavailable = errors.New("forbidden")
		}
		child.Current = must(observe.Summarize(child.Live))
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
func (w world) decide(spec string) Decision {
	observed := w.snapshot(spec)
	if observed.NeedsUpgrade() {
		return LeaveAlone(observed, health.Pending(health.EarlierRelease, ""), earlier.Step{})
	}
	wanted := target.Render(observed.Cluster)
	reading := ToRead(observed, wanted)
	for _, child := range append(observed.Children, observed.Claim) {
		if !slices.Contains(reading.Objects, child.ID) {
			child.Live = nil
			observed = observed.With(child)
		}
	}
	if !reading.Pods || !observed.PodsListed {
		observed.Pods = nil
		observed.PodsListed = false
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
	why := health.Worst(d.Findings.Blocked, d.Findings.Unsafe, d.Findings.Waiting)
	return strings.Trim(strings.Join(parts, ", ")+" | "+why.Reason, " |")
}

func created(names ...string) string    { return "created " + strings.Join(names, ", created ") }
func configured(names ...string) string { return "configured " + strings.Join(names, ", configured ") }

type decisionCase struct {
	stored     world
	spec, want string
}

func checkDecisions(t *testing.T, cases map[string]decisionCase) {
	t.Helper()
	for name, test := range cases {
		decision := test.stored.decide(test.spec)
		have := outline(decision)
		if have != test.want {
			t.Errorf("%s:\nhave %s\nwant %s\n%s", name, have, test.want, decision.Findings.Blocked.Message)
		}
	}
}
