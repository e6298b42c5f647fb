package backup

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"

	"sketchlog.io/operator/cmd/sketchlog-operator/internal/podexec"
	"sketchlog.io/operator/render"
)

// The agent is one script in three files: what any server needs, the comparison of streams, and the operations.
var (
	//go:embed agent/server.py
	serverScript string
	//go:embed agent/compare.py
	compareScript string
	//go:embed agent/main.py
	mainScript string
)

// agentScript makes modules of the first two files, and runs the third.
func agentScript() string {
	modules, _ := json.Marshal([][2]string{{"server", serverScript}, {"compare", compareScript}}) // JSON of these is also Python
	return fmt.Sprintf(`import sys, types
for name, source in %s:
    exec(source, sys.modules.setdefault(name, types.ModuleType(name)).__dict__)
`, modules) + mainScript
}

// agent is that script, running in one server's container. It takes one call at a time.
type agent struct {
	pod      *corev1.Pod
	durable  bool
	requests *json.Encoder
	answers  *json.Decoder
}

// request has the fields of every operation.
type request struct {
	Operation string   `json:"operation"`
	Durable   bool     `json:"durable"`
	Streams   []stream `json:"streams,omitempty"`
	// Shards is the number that a durable server's file must have.
	Shards int32 `json:"shards"`
	// Backup is the origin that stands for the file that is being restored.
	Backup string `json:"backup,omitempty"`
	// OwnUntil is when the backup was taken, in Unix seconds, if it is of a cluster with this one's name.
	// A stream that began before then may be the very one that is in the backup.
	OwnUntil int64 `json:"ownUntil"`
	// SpareMemory has new streams written to the volume without the server loading them.
	SpareMemory bool `json:"spareMemory"`
}

// holding is how a server's copy of a stream compares with the backup's.
type holding string

const (
	holdsNothing holding = "nothing"
	holdsSame    holding = "same"    // the backup's events
	holdsMore    holding = "more"    // more in every count, and so probably the backup's events too
	holdsOther   holding = "other"   // events that, as far as we know, are not the backup's
	holdsPart    holding = "part"    // some of the backup's events, and we cannot tell which
	holdsDamaged holding = "damaged" // a row that cannot be read
)

func (h holding) hasBackup() bool { return h == holdsSame || h == holdsMore }

// answer has the fields of every operation's answer.
type answer struct {
	Error         string
	Streams       []stream
	Holds         []holding
	Active, Limit int
	// Unsaved says why the volume lacks events that the server has accepted.
	Unsaved string
}

// startAgent returns at once. A failure to start shows in the first call, and ctx ends the agent.
func (c *Cluster) startAgent(ctx context.Context, pod *corev1.Pod) *agent {
	stdin, requests := io.Pipe()
	answers, stdout := io.Pipe()
	go func() {
		err := cmp.Or(podexec.Python(ctx, c.config, pod, agentScript(), stdin, stdout), io.ErrUnexpectedEOF)
		stdin.CloseWithError(err)
		stdout.CloseWithError(err)
	}()
	return &agent{pod: pod, durable: render.IsDurable(pod.Spec), requests: json.NewEncoder(requests), answers: json.NewDecoder(answers)}
}

func (a *agent) call(asked request) (reply answer, err error) {
	asked.Durable = a.durable
	if err = a.requests.Encode(asked); err == nil {
		err = a.answers.Decode(&reply)
	}
	if reply.Error != "" {
		err = errors.New(reply.Error)
	}
	if err != nil {
		return reply, fmt.Errorf("%s: %w", a, err)
	}
	return reply, nil
}

func (a *agent) String() string { return podID(a.pod.Namespace, a.pod.Name) }

func podID(namespace, name string) string { return "Pod " + namespace + "/" + name }
