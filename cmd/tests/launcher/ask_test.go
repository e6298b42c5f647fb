//go:build linux

package launcher

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"sketchlog.io/operator/cmd/internal/testbed"
	"sketchlog.io/operator/render"
)

// ask gives one request to the commands' interface, in the first server's container.
func (c *cluster) ask(request string) string {
	c.Helper()
	command := c.servers[0].command(render.ServerContainer, render.LauncherCommand("ask"))
	command.Stdin = strings.NewReader(request)
	answer, err := testbed.Run(command)
	c.must(err)
	return answer
}

func (c *cluster) export() (streams []map[string]any) {
	after := ""
	for {
		var page struct {
			Streams []map[string]any
			Next    string
		}
		c.must(json.Unmarshal([]byte(c.ask(asJSON(map[string]any{"operation": "export", "after": after}))), &page))
		streams = append(streams, page.Streams...)
		after = page.Next
		if after == "" {
			return streams
		}
	}
}

func (c *cluster) restore(name string, streams []map[string]any) string {
	return c.ask(asJSON(map[string]any{"operation": "restore", "backup": "backup:" + name, "streams": streams}))
}

func (c *cluster) add(events int) {
	c.write("a", `{"latencies": [1`+strings.Repeat(", 1", events-1)+"]}")
}

func (c *cluster) expectRestore(name string, streams []map[string]any, held string, total int) {
	c.Helper()
	c.expectText(c.restore(name, streams), fmt.Sprintf(`{"holds": [%q]}`, held))
	c.expectTotal("a", total)
}

func TestAnExportRestoresToTheSameAnswersAndCountsOnce(t *testing.T) {
	takeTurn(t)
	from := newCluster(t, "").up(1)
	to := newCluster(t, "").up(1)
	l := from.newLedger(200)
	l.Write(service, service)
	streams := from.export()

	var restores sync.WaitGroup
	for range 2 {
		restores.Go(func() {
			for page := range slices.Chunk(streams, 100) {
				to.expectText(to.restore("only", page), `{"holds": [`)
			}
		})
	}
	restores.Wait()
	if len(streams) != 200 || !slices.Equal(l.Check(service), l.Check(to.servers[0].origin)) {
		t.Errorf("%d streams were exported, or the answers differ", len(streams))
	}
	to.expectText(to.ask(`{"operation": "usage"}`), `"streams": 200`)
}

func TestOriginsTellWhichEventsAStreamHas(t *testing.T) {
	takeTurn(t)
	from := newCluster(t, "").up(1)
	to := newCluster(t, "").up(1)
	from.add(40)
	first := from.export()
	from.add(10)
	second := from.export()
	from.expectRestore("second", second, "same", 50)
	from.expectRestore("first", first, "more", 50)

	// Two backups of one stream are known to overlap.
	to.expectRestore("first", first, "nothing", 40)
	to.expectRestore("second", second, "part", 40)
	// Once the copy has had events of its own, counts cannot tell, and the command warns.
	to.add(20)
	to.expectRestore("second", second, "more", 60)
	to.expectRestore("first", first, "same", 60)

	// A stream that was deleted and has begun anew has other events, however many.
	from.expect(from.delete(service+"/v1/streams/a"), http.StatusNoContent)
	from.add(100)
	from.expectRestore("first", first, "other", 140)
	from.expectRestore("first", first, "same", 140)
}

func TestABackupWithSeveralPartsAndNoOrigins(t *testing.T) {
	takeTurn(t)
	c := newCluster(t, "").up(1)
	part := func(arguments string) string {
		return c.python(`import base64, sketchlog, zlib
s = sketchlog.StreamLog(` + arguments + `); s.add_batch([3, 4]); print(base64.b64encode(zlib.compress(s.to_json().encode())).decode())`)
	}
	withParts := func(parts ...string) []map[string]any {
		return []map[string]any{{"namespace": "default", "id": "a", "parts": parts}}
	}
	c.expectText(c.restore("bad", withParts(part(""), part("hll_precision=8"))), `"error": "the backup's stream 'a' in namespace 'default' cannot be loaded`)
	c.expect(c.get(service+"/v1/streams/a/metrics"), http.StatusNotFound)

	streams := withParts(part("deterministic=True"), part(""))
	c.expectRestore("first", streams, "nothing", 4)
	c.expectRestore("second", streams, "same", 4)
}
