//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf16"

	"sketchlog.io/operator/cmd/tools/internal/testbed"
)

type stream struct{ namespace, id string }

var awkwardIDs = []string{
	"plain-%d", "pay-%d/v1", "deep-%d/a/b", "with space %d", "a+b=%d", "100%%-%d", "%%41-%d", "q?x=%d&y#z", "ünï-%d", "😀%d",
	`it's "%d"`, "%d/events", `back\slash-%d`, "%0255d",
}

// url spells a stream's address in one of the ways that the server takes for the same.
func (s stream) url(origin string, spelling int, route string) string {
	id := url.PathEscape(s.id)
	if spelling%2 == 0 {
		id = strings.ReplaceAll(id, "%2F", "/")
	}
	if s.namespace == "default" && spelling%3 == 0 {
		return origin + "/v1/streams/" + id + route
	}
	return origin + "/v1/namespaces/" + url.PathEscape(s.namespace) + "/streams/" + id + route
}

// ledger knows how many events a cluster has accepted for each of many streams.
type ledger struct {
	*world
	streams []stream
	totals  []atomic.Int64
}

func (w *world) newLedger(size int) *ledger {
	l := &ledger{world: w, totals: make([]atomic.Int64, size)}
	for i := range size {
		l.streams = append(l.streams, stream{[]string{"default", "team-a", "streams"}[i%3], fmt.Sprintf(awkwardIDs[i%len(awkwardIDs)], i)})
	}
	return l
}

func (l *ledger) forEach(do func(i int)) {
	var workers sync.WaitGroup
	for first := range parallelCalls {
		workers.Go(func() {
			for i := first; i < len(l.streams); i += parallelCalls {
				do(i)
			}
		})
	}
	workers.Wait()
}

// writeTo sends a stream a few events, and counts them if they are accepted.
func (l *ledger) writeTo(origin string, i int) response {
	before := int(l.totals[i].Load())
	latencies := make([]float64, 1+(i+before)%7)
	for n := range latencies {
		latencies[n] = float64(1 + (i*31+(before+n)*17)%997)
	}
	body, _ := json.Marshal(map[string]any{"latencies": latencies, "uniques": []string{fmt.Sprint(before)}, "events": map[string]int{"hit": 2}})
	reply := l.call(l.streams[i].url(origin, i+before, "/events"), string(body))
	if reply.Status == 202 {
		l.totals[i].Add(int64(len(latencies) + 2))
	}
	return reply
}

// write sends events to every stream, once through each origin.
func (l *ledger) write(origins ...string) {
	l.Helper()
	l.awaitRoute(origins...)
	var refused atomic.Value
	for _, origin := range origins {
		l.forEach(func(i int) {
			if reply := l.writeTo(origin, i); reply.Status != 202 {
				refused.Store(fmt.Sprint(origin, l.streams[i], reply))
			}
		})
	}
	if refused.Load() != nil {
		l.Fatal(refused.Load())
	}
}

// keepWriting goes round the streams until stop is called, which returns how it went.
func (l *ledger) keepWriting(origin string) (stop func() (sent int, failures []response)) {
	var stopped atomic.Bool
	var workers sync.WaitGroup
	var mutex sync.Mutex
	var sent int
	var failures []response
	for first := range parallelCalls {
		workers.Go(func() {
			for n := first; n < 500_000 && !stopped.Load(); n += parallelCalls {
				reply := l.writeTo(origin, n%len(l.streams))
				mutex.Lock()
				if sent++; reply.Status != 202 {
					failures = append(failures, reply)
				}
				mutex.Unlock()
			}
		})
	}
	stop = func() (int, []response) {
		stopped.Store(true)
		workers.Wait()
		return sent, failures
	}
	l.Cleanup(func() { stop() })
	return stop
}

// writeDuring fails if any request does, while a step is taken.
func (l *ledger) writeDuring(origin string, step func()) {
	l.Helper()
	stop := l.keepWriting(origin)
	step()
	sent, failures := stop()
	if l.Logf("%d of %d requests failed", len(failures), sent); len(failures) > 0 {
		l.Errorf("the first: %v", failures[0])
	}
}

// answer is what a server says about a stream.
type answer struct {
	P50, P90, P99 float64
	P999          float64 `json:"p99_9"`
	Uniques       int     `json:"unique_count"`
	Total         int64   `json:"total_events"`
}

// check reads each stream once. It fails unless every total is exact, and returns the answers.
func (l *ledger) check(origin string) []answer {
	l.Helper()
	l.awaitRoute(origin)
	answers := make([]answer, len(l.streams))
	var wrong atomic.Int32
	l.forEach(func(i int) {
		reply := l.call(l.streams[i].url(origin, i/5, "/metrics"), "")
		if want := l.totals[i].Load(); (json.Unmarshal([]byte(reply.Body), &answers[i]) != nil || answers[i].Total != want) && wrong.Add(1) <= 3 {
			l.Errorf("%v: want %d events, have %v", l.streams[i], want, reply)
		}
	})
	if wrong.Load() > 0 {
		l.Fatalf("%s: %d of %d streams are wrong", origin, wrong.Load(), len(l.streams))
	}
	return answers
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
func (l *ledger) awaitGossip(cluster string, pods int, holders func(stream) []int) {
	l.Helper()
	versions := map[string]map[string]float64{}
	for _, s := range l.streams {
		ancient := map[string]float64{}
		for _, i := range holders(s) {
			ancient[fmt.Sprintf("%s-sketchlog-%d", cluster, i)] = 1
		}
		versions["["+asciiJSON(s.namespace)+", "+asciiJSON(s.id)+"]"] = ancient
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

func firstPods(count int) func(stream) []int {
	return func(stream) []int { return []int{0, 1, 2}[:count] }
}

func (s stream) home(shards int) int {
	key, _, _ := strings.Cut(s.id, "/")
	return int(crc32.ChecksumIEEE([]byte(key)) % uint32(shards))
}
