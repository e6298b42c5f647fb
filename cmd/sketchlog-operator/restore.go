package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"sketchlog.io/operator/cmd/sketchlog-operator/internal/backup"
	"sketchlog.io/operator/cmd/sketchlog-operator/internal/remote"
	"sketchlog.io/operator/cmd/sketchlog-operator/internal/status"
	"sketchlog.io/operator/crds"
)

// batchSize is the most streams that the store takes in one request.
const batchSize = 100

// holding is how the store's stream compares with the backup's.
type holding string

const (
	holdsNothing holding = "nothing"
	holdsSame    holding = "same"    // the backup's events
	holdsMore    holding = "more"    // more in every count, and so probably the backup's events too
	holdsOther   holding = "other"   // events that, as far as we know, are not the backup's
	holdsPart    holding = "part"    // some of the backup's events, by its origins or by its counts
	holdsDamaged holding = "damaged" // a stream that cannot be read
)

// holdings are a backup's streams, by what the store held of each.
type holdings map[holding]backup.Names

func newRestoreCommand() *cobra.Command {
	t := &transfer{}
	command := &cobra.Command{
		Use:   "restore NAME -f FILE",
		Short: "Add the streams of a backup to a cluster",
		Long: `The cluster must be Ready, and may have any name. A stream that already has the backup's
events is left alone, so a restore can be run again at any point.`,
		Example: `  sketchlog-operator restore metrics -n monitoring -f metrics.backup
  sketchlog-operator restore metrics -n monitoring -f before.backup --only payments/checkout --dry-run`,
	}
	t.bind(command, func(ctx context.Context) error {
		return backup.Read(t.path, t.only.has, func(file *backup.File) error { return t.restore(ctx, file) })
	})
	command.Flags().StringVarP(&t.path, "filename", "f", "", "the file that backup wrote, or - for stdin")
	command.Flags().BoolVar(&t.merge, "merge", false, "also add to streams that hold other events, none of which may be in the backup")
	command.Flags().Var(&t.only, "only", "take only this namespace, or its streams whose ids start with PREFIX; can be repeated")
	command.Flags().BoolVar(&t.dryRun, "dry-run", false, "list the streams that would be restored, and write nothing")
	cobra.CheckErr(command.MarkFlagRequired("filename"))
	return command
}

func (t *transfer) restore(ctx context.Context, file *backup.File) error {
	if err := cmp.Or(t.only.expectMatches(file.Name), t.refuseGaps(file)); err != nil {
		return err
	}
	to, err := t.openStore(ctx)
	if err != nil {
		return err
	}
	if err := t.expectReady(ctx); err != nil {
		return err
	}
	held, err := t.offer(file, to, "compare")
	err = cmp.Or(err, t.refuseOverlap(held))
	if err != nil {
		return fmt.Errorf("%w; nothing was written", err)
	}
	outcome := "restored"
	if t.dryRun {
		outcome = "would be restored"
	} else if held.lacking() > 0 {
		held, err = t.offer(file, to, "restore")
	}
	if err != nil {
		return fmt.Errorf("%w; run the restore again, which counts nothing twice", err)
	}

	more := held[holdsMore]
	_, err = fmt.Printf("%d streams %s, %d already there, from a backup of %s with %s\n",
		held.lacking(), outcome, held[holdsSame].Count+more.Count, status.Printable(file.Namespace+"/"+file.Cluster), file.Freshness())
	if more.Count > 0 {
		warnf("%d streams seem to include the backup already, because each of their counts is at least as high. "+
			"They were left alone: %s", more.Count, more)
	}
	if file.Damaged.Count > 0 {
		warnf("these streams are damaged in the file, and were not restored: %s", file.Damaged)
	}
	warnOfGaps(file.Summary)
	return err
}

// lacking counts the streams that have none of the backup's events.
func (h holdings) lacking() int { return h[holdsNothing].Count + h[holdsOther].Count }

func (t *transfer) refuseGaps(file *backup.File) error {
	if file.Damaged.Count > 0 && !t.allowIncomplete {
		return fmt.Errorf("%s has damaged streams: %s; nothing was written. --allow-incomplete restores the others", file.Name, file.Damaged)
	}
	if len(file.UnreadClaims) > 0 && t.requireAllClaims {
		claims := strings.Join(file.UnreadClaims, ", ")
		return fmt.Errorf("%s lacks the streams on %s, which no pod had mounted; nothing was written", file.Name, claims)
	}
	return nil
}

func (t *transfer) expectReady(ctx context.Context) error {
	cluster, err := t.client.Cluster(ctx, t.cluster)
	if err != nil {
		return err
	}
	reported := remote.StatusOf(cluster)
	if reported.ObservedGeneration != cluster.GetGeneration() {
		return errors.New("is not Ready: the operator has not reported on its latest spec yet")
	}
	if reported.Phase != crds.PhaseReady {
		return fmt.Errorf("is not Ready, so its store may not keep what it is given: %s", reported.Message)
	}
	return nil
}

// refuseOverlap fails if any event might count twice.
func (t *transfer) refuseOverlap(held holdings) error {
	switch {
	case held[holdsDamaged].Count > 0:
		return fmt.Errorf("the cluster's copies of these streams are damaged: %s. "+
			"Delete them through the server's API first", held[holdsDamaged])
	case held[holdsPart].Count > 0:
		return fmt.Errorf("%d streams have some of the backup's events already, but not all, so adding it would count those twice: %s. "+
			"Restore into a new cluster, or delete them first, which loses their other events", held[holdsPart].Count, held[holdsPart])
	case held[holdsOther].Count > 0 && !t.merge:
		return fmt.Errorf("%d of the backup's streams, such as %s, are in the cluster with other events. "+
			"If none of those events is in the backup too, --merge adds the backup's to them; otherwise restore into a new cluster",
			held[holdsOther].Count, held[holdsOther].First[0])
	}
	return nil
}

// offer shows the file's sound streams to the store. The operation compare only looks, and restore
// also adds those of which the store holds nothing or other events.
func (t *transfer) offer(file *backup.File, to *remote.Store, operation string) (holdings, error) {
	request := map[string]any{"operation": operation, "backup": "backup:" + file.SHA256, "ownUntil": 0}
	if file.Namespace == t.client.Namespace && file.Cluster == t.cluster {
		request["ownUntil"] = file.Taken.Unix() // a stream that began before then may be the very one that is in the backup
	}
	held := holdings{}
	done := 0
	err := file.EachBatch(batchSize, func(batch []backup.Stream) error {
		request["streams"] = batch
		var answer struct{ Holds []holding }
		if err := to.Ask(request, &answer); err != nil {
			return err
		}
		if len(answer.Holds) != len(batch) {
			return fmt.Errorf("the launcher answered for %d of %d streams", len(answer.Holds), len(batch))
		}
		for i, holds := range answer.Holds {
			restored := holds == holdsNothing || holds == holdsOther || holds == holdsSame || holds == holdsMore
			if operation == "restore" && !restored {
				return fmt.Errorf("stream %s has changed since it was checked", batch[i])
			}
			if t.dryRun && holds == holdsNothing {
				fmt.Println("would restore", batch[i])
			} else if t.dryRun && holds == holdsOther && t.merge {
				fmt.Println("would add to", batch[i])
			}
			names := held[holds]
			names.Add("%s", batch[i])
			held[holds] = names
		}
		done += len(batch)
		t.progress("%s: stream %d of %d", operation, done, file.Streams)
		return nil
	})
	return held, err
}
