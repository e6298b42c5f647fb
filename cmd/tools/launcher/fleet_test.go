//go:build linux

package launcher

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"sketchlog.io/operator/cmd/tools/internal/bucket"
	"sketchlog.io/operator/cmd/tools/internal/ledger"
	"sketchlog.io/operator/cmd/tools/internal/testbed"
)

// fleet is the shards of one cluster, with a stand-in for the router and the operator.
type fleet struct {
	testing.TB
	servers []*server
	// routedBy is the number of shards that the router goes by.
	routedBy atomic.Int32
	bucket   *bucket.Bucket
}

const router = "http://router"

var peerPorts atomic.Int32

// newFleet has room for so many servers, and starts the first shards. The bucket may be nil.
func newFleet(t testing.TB, size, shards int, b *bucket.Bucket, env ...string) *fleet {
	f := &fleet{TB: t, bucket: b}
	peerPorts.CompareAndSwap(0, 2000+rand.Int32N(900)) // below the ports that the system hands out
	peers := fmt.Sprintf("127.0.0.1:%d{}", peerPorts.Add(1))
	for ordinal := range size {
		s := newServer(t)
		if b != nil {
			s = newPod(t, b, "c")
		}
		s.control = strings.Replace(peers, "{}", strconv.Itoa(ordinal), 1)
		f.servers = append(f.servers, s.with(env...).with(fmt.Sprint("SKETCHLOG_SHARD=c-", ordinal), "SKETCHLOG_PEER_ADDRESS="+peers))
	}
	f.configure(shards, shards)
	f.start(0, shards)
	return f
}

// configure changes what a server is told at its next start, and the router at once.
func (f *fleet) configure(shards, other int) {
	for _, s := range f.servers {
		s.with(fmt.Sprint("SKETCHLOG_SHARDS=", shards), fmt.Sprint("SKETCHLOG_OTHER_SHARDS=", other))
	}
	f.routedBy.Store(int32(shards))
}

func (f *fleet) start(from, to int) {
	var all sync.WaitGroup
	for _, s := range f.servers[from:max(from, to)] {
		if f.bucket != nil {
			all.Go(func() { s.boot() })
		} else {
			all.Go(func() { s.start() })
		}
	}
	all.Wait()
}

func (f *fleet) send(method, address, body string) ledger.Response {
	path := strings.TrimPrefix(address, router)
	_, id, _ := strings.Cut(strings.Replace(path, "/v1/namespaces/streams/", "/", 1), "/streams/")
	id, _, _ = strings.Cut(id, "?")
	id, _ = url.PathUnescape(id)
	s := f.servers[ledger.Stream{ID: id}.Home(int(f.routedBy.Load()))]
	return s.send(method, s.origin+path, body)
}

func (f *fleet) newLedger(size int) *ledger.Ledger { return ledger.New(f.TB, size, 8, f.send) }

// startMover returns a stand-in whose process is the mover, and whose port opens once that is done.
func (f *fleet) startMover(to, needed int) *server {
	mover := newServer(f.TB, f.servers[0].env...)
	mover.spawn(testbed.Path("templates/launcher/mover.py"), strconv.Itoa(to), strconv.Itoa(len(f.servers)), strconv.Itoa(needed))
	return mover
}

func (s *server) awaitMover() {
	s.Helper()
	s.eventually(func() error {
		connection, err := net.Dial("tcp", strings.TrimPrefix(s.origin, "http://"))
		if err == nil {
			err = connection.Close()
		}
		return err
	})
	killAll(s.process)
}

// prepare and finish take the operator's steps before and after the mover's.
func (f *fleet) prepare(from, to int) {
	f.configure(from, to)
	f.start(from, to)
}

func (f *fleet) finish(from, to int) {
	f.configure(to, to)
	for _, s := range f.servers[to:max(from, to)] {
		if stored := s.metric("sketchlog_stored_streams"); stored != 0 {
			f.Errorf("a retired shard has %.0f streams", stored)
		}
		s.awaitNoRequests()
		if killAll(s.process); s.sidecar != nil {
			killAll(s.sidecar)
		}
	}
}

// awaitNoRequests waits for those that were routed before the router changed.
func (s *server) awaitNoRequests() {
	s.eventually(func() error {
		if open := s.open.Load(); open > 0 {
			return fmt.Errorf("%d requests are open", open)
		}
		return nil
	})
}

// check reads each stream once, and wants each on one shard alone.
func (f *fleet) check(l *ledger.Ledger) []ledger.Answer {
	f.Helper()
	answers, stored := l.Check(router), 0
	for _, s := range f.servers[:f.routedBy.Load()] {
		s.awaitStatus("/ready", http.StatusOK).eventually(func() error {
			if state := s.describe(s.token); !strings.Contains(state, `"idle": true`) {
				return fmt.Errorf("it says %s", state)
			}
			return nil
		})
		stored += int(s.metric("sketchlog_stored_streams"))
	}
	if want := len(slices.DeleteFunc(slices.Clone(answers), func(a ledger.Answer) bool { return a.Total == 0 })); stored != want {
		f.Errorf("the shards have %d rows for %d streams", stored, want)
	}
	return answers
}

// describe makes that call as a peer would, and returns the last answer.
func (s *server) describe(token string) (answer string) {
	s.Helper()
	connection, err := net.Dial("tcp", s.control)
	s.must(err)
	defer connection.Close()
	for _, message := range []map[string]any{{"token": token}, {"operation": "describe", "arguments": struct{}{}}} {
		data, _ := json.Marshal(message)
		_, err = connection.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...))
		s.must(err)
		var length uint32
		s.must(binary.Read(connection, binary.BigEndian, &length))
		data = make([]byte, length)
		_, err = io.ReadFull(connection, data)
		if s.must(err); strings.Contains(string(data), `"error"`) {
			return string(data)
		}
		answer = string(data)
	}
	return answer
}
