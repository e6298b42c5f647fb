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

// Pod is a server or a router.
type Pod struct {
	Name     string `json:"name"`
	Ready    bool   `json:"ready"`
	State    string `json:"state"`
	Restarts int32  `json:"restarts"`
	Node     string `json:"node,omitempty"`
	// Usage is there for a durable server, if one cluster was asked for by name. UsageError says why it is not.
	Usage      *Usage `json:"usage,omitempty"`
	UsageError string `json:"usageError,omitempty"`

	durable     *corev1.Pod // the pod itself, if its server is durable and running
	withSecrets *corev1.Pod // the pod itself, if its server is running, is not durable, and has a token or a mesh
}

// Claim is a server's PersistentVolumeClaim.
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
	c := Cluster{Namespace: object.GetNamespace(), Name: object.GetName(), Pods: []Pod{}, Claims: []Claim{}}
	status := typed[struct {
		Status crds.Status `json:"status"`
	}](object).Status
	c.Phase, c.Message, c.Warnings = status.Phase, status.Message, append([]string{}, status.Warnings...)
	if ready := meta.FindStatusCondition(status.Conditions, "Ready"); ready != nil {
		c.Reason = ready.Reason
	}
	inForce, move := object, crds.Move{}
	if status.ObservedGeneration != object.GetGeneration() { // an old Ready must not pass for a new spec's
		c.Phase, c.Reason, c.Message = crds.PhasePending, notObserved, "the operator has not reported on this spec yet"
	} else if status.Accepted.Spec != "" {
		inForce, move = withSpec(object, status.Accepted.Spec), status.Accepted.Move
	}
	if held := meta.FindStatusCondition(status.Conditions, crds.ConditionHeld); held != nil && c.Reason != notObserved {
		c.Held = &Held{held.Reason, held.Message}
	}
	c.Cure, c.Children = cures[c.Reason], children(inForce, move, list)

	users := map[string]string{}
	found, _ := list(pods)
	for _, object := range found {
		pod := typed[corev1.Pod](object)
		c.Pods = append(c.Pods, describePod(pod))
		for _, volume := range pod.Spec.Volumes {
			if claim := volume.PersistentVolumeClaim; claim != nil {
				users[claim.ClaimName] = pod.Name
			}
		}
	}
	found, _ = list(claims)
	for _, object := range found {
		claim := typed[corev1.PersistentVolumeClaim](object)
		size := claim.Spec.Resources.Requests.Storage()
		if len(claim.Status.Capacity) > 0 {
			size = claim.Status.Capacity.Storage()
		}
		if claim.DeletionTimestamp != nil {
			claim.Status.Phase = "Terminating"
		}
		c.Claims = append(c.Claims, Claim{claim.Name, string(claim.Status.Phase), size.String(), *cmp.Or(claim.Spec.StorageClassName, new("")), users[claim.Name]})
	}
	return c
}

func withSpec(cluster *unstructured.Unstructured, specJSON string) *unstructured.Unstructured {
	var spec any
	if json.Unmarshal([]byte(specJSON), &spec) != nil {
		return cluster
	}
	return &unstructured.Unstructured{Object: map[string]any{"metadata": cluster.Object["metadata"], "spec": spec}}
}

func children(cluster *unstructured.Unstructured, move crds.Move, list lister) []Child {
	var wanted []*unstructured.Unstructured // none if the spec is invalid, which the status says
	if decoded, err := crds.Decode(cluster.Object); err == nil {
		result, _ := render.During(decoded, move)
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
	case "Deployment", "StatefulSet":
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
	p := Pod{Name: pod.Name, Node: pod.Spec.NodeName}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if p.Restarts += container.RestartCount; container.State.Waiting != nil {
			p.State = cmp.Or(p.State, container.State.Waiting.Reason)
		}
	}
	if p.State == "" && pod.Status.Phase == corev1.PodRunning && render.IsDurable(pod.Spec) {
		p.durable = &pod
	} else if pod.Status.Phase == corev1.PodRunning && !render.IsDurable(pod.Spec) && (render.RequiresToken(pod.Spec) || render.TopologyOf(pod.Spec) == render.Mesh) {
		p.withSecrets = &pod
	}
	p.State = cmp.Or(p.State, pod.Status.Reason, string(pod.Status.Phase))
	if pod.DeletionTimestamp != nil {
		p.State = "Terminating"
	}
	p.Ready = slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	return p
}

func typed[T any](object *unstructured.Unstructured) (value T) {
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &value) // the API server has checked the types
	return value
}
