// Package ledger writes known events to many streams, and then reads each stream once to see that
// a server has exactly those that it accepted.
package ledger

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Response is the answer to one request. Its Status is 0 if there was none.
type Response struct {
	Status  int
	Body    string
	Seconds float64
}

// inDoubt reports that the request may or may not have reached the server.
func (r Response) inDoubt() bool {
	return r.Status == 0 || r.Status == http.StatusGatewayTimeout
}

// Ledger knows how many events have been accepted for each stream. Each stream has one worker, so its requests never overlap.
type Ledger struct {
	Streams []Stream
	// Pace is how long each worker of a Traffic pauses between requests.
	Pace time.Duration

	t        testing.TB
	send     func(method, url, body string) Response
	workers  int
	accounts []account
	// For each worker of a Traffic: its next stream, and how many requests it has made. Later traffic goes on from there.
	next, turns []int
}

type account struct {
	total, writes int64
	// doubts has the size of each write that got no answer, by the name of an event that only it has.
	doubts        map[string]int64
	deleteInDoubt bool
}

// New sends no request.
func New(t testing.TB, size, workers int, send func(method, url, body string) Response) *Ledger {
	l := &Ledger{t: t, send: send, workers: workers, accounts: make([]account, size)}
	for worker := range workers {
		l.next, l.turns = append(l.next, worker), append(l.turns, 0)
	}
	for i := range size {
		l.Streams = append(l.Streams, Stream{[]string{"default", "team-a", "streams"}[i%3], fmt.Sprintf(AwkwardIDs[i%len(AwkwardIDs)], i)})
		l.accounts[i].doubts = map[string]int64{}
	}
	return l
}

// Events returns how many have been accepted in all.
func (l *Ledger) Events() (sum int64) {
	for _, account := range l.accounts {
		sum += account.total
	}
	return sum
}

func (l *Ledger) forEach(do func(i int)) {
	var workers sync.WaitGroup
	for first := range l.workers {
		workers.Go(func() {
			for i := first; i < len(l.Streams); i += l.workers {
				do(i)
			}
		})
	}
	workers.Wait()
}

// WriteTo sends a stream a few events, and counts them if they are accepted.
func (l *Ledger) WriteTo(origin string, i int) Response {
	account := &l.accounts[i]
	before := int(account.total)
	latencies := make([]float64, 1+(i+before)%7)
	for n := range latencies {
		latencies[n] = float64(1 + (i*31+(before+n)*17)%997)
	}
	account.writes++
	name, size := fmt.Sprint("write-", account.writes), int64(len(latencies)+2)
	body, _ := json.Marshal(map[string]any{"latencies": latencies, "uniques": []string{fmt.Sprint(before)}, "events": map[string]int{name: 2}})
	reply := l.send(http.MethodPost, l.Streams[i].URL(origin, i+before, "/events"), string(body))
	if reply.Status == http.StatusAccepted {
		account.total += size
	} else if reply.inDoubt() {
		account.doubts[name] = size
	}
	return reply
}

// Delete deletes a stream, which must then stay deleted.
func (l *Ledger) Delete(origin string, i int) Response {
	account := &l.accounts[i]
	reply := l.send(http.MethodDelete, l.Streams[i].URL(origin, i, ""), "")
	account.deleteInDoubt = reply.inDoubt()
	if reply.Status == http.StatusNoContent {
		account.total = 0
		clear(account.doubts)
	}
	return reply
}

// Write sends events to every stream, once through each origin. All must be accepted.
func (l *Ledger) Write(origins ...string) {
	l.t.Helper()
	var refused atomic.Value
	for _, origin := range origins {
		l.forEach(func(i int) {
			if reply := l.WriteTo(origin, i); reply.Status != http.StatusAccepted {
				refused.Store(fmt.Sprint(origin, l.Streams[i], reply))
			}
		})
	}
	if refused.Load() != nil {
		l.t.Fatal(refused.Load())
	}
}

// Answer is what a server says about a stream.
type Answer struct {
	P50, P90, P99 float64
	P999          float64 `json:"p99_9"`
	Uniques       int     `json:"unique_count"`
	Total         int64   `json:"total_events"`
}

// read reports whether an answer is exact. A stream with no events must not exist.
func (l *Ledger) read(origin string, i int) (answer Answer, reply Response, exact bool) {
	reply, want := l.send(http.MethodGet, l.Streams[i].URL(origin, i/5, "/metrics"), ""), l.accounts[i].total
	if want == 0 {
		return answer, reply, reply.Status == http.StatusNotFound
	}
	return answer, reply, json.Unmarshal([]byte(reply.Body), &answer) == nil && answer.Total == want
}

// Check reads each stream once. It fails unless every total is exact, and returns the answers.
func (l *Ledger) Check(origin string) []Answer {
	l.t.Helper()
	l.Resolve(origin)
	answers := make([]Answer, len(l.Streams))
	var wrong atomic.Int32
	l.forEach(func(i int) {
		answer, reply, exact := l.read(origin, i)
		answers[i] = answer
		if !exact && wrong.Add(1) <= 3 {
			l.t.Errorf("%v: want %d events, have %v", l.Streams[i], l.accounts[i].total, reply)
		}
	})
	if wrong.Load() > 0 {
		l.t.Fatalf("%s: %d of %d streams are wrong", origin, wrong.Load(), len(l.Streams))
	}
	return answers
}

// Resolve asks what became of each request that got no answer. Either outcome is right, but it must be all or nothing.
func (l *Ledger) Resolve(origin string) {
	l.forEach(func(i int) {
		account := &l.accounts[i]
		if account.deleteInDoubt && l.send(http.MethodGet, l.Streams[i].URL(origin, i, "/metrics"), "").Status == http.StatusNotFound {
			account.total = 0
		}
		for name, size := range account.doubts {
			var answer struct{ Count int }
			if json.Unmarshal([]byte(l.send(http.MethodGet, l.Streams[i].URL(origin, i, "/events?name="+name), "").Body), &answer) == nil && answer.Count > 0 {
				account.total += size
			}
		}
		account.deleteInDoubt = false
		clear(account.doubts)
	})
}
