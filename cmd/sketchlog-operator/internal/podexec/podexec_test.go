package podexec

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

func TestTheURLIsShortWhateverTheScript(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(r.RequestURI) > 1024 {
			t.Errorf("the URL has %d bytes", len(r.RequestURI))
		}
		http.Error(w, "far enough", http.StatusForbidden)
	}))
	defer proxy.Close()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "p"}}
	pod.Spec.Containers = []corev1.Container{{Name: "sketchlog", Ports: []corev1.ContainerPort{{Name: "http"}}}}
	err := Python(t.Context(), &rest.Config{Host: proxy.URL}, pod, strings.Repeat("pass\n", 5000), strings.NewReader(""), io.Discard)
	if err == nil || !strings.Contains(err.Error(), "far enough") {
		t.Error(err)
	}
}
