package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"

	"sketchlog.io/operator/cmd/sketchlog-operator/internal/remote"
	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/crds/reason"
	"sketchlog.io/operator/render"
)

// Cluster is all that is shown of one cluster. Its JSON is the command's.
type Cluster struct {
	Namespace  string     `json:"namespace"`
	Name       string     `json:"name"`
	Phase      crds.Phase `json:"phase"`
	Reason     string     `json:"reason"`
	Message    string     `json:"message"`
	Cure       string     `json:"cure,omitempty"`
	Held       why        `json:"held,omitzero"`
	Children   []child    `json:"children"`
	Pods       []pod      `json:"pods"`
	Claims     []claim    `json:"claims"`
	Warnings   []string   `json:"warnings"`
	Usage      *usage     `json:"usage,omitempty"`
	UsageError string     `json:"usageError,omitempty"`
}

// why is what a condition says.
type why struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

type child struct {
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	State  string `json:"state"`
	Detail string `json:"detail,omitempty"`
}

type pod struct {
	Name     string `json:"name"`
	Ready    bool   `json:"ready"`
	State    string `json:"state"`
	Restarts int32  `json:"restarts"`
	Node     string `json:"node,omitempty"`
}

type claim struct {
	Name  string `json:"name"`
	Phase string `json:"phase"`
	Size  string `json:"size"`
	Class string `json:"class,omitempty"`
	Pod   string `json:"pod,omitempty"`
}

// usage is what the store or the database says of itself. A database gives no sizes.
type usage struct {
	Streams   int64 `json:"streams"`
	SizeBytes int64 `json:"sizeBytes"`
	FreeBytes int64 `json:"freeBytes"`
	// CopyAgeSeconds is nil if the store keeps no copy in a bucket.
	CopyAgeSeconds *int64 `json:"backupLagSeconds,omitempty"`
	// CopyThrough is the Unix time up to which the copy has every commit, or 0 if there is no copy yet.
	CopyThrough int64 `json:"backupThrough,omitempty"`
	// CopyProven is the Unix time at which the copy was last restored and found to match the store, or 0.
	CopyProven int64 `json:"backupProven,omitempty"`

	LargestNamespaces []namespace `json:"largestNamespaces"`
}

// namespace is one of SketchLog's, not of Kubernetes'.
type namespace struct {
	Name    string `json:"name"`
	Streams int64  `json:"streams"`
	Bytes   int64  `json:"bytes"`
}

func (r *reader) describe(ctx context.Context, cluster *unstructured.Unstructured) Cluster {
	status := remote.StatusOf(cluster)
	c := Cluster{
		Namespace: cluster.GetNamespace(),
		Name:      cluster.GetName(),
		Phase:     status.Phase,
		Reason:    condition(status, "Ready").Reason,
		Message:   status.Message,
		Held:      condition(status, crds.ConditionHeld),
		Warnings:  append([]string{}, status.Warnings...),
		Pods:      []pod{},
		Claims:    []claim{},
	}
	c.Cure = strings.ReplaceAll(reason.Explain(c.Reason).Cure, "`", "")
	var accepted any
	if status.ObservedGeneration != cluster.GetGeneration() { // an old Ready must not pass for a new spec's
		c.Phase = crds.PhasePending
		c.Reason = "NotObserved"
		c.Cure = "Wait. If it lasts, check that an operator runs, and that its --namespace and --selector cover this cluster."
		c.Message = "the operator has not reported on this spec yet"
		c.Held = why{}
	} else if json.Unmarshal([]byte(status.Accepted.Spec), &accepted) == nil {
		cluster.Object["spec"] = accepted // the children follow the spec in force
	}
	c.Children = r.children(ctx, cluster)

	pods := remote.AllAs[corev1.Pod](r.objectsOf(ctx, cluster, podResource))
	for _, live := range pods {
		c.Pods = append(c.Pods, describePod(live))
	}
	for _, live := range remote.AllAs[corev1.PersistentVolumeClaim](r.objectsOf(ctx, cluster, claimResource)) {
		c.Claims = append(c.Claims, describeClaim(live, pods))
	}
	if r.name != "" { // asking every store of a fleet would take too long
		c.Usage, c.UsageError = r.askUsage(ctx, pods)
	}
	return c
}

func condition(status crds.Status, conditionType string) why {
	found := meta.FindStatusCondition(status.Conditions, conditionType)
	if found == nil {
		return why{}
	}
	return why{found.Reason, found.Message}
}

func (r *reader) children(ctx context.Context, cluster *unstructured.Unstructured) []child {
	var wanted render.Result // empty if the spec is invalid, which the status says
	decoded, err := crds.Decode(cluster.Object)
	if err == nil {
		wanted, _ = render.Render(decoded)
	}
	children := []child{}
	var inventory []string // the optional kinds that the operator has made for this cluster
	for _, row := range render.Children() {
		c := child{Kind: row.Kind, Name: row.Name(cluster.GetName()), State: "present"}
		isIt := func(object *unstructured.Unstructured) bool {
			return object.GetKind() == c.Kind && object.GetName() == c.Name
		}
		isWanted := slices.ContainsFunc(wanted.Objects, isIt)
		if row.Optional && !isWanted && !slices.Contains(inventory, row.Kind) {
			continue // the user may have no right to its kind
		}
		objects := r.objectsOf(ctx, cluster, row.Resource)
		for _, object := range objects {
			inventory = append(inventory, render.Inventory(object)...)
		}
		i := slices.IndexFunc(objects, isIt)
		switch {
		case i < 0 && !isWanted:
			continue
		case !r.known[row.Resource]:
			c.State = "unknown"
		case i < 0:
			c.State = "missing"
		case objects[i].GetDeletionTimestamp() != nil:
			c.State = "terminating"
		case !isWanted && wanted.Objects != nil:
			c.State = "unwanted"
			c.Detail = detail(objects[i])
		default:
			c.Detail = detail(objects[i])
		}
		children = append(children, c)
	}
	return children
}

// detail is the one thing about a child that a person looks for first.
func detail(object *unstructured.Unstructured) string {
	switch object.GetKind() {
	case "Deployment":
		d := remote.As[appsv1.Deployment](object)
		return fmt.Sprintf("%d of %d ready, %d up to date", d.Status.ReadyReplicas, ptr.Deref(d.Spec.Replicas, 0), d.Status.UpdatedReplicas)
	case "PodDisruptionBudget":
		return fmt.Sprintf("evictions allowed: %d", remote.As[policyv1.PodDisruptionBudget](object).Status.DisruptionsAllowed)
	case "Service":
		service := remote.As[corev1.Service](object)
		words := []string{string(service.Spec.Type), service.Spec.ClusterIP}
		for _, address := range service.Status.LoadBalancer.Ingress {
			words = append(words, cmp.Or(address.IP, address.Hostname))
		}
		return strings.Join(words, " ")
	}
	return ""
}

func describePod(live corev1.Pod) pod {
	p := pod{Name: live.Name, Ready: remote.IsReady(live), Node: live.Spec.NodeName}
	for _, container := range slices.Concat(live.Status.InitContainerStatuses, live.Status.ContainerStatuses) {
		p.Restarts += container.RestartCount
		if container.State.Waiting != nil {
			p.State = cmp.Or(p.State, container.State.Waiting.Reason)
		}
	}
	p.State = cmp.Or(p.State, live.Status.Reason, string(live.Status.Phase))
	if live.DeletionTimestamp != nil {
		p.State = "Terminating"
	}
	return p
}

func describeClaim(live corev1.PersistentVolumeClaim, pods []corev1.Pod) claim {
	c := claim{
		Name:  live.Name,
		Phase: string(live.Status.Phase),
		Size:  live.Spec.Resources.Requests.Storage().String(),
		Class: ptr.Deref(live.Spec.StorageClassName, ""),
	}
	if len(live.Status.Capacity) > 0 {
		c.Size = live.Status.Capacity.Storage().String()
	}
	if live.DeletionTimestamp != nil {
		c.Phase = "Terminating"
	}
	for _, user := range pods {
		for _, volume := range user.Spec.Volumes {
			if volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ClaimName == live.Name {
				c.Pod = user.Name
			}
		}
	}
	return c
}

// askUsage returns nothing if no server runs through which to reach the store.
func (r *reader) askUsage(ctx context.Context, pods []corev1.Pod) (_ *usage, failure string) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	store := r.client.OpenStore(ctx, pods)
	if store == nil {
		return nil, ""
	}
	var answer struct{ Usage *usage }
	if err := store.Ask(map[string]any{"operation": "usage"}, &answer); err != nil {
		return nil, err.Error()
	}
	return answer.Usage, ""
}
