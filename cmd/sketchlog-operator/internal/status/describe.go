package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"sketchlog.io/operator/cmd/sketchlog-operator/internal/launcher"
	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render"
)

// Cluster is all that is shown of one cluster. Its JSON is the command's.
type Cluster struct {
	Namespace string     `json:"namespace"`
	Name      string     `json:"name"`
	Phase     crds.Phase `json:"phase"`
	Reason    string     `json:"reason"`
	Message   string     `json:"message"`
	Cure      string     `json:"cure,omitempty"`
	Held      *Held      `json:"held,omitempty"`
	Children  []Child    `json:"children"`
	Pods      []Pod      `json:"pods"`
	Claims    []Claim    `json:"claims"`
	Warnings  []string   `json:"warnings"`
	// Usage is there if the cluster was asked for by name, and a server runs. UsageError says why the store did not tell it.
	Usage      *Usage `json:"usage,omitempty"`
	UsageError string `json:"usageError,omitempty"`

	server *corev1.Pod // through which to ask the store, or nil
}

// Held says why a change is held back.
type Held struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// Child is an object that the cluster has, or that the spec in force asks for.
type Child struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// State is present, missing, terminating, unwanted (not in the spec) or unknown (not readable).
	State  string `json:"state"`
	Detail string `json:"detail,omitempty"`
}

// Pod is a server or the store.
type Pod struct {
	Name     string `json:"name"`
	Ready    bool   `json:"ready"`
	State    string `json:"state"`
	Restarts int32  `json:"restarts"`
	Node     string `json:"node,omitempty"`
}

// Claim is the store's PersistentVolumeClaim.
type Claim struct {
	Name string `json:"name"`
	// Phase is the claim's own, or Terminating.
	Phase string `json:"phase"`
	Size  string `json:"size"`
	Class string `json:"class,omitempty"`
	// Pod is empty if no pod uses the claim.
	Pod string `json:"pod,omitempty"`
}

var (
	managed = labels.Set{"app.kubernetes.io/managed-by": "sketchlog-operator"}
	pods    = listedKind{corev1.SchemeGroupVersion.WithResource("pods"), managed, "app.kubernetes.io/instance"}
	claims  = listedKind{resource: corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims")}
)

// lister returns one cluster's objects of a kind. known is false if they cannot be read.
type lister func(listedKind) (objects []*unstructured.Unstructured, known bool)

func describe(object *unstructured.Unstructured, list lister) Cluster {
	status := typed[struct {
		Status crds.Status `json:"status"`
	}](object).Status
	c := Cluster{
		Namespace: object.GetNamespace(),
		Name:      object.GetName(),
		Phase:     status.Phase,
		Message:   status.Message,
		Warnings:  append([]string{}, status.Warnings...),
		Pods:      []Pod{},
		Claims:    []Claim{},
	}
	if ready := meta.FindStatusCondition(status.Conditions, "Ready"); ready != nil {
		c.Reason = ready.Reason
	}
	inForce := object
	if status.ObservedGeneration != object.GetGeneration() { // an old Ready must not pass for a new spec's
		c.Phase = crds.PhasePending
		c.Reason = notObserved
		c.Message = "the operator has not reported on this spec yet"
	} else if status.Accepted.Spec != "" {
		inForce = withSpec(object, status.Accepted.Spec)
	}
	if held := meta.FindStatusCondition(status.Conditions, crds.ConditionHeld); held != nil && c.Reason != notObserved {
		c.Held = &Held{held.Reason, held.Message}
	}
	c.Cure = cures[c.Reason]
	c.Children = children(inForce, list)

	itsPods := listTyped[corev1.Pod](list, pods)
	for _, pod := range itsPods {
		c.Pods = append(c.Pods, describePod(pod))
	}
	for _, claim := range listTyped[corev1.PersistentVolumeClaim](list, claims) {
		c.Claims = append(c.Claims, describeClaim(claim, itsPods))
	}
	c.server = launcher.Choose(itsPods)
	return c
}

func withSpec(cluster *unstructured.Unstructured, specJSON string) *unstructured.Unstructured {
	var spec any
	if json.Unmarshal([]byte(specJSON), &spec) != nil {
		return cluster
	}
	return &unstructured.Unstructured{Object: map[string]any{"metadata": cluster.Object["metadata"], "spec": spec}}
}

func children(cluster *unstructured.Unstructured, list lister) []Child {
	var wanted []*unstructured.Unstructured // none if the spec is invalid, which the status says
	if decoded, err := crds.Decode(cluster.Object); err == nil {
		result, _ := render.Render(decoded)
		wanted = result.Objects
	}
	all := []Child{}
	var inventory []string // the optional kinds that the operator has made for this cluster
	for _, row := range render.Children() {
		child := Child{Kind: row.Kind, Name: row.Name(cluster.GetName()), State: "present"}
		isIt := func(object *unstructured.Unstructured) bool {
			return object.GetKind() == child.Kind && object.GetName() == child.Name
		}
		isWanted := slices.ContainsFunc(wanted, isIt)
		if row.Optional && !isWanted && !slices.Contains(inventory, row.Kind) {
			continue // the user may have no right to its kind
		}
		objects, known := list(listedKind{row.Resource, managed, "sketchlog-cluster"})
		for _, object := range objects {
			inventory = append(inventory, render.Inventory(object)...)
		}
		switch i := slices.IndexFunc(objects, isIt); {
		case i < 0 && !isWanted:
			continue
		case !known:
			child.State = "unknown"
		case i < 0:
			child.State = "missing"
		case objects[i].GetDeletionTimestamp() != nil:
			child.State = "terminating"
		case !isWanted && wanted != nil:
			child.State, child.Detail = "unwanted", detail(objects[i])
		default:
			child.Detail = detail(objects[i])
		}
		all = append(all, child)
	}
	return all
}

// detail is the one thing about a child that a person looks for first.
func detail(object *unstructured.Unstructured) string {
	count := func(path ...string) int64 {
		value, _, _ := unstructured.NestedInt64(object.Object, path...)
		return value
	}
	switch object.GetKind() {
	case "Deployment":
		return fmt.Sprintf("%d of %d ready, %d up to date", count("status", "readyReplicas"), count("spec", "replicas"), count("status", "updatedReplicas"))
	case "PodDisruptionBudget":
		return fmt.Sprintf("evictions allowed: %d", count("status", "disruptionsAllowed"))
	case "Service":
		service := typed[corev1.Service](object)
		words := []string{string(service.Spec.Type), service.Spec.ClusterIP}
		for _, address := range service.Status.LoadBalancer.Ingress {
			words = append(words, cmp.Or(address.IP, address.Hostname))
		}
		return strings.Join(words, " ")
	}
	return ""
}

func describePod(pod corev1.Pod) Pod {
	p := Pod{Name: pod.Name, Ready: launcher.IsReady(&pod), Node: pod.Spec.NodeName}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		p.Restarts += container.RestartCount
		if container.State.Waiting != nil {
			p.State = cmp.Or(p.State, container.State.Waiting.Reason)
		}
	}
	p.State = cmp.Or(p.State, pod.Status.Reason, string(pod.Status.Phase))
	if pod.DeletionTimestamp != nil {
		p.State = "Terminating"
	}
	return p
}

func describeClaim(claim corev1.PersistentVolumeClaim, pods []corev1.Pod) Claim {
	c := Claim{Name: claim.Name, Phase: string(claim.Status.Phase), Size: claim.Spec.Resources.Requests.Storage().String()}
	if len(claim.Status.Capacity) > 0 {
		c.Size = claim.Status.Capacity.Storage().String()
	}
	if claim.Spec.StorageClassName != nil {
		c.Class = *claim.Spec.StorageClassName
	}
	if claim.DeletionTimestamp != nil {
		c.Phase = "Terminating"
	}
	for _, pod := range pods {
		for _, volume := range pod.Spec.Volumes {
			if volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ClaimName == claim.Name {
				c.Pod = pod.Name
			}
		}
	}
	return c
}

func listTyped[T any](list lister, kind listedKind) (values []T) {
	objects, _ := list(kind)
	for _, object := range objects {
		values = append(values, typed[T](object))
	}
	return values
}

func typed[T any](object *unstructured.Unstructured) (value T) {
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &value) // the API server has checked the types
	return value
}
