//go:build linux

package launcher

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"sketchlog.io/operator/cmd/internal/testbed"
)

// watch opens a WebSocket, and reads it until it closes. The channel then has the error.
func (c *cluster) watch(token, url string) (socket *websocket.Conn, closed chan error, status int) {
	socket, response, err := websocket.DefaultDialer.Dial("ws"+strings.TrimPrefix(url, "http"), http.Header{"Authorization": {"Bearer " + token}})
	if response == nil {
		c.Error(err)
		return nil, nil, 0
	}
	defer response.Body.Close()
	closed = make(chan error, 1)
	if err == nil {
		c.Cleanup(func() { socket.Close() })
		go func() {
			for err == nil {
				_, _, err = socket.ReadMessage()
			}
			closed <- err
		}()
	}
	return socket, closed, response.StatusCode
}

// watchMany returns the sockets that were let in.
func (c *cluster) watchMany(team string, count int) (open []*websocket.Conn) {
	for range count {
		socket, _, status := c.watch(team, c.servers[0].origin+"/v1/namespaces/"+team+"/streams/a/ws")
		if socket != nil {
			open = append(open, socket)
		} else if status != http.StatusTooManyRequests {
			c.Fatal("a WebSocket got", status)
		}
	}
	return open
}

// stallUploads sends all but the end of some large writes. The channel gets the first line of each answer.
func (c *cluster) stallUploads(team string, count int) chan string {
	answers := make(chan string, count)
	const size = 1_000_000
	start := fmt.Appendf(nil, "POST /v1/namespaces/%[1]s/streams/stalled/events HTTP/1.1\r\nHost: c\r\nAuthorization: Bearer %[1]s\r\n"+
		"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%-*s", team, size, size-10, oneEvent)
	for range count {
		connection, err := net.Dial("tcp", strings.TrimPrefix(c.servers[0].origin, "http://"))
		c.must(err)
		c.Cleanup(func() { connection.Close() })
		c.must(connection.SetDeadline(time.Now().Add(testbed.Patience)))
		_, err = connection.Write(start)
		c.must(err)
		go func() {
			line := make([]byte, len("HTTP/1.1 200"))
			_, _ = io.ReadFull(connection, line) // a line of zeros fails the test
			answers <- string(line)
		}()
	}
	return answers
}

func (c *cluster) expectNoErrorInLog() {
	c.Helper()
	if log := c.servers[0].log(); strings.Contains(log, "Traceback") || strings.Contains(log, "ERROR") {
		c.Error(log)
	}
}

func TestAClosedWebSocketFreesItsPlaceAtOnce(t *testing.T) {
	forEachStorage(t, "", func(t *testing.T, c *cluster) {
		c.up(1)
		for i := range 200 {
			if reply := c.firstMessage(c.servers[0].origin + "/v1/streams/a/ws"); reply.Status != http.StatusOK {
				t.Fatalf("WebSocket %d got %d", i, reply.Status)
			}
		}
		c.expectNoErrorInLog()
	})
}

func TestOneTeamCannotTakeEveryWebSocket(t *testing.T) {
	t.Parallel()
	for name, libraries := range map[string]string{"newest": newestLibraries, "image": imageLibraries} {
		t.Run(name, func(t *testing.T) {
			takeTurn(t)
			c := newCluster(t, withTeams).withPayAndShop()
			c.interpreter = pythonWith(t, libraries)
			c.up(1)
			pay, shop := c.watchMany("pay", 50), c.watchMany("shop", 50)
			if len(pay) != 32 || len(shop) != 16 {
				t.Fatalf("the teams have %d and %d", len(pay), len(shop))
			}
			for _, socket := range append(pay, shop...) {
				socket.Close()
			}
			reopened := 0
			c.eventually(func() error {
				reopened += len(c.watchMany("shop", 4))
				if reopened < 32 {
					return fmt.Errorf("%d are open again", reopened)
				}
				return nil
			})
			c.expectNoErrorInLog()
		})
	}
}

func TestStalledUploadsAreBoundedAndCountForNothing(t *testing.T) {
	mostlyWaits(t)
	c := newCluster(t, withTeams).withPayAndShop().up(1)
	started := time.Now()
	answers := c.stallUploads("pay", 60)
	large := fmt.Sprintf("%-1000000s", oneEvent)
	c.expect(c.as("shop", "POST", namespaces+"/shop/streams/a/events", large), http.StatusAccepted)
	c.expect(c.as("pay", "POST", namespaces+"/pay/streams/a/events", oneEvent), http.StatusAccepted)

	counts := map[string]int{}
	for range 60 {
		counts[<-answers]++
	}
	// Each is held for 30 s. On a busy machine, the first have timed out before the last are sent.
	turns := int(time.Since(started) / (30 * time.Second))
	if held := counts["HTTP/1.1 408"]; held == 0 || held > 16*turns || held+counts["HTTP/1.1 429"] != 60 {
		t.Error(counts)
	}
	c.expect(c.get(namespaces+"/pay/streams/stalled/metrics"), http.StatusNotFound)
	c.expect(c.as("pay", "POST", namespaces+"/pay/streams/a/events", large), http.StatusAccepted)
}
