package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"sketchlog.io/operator/cmd/sketchlog-operator/internal/backup"
	"sketchlog.io/operator/cmd/sketchlog-operator/internal/status"
	"sketchlog.io/operator/reconcile"
)

// backupFlags belong to backup and restore.
type backupFlags struct {
	connectionFlags
	namespace, path                   string
	allowIncomplete, requireAllClaims bool
}

// runWith makes the command connect to the cluster that it names, and call run.
func (f *backupFlags) runWith(command *cobra.Command, run func(context.Context, *backup.Cluster) error) {
	f.register(command)
	command.Flags().StringVarP(&f.namespace, "namespace", "n", "", "namespace of the cluster, if not the context's")
	command.Flags().BoolVar(&f.allowIncomplete, "allow-incomplete", false, "go on without damaged streams, and name them")
	command.Flags().BoolVar(&f.requireAllClaims, "require-all-claims", false, "refuse a file of an earlier release that lacks the streams of a claim")
	command.Flags().Bool("no-wait", false, "has no effect; users' scripts pass it")
	cobra.CheckErr(command.Flags().MarkHidden("no-wait"))
	command.Args = cobra.ExactArgs(1)
	command.ValidArgsFunction = f.completeClusters(&f.namespace)
	command.RunE = func(command *cobra.Command, args []string) error {
		config, err := f.apply(reconcile.Config{})
		if err != nil {
			return err
		}
		connection, namespace, err := config.RESTConfig()
		if err != nil {
			return err
		}
		cluster, err := backup.Connect(connection, cmp.Or(f.namespace, namespace), args[0])
		if err != nil {
			return err
		}
		cluster.Progress = os.Stderr
		cluster.AllowIncomplete = f.allowIncomplete
		cluster.RequireAllClaims = f.requireAllClaims
		if err := untilInterrupted(command.Context(), func(ctx context.Context) error { return run(ctx, cluster) }); err != nil {
			return fmt.Errorf("%s: %w", cluster, err)
		}
		return nil
	}
}

// untilInterrupted gives work a moment to clean up after a signal. It does not wait for more,
// because nothing can end a read or a write that is stuck on a pipe.
func untilInterrupted(ctx context.Context, work func(context.Context) error) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	done := make(chan error, 1)
	go func() { done <- work(ctx) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(2 * time.Second):
		return errors.New("interrupted")
	}
}

func newBackupCommand() *cobra.Command {
	var flags backupFlags
	command := &cobra.Command{
		Use:   "backup NAME -o FILE",
		Short: "Copy every stream of a cluster to a file",
		Long: `Writes one checksummed file, or none. The cluster keeps serving, and need not be Ready.
It uses your own credentials, which need the right to exec in the servers' pods.`,
		Example: `  sketchlog-operator backup metrics -n monitoring -o metrics.backup
  sketchlog-operator backup metrics -n monitoring -o - | gzip >metrics.backup.gz`,
	}
	command.Flags().StringVarP(&flags.path, "output", "o", "", "the file to write, or - for stdout")
	cobra.CheckErr(command.MarkFlagRequired("output"))
	flags.runWith(command, func(ctx context.Context, cluster *backup.Cluster) error {
		header, streams, err := cluster.Backup(ctx, flags.path)
		if err != nil {
			return err
		}
		report := os.Stdout
		if backup.IsStdout(flags.path) {
			report = os.Stderr
		}
		_, err = fmt.Fprintf(report, "%s: %d streams, with %s\n", flags.path, streams, header.Freshness())
		warnOfGaps(header)
		return err
	})
	cobra.CheckErr(command.Flags().MarkHidden("require-all-claims")) // a backup always meets it
	return command
}

func newRestoreCommand() *cobra.Command {
	var flags backupFlags
	var merge bool
	command := &cobra.Command{
		Use:   "restore NAME -f FILE",
		Short: "Add the streams of a backup to a cluster",
		Long: `The cluster must be Ready, and may have any name. A stream that already has the backup's
events is left alone, so a restore can be run again at any point.`,
		Example: `  sketchlog-operator restore metrics -n monitoring -f metrics.backup`,
	}
	command.Flags().StringVarP(&flags.path, "filename", "f", "", "the file that backup wrote, or - for stdin")
	command.Flags().BoolVar(&merge, "merge", false, "also add to streams that hold other events, none of which may be in the backup")
	cobra.CheckErr(command.MarkFlagRequired("filename"))
	flags.runWith(command, func(ctx context.Context, cluster *backup.Cluster) error {
		restored, err := cluster.Restore(ctx, flags.path, merge)
		if err != nil {
			return err
		}
		_, err = fmt.Printf("%d streams restored, %d already there, from a backup of %s/%s with %s\n",
			restored.Added, restored.Same+restored.More.Count, restored.Namespace, restored.Cluster, restored.Freshness())
		if more := restored.More; more.Count > 0 {
			warnf("%d streams seem to include the backup already, because each of their counts is at least as high. They were left alone: %s", more.Count, more)
		}
		if restored.Damaged.Count > 0 {
			warnf("these streams are damaged in the file, and were not restored: %s", restored.Damaged)
		}
		warnOfGaps(restored.Header)
		return err
	})
	return command
}

func warnOfGaps(header backup.Header) {
	if len(header.UnreadClaims) > 0 {
		warnf("the backup lacks the streams on %s, which no pod had mounted", strings.Join(header.UnreadClaims, ", "))
	}
	for _, unsaved := range header.Unsaved {
		warnf("the backup lacks events: %s", unsaved)
	}
	if header.Omitted.Count > 0 {
		warnf("the backup lacks these damaged streams: %s", header.Omitted)
	}
}

func warnf(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "warning:", status.Printable(fmt.Sprintf(format, args...)))
}
