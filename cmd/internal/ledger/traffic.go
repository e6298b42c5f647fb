package ledger

import (
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// Traffic is steady requests to all of a ledger's streams.
type Traffic struct {
	stopped atomic.Bool
	workers sync.WaitGroup

	mutex  sync.Mutex
	result Result
}

// Result is how the requests went.
type Result struct {
	Sent     int
	Failures []Response
	// Longest is the longest that a request took, in seconds.
	Longest float64
}

// KeepWriting goes round the streams until the traffic is stopped.
func (l *Ledger) KeepWriting(origin string) *Traffic {
	return l.keepSending(func(i, _ int) (Response, bool) {
		reply := l.WriteTo(origin, i)
		return reply, reply.Status == http.StatusAccepted
	})
}

// KeepUsing also reads and deletes. A read that is answered must be exact, or the test fails.
func (l *Ledger) KeepUsing(origin string) *Traffic {
	return l.keepSending(func(i, turn int) (Response, bool) {
		switch account := &l.accounts[i]; {
		case turn%23 == 0 && account.total > 0:
			reply := l.Delete(origin, i)
			return reply, reply.Status == http.StatusNoContent
		case turn%5 == 0 && len(account.doubts) == 0:
			_, reply, exact := l.read(origin, i)
			if !exact && reply.Status != 0 && reply.Status < http.StatusInternalServerError {
				l.t.Errorf("%v: want %d events, have %v", l.Streams[i], account.total, reply)
			}
			return reply, exact
		}
		reply := l.WriteTo(origin, i)
		return reply, reply.Status == http.StatusAccepted
	})
}

func (l *Ledger) keepSending(send func(i, turn int) (_ Response, succeeded bool)) *Traffic {
	traffic := &Traffic{}
	for first := range l.workers {
		traffic.workers.Go(func() {
			for !traffic.stopped.Load() {
				i := l.next[first]
				l.next[first] += l.workers
				if l.next[first] >= len(l.Streams) {
					l.next[first] = first
				}
				l.turns[first]++
				if !l.accounts[i].deleteInDoubt {
					traffic.note(send(i, l.turns[first]))
				}
				time.Sleep(l.Pace)
			}
		})
	}
	l.t.Cleanup(func() { traffic.Stop() })
	return traffic
}

func (t *Traffic) note(reply Response, succeeded bool) {
	t.mutex.Lock()
	t.result.Sent, t.result.Longest = t.result.Sent+1, max(t.result.Longest, reply.Seconds)
	if !succeeded {
		t.result.Failures = append(t.result.Failures, reply)
	}
	t.mutex.Unlock()
	if !succeeded {
		time.Sleep(20 * time.Millisecond) // as a client backs off
	}
}

// SoFar returns how it has gone until now.
func (t *Traffic) SoFar() Result {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.result
}

// Stop waits for the requests that are under way.
func (t *Traffic) Stop() Result {
	t.stopped.Store(true)
	t.workers.Wait()
	return t.SoFar()
}
