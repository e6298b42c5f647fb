package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"sketchlog.io/operator/crds"
)

// Cluster is a stored SketchLogCluster to back up or restore into.
type Cluster struct {
	// Progress is told what is going on.
	Progress io.Writer
	// NoWait skips waiting for the servers' next save, which comes once a minute.
	NoWait bool
	// AllowIncomplete goes on without what is unsaved or damaged. RequireAllClaims fails on a claim that no pod mounts.
	AllowIncomplete, RequireAllClaims bool

	namespace, name string
	config          *rest.Config
	core            *coreclient.CoreV1Client
	apps            *appsclient.AppsV1Client
	dynamic         *dynamic.DynamicClient

	lastProgress time.Time
}

// Connect sends no request.
func Connect(config *rest.Config, namespace, name string) (*Cluster, error) {
	c := &Cluster{Progress: io.Discard, namespace: namespace, name: name, config: config}
	var errs [3]error
	c.core, errs[0] = coreclient.NewForConfig(config)
	c.apps, errs[1] = appsclient.NewForConfig(config)
	c.dynamic, errs[2] = dynamic.NewForConfig(config)
	return c, errors.Join(errs[:]...)
}

func (c *Cluster) String() string { return crds.Kind + " " + c.namespace + "/" + c.name }

func (c *Cluster) workloadName() string { return c.name + "-sketchlog" }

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

// servers returns the cluster's server pods that are not stopping, by name.
func (c *Cluster) servers(ctx context.Context) (map[string]*corev1.Pod, error) {
	list, err := c.core.Pods(c.namespace).List(ctx, metav1.ListOptions{LabelSelector: "sketchlog-cluster=" + c.name})
	if err != nil {
		return nil, err
	}
	pods := map[string]*corev1.Pod{}
	for _, pod := range list.Items {
		if pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning {
			pods[pod.Name] = &pod
		}
	}
	return pods, nil
}

// statefulAgents starts an agent in each of a StatefulSet's pods, in order.
func (c *Cluster) statefulAgents(ctx context.Context, replicas int32) ([]*agent, error) {
	pods, err := c.servers(ctx)
	if err != nil {
		return nil, err
	}
	agents := make([]*agent, replicas)
	for i := range agents {
		name := fmt.Sprintf("%s-%d", c.workloadName(), i)
		if pods[name] == nil {
			return nil, fmt.Errorf("%s is not running, and no pod may be left out", podID(c.namespace, name))
		}
		agents[i] = c.startAgent(ctx, pods[name])
	}
	return agents, nil
}

// checkClaims applies RequireAllClaims to a backup.
func (c *Cluster) checkClaims(header Header) error {
	if c.RequireAllClaims && len(header.UnreadClaims) > 0 {
		return fmt.Errorf("no pod mounts %s, so a backup lacks the streams there; change the spec so that a pod mounts each claim, or delete the claims", strings.Join(header.UnreadClaims, ", "))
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
