//go:build linux

package launcher

import (
	"net/http"
	"testing"
)

// useImageLibraries affects the containers that are started from then on.
func (c *cluster) useImageLibraries() *cluster {
	c.Helper()
	c.interpreter = pythonWith(c, imageLibraries)
	have := c.python(`import fastapi, importlib.util, starlette, uvicorn
print(sys.version_info[:2], sqlite3.sqlite_version, fastapi.__version__, starlette.__version__, uvicorn.__version__, importlib.util.find_spec("httpx"))`)
	if have != "(3, 11) 3.46.1 0.139.2 1.3.1 0.51.0 None" {
		c.Fatalf("these are not the image's libraries: %s", have)
	}
	return c
}

func TestAClusterOnTheImagesLibraries(t *testing.T) {
	forEachStorage(t, withToken, func(t *testing.T, c *cluster) {
		c.secrets["s"] = map[string]string{"token": "main"}
		c.useImageLibraries().up(1)
		c.expect(c.post(service+"/v1/streams/a/events", oneEvent), http.StatusUnauthorized)
		c.token = "main"
		l := c.newLedger(50)
		l.Write(service)
		c.restartStorage()
		c.expect(l.Delete(service, 0), http.StatusNoContent)
		c.check(l)
		c.client.CloseIdleConnections()
		c.servers[0].stop()
	})
}

func TestEveryRouteAnswersAsAStockServerOnTheImagesLibraries(t *testing.T) {
	takeTurn(t)
	newCluster(t, "maxStreams: 5").useImageLibraries().compareWithStock(600)
}
