package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"sketchlog.io/operator/cmd/sketchlog-operator/internal/launcher"
	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render"
)

// Cluster is a stored SketchLogCluster to back up or restore into.
type Cluster struct {
	// Progress is told what is going on.
	Progress io.Writer
	// AllowIncomplete goes on without damaged streams.
	AllowIncomplete bool
	// RequireAllClaims refuses to restore a file that lacks the streams of a claim.
	RequireAllClaims bool

	namespace, name string
	config          *rest.Config
	core            *coreclient.CoreV1Client
	dynamic         *dynamic.DynamicClient

	lastProgress time.Time
}

// Connect sends no request.
func Connect(config *rest.Config, namespace, name string) (*Cluster, error) {
	core, coreErr := coreclient.NewForConfig(config)
	client, dynamicErr := dynamic.NewForConfig(config)
	cluster := &Cluster{Progress: io.Discard, namespace: namespace, name: name, config: config, core: core, dynamic: client}
	return cluster, errors.Join(coreErr, dynamicErr)
}

func (c *Cluster) String() string { return crds.Kind + " " + c.namespace + "/" + c.name }

// get returns the cluster with its defaults and its status.
func (c *Cluster) get(ctx context.Context) (*crds.SketchLogCluster, error) {
	resource := schema.GroupVersionResource{Group: crds.Group, Version: crds.Version, Resource: crds.Resource}
	object, err := c.dynamic.Resource(resource).Namespace(c.namespace).Get(ctx, c.name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	cluster, err := crds.Decode(object.Object)
	if err != nil {
		return nil, err
	}
	status, _ := object.Object["status"].(map[string]any)
	return cluster, runtime.DefaultUnstructuredConverter.FromUnstructured(status, &cluster.Status)
}

// openStore goes by the running pods, since the spec may be invalid, or have a change that is held back.
func (c *Cluster) openStore(ctx context.Context) (*launcher.Client, error) {
	pods, err := c.core.Pods(c.namespace).List(ctx, metav1.ListOptions{LabelSelector: "sketchlog-cluster=" + c.name})
	if err != nil {
		return nil, err
	}
	if pod := launcher.Choose(pods.Items); pod != nil {
		return launcher.Start(ctx, c.config, pod), nil
	}
	cluster, err := c.get(ctx)
	if err != nil {
		return nil, err
	}
	return nil, whyNoServer(cluster, pods.Items)
}

func whyNoServer(cluster *crds.SketchLogCluster, pods []corev1.Pod) error {
	ready := meta.FindStatusCondition(cluster.Status.Conditions, "Ready")
	hasEarlierPods := slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return !render.RunsLauncher(pod.Spec) })
	switch {
	case hasEarlierPods, ready != nil && ready.Reason == "EarlierRelease":
		return errors.New("has yet to be upgraded from an earlier release; until then, use that release's sketchlog-operator for it. This one restores the files that it writes")
	case *cluster.Spec.Replicas == 0:
		return errors.New("has no servers through which to reach its streams; scale it up first")
	}
	return fmt.Errorf("has no running server through which to reach its streams; see its status: %s", cluster.Status.Message)
}

func (c *Cluster) expectReady(ctx context.Context) error {
	cluster, err := c.get(ctx)
	if err != nil {
		return err
	}
	if cluster.Status.ObservedGeneration != cluster.Generation {
		return errors.New("is not Ready: the operator has not reported on its latest spec yet")
	}
	if cluster.Status.Phase != crds.PhaseReady {
		return fmt.Errorf("is not Ready, so its store may not keep what it is given: %s", cluster.Status.Message)
	}
	return nil
}

// progress prints a line every two seconds at most.
func (c *Cluster) progress(format string, args ...any) {
	if time.Since(c.lastProgress) > 2*time.Second {
		c.lastProgress = time.Now()
		fmt.Fprintf(c.Progress, format+"\n", args...)
	}
}
