package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"

	"sketchlog.io/operator/cmd/internal/loopback"
	"sketchlog.io/operator/cmd/internal/testbed"
	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render"
)

// realServers runs the example's rendered containers as processes of this machine.
func (s *show) realServers(python string) {
	s.say("6. Run the example's store and two of its servers for real, and kill them")
	if s.err != nil {
		return
	}
	shared, err := examplePod(python, s.plane.Dir)
	s.err = err
	store := s.start(shared, "production-store")
	first := s.start(shared, "production-sketchlog")
	second := s.start(shared, "production-sketchlog")
	s.request(first, "/v1/streams/checkout/events", `{"latencies": [12, 15, 14, 250]}`)
	before := s.request(second, "/v1/streams/checkout/metrics", "")
	kill(store, first, second)
	if s.err != nil {
		return
	}

	fmt.Println("\nKilled the store and both servers with SIGKILL. Starting a new store and a new server.")
	store = s.start(shared, "production-store")
	third := s.start(shared, "production-sketchlog")
	after := s.request(third, "/v1/streams/checkout/metrics", "")
	kill(store, third)
	if s.err == nil && (after != before || !strings.Contains(after, `"total_events":4,`)) {
		s.err = errors.New("the stream is not what it was")
	}
}

// examplePod returns what all pods of the example have in common.
func examplePod(python, folder string) (loopback.Pod, error) {
	pod := loopback.Pod{Python: []string{python}}
	documents, err := crds.Read([]string{example}, crds.ReadOptions{})
	if err != nil {
		return pod, err
	}
	result, err := render.Render(documents[0].Cluster)
	if err != nil {
		return pod, err
	}
	pod.Objects = result.Objects
	pod.StorePort, err = freePort()
	if err != nil {
		return pod, err
	}
	pod.Claim, err = os.MkdirTemp(folder, "claim")
	return pod, err
}

func freePort() (string, error) {
	addresses, err := testbed.FreeAddresses(1)
	if err != nil {
		return "", err
	}
	_, port, _ := strings.Cut(addresses[0], ":")
	return port, nil
}

// container is the running main container of a pod.
type container struct {
	*testbed.Process
	origin string
}

// start returns once the pod is ready.
func (s *show) start(pod loopback.Pod, deployment string) (started container) {
	if s.err != nil {
		return started
	}
	var errs [3]error
	pod.Spec, errs[0] = loopback.SpecOf(pod.Objects, deployment)
	pod.Folder, errs[1] = os.MkdirTemp(s.plane.Dir, "pod")
	pod.Port, errs[2] = freePort()
	s.err = errors.Join(errs[:]...)
	if s.err != nil {
		return started
	}

	main := pod.Spec.Containers[0]
	var log strings.Builder
	command := pod.Command(main, main.Command)
	command.Stderr = &log
	started.origin = "http://127.0.0.1:" + pod.Port
	s.err = pod.FillVolumes()
	if s.err == nil {
		started.Process, s.err = testbed.Spawn(command)
	}
	if s.err != nil {
		return started
	}
	err := testbed.Await(s.ctx, 2*time.Minute, func() error {
		_, err := send(started.origin+"/ready", "")
		return err
	})
	if err != nil {
		kill(started)
		s.err = fmt.Errorf("%s: %w\n%s", deployment, err, &log)
	}
	return started
}

func kill(containers ...container) {
	for _, container := range containers {
		if container.Process != nil {
			container.Stop(syscall.SIGKILL)
		}
	}
}

// request shows a request as curl would make it, and returns the answer.
func (s *show) request(server container, path, body string) (answer string) {
	if s.err != nil {
		return ""
	}
	line := "curl " + server.origin + path
	if body != "" {
		line += " --json '" + body + "'"
	}
	answer, s.err = send(server.origin+path, body)
	fmt.Printf("\n$ %s\n%s\n", line, answer)
	return answer
}

// send posts a body, or gets the address if there is none.
func send(url, body string) (string, error) {
	var reply *http.Response
	var err error
	if body == "" {
		reply, err = http.Get(url)
	} else {
		reply, err = http.Post(url, "application/json", strings.NewReader(body))
	}
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	answer, err := io.ReadAll(reply.Body)
	if reply.StatusCode >= 300 {
		err = fmt.Errorf("%s: %s", url, reply.Status)
	}
	return string(answer), err
}
