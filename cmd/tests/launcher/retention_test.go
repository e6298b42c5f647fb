//go:build linux

package launcher

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
)

// expiringAfter lets streams expire sooner than a spec can say.
func (c *cluster) expiringAfter(seconds float64) *cluster {
	c.everywhere = append(c.everywhere, fmt.Sprint("SKETCHLOG_RETENTION_DAYS=", seconds/(24*3600)))
	return c
}

// awaitExpiry writes to the stream busy meanwhile, and returns how often.
func (c *cluster) awaitExpiry(stream string) (writes int) {
	c.Helper()
	c.eventually(func() error {
		c.write("busy", oneEvent)
		writes++
		return statusIs(c.get(service+"/v1/streams/"+stream+"/metrics"), http.StatusNotFound)
	})
	return writes
}

func TestOnlyIdleStreamsExpire(t *testing.T) {
	forEachStorage(t, "", func(t *testing.T, c *cluster) {
		c.expiringAfter(10).up(2).write("idle", oneEvent)
		writes := c.awaitExpiry("idle")
		c.expectTotal("busy", writes)
		c.eventually(func() error {
			const counter = "sketchlog_expired_streams_total"
			if have := c.servers[0].metric(counter) + c.servers[1].metric(counter); have != 1 {
				return fmt.Errorf("%v have expired", have)
			}
			return nil
		})
	})
}

func TestTheWallClockAgesNoStream(t *testing.T) {
	forEachStorage(t, "", func(_ *testing.T, c *cluster) {
		c.up(1).write("old", oneEvent)
		c.sql("UPDATE slc_streams SET last_write = 1, unfolded_since = 1") // as after a stop of years
		c.eventually(func() error {
			if c.sql("SELECT unfolded_since FROM slc_streams") == "1" {
				return errors.New("the sweep has not come by")
			}
			return nil
		})
		c.expectTotal("old", 1)
	})
}
