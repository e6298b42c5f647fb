package backup

import (
	"fmt"
	"hash/crc32"
	"strings"

	"golang.org/x/sync/errgroup"

	"sketchlog.io/operator/cmd/sketchlog-operator/internal/podexec"
	"sketchlog.io/operator/crds"
)

// batchSize is how many streams each server gets at once. A durable one commits them together.
const batchSize = 50

// target is the servers that a restore writes to.
type target struct {
	*Cluster
	spec   crds.Spec
	agents []*agent
	asked  request // what every request has in common
}

// home must choose as the router does in haproxy.cfg. For a mesh any fixed choice would do.
func (t *target) home(s stream) *agent {
	key, _, _ := strings.Cut(s.ID, "/")
	return t.agents[crc32.ChecksumIEEE([]byte(key))%uint32(len(t.agents))]
}

// ask has each server do an operation on its part of a batch. For each stream it returns the most that one of them holds.
func (t *target) ask(operation string, batch []stream, isFor func(*agent, int) bool) ([]holding, error) {
	answers := make([]map[int]holding, len(t.agents))
	var all errgroup.Group
	for n, a := range t.agents {
		asked, places := t.asked, []int{}
		for i, s := range batch {
			if isFor(a, i) {
				asked.Streams, places = append(asked.Streams, s), append(places, i)
			}
		}
		if asked.Operation, answers[n] = operation, map[int]holding{}; len(places) == 0 {
			continue
		}
		all.Go(func() error {
			reply, err := a.call(asked)
			for i, holds := range reply.Holds {
				answers[n][places[i]] = holds
			}
			return err
		})
	}
	err, most := all.Wait(), make([]holding, len(batch))
	for _, answer := range answers {
		for i, holds := range answer {
			if most[i] == "" || most[i] == holdsNothing || holds.hasBackup() && !most[i].hasBackup() {
				most[i] = holds
			}
		}
	}
	return most, err
}

// compare asks every server that could hold a stream.
func (t *target) compare(batch []stream) ([]holding, error) {
	return t.ask("compare", batch, func(a *agent, i int) bool { return t.spec.Mesh != nil || a == t.home(batch[i]) })
}

// write returns what the cluster held of each stream before.
func (t *target) write(batch []stream) (before []holding, err error) {
	before = make([]holding, len(batch))
	if t.spec.Mesh != nil {
		if before, err = t.compare(batch); err != nil {
			return nil, err
		}
	}
	written, err := t.ask("restore", batch, func(a *agent, i int) bool { return a == t.home(batch[i]) && !before[i].hasBackup() })
	for i, holds := range written {
		if holds == holdsPart || holds == holdsDamaged {
			return nil, fmt.Errorf("stream %s has changed since it was checked", batch[i])
		} else if holds != "" {
			before[i] = holds
		}
	}
	return before, err
}

// each calls ask for the file's streams, a batch at a time, and count with each answer.
func (t *target) each(source source, doing string, ask func([]stream) ([]holding, error), count func(stream, holding)) error {
	var batch []stream
	done := 0
	flush := func() error {
		holds, err := ask(batch)
		if err != nil {
			return err
		}
		for i, s := range batch {
			count(s, holds[i])
		}
		done, batch = done+len(batch), batch[:0]
		t.progress("%s stream %d of %d", doing, done, source.total)
		return nil
	}
	if _, err := source.file.read(func(s stream) error {
		if !source.damaged[s.String()] {
			batch = append(batch, s)
		}
		if len(batch) < batchSize*len(t.agents) {
			return nil
		}
		return flush()
	}); err != nil {
		return err
	}
	return flush()
}

// A server takes about this much memory, and turns unready above 90% of its limit.
const serverBytes, streamBytes = 55 << 20, 100 << 10

// shortage says why the servers could not take in this many further streams each, or is nil.
func (t *target) shortage(added map[*agent]int) (shortage, err error) {
	own, all := map[*agent]int{}, 0
	for _, a := range notDurable(t.agents) { // the others load nothing
		reply, err := a.call(request{Operation: "capacity"})
		if err != nil {
			return nil, err
		}
		// With storage, a stream beyond the limit is saved as it is evicted.
		if own[a] = reply.Active + added[a]; added[a] > 0 && own[a] > reply.Limit && t.spec.Storage == nil {
			return fmt.Errorf("%s would have %d streams, and spec.maxStreams is %d", a, own[a], reply.Limit), nil
		}
		own[a] = min(own[a], reply.Limit)
		all += own[a]
	}
	for _, a := range notDurable(t.agents) {
		if t.spec.Mesh != nil {
			own[a] = all // with its copies of the others' shares
		}
		server := podexec.Server(a.pod)
		if limit, need := server.Resources.Limits.Memory(), int64(serverBytes+own[a]*streamBytes)*10/9; len(added) > 0 && !limit.IsZero() && need > limit.Value() {
			return fmt.Errorf("%s would need %dMi for %d streams, and its memory limit is %s", a, need>>20, own[a], limit), nil
		}
	}
	return nil, nil
}
