package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"sketchlog.io/operator/crds"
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

type pod struct {
	observe.Pod
	template corev1.PodTemplateSpec
}

// world stands in for a namespace.
type world struct {
	objects map[string]*unstructured.Unstructured // by "Kind/name"
	pods    []pod
	status  crds.Status
	// forbidden are the kinds that may not be read.
	forbidden []string
}

func nameOf(id kube.ID) string { return id.Kind + "/" + id.Name }

// applied returns a spec that is in force and fully rolled out, with its objects as the API server would store them.
func applied(spec string) world {
	cluster := clusterWith(spec)
	kind := target.Asked(observe.NewOverview(cluster, nil, nil)).Spec.StorageKind()
	if kind != crds.StorageEphemeral {
		cluster.Status.StorageUsed = kind
	}
	return worldOf(cluster)
}

// unused is like applied, for storage from which nothing has served yet.
func unused(spec string) world { return worldOf(clusterWith(spec)) }

func worldOf(cluster *observe.Cluster) world {
	rendered := target.Asked(observe.NewOverview(cluster, nil, nil))
	if rendered.Invalid != nil {
		panic(rendered.Invalid)
	}
	w := world{objects: map[string]*unstructured.Unstructured{}, status: crds.Status{Accepted: rendered.Record(), StorageUsed: cluster.Status.StorageUsed}}
	for _, object := range rendered.Objects {
		id := kube.IDOf(object)
		object = stored(rendered.Desired(id))
		w.objects[nameOf(id)] = object
		switch id.Kind {
		case kube.Claim:
			object.Object["status"] = map[string]any{"phase": "Bound", "capacity": map[string]any{"storage": rendered.Spec.Volume().Size.String()}}
			w.status.Claim = id.Name
		case kube.Deployment:
			replicas := specOf(object)["replicas"].(int64)
			object.Object["status"] = map[string]any{"replicas": replicas, "updatedReplicas": replicas, "readyReplicas": replicas, "availableReplicas": replicas}
			for range replicas {
				row, _ := observe.RowOf(id)
				template := render.PodTemplate(object)
				summary := observe.Pod{Setup: observe.SetupOf("c", template), Role: row.Role, Revision: "r", Started: true, HasRun: true, Ready: true}
				w.pods = append(w.pods, pod{summary, template})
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
	w.pods = append(w.pods, where(other.pods, func(pod pod) bool { return pod.Role == role })...)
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
	w.pods = where(w.pods, func(pod pod) bool { return pod.Role != role })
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
			edit(&w.pods[i].Pod)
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
	return w.set(name, "metadata", map[string]any{"namespace": "ns", "name": w.objects[name].GetName()})
}

func (w world) snapshot(spec string) observe.Snapshot {
	cluster := clusterWith(spec)
	cluster.Status = w.status
	s := observe.Snapshot{Live: map[kube.ID]*unstructured.Unstructured{}, LivePods: map[string]*corev1.Pod{}}
	s.Overview = observe.NewOverview(cluster, nil, nil)
	for i, pod := range w.pods {
		pod.Name = fmt.Sprint(i)
		s.Pods = append(s.Pods, pod.Pod)
		s.LivePods[pod.Name] = &corev1.Pod{ObjectMeta: pod.template.ObjectMeta, Spec: pod.template.Spec}
	}
	for _, object := range append(slices.Clone(s.Children), s.Claim) {
		live := w.objects[nameOf(object.ID)]
		if slices.Contains(w.forbidden, object.Kind) {
			object.Unreadable = apierrors.NewForbidden(object.Resource.GroupResource(), "c", errors.New("User cannot"))
		} else if live != nil {
			object = observe.SummarizeLive(live)
			s.Live[object.ID] = live
		}
		s.Set(object)
	}
	return s
}

// asDesired stands in for a dry run.
func asDesired(item Item) Item {
	item.Result = item.Desired
	return item
}

func (w world) decide(spec string) Decision {
	return Decide(Inputs{Snapshot: w.snapshot(spec), Now: time.Now(), DryRun: asDesired})
}

// outline says what a decision does now and, after "|", why it does not do more.
func outline(d Decision) string {
	var parts []string
	for _, item := range d.InForce.Due {
		parts = append(parts, fmt.Sprint(item.Action, " ", nameOf(item.ID)))
	}
	return strings.Trim(strings.Join(parts, ", ")+" | "+d.Findings.Overall(health.State{}).Reason, " |")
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
			t.Errorf("%s:\nhave %s\nwant %s\n%s", name, have, test.want, decision.Findings.Overall(health.State{}).Message)
		}
		// The short way must never pass over a write, or report anything else.
		findings, isInSync := InSync(test.stored.snapshot(test.spec).Overview)
		if isInSync && (len(decision.InForce.ClaimUpdates) > 0 || outline(Decision{Findings: findings}) != have || findings.Record != decision.Findings.Record) {
			t.Errorf("%s: it passes for being in sync, with %+v", name, findings)
		}
	}
}

func stop(pod *observe.Pod) { pod.StopBy = time.Now() }

// stored returns an object as the API server would store our apply of it.
func stored(desired *unstructured.Unstructured) *unstructured.Unstructured {
	empty := &unstructured.Unstructured{}
	empty.SetGroupVersionKind(desired.GroupVersionKind())
	return must(fields.Merge(empty, desired))
}
