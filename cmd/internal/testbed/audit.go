package testbed

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"strings"
)

const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: Metadata, userGroups: ["system:serviceaccounts"]}]
`

// Request is one request of a service account, as the API server logged it.
type Request struct {
	Verb, Resource, Namespace string
	Agent                     string
	DryRun                    bool
	Code                      int
}

// Writes reports whether the request was meant to change something.
func (r Request) Writes() bool {
	return !r.DryRun && r.Verb != "get" && r.Verb != "list" && r.Verb != "watch"
}

// Audit reads the API server's log of requests.
type Audit struct {
	path   string
	offset int64
}

// Audit returns a reader that starts at the first request.
func (p *Plane) Audit() *Audit { return &Audit{path: p.file("audit.log")} }

// Next returns the requests since the last call. A watch counts when it starts.
func (a *Audit) Next() (requests []Request, err error) {
	file, err := os.Open(a.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	reader := bufio.NewReader(io.NewSectionReader(file, a.offset, 1<<62))
	for {
		line, err := reader.ReadBytes('\n')
		if err != nil {
			return requests, nil // the end, or a line that is still being written
		}
		a.offset += int64(len(line))
		var event struct {
			Stage, Verb, RequestURI, UserAgent string
			ObjectRef                          struct{ Resource, Subresource, Namespace string }
			ResponseStatus                     struct{ Code int }
		}
		if err := json.Unmarshal(line, &event); err != nil {
			return nil, err
		}
		if (event.Verb == "watch") == (event.Stage == "ResponseStarted") {
			requests = append(requests, Request{
				Verb: event.Verb, Resource: strings.TrimSuffix(event.ObjectRef.Resource+"/"+event.ObjectRef.Subresource, "/"),
				Namespace: event.ObjectRef.Namespace, Agent: event.UserAgent,
				DryRun: strings.Contains(event.RequestURI, "dryRun=All"), Code: event.ResponseStatus.Code,
			})
		}
	}
}
