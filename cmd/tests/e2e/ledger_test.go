//go:build e2e

package e2e

import (
	"fmt"
	"time"

	"sketchlog.io/operator/cmd/internal/ledger"
)

// worldLedger is a ledger of one cluster, whose requests come from the world's client pod.
type worldLedger struct {
	*ledger.Ledger
	w       *world
	cluster string
}

func (w *world) newLedger(cluster string, size int) worldLedger {
	l := ledger.New(w.TB, size, parallelCalls, w.send)
	l.Pace = 40 * time.Millisecond // so that the tests that run beside this one get their share of the processors
	return worldLedger{l, w, cluster}
}

// startLedger waits for a cluster, and writes to each stream of a new ledger.
func (w *world) startLedger(cluster string, size int) worldLedger {
	w.Helper()
	l := w.newLedger(cluster, size)
	l.write()
	return l
}

// pausingLedger has streams of its own. Its client keeps many connections, each of which pauses for about 5 s
// between requests: the time after which uvicorn, left to itself, would close it.
func (w *world) pausingLedger(cluster string) worldLedger {
	const connections = 50
	c := w.startClient(connections)
	l := ledger.New(w.TB, 30, 1, func(method, url, body string) ledger.Response { return c.send(w.token, method, url, body) })
	l.Pace = 5 * time.Second / connections
	return worldLedger{l, w, cluster}.in("pausing")
}

// in moves the streams of a new ledger to one namespace, apart from those of other ledgers.
func (l worldLedger) in(namespace string) worldLedger {
	for i := range l.Streams {
		l.Streams[i].Namespace = namespace
	}
	return l
}

// on returns the same ledger for a cluster that should have the same streams.
func (l worldLedger) on(cluster string) worldLedger {
	l.cluster = cluster
	return l
}

func (l worldLedger) write() {
	l.w.Helper()
	l.w.awaitServing(l.cluster)
	l.Write(service(l.cluster))
}

func (l worldLedger) check() []ledger.Answer {
	l.w.Helper()
	l.w.awaitServing(l.cluster)
	return l.Check(service(l.cluster))
}

// useDuring writes, reads and deletes from before a change until after it. No request may fail, and the streams must be exact.
func (l worldLedger) useDuring(change func()) ledger.Result {
	l.w.Helper()
	traffic := l.KeepUsing(service(l.cluster))
	l.w.awaitRequests(traffic)
	change()
	l.w.awaitRequests(traffic)
	result := traffic.Stop()
	l.w.Logf("%d of %d requests failed, and the longest took %.1f s", len(result.Failures), result.Sent, result.Longest)
	if len(result.Failures) > 0 {
		l.w.Errorf("the first: %v", result.Failures[0])
	}
	l.Check(service(l.cluster))
	return result
}

// awaitRequests returns once some more requests have ended.
func (w *world) awaitRequests(traffic *ledger.Traffic) {
	w.Helper()
	want := traffic.SoFar().Sent + 50
	w.Eventually(func() error {
		if have := traffic.SoFar().Sent; have < want {
			return fmt.Errorf("%d of %d requests have ended", have, want)
		}
		return nil
	})
}
