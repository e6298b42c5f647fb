package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/gorilla/websocket"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/cmd/sketchlog-operator/internal/backup"
	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render"
)

// fakeCluster is an API server with the cluster ns/c, and the program ask in its pod. It serves
// only what a backup job's Role allows.
type fakeCluster struct {
	crds.SketchLogCluster
	pods []corev1.Pod
	// pages are the answers to export, by their cursor, and to streams, by NAMESPACE/PREFIX@CURSOR.
	pages map[string]string
	// holds are the answers to compare, by the streams' ids. changed replaces them for restore.
	holds, changed map[string]holding

	mutex    sync.Mutex
	restored []backup.Stream
	last     request
	// fetched has the container and the time of each fetch.
	container string
	fetched   []string
}

type request struct {
	Operation, After, Backup, At string
	Namespace, Prefix            string
	OwnUntil                     int64
	Streams                      []backup.Stream
}

func readyCluster() *fakeCluster {
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	f := &fakeCluster{pods: []corev1.Pod{{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "p"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: render.ServerContainer, Command: render.LauncherCommand("server")}}},
		Status:     corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: render.ServerContainer, State: running}}},
	}}}
	f.APIVersion = crds.Group + "/" + crds.Version
	f.Kind = crds.Kind
	f.Namespace = "ns"
	f.Name = "c"
	f.Status.Phase = crds.PhaseReady
	return f
}

// run types a command line for the cluster, and returns both its streams.
func (f *fakeCluster) run(t *testing.T, wantStatus int, verb string, args ...string) string {
	t.Helper()
	routes := http.NewServeMux()
	serve := func(path string, object any) {
		routes.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, toJSON(object))
		})
	}
	serve("/apis/"+f.APIVersion+"/namespaces/ns/sketchlogclusters/c", f.SketchLogCluster)
	serve("/api/v1/namespaces/ns/pods", corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, Items: f.pods})
	routes.HandleFunc("GET /api/v1/namespaces/ns/pods/p/exec", f.exec)
	server := httptest.NewServer(routes)
	defer server.Close()

	command := exec.Command("sketchlog-operator", append([]string{verb, "c", "-n", "ns", "--api-server", server.URL}, args...)...)
	command.Env = []string{"KUBE_TOKEN=fake", "GORACE=atexit_sleep_ms=0"}
	output, err := command.CombinedOutput()
	if command.ProcessState.ExitCode() != wantStatus {
		t.Fatalf("%s %s: %v, want exit status %d\n%s", verb, args, err, wantStatus, output)
	}
	f.mutex.Lock() // orders the handler's writes before the test's reads
	defer f.mutex.Unlock()
	return string(output)
}

// exec speaks Kubernetes' protocol, in which each message starts with its channel: 0 for stdin, 1 for stdout.
func (f *fakeCluster) exec(w http.ResponseWriter, r *http.Request) {
	upgrader := websocket.Upgrader{Subprotocols: []string{"v5.channel.k8s.io"}}
	socket, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer socket.Close()
	f.mutex.Lock()
	f.container = r.URL.Query().Get("container")
	f.mutex.Unlock()
	var stdin bytes.Buffer
	for {
		_, message, err := socket.ReadMessage()
		if err != nil {
			return
		}
		stdin.Write(message[1:])
		if bytes.HasSuffix(message, []byte("\n")) {
			_ = socket.WriteMessage(websocket.BinaryMessage, []byte("\x01"+f.answer(stdin.Bytes())+"\n"))
			stdin.Reset()
		}
	}
}

func (f *fakeCluster) answer(line []byte) string {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.last = request{}
	if err := json.Unmarshal(line, &f.last); err != nil {
		return `{"error": "not JSON"}`
	}
	if f.last.Operation == "fetch" {
		f.fetched = append(f.fetched, f.container+" "+f.last.At)
		return `{"lastWrite": 1767225600}`
	}
	if f.last.Operation == "streams" {
		return f.pages[f.last.Namespace+"/"+f.last.Prefix+"@"+f.last.After]
	}
	if f.last.Operation == "export" {
		return f.pages[f.last.After]
	}
	if len(f.last.Streams) == 0 || len(f.last.Streams) > 100 {
		return fmt.Sprintf(`{"error": "an offer of %d streams"}`, len(f.last.Streams))
	}
	var changed map[string]holding
	if f.last.Operation == "restore" {
		f.restored = append(f.restored, f.last.Streams...)
		changed = f.changed
	}
	var holds []holding
	for _, stream := range f.last.Streams {
		holds = append(holds, cmp.Or(changed[stream.ID], f.holds[stream.ID], holdsNothing))
	}
	return `{"holds": ` + toJSON(holds) + `}`
}

func toJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func expectText(t *testing.T, output string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(output, text) {
			t.Errorf("want %q in:\n%s", text, output)
		}
	}
}
