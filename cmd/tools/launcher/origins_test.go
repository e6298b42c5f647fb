//go:build linux

package launcher

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"sketchlog.io/operator/cmd/tools/internal/testbed"
)

// agent gives one request to the script of backup and restore.
func (s *server) agent(request map[string]any) (answer struct {
	Streams []any
	Holds   []string
	Error   string
}) {
	line, _ := json.Marshal(request)
	command := testbed.Command(filepath.Join(installation(s, "SKETCHLOG"), "bin/python"), "-B", testbed.Path("cmd/sketchlog-operator/internal/backup/agent/main.py"), portOf(s.origin))
	command.Env, command.Stdin = append(command.Env, s.variables()...), strings.NewReader(string(line))
	output, err := testbed.Run(command)
	s.must(err)
	if s.must(json.Unmarshal([]byte(output), &answer)); answer.Error != "" {
		s.Fatal(answer.Error)
	}
	return answer
}

func (s *server) add(events int) {
	s.expect(s.call("/v1/streams/a/events", `{"latencies": [1`+strings.Repeat(", 1", events-1)+"]}"), http.StatusAccepted)
}

// backup returns a function that merges today's stream into a server, and checks what that held and then has.
func (s *server) backup(name string) func(into *server, durable bool, held string, total int) {
	streams := s.agent(map[string]any{"operation": "rows", "durable": true, "shards": 1, "streams": []any{map[string]string{"namespace": "", "id": ""}}}).Streams
	return func(into *server, durable bool, held string, total int) {
		s.Helper()
		answer := into.agent(map[string]any{"operation": "restore", "streams": streams, "backup": "backup:" + name, "durable": durable, "spareMemory": false, "ownUntil": 0})
		if into.expect(into.call("/v1/streams/a/metrics", ""), http.StatusOK, fmt.Sprintf(`"total_events":%d,`, total)); answer.Holds[0] != held {
			s.Errorf("the server held %q of backup %s, not %q", answer.Holds[0], name, held)
		}
	}
}

func TestOriginsTellWhichEventsAStreamHas(t *testing.T) {
	t.Parallel()
	from, to := newServer(t).startStock(), newServer(t).start()
	from.add(39)
	from.stop(syscall.SIGTERM)
	from.start().add(1)
	first := from.backup("first")
	from.add(10)
	second := from.backup("second")
	first(from, true, "same", 50)

	// Two backups of a stream that is older than durable are known to overlap.
	first(to, true, "nothing", 40)
	second(to, true, "part", 40)
	// Once the copy has had events of its own, counts cannot tell, and the command warns.
	to.add(20)
	second(to, true, "more", 60)
	first(to, true, "same", 60)
}

func TestOriginsDoNotOutlastAWriteByTheMakersServer(t *testing.T) {
	t.Parallel()
	from, to := newServer(t).start(), newServer(t).start()
	from.add(40)
	to.add(30)
	restore := from.backup("only")
	to.stop(syscall.SIGTERM)
	restore(to.startStock(), false, "other", 70)
	to.stop(syscall.SIGTERM)
	restore(to.start(), true, "more", 70)
}
