package remote

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"sketchlog.io/operator/render"
)

func TestEachRequestGetsItsAnswerOrItsError(t *testing.T) {
	store := newStore("p", func(stdin io.Reader, stdout io.Writer) error {
		requests := bufio.NewScanner(stdin)
		requests.Scan()
		fmt.Fprintln(stdout, `{"error": "the store does not answer"}`)
		requests.Scan()
		fmt.Fprintf(stdout, `{"echo": %s}`+"\n", requests.Text())
		requests.Scan()
		return errors.New("exit code 137")
	})
	var answer struct{ Echo struct{ N int } }
	if err := store.Ask(map[string]any{"n": 1}, &answer); fmt.Sprint(err) != "through the pod p: the store does not answer" {
		t.Errorf("an error in the answer gives %v", err)
	}
	if err := store.Ask(map[string]any{"n": 2}, &answer); err != nil || answer.Echo.N != 2 {
		t.Errorf("the next request gives %v, %v", answer, err)
	}
	for range 2 {
		if err := store.Ask(map[string]any{"n": 3}, &answer); fmt.Sprint(err) != "through the pod p: exit code 137" {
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
	client, err := NewClient(&rest.Config{Host: apiServer.URL}, "ns")
	if err != nil {
		t.Fatal(err)
	}
	pod := readyPod("p", render.ServerContainer, render.LauncherCommand("server"))
	pod.Namespace = "ns"
	err = client.OpenStore(t.Context(), []corev1.Pod{pod}).Ask(nil, nil)
	if !strings.Contains(fmt.Sprint(err), "may not run [python /scripts/launcher.pyz ask] in sketchlog") {
		t.Error(err)
	}
}

func readyPod(name, container string, command []string) corev1.Pod {
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: container, Command: command}}},
		Status: corev1.PodStatus{
			Conditions:        []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
			ContainerStatuses: []corev1.ContainerStatus{{Name: container, State: running}},
		},
	}
}

func TestTheFittestRunningServerIsChosen(t *testing.T) {
	server := func(name string) corev1.Pod {
		return readyPod(name, render.ServerContainer, render.LauncherCommand("server"))
	}
	crashed, stopping, unready := server("crashed"), server("stopping"), server("unready")
	crashed.Status.ContainerStatuses[0].State.Running = nil
	stopping.DeletionTimestamp = new(metav1.Now())
	unready.Status.Conditions = nil

	pods := []corev1.Pod{
		crashed,
		readyPod("store", render.StoreContainer, render.LauncherCommand("store")),
		readyPod("earlier", render.ServerContainer, []string{"python", "/scripts/launch.py"}),
	}
	if pod := fittestServer(pods); pod != nil {
		t.Errorf("chose %s", pod.Name)
	}
	for _, better := range []corev1.Pod{stopping, unready, server("ready")} {
		pods = append(pods, better)
		for range 2 {
			slices.Reverse(pods)
			if pod := fittestServer(pods); pod == nil || pod.Name != better.Name {
				t.Fatalf("chose %v, want %s", pod, better.Name)
			}
		}
	}
}
