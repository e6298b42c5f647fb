//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"sketchlog.io/operator/cmd/internal/scene"
)

func TestThePagesForClientsAndTeamsAsWritten(t *testing.T) {
	needsOwnNode(t, "curl runs beside the tests")
	w := newWorld(t)
	teams := w.newReader("docs/teams.md")
	first := &teams.blocks["Require tokens"][0]
	*first = strings.Replace(*first, "spec:", "spec:\n  "+image, 1) + `echo "token=$token team_token=$team_token" >variables`
	teams.read("Require tokens", 1, 0)
	w.awaitServing("metrics")
	url := w.clusterIP("metrics-sketchlog")
	variables := append(strings.Fields(teams.run(0, "cat variables")), "url="+url)
	w.token = strings.TrimPrefix(variables[0], "token=")
	teams.env = append(teams.env, variables...)
	teams.read("Add a team", 1, 0, `["pay"]`)
	teams.read("Add a team", 2, 0, "configured")

	r := w.newReader("docs/clients.md", variables...)
	r.read("Write and read", 1, 0, `"total_events":3,`)
	r.read("Write and read", 2, 0)
	w.expect(w.get(service("metrics")+"/v1/streams/checkout/metrics"), 404)
	r.read("Send a key, and retry", 1, 0)

	shop := httptest.NewServer(http.HandlerFunc(func(page http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(page, "checkout_milliseconds 12")
	}))
	defer shop.Close()
	addresses := strings.NewReplacer("http://metrics-sketchlog:8080", url, "http://shop:9100", shop.URL)
	r.write("agent.json", addresses.Replace(w.docsBlock("docs/clients.md", "json", "mappings")))
	r.read("The makers' agent", 1, 0)
	r.read("List", 1, 0, `{"name":"pay","streams":1,`, `{"id":"checkout","total_events":2,`)
	r.expectAllRead()

	teams.read("Remove a team", 1, 0)
	w.expect(w.get(service("metrics")+"/v1/namespaces"), 200, `"namespaces":[]`)
	teams.expectAllRead()
}

// clusterIP returns the origin of a Service, for a client that runs beside the tests.
func (w *world) clusterIP(service string) string {
	return "http://" + scene.Field(w.Get("service/"+service), ".spec.clusterIP") + ":8080"
}
