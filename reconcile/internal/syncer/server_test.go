package syncer

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/apply"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/metrics"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/read"
)

// server stands in for the API server of one namespace. It records each write, and keeps none.
type server struct {
	// objects are YAML, by "resource/name".
	objects map[string]string
	// refused is a "resource/name" whose writes fail.
	refused string

	mutex  sync.Mutex
	writes []write
}

type write struct {
	*http.Request
	object string // "resource/name"
	body   []byte
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, object, namespaced := strings.Cut(r.URL.Path, "/namespaces/ns/")
	if !namespaced {
		object = path.Base(r.URL.Path)
	}
	w.Header().Set("Content-Type", "application/json")
	if r.Method == http.MethodGet {
		s.read(w, r, object)
		return
	}
	body, _ := io.ReadAll(r.Body)
	s.mutex.Lock()
	s.writes = append(s.writes, write{r, object, body})
	s.mutex.Unlock()
	switch {
	case object == s.refused && !r.URL.Query().Has("dryRun"):
		http.Error(w, "over quota", http.StatusForbidden)
	case path.Base(object) == "status":
		s.read(w, r, path.Dir(object))
	default:
		_, _ = w.Write(body)
	}
}

func (s *server) read(w http.ResponseWriter, r *http.Request, object string) {
	kinds := map[string]string{"pods": "PodList", "persistentvolumeclaims": "PersistentVolumeClaimList", "ingresses": "IngressList", "httproutes": "HTTPRouteList"}
	text, found := s.objects[object]
	if kinds[object] != "" {
		var items []string
		for name, item := range s.objects {
			wanted := r.URL.Query().Get("fieldSelector")
			if path.Dir(name) == object && (wanted == "" || wanted == "metadata.name="+path.Base(name)) {
				items = append(items, item)
			}
		}
		text = "{apiVersion: v1, kind: " + kinds[object] + ", items: [" + strings.Join(items, ", ") + "]}"
	} else if !found {
		w.WriteHeader(http.StatusNotFound)
		text = "{apiVersion: v1, kind: Status, status: Failure, code: 404, reason: NotFound, details: {name: " + path.Base(object) + "}}"
	}
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		panic(err)
	}
	_, _ = w.Write(data)
}

type result struct {
	health.State
	Err error
}

// sync reconciles the cluster c once.
func (s *server) sync(t *testing.T, spec, status string) result {
	t.Helper()
	stored := "{apiVersion: " + crds.APIVersion + ", kind: " + crds.Kind + ", metadata: {namespace: ns, name: c, uid: u}, spec: " + spec + ", status: " + status + "}"
	if s.objects == nil {
		s.objects = map[string]string{}
	}
	s.objects[crds.Resource+"/c"] = stored
	cluster := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(stored), cluster); err != nil {
		t.Fatal(err)
	}

	listener := httptest.NewServer(s)
	defer listener.Close()
	client, err := kube.Access{APIServer: listener.URL, Token: "t"}.Connect(time.Minute, time.Minute, nil)
	if err != nil {
		t.Fatal(err)
	}
	syncer := &Syncer{
		Reader:   read.Reader{Client: client},
		Applier:  apply.Applier{Client: client},
		Log:      slog.New(slog.DiscardHandler),
		Metrics:  metrics.New(func(crds.Phase) int { return 0 }),
		Selector: labels.Everything(),
	}
	state, err := syncer.Sync(t.Context(), observe.NewCluster(cluster), &History{})
	return result{state, err}
}

// childWrites leaves out Events and the status.
func (s *server) childWrites() (writes []write) {
	for _, w := range s.writes {
		if w.object != "events" && path.Base(w.object) != "status" {
			writes = append(writes, w)
		}
	}
	return writes
}

// statusPatch returns the last one that was sent.
func (s *server) statusPatch(t *testing.T) map[string]any {
	t.Helper()
	var patch struct{ Status map[string]any }
	for _, w := range s.writes {
		if path.Base(w.object) != "status" {
			continue
		}
		patch.Status = nil
		if err := json.Unmarshal(w.body, &patch); err != nil {
			t.Fatal(err)
		}
	}
	if patch.Status == nil {
		t.Fatal("no status was written")
	}
	return patch.Status
}
