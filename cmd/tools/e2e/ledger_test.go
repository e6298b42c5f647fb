//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode/utf16"

	"sketchlog.io/operator/cmd/tools/internal/ledger"
	"sketchlog.io/operator/cmd/tools/internal/testbed"
)

// worldLedger is a ledger whose requests come from the world's client pod.
type worldLedger struct {
	*world
	*ledger.Ledger
}

func (w *world) newLedger(size int) worldLedger {
	return worldLedger{w, ledger.New(w.TB, size, parallelCalls, w.send)}
}

func (l worldLedger) write(origins ...string) {
	l.Helper()
	l.awaitRoute(origins...)
	l.Write(origins...)
}

func (l worldLedger) check(origin string) []ledger.Answer {
	l.Helper()
	l.awaitRoute(origin)
	return l.Check(origin)
}

// writeDuring fails if any request does, while a step is taken.
func (l worldLedger) writeDuring(origin string, step func()) ledger.Result {
	l.Helper()
	traffic := l.KeepWriting(origin)
	step()
	return l.expectNoFailure(traffic)
}

func (w *world) expectNoFailure(traffic *ledger.Traffic) ledger.Result {
	w.Helper()
	result := traffic.Stop()
	if w.Logf("%d of %d requests failed, and the longest took %.1f s", len(result.Failures), result.Sent, result.Longest); len(result.Failures) > 0 {
		w.Errorf("the first: %v", result.Failures[0])
	}
	return result
}

// awaitAccepted returns once so many more requests have succeeded.
func (w *world) awaitAccepted(traffic *ledger.Traffic, requests int) {
	w.Helper()
	accepted := func() int { result := traffic.SoFar(); return result.Sent - len(result.Failures) }
	want := accepted() + requests
	w.Eventually(func() error {
		if have := accepted(); have < want {
			return fmt.Errorf("%d of %d requests have succeeded", have, want)
		}
		return nil
	})
}

// asciiJSON encodes as Python does by default, with every other character escaped.
func asciiJSON(text string) string {
	data, _ := json.Marshal(text)
	var ascii strings.Builder
	for _, unit := range utf16.Encode([]rune(strings.ReplaceAll(string(data), `\u0026`, "&"))) {
		if unit < 0x80 {
			ascii.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&ascii, `\u%04x`, unit)
		}
	}
	return ascii.String()
}

// awaitGossip waits until each pod of a mesh has a copy of every stream from each pod that holds
// a part of it. It asks in the gossip protocol, which unlike a read loads no saved stream.
func (l worldLedger) awaitGossip(cluster string, pods int, holders func(ledger.Stream) []int) {
	l.Helper()
	versions := map[string]map[string]float64{}
	for _, s := range l.Streams {
		ancient := map[string]float64{}
		for _, i := range holders(s) {
			ancient[fmt.Sprintf("%s-sketchlog-%d", cluster, i)] = 1
		}
		versions["["+asciiJSON(s.Namespace)+", "+asciiJSON(s.ID)+"]"] = ancient
	}
	digest, _ := json.Marshal(map[string]any{"node_id": "test", "versions": versions})
	for i := range pods {
		l.Must(testbed.AwaitEvery(l.Context(), 2*time.Second, l.Patience, func() error {
			var lacks struct{ Requests map[string]any }
			reply := l.call(pod(cluster, i)+"/mesh/gossip/digest", string(digest))
			if json.Unmarshal([]byte(reply.Body), &lacks) != nil || reply.Status != 200 || len(lacks.Requests) > 0 {
				return fmt.Errorf("pod %d answers %d, and lacks copies of %d streams", i, reply.Status, len(lacks.Requests))
			}
			return nil
		}))
	}
}

func firstPods(count int) func(ledger.Stream) []int {
	return func(ledger.Stream) []int { return []int{0, 1, 2}[:count] }
}
