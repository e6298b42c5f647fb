//go:build linux

package launcher

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"sketchlog.io/operator/cmd/internal/ledger"
	"sketchlog.io/operator/cmd/internal/testbed"
)

const namespaces = service + "/v1/namespaces"

// withPayAndShop gives each of two teams a token that is the name of its namespace.
func (c *cluster) withPayAndShop() *cluster {
	c.secrets["s"] = map[string]string{"token": "main", "teams": `{"pay": ["pay"], "shop": ["shop"]}`}
	c.token = "main"
	return c
}

// as sends a request with a Bearer token.
func (c *cluster) as(token, method, url, body string) ledger.Response {
	return c.sendWith(map[string]string{"X-SketchLog-Auth-Token": "", "Authorization": "Bearer " + token}, method, url, body)
}

func (c *cluster) writeTo(namespace, stream string) ledger.Response {
	return c.post(namespaces+"/"+namespace+"/streams/"+url.PathEscape(stream)+"/events", oneEvent)
}

// listIDs follows the pages to their end.
func (c *cluster) listIDs(namespace string, query url.Values) (ids []string) {
	for {
		var page struct {
			Streams []struct{ ID string }
			Next    *string
		}
		reply := c.get(namespaces + "/" + namespace + "/streams?" + query.Encode())
		c.must(errors.Join(statusIs(reply, http.StatusOK), json.Unmarshal([]byte(reply.Body), &page)))
		for _, stream := range page.Streams {
			ids = append(ids, stream.ID)
		}
		if page.Next == nil {
			return ids
		}
		query.Set("after", *page.Next)
	}
}

// awaitNotice probes as the kubelet does, until the server passes with a notice that has the text.
func (p *pod) awaitNotice(text string) {
	p.Helper()
	p.eventually(func() error {
		reply := p.sendWith(map[string]string{"User-Agent": "kube-probe/1.34"}, http.MethodGet, p.origin+"/ready", "")
		if reply.Status != http.StatusMultipleChoices || !strings.Contains(reply.Body, text) {
			return fmt.Errorf("want a notice with %q, have %v", text, reply)
		}
		return nil
	})
}

func TestTeamsListTheirStreamsAndAreRemovedInOneRequest(t *testing.T) {
	forEachVersion(t, withTeams, func(t *testing.T, c *cluster) {
		c.withPayAndShop().up(2)
		var ids []string
		for i := range 150 {
			ids = append(ids, fmt.Sprintf(ledger.AwkwardIDs[i%len(ledger.AwkwardIDs)], i))
			c.expect(c.writeTo("pay", ids[i]), http.StatusAccepted)
		}
		slices.Sort(ids)
		c.expect(c.writeTo("shop", "cart"), http.StatusAccepted)
		c.expect(c.writeTo("pay2", "cart"), http.StatusAccepted)

		plain := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !strings.HasPrefix(id, "plain-") })
		for query, want := range map[string][]string{"": ids, "limit=1": ids, "limit=150": ids, "prefix=plain-&limit=4": plain, "prefix=none": nil} {
			values, _ := url.ParseQuery(query)
			if diff := cmp.Diff(want, c.listIDs("pay", values)); diff != "" {
				t.Error(query, diff)
			}
		}
		c.expect(c.get(namespaces+"/pay/streams?limit=1001"), http.StatusUnprocessableEntity, "limit")
		c.expect(c.as("shop", "GET", namespaces+"/shop/streams", ""), http.StatusOK, `[{"id":"cart","total_events":1,"last_write":"20`, `"next":null`)
		c.expect(c.get(namespaces), http.StatusOK, `[{"name":"pay","streams":150,"bytes":`, `"pay2"`, `"shop"`)
		if own := c.as("shop", "GET", namespaces, "").Body; strings.Contains(own, "pay") || !strings.Contains(own, "shop") {
			t.Error(own)
		}
		c.expectText(c.ask(`{"operation": "usage"}`), `"largestNamespaces": [{"name": "pay", "streams": 150`)
		c.expectText(c.ask(`{"operation": "streams", "namespace": "shop"}`), `[{"namespace": "shop", "id": "cart", "total_events": 1,`, `"p99": 0.99`)

		for _, route := range []string{"/pay/streams?namespace=shop", "/pay/prometheus?namespace=shop"} {
			c.expect(c.as("shop", "GET", namespaces+route, ""), http.StatusForbidden, "may not use 'pay'")
		}
		c.expect(c.as("wrong", "GET", namespaces, ""), http.StatusUnauthorized)
		c.expect(c.as("pay", "DELETE", namespaces+"/pay", ""), http.StatusForbidden, "main token")
		c.expect(c.delete(namespaces+"/pay?prefix=plain"), http.StatusBadRequest, "nothing was deleted")
		// As from a script whose variable for the stream is empty.
		for _, route := range []string{"/pay/", "/pay/streams", "/pay/streams/", "/", ""} {
			if reply := c.delete(namespaces + route); reply.Status < http.StatusBadRequest {
				t.Error(route, reply)
			}
		}
		c.expect(c.get(namespaces), http.StatusOK, `"streams":150`)

		l := c.newLedger(30)
		traffic := l.KeepUsing(service)
		removed := make(chan ledger.Response)
		go func() { removed <- c.delete(namespaces + "/pay") }()
		c.restartStorage()
		c.expect(<-removed, http.StatusNoContent)
		c.stopWithNoFailure(traffic)
		c.check(l)
		if left := c.get(namespaces).Body; strings.Contains(left, `"pay"`) || !strings.Contains(left, `"pay2"`) || c.listIDs("pay", url.Values{}) != nil {
			t.Error(left)
		}
		c.expect(c.delete(namespaces+"/pay"), http.StatusNoContent)
	})
}

func TestMaxStreamsPerNamespaceIsAHardLimit(t *testing.T) {
	forEachStorage(t, "maxStreamsPerNamespace: 40", func(t *testing.T, c *cluster) {
		c.up(3)
		var accepted atomic.Int64
		inParallel(200, func(n int) {
			reply := c.writeTo("pay", fmt.Sprint(n))
			if reply.Status == http.StatusAccepted {
				accepted.Add(1)
			} else {
				c.expect(reply, http.StatusInsufficientStorage, "'pay'", "maxStreamsPerNamespace")
			}
		})
		ids := c.listIDs("pay", url.Values{})
		if accepted.Load() != 40 || len(ids) != 40 {
			t.Fatalf("%d were accepted, and %d are stored", accepted.Load(), len(ids))
		}
		c.expect(c.writeTo("pay", ids[0]), http.StatusAccepted)
		c.expect(c.writeTo("shop", "new"), http.StatusAccepted)
		c.expect(c.post(c.servers[0].origin+"/v1/namespaces/pay/streams/new/merge", c.state("", "[1]")), http.StatusInsufficientStorage)
		c.servers[0].awaitNotice("spec.maxStreamsPerNamespace: the namespace 'pay'")
		c.expect(c.delete(namespaces+"/pay/streams/"+ids[0]), http.StatusNoContent)
		c.expect(c.writeTo("pay", "new"), http.StatusAccepted)
	})
}

// flood makes streams in a namespace until it has been refused for a while, and returns the last refusal.
func (c *cluster) flood(namespace, body string) (refusal ledger.Response) {
	var next, refusals atomic.Int64
	var last atomic.Value
	c.must(testbed.AwaitEvery(c.Context(), 1, 5*testbed.Patience, func() error {
		inParallel(100, func(int) {
			reply := c.post(fmt.Sprintf("%s/%s/streams/user-%d/events", namespaces, namespace, next.Add(1)), body)
			if reply.Status != http.StatusAccepted {
				refusals.Add(1)
				last.Store(reply)
			}
		})
		if refusals.Load() < 300 {
			return errors.New("it is not refused")
		}
		return nil
	}))
	return last.Load().(ledger.Response)
}

func TestTheTeamThatFillsTheVolumeIsRefusedFirst(t *testing.T) {
	t.Parallel()
	for name, body := range map[string]string{"small streams": bodies(10)[0], "large streams": largeWrite()} {
		t.Run(name, func(t *testing.T) {
			takeTurn(t)
			c := newCluster(t, "")
			c.onSmallVolume("32m")
			l := c.up(1).newLedger(30)
			l.Pace = 20 * time.Millisecond
			l.Write(service)
			traffic := l.KeepUsing(service)

			c.expect(c.flood("ids", body), http.StatusInsufficientStorage, "'ids'", "is filling the disk")
			c.servers[0].awaitNotice("the namespace 'ids' is refused new streams")
			c.restartStorage()
			c.expect(c.writeTo("ids", "user-1"), http.StatusAccepted)
			c.expect(c.writeTo("shop", "new"), http.StatusAccepted)
			c.store.awaitStatus("/ready", http.StatusOK)

			c.expect(c.delete(namespaces+"/ids"), http.StatusNoContent)
			c.eventually(func() error {
				return statusIs(c.post(namespaces+"/ids/streams/user-1/events", body), http.StatusAccepted)
			})
			c.stopWithNoFailure(traffic)
			c.check(l)
		})
	}
}

func TestTheTeamThatFillsADatabaseIsRefusedFirst(t *testing.T) {
	t.Parallel()
	for name, body := range map[string]string{"small streams": bodies(10)[0], "large streams": largeWrite()} {
		t.Run(name, func(t *testing.T) {
			takeTurn(t)
			c := newOnDatabase(t, "")
			ballast := filepath.Join(c.database.OnSmallDisk(), "ballast")
			c.must(os.WriteFile(ballast, make([]byte, 8<<20), 0o600))
			l := c.up(2).newLedger(30)
			l.Pace = 100 * time.Millisecond
			l.Write(service)
			inParallel(3000, func(n int) { c.expect(c.writeTo("shop", fmt.Sprint(n)), http.StatusAccepted) }) // a team that has grown too
			traffic := l.KeepUsing(service)

			c.expect(c.flood("ids", body), http.StatusInsufficientStorage, "'ids'", "is filling the disk")
			c.expect(c.writeTo("shop", "new"), http.StatusAccepted)
			c.stopWithNoFailure(traffic)

			restarted := c.servers[0]
			restarted.kill()
			restarted.start()
			c.expect(c.post(restarted.origin+"/v1/namespaces/ids/streams/new/events", body), http.StatusInsufficientStorage, "'ids'")
			c.expect(c.writeTo("shop", "newer"), http.StatusAccepted)

			c.sql("DROP TABLE slc_spare") // as someone might who is looking for room
			c.must(os.Remove(ballast))
			c.eventually(func() error { return statusIs(c.writeTo("ids", "new"), http.StatusAccepted) })
			traffic = l.KeepUsing(service)
			c.expect(c.flood("ids", body), http.StatusInsufficientStorage, "'ids'", "is filling the disk")
			c.expect(c.delete(namespaces+"/ids"), http.StatusNoContent)
			c.eventually(func() error { return statusIs(c.writeTo("ids", "new"), http.StatusAccepted) })
			c.stopWithNoFailure(traffic)
			c.check(l)
		})
	}
}

func TestANamespaceCanBeRemovedFromAFullVolume(t *testing.T) {
	takeTurn(t)
	c := newCluster(t, "")
	c.onSmallVolume("12m")
	c.up(1).fillWithStreams()
	c.expect(c.delete(namespaces+"/default"), http.StatusNoContent)
	c.awaitRoom(c.newLedger(30))
}

func TestATeamWhoseStreamsKeepGrowingLeavesRoomForTheOthers(t *testing.T) {
	takeTurn(t)
	c := newCluster(t, "")
	c.onSmallVolume("32m")
	c.up(1).write("a", oneEvent)
	const streams = 1500
	inParallel(streams, func(n int) { c.expect(c.writeTo("ids", fmt.Sprint(n)), http.StatusAccepted) })
	body := largeWrite()
	var reply ledger.Response
	for n := 0; n < 10*streams && reply.Status != http.StatusInsufficientStorage; n++ {
		reply = c.post(fmt.Sprintf("%s/ids/streams/%d/events", namespaces, n%streams), body)
	}
	c.expect(reply, http.StatusInsufficientStorage, "'ids' is refused all writes")
	c.expect(c.writeTo("default", "new"), http.StatusAccepted)
}
