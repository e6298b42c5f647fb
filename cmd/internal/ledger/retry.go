package ledger

import (
	"crypto/rand"
	"net/http"
	"sync/atomic"
	"time"
)

// Retrier is a client that follows the docs' rule: send a key, and retry.
type Retrier struct {
	SendWithKey func(key, method, url, body string) Response
	// InDoubt counts the tries that may or may not have counted.
	InDoubt atomic.Int64
}

// Send gives up after two minutes.
func (r *Retrier) Send(method, url, body string) Response {
	key := rand.Text()
	started := time.Now()
	for {
		reply := r.SendWithKey(key, method, url, body)
		if reply.inDoubt() && method != http.MethodGet {
			r.InDoubt.Add(1)
		}
		if !reply.inDoubt() && reply.Status != http.StatusServiceUnavailable || time.Since(started) > 2*time.Minute {
			return reply
		}
		time.Sleep(20 * time.Millisecond)
	}
}
