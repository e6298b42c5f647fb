package backup

import (
	"context"
	"fmt"
)

// Restored says what a restore did with the backup's streams.
type Restored struct {
	Header
	Added, Same int
	// More had at least the backup's count in every bucket, so they were taken to include it, and not written.
	More Names
	// Damaged are those in the file that could not be read, and were left out.
	Damaged Names
}

// Restore adds a backup's streams to the cluster. It writes nothing unless the file is whole and
// no event would count twice. With merge, it also adds to streams that hold other events.
func (c *Cluster) Restore(ctx context.Context, path string, merge bool) (Restored, error) {
	ctx, closeStore := context.WithCancel(ctx)
	defer closeStore()
	file, err := openInput(path)
	if err != nil {
		return Restored{}, err
	}
	defer file.close()
	source, err := c.verify(file)
	if err != nil {
		return Restored{}, err
	}
	client, err := c.openStore(ctx)
	if err != nil {
		return Restored{}, err
	}
	if err := c.expectReady(ctx); err != nil {
		return Restored{}, err
	}
	return c.restore(source, client, merge)
}

func (c *Cluster) restore(from *source, to store, merge bool) (Restored, error) {
	if err := c.check(from, to, merge); err != nil {
		return Restored{}, fmt.Errorf("%w; nothing was written", err)
	}
	restored := Restored{Header: from.header, Damaged: from.damaged}
	err := c.offerAll(from, to, "restore", func(s stream, before holding) error {
		switch before {
		case holdsNothing, holdsOther:
			restored.Added++
		case holdsSame:
			restored.Same++
		case holdsMore:
			restored.More.add(s.String())
		default:
			return fmt.Errorf("stream %s has changed since it was checked", s)
		}
		return nil
	})
	if err != nil {
		return restored, fmt.Errorf("%w; run the restore again, which counts nothing twice", err)
	}
	return restored, nil
}

// check refuses a restore that might count events twice.
func (c *Cluster) check(from *source, to store, merge bool) error {
	var damaged, part, other Names
	err := c.offerAll(from, to, "compare", func(s stream, holds holding) error {
		switch holds {
		case holdsDamaged:
			damaged.add(s.String())
		case holdsPart:
			part.add(s.String())
		case holdsOther:
			other.add(s.String())
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case damaged.Count > 0:
		return fmt.Errorf("the cluster's copies of these streams are damaged: %s. Delete them through the server's API first", damaged)
	case part.Count > 0:
		return fmt.Errorf("%d streams have some of the backup's events already, but not all, so adding it would count those twice: %s. "+
			"Delete them first, or restore into a new cluster", part.Count, part)
	case other.Count > 0 && !merge:
		return fmt.Errorf("%d of the backup's streams, such as %s, are in the cluster with other events. If none of those "+
			"events is in the backup too, --merge adds the backup's to them; otherwise restore into a new cluster", other.Count, other.First[0])
	}
	return nil
}

// offerAll has the store do an operation on every sound stream of the file, and visits each with the answer.
func (c *Cluster) offerAll(from *source, to store, operation string, visit func(stream, holding) error) error {
	request := offer{Operation: operation, Backup: "backup:" + from.header.sum}
	if from.header.Namespace == c.namespace && from.header.Cluster == c.name {
		request.OwnUntil = from.header.Taken.Unix()
	}
	done := 0
	return from.eachBatch(func(batch []stream) error {
		request.Streams = batch
		holds, err := request.send(to)
		if err != nil {
			return err
		}
		for i, s := range batch {
			if err := visit(s, holds[i]); err != nil {
				return err
			}
		}
		done += len(batch)
		c.progress("%s: stream %d of %d", operation, done, from.sound)
		return nil
	})
}
