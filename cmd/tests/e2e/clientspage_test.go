//go:build e2e

package e2e

import (
	"testing"

	"sketchlog.io/operator/cmd/internal/scene"
)

func TestTheClientsPageAsWritten(t *testing.T) {
	needsOwnNode(t, "curl runs beside the tests")
	w := newWorld(t)
	w.token = "admin"
	w.setSecret("metrics", "token=admin")
	w.setSecret("teams", `tokens={"team": ["pay"]}`)
	w.Apply("c", `{`+image+`, auth: {`+mainToken+`, `+teamTokens+`}}`)
	w.awaitServing("c")
	r := w.newReader("docs/clients.md", "url="+w.clusterIP("c-sketchlog"), "token=admin", "team_token=team")

	r.read("Write and read", 1, 0)
	r.read("Write and read", 2, 0, `"total_events":3,`)
	r.read("Write and read", 3, 0)
	w.expect(w.get(service("c")+"/v1/streams/checkout/metrics"), 404)
	r.read("With a team's token", 1, 0)
	r.read("With a team's token", 2, 0, `"total_events":2,`)
	r.read("Send a key, and retry", 1, 0)
	r.read("List and remove", 1, 0, `{"name":"pay","streams":1,`, `{"id":"checkout","total_events":3,`)
	r.read("List and remove", 2, 0)
	w.expect(w.get(service("c")+"/v1/namespaces"), 200, `"namespaces":[]`)
	r.expectAllRead()
}

// clusterIP returns the origin of a Service, for a client that runs beside the tests.
func (w *world) clusterIP(service string) string {
	return "http://" + scene.Field(w.Get("service/"+service), ".spec.clusterIP") + ":8080"
}
