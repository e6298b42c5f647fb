//go:build linux

package launcher

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
)

func TestWaitingIsBoundedAndOutlastsTheClient(t *testing.T) {
	takeTurn(t)
	c := newCluster(t, "").up(1)
	server := c.servers[0]
	c.store.kill()

	const most = 1000
	impatient, giveUp := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	for range most {
		clients.Go(func() {
			request, _ := http.NewRequestWithContext(impatient, http.MethodPost, service+"/v1/streams/a/events", strings.NewReader(oneEvent))
			request.Header.Set("Content-Type", "application/json")
			response, err := c.client.Do(request)
			if err == nil {
				t.Error("answered with", response.Status, response.Body.Close())
			}
		})
	}
	server.awaitMetric("sketchlog_waiting_requests", most)
	server.awaitMetric("sketchlog_store_up", 0)
	c.expect(c.post(service+"/v1/streams/a/events", oneEvent), http.StatusServiceUnavailable, "too many requests are waiting")
	c.expect(c.get(service+"/v1/streams/a/metrics"), http.StatusServiceUnavailable, "too many requests are waiting")
	c.expect(c.get(server.origin+"/ready"), http.StatusOK)
	socket, _ := c.openWebSocket(server.origin + "/v1/streams/a/ws")
	_, _, closed := socket.ReadMessage()
	c.expectText(fmt.Sprint(closed, socket.Close()), "close 1013")
	giveUp()
	clients.Wait()

	c.store.start()
	server.awaitMetric("sketchlog_waiting_requests", 0)
	server.awaitMetric("sketchlog_store_up", 1)
	c.expectTotal("a", most)
}

func TestAfterAMinuteOnlyWhatWasSentIsInDoubt(t *testing.T) {
	mostlyWaits(t)
	c := newCluster(t, "").up(1)
	server := c.servers[0]
	c.write("sent", oneEvent)
	c.write("unsent", oneEvent)
	c.must(c.store.main().Process.Signal(syscall.SIGSTOP)) // as when its node dies: nothing closes the connections

	var clients sync.WaitGroup
	clients.Go(func() {
		c.expect(c.post(service+"/v1/streams/sent/events", oneEvent), http.StatusGatewayTimeout, "up to 60 s")
	})
	server.awaitMetric("sketchlog_waiting_requests", 1)
	clients.Go(func() {
		c.expect(c.post(service+"/v1/streams/unsent/events", oneEvent), http.StatusServiceUnavailable, "is out of reach")
	})
	c.expect(c.get(service+"/v1/streams/sent/metrics"), http.StatusServiceUnavailable)
	clients.Wait()
	server.awaitStatus("/ready", http.StatusFailedDependency)

	c.must(c.store.main().Process.Signal(syscall.SIGCONT))
	server.awaitStatus("/ready", http.StatusOK)
	c.write("unsent", oneEvent)
	c.expectTotal("unsent", 2)
}

func TestAChangeIsNotSentAgainAfterIts504(t *testing.T) {
	mostlyWaits(t)
	c := newCluster(t, "").up(1)
	link := c.newLink(c.storeAddress)
	cutOff := c.newServer()
	cutOff.extra = []string{"SKETCHLOG_STORE_ADDRESS=" + link.address}
	cutOff.launch().awaitStatus("/ready", http.StatusOK)
	c.expect(c.post(cutOff.origin+"/v1/streams/a/events", oneEvent), http.StatusAccepted)

	link.isCut.Store(true)
	c.expect(c.delete(cutOff.origin+"/v1/streams/a"), http.StatusGatewayTimeout)
	c.expect(c.delete(service+"/v1/streams/a"), http.StatusNoContent)
	c.write("a", oneEvent)
	link.isCut.Store(false)
	c.expect(c.post(cutOff.origin+"/v1/streams/a/events", oneEvent), http.StatusAccepted)
	c.expectTotal("a", 2)
}

func TestANewServerIsReadyOnceItHasReachedTheStore(t *testing.T) {
	mostlyWaits(t)
	c := newCluster(t, "")
	server := c.newServer().start()
	c.expectText(c.get(server.origin+"/ready").Body, "the store at")
	server.awaitStatus("/ready", http.StatusFailedDependency)
	c.newStore().start()
	c.admit(server)
	c.expectText(c.get(server.origin+"/metrics").Body, fmt.Sprintf(`{method="GET",path="/ready",status="%d"}`, http.StatusFailedDependency))
}
