package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"sketchlog.io/operator/cmd/sketchlog-operator/internal/backup"
	"sketchlog.io/operator/cmd/sketchlog-operator/internal/remote"
)

func newBackupCommand() *cobra.Command {
	t := &transfer{}
	command := &cobra.Command{
		Use:   "backup NAME -o FILE",
		Short: "Copy every stream of a cluster to a file",
		Long: `Writes one checksummed file, or none. The cluster keeps serving, and need not be Ready.
It uses your own credentials, which need the right to exec in the cluster's pods.

With --at it reads the copy that spec.backup keeps in a bucket, and not the store.`,
		Example: `  sketchlog-operator backup metrics -n monitoring -o metrics.backup
  sketchlog-operator backup metrics -n monitoring -o - | gzip >metrics.backup.gz
  sketchlog-operator backup metrics -n monitoring -o before.backup --at 2026-01-31T12:00:00Z`,
	}
	t.bind(command, t.backup)
	command.Flags().StringVarP(&t.path, "output", "o", "", "the file to write, or - for stdout")
	command.Flags().Var(&t.at, "at", "take the streams from the bucket, as they were at this time; or latest")
	cobra.CheckErr(command.MarkFlagRequired("output"))
	cobra.CheckErr(command.Flags().MarkHidden("require-all-claims")) // a backup always meets it
	return command
}

func (t *transfer) backup(ctx context.Context) error {
	// The path is opened first: a bad one then fails at once, and the reader of a pipe sees its end whatever happens.
	written, err := backup.Write(t.path, func(file *backup.Writer) error {
		from, taken, err := t.openSource(ctx)
		if err != nil {
			return err
		}
		header := backup.Header{
			Namespace: t.client.Namespace,
			Cluster:   t.cluster,
			Taken:     taken.UTC().Truncate(time.Second),
			Complete:  true,
			Pods:      []string{from.Pod},
			Durable:   true,
		}
		if err := file.Start(header); err != nil {
			return err
		}
		return t.export(from, file)
	})
	if err != nil {
		return err
	}
	report := os.Stdout
	if backup.IsStdout(t.path) {
		report = os.Stderr
	}
	_, err = fmt.Fprintf(report, "%s: %d streams, with %s\n", t.path, written.Streams, written.Freshness())
	warnOfGaps(written)
	return err
}

// openSource also returns the time before which the source has every event.
func (t *transfer) openSource(ctx context.Context) (*remote.Store, time.Time, error) {
	if t.at.isSet {
		return t.openPast(ctx)
	}
	store, err := t.openStore(ctx)
	return store, time.Now(), err
}

// page is the store's answer to export.
type page struct {
	Streams []backup.Stream
	Damaged []struct {
		backup.Stream
		Cause string
	}
	// Next is the following page's cursor, or empty after the last.
	Next string
}

// export writes each sound stream, and names the others. It writes one page while the server makes the next.
func (t *transfer) export(from *remote.Store, file *backup.Writer) error {
	var writing errgroup.Group
	for after, isLast := "", false; !isLast; {
		var answer page
		askErr := from.Ask(map[string]any{"operation": "export", "after": after}, &answer)
		if err := writing.Wait(); err != nil {
			return err
		}
		if askErr != nil {
			return fmt.Errorf("cannot read the streams: %w", askErr)
		}
		writing.Go(func() error { return t.writePage(answer, file) })
		after = answer.Next
		isLast = after == ""
	}
	if err := writing.Wait(); err != nil {
		return err
	}
	if file.Omitted.Count > 0 && !t.allowIncomplete {
		return fmt.Errorf("these saved streams are damaged: %s. No file was written. "+
			"--allow-incomplete writes one with the rest", file.Omitted)
	}
	return nil
}

func (t *transfer) writePage(answer page, file *backup.Writer) error {
	for _, damaged := range answer.Damaged {
		file.Omitted.Add("%s (%s)", damaged.Stream, damaged.Cause)
	}
	for _, stream := range answer.Streams {
		if err := stream.Check(); err != nil {
			file.Omitted.Add("%s (%v)", stream, err)
			continue
		}
		if err := file.Add(stream); err != nil {
			return err
		}
		t.progress("reading stream %d", file.Streams)
	}
	return nil
}
