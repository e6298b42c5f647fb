package launcher

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

func TestEachRequestGetsItsAnswerOrItsError(t *testing.T) {
	client := start("p", func(stdin io.Reader, stdout io.Writer) error {
		requests := bufio.NewScanner(stdin)
		requests.Scan()
		fmt.Fprintln(stdout, `{"error": "the store does not answer"}`)
		requests.Scan()
		fmt.Fprintf(stdout, `{"echo": %s}`+"\n", requests.Text())
		requests.Scan()
		return errors.New("exit code 137")
	})
	var answer struct{ Echo int }
	if err := client.Ask(1, &answer); fmt.Sprint(err) != "through the pod p: the store does not answer" {
		t.Errorf("an error in the answer gives %v", err)
	}
	if err := client.Ask(2, &answer); err != nil || answer.Echo != 2 {
		t.Errorf("the next request gives %v, %v", answer, err)
	}
	for range 2 {
		if err := client.Ask(3, &answer); fmt.Sprint(err) != "through the pod p: exit code 137" {
			t.Errorf("a program that has ended gives %v", err)
		}
	}
}

func TestARefusedExecIsReported(t *testing.T) {
	apiServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		http.Error(w, fmt.Sprint("may not run ", query["command"], " in ", query.Get("container")), http.StatusForbidden)
	}))
	defer apiServer.Close()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "p"}}
	err := Start(t.Context(), &rest.Config{Host: apiServer.URL}, pod).Ask(1, nil)
	if !strings.Contains(fmt.Sprint(err), "may not run [python /scripts/launcher.pyz ask] in sketchlog") {
		t.Error(err)
	}
}
