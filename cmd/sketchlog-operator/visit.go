package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/cmd/sketchlog-operator/internal/remote"
	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/crds/reason"
	"sketchlog.io/operator/render"
)

// visit is what the commands that reach one cluster's streams have in common.
type visit struct {
	connectionFlags
	cluster      string
	client       *remote.Client
	lastProgress time.Time
}

// bind gives a command the shared flags, and has it call work for the cluster that it names.
func (v *visit) bind(command *cobra.Command, work func(context.Context) error) {
	v.register(command)
	command.Flags().StringVarP(&v.config.Namespace, "namespace", "n", "", "namespace of the cluster, if not the context's")
	command.Args = cobra.ExactArgs(1)
	command.ValidArgsFunction = v.completeName
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		v.cluster = args[0]
		v.client, err = v.connect()
		if err != nil {
			return err
		}
		if err := untilInterrupted(command.Context(), work); err != nil {
			return fmt.Errorf("%s %s/%s: %w", crds.Kind, v.client.Namespace, v.cluster, err)
		}
		return nil
	}
}

// untilInterrupted gives work a moment to clean up after a signal. It does not wait for more,
// because nothing can end a read or a write that is stuck on a pipe.
func untilInterrupted(ctx context.Context, work func(context.Context) error) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	done := make(chan error, 2)
	go func() { done <- work(ctx) }()
	context.AfterFunc(ctx, func() {
		time.Sleep(2 * time.Second)
		done <- errors.New("interrupted")
	})
	return <-done
}

// openStore goes by the running pods, since the spec may be invalid, or have a change that is held back.
func (v *visit) openStore(ctx context.Context) (*remote.Store, error) {
	pods, err := v.pods(ctx, "sketchlog-cluster="+v.cluster)
	if err != nil {
		return nil, err
	}
	store := v.client.OpenStore(ctx, pods)
	if store != nil {
		return store, nil
	}
	cluster, err := v.client.Cluster(ctx, v.cluster)
	if err != nil {
		return nil, err
	}
	return nil, whyNoServer(cluster, pods)
}

func (v *visit) pods(ctx context.Context, selector string) ([]corev1.Pod, error) {
	objects, err := v.client.List(ctx, corev1.SchemeGroupVersion.WithResource("pods"), metav1.ListOptions{LabelSelector: selector})
	return remote.AllAs[corev1.Pod](objects), err
}

func whyNoServer(cluster *unstructured.Unstructured, pods []corev1.Pod) error {
	ready := meta.FindStatusCondition(remote.StatusOf(cluster).Conditions, "Ready")
	hasEarlierPods := slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return !render.RunsLauncher(pod.Spec) })
	replicas, hasReplicas, _ := unstructured.NestedInt64(cluster.Object, "spec", "replicas")
	switch {
	case hasEarlierPods, ready != nil && ready.Reason == reason.EarlierRelease:
		return errors.New("has yet to be upgraded from an earlier release; until then, use that release's sketchlog-operator for it. " +
			"This one restores the files that it writes")
	case hasReplicas && replicas == 0:
		return errors.New("has no servers through which to reach its streams; scale it up first")
	}
	return fmt.Errorf("has no running server through which to reach its streams; %s", seeStatus(cluster))
}

func seeStatus(cluster *unstructured.Unstructured) string {
	message := remote.StatusOf(cluster).Message
	if message == "" {
		return "the operator has not given it a status yet"
	}
	return "see its status: " + message
}

// progress prints a line every two seconds at most.
func (v *visit) progress(format string, args ...any) {
	if time.Since(v.lastProgress) > 2*time.Second {
		v.lastProgress = time.Now()
		fmt.Fprintf(os.Stderr, format+"\n", args...)
	}
}
