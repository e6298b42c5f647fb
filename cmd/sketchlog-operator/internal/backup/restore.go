package backup

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"sketchlog.io/operator/crds"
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
// the cluster has room. With merge, it also adds to streams that hold other events.
func (c *Cluster) Restore(ctx context.Context, path string, merge bool) (restored Restored, err error) {
	ctx, stopAgents := context.WithCancel(ctx)
	defer stopAgents()
	file, err := openInput(path)
	if err != nil {
		return restored, err
	}
	defer file.close()
	source := source{file: file, damaged: map[string]bool{}}
	if restored.Header, err = file.read(func(s stream) error {
		if err := s.check(); err != nil {
			restored.Damaged.add(fmt.Sprintf("%s (%v)", s, err))
			source.damaged[s.String()] = true
		}
		source.total++
		return nil
	}); err != nil {
		return restored, err
	}
	if restored.Damaged.Count > 0 && !c.AllowIncomplete {
		return restored, fmt.Errorf("%s has damaged streams: %s; nothing was written. --allow-incomplete restores the others", file.name, restored.Damaged)
	}
	if err := c.checkClaims(restored.Header); err != nil {
		return restored, err
	}

	t, err := c.target(ctx, restored.Header)
	if err != nil {
		return restored, err
	}
	if err := t.check(source, merge); err != nil {
		return restored, fmt.Errorf("%w; nothing was written", err)
	}
	err = t.each(source, "restoring", t.write, func(s stream, before holding) {
		switch before {
		case holdsSame:
			restored.Same++
		case holdsMore:
			restored.More.add(s.String())
		default:
			restored.Added++
		}
	})
	if err == nil && t.spec.HasVolume() {
		var unsaved []string
		if unsaved, err = c.awaitSave(ctx, t.agents); len(unsaved) > 0 {
			err = errors.New(strings.Join(unsaved, "; "))
		}
	}
	if err != nil {
		err = fmt.Errorf("%w; run the restore again, which counts nothing twice", err)
	}
	return restored, err
}

// source is a backup that has been read through once.
type source struct {
	file    *input
	total   int
	damaged map[string]bool
}

func (c *Cluster) target(ctx context.Context, backup Header) (*target, error) {
	cluster, err := c.get(ctx)
	if err != nil {
		return nil, err
	}
	spec, status := cluster.Spec, cluster.Status
	t := &target{Cluster: c, spec: spec, asked: request{Backup: "backup:" + backup.sum}}
	if backup.Namespace == c.namespace && backup.Cluster == c.name {
		t.asked.OwnUntil = backup.Taken.Unix()
	}
	switch {
	case status.Phase != crds.PhaseReady || status.ObservedGeneration != cluster.Generation:
		return nil, fmt.Errorf("is not Ready, so its servers may not be those of its spec: %s", status.Message)
	case *spec.Replicas == 0:
		return nil, errors.New("has no servers; scale it up first")
	case *spec.Replicas > 1 && spec.Mesh == nil && spec.Sharding == nil:
		return nil, errors.New("has several replicas, and a query would see only the events of one of them; give it spec.sharding, or one replica")
	case spec.Stateful():
		t.agents, err = c.statefulAgents(ctx, *spec.Replicas)
		return t, err
	}
	pods, err := c.servers(ctx)
	if err == nil && len(pods) != 1 {
		err = fmt.Errorf("has %d running pods, not 1; try again", len(pods))
	}
	if err != nil {
		return nil, err
	}
	for _, pod := range pods {
		t.agents = append(t.agents, c.startAgent(ctx, pod))
	}
	return t, nil
}

// check refuses a restore that would lose streams, or that might count events twice.
func (t *target) check(source source, merge bool) error {
	// Comparing loads streams too, so find out first whether the servers could hold them all.
	expected := map[*agent]int{}
	if _, err := source.file.read(func(s stream) error { expected[t.home(s)]++; return nil }); err != nil {
		return err
	}
	shortage, err := t.shortage(expected)
	if err != nil {
		return err
	}
	t.asked.SpareMemory = shortage != nil && t.spec.HasVolume() && t.spec.Mesh == nil

	added, found := map[*agent]int{}, map[holding]*Names{holdsOther: {}, holdsPart: {}, holdsDamaged: {}}
	if err := t.each(source, "checking", t.compare, func(s stream, before holding) {
		if names := found[before]; names != nil {
			names.add(s.String())
		} else if before == holdsNothing {
			added[t.home(s)]++
		}
	}); err != nil {
		return err
	}
	switch damaged, part, other := found[holdsDamaged], found[holdsPart], found[holdsOther]; {
	case damaged.Count > 0:
		return fmt.Errorf("the cluster's copies of these streams are damaged: %s. Delete them through the server's API first", damaged)
	case part.Count > 0:
		return fmt.Errorf("%d streams have some of the backup's events already, but not all, so adding it would count those twice: %s. "+
			"Delete them first, or restore into a new cluster", part.Count, part)
	case other.Count > 0 && !merge:
		return fmt.Errorf("%d of the backup's streams, such as %s, are in the cluster with other events. If none of those "+
			"events is in the backup too, --merge adds the backup's to them; otherwise restore into a new cluster", other.Count, other.First[0])
	case t.spec.HasVolume() && t.spec.Mesh == nil: // what does not fit in memory stays on the volume
		return nil
	}
	if shortage, err = t.shortage(added); err != nil {
		return err
	}
	return shortage
}
