package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/cmd/sketchlog-operator/internal/backup"
	"sketchlog.io/operator/cmd/sketchlog-operator/internal/remote"
	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/crds/reason"
	"sketchlog.io/operator/render"
)

// transfer moves streams between one cluster and a file, for backup or for restore.
type transfer struct {
	connectionFlags
	path                              string
	allowIncomplete, requireAllClaims bool
	// The first is backup's flag, and the rest are restore's.
	at            moment
	only          selection
	merge, dryRun bool

	cluster      string
	client       *remote.Client
	lastProgress time.Time
}

// bind gives a command the shared flags, and has it call work for the cluster that it names.
func (t *transfer) bind(command *cobra.Command, work func(context.Context) error) {
	t.register(command)
	flags := command.Flags()
	flags.StringVarP(&t.config.Namespace, "namespace", "n", "", "namespace of the cluster, if not the context's")
	flags.BoolVar(&t.allowIncomplete, "allow-incomplete", false, "go on without damaged streams, and name them")
	flags.BoolVar(&t.requireAllClaims, "require-all-claims", false, "refuse a file of an earlier release that lacks the streams of a claim")
	flags.Bool("no-wait", false, "has no effect; users' scripts pass it")
	cobra.CheckErr(flags.MarkHidden("no-wait"))
	command.Args = cobra.ExactArgs(1)
	command.ValidArgsFunction = t.completeName
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		t.cluster = args[0]
		t.client, err = t.connect()
		if err != nil {
			return err
		}
		if err := untilInterrupted(command.Context(), work); err != nil {
			return fmt.Errorf("%s %s/%s: %w", crds.Kind, t.client.Namespace, t.cluster, err)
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
func (t *transfer) openStore(ctx context.Context) (*remote.Store, error) {
	pods, err := t.pods(ctx, "sketchlog-cluster="+t.cluster)
	if err != nil {
		return nil, err
	}
	store := t.client.OpenStore(ctx, pods)
	if store != nil {
		return store, nil
	}
	cluster, err := t.client.Cluster(ctx, t.cluster)
	if err != nil {
		return nil, err
	}
	return nil, whyNoServer(cluster, pods)
}

func (t *transfer) pods(ctx context.Context, selector string) ([]corev1.Pod, error) {
	objects, err := t.client.List(ctx, corev1.SchemeGroupVersion.WithResource("pods"), metav1.ListOptions{LabelSelector: selector})
	return remote.AllAs[corev1.Pod](objects), err
}

func whyNoServer(cluster *unstructured.Unstructured, pods []corev1.Pod) error {
	status := remote.StatusOf(cluster)
	ready := meta.FindStatusCondition(status.Conditions, "Ready")
	hasEarlierPods := slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return !render.RunsLauncher(pod.Spec) })
	replicas, hasReplicas, _ := unstructured.NestedInt64(cluster.Object, "spec", "replicas")
	switch {
	case hasEarlierPods, ready != nil && ready.Reason == reason.EarlierRelease:
		return errors.New("has yet to be upgraded from an earlier release; until then, use that release's sketchlog-operator for it. " +
			"This one restores the files that it writes")
	case hasReplicas && replicas == 0:
		return errors.New("has no servers through which to reach its streams; scale it up first")
	}
	return fmt.Errorf("has no running server through which to reach its streams; see its status: %s", status.Message)
}

// progress prints a line every two seconds at most.
func (t *transfer) progress(format string, args ...any) {
	if time.Since(t.lastProgress) > 2*time.Second {
		t.lastProgress = time.Now()
		fmt.Fprintf(os.Stderr, format+"\n", args...)
	}
}

func warnOfGaps(file backup.Summary) {
	if len(file.UnreadClaims) > 0 {
		warnf("the backup lacks the streams on %s, which no pod had mounted", strings.Join(file.UnreadClaims, ", "))
	}
	for _, unsaved := range file.Unsaved {
		warnf("the backup lacks events: %s", unsaved)
	}
	if file.Omitted.Count > 0 {
		warnf("the backup lacks these damaged streams: %s", file.Omitted)
	}
}
