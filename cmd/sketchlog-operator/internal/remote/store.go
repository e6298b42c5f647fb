package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/streaming/pkg/httpstream"

	"sketchlog.io/operator/render"
)

// Store talks to the launcher's program ask, one request at a time.
type Store struct {
	// Pod is the name of the pod in which the program runs.
	Pod string

	requests *json.Encoder
	answers  *json.Decoder
}

// OpenStore returns nil if none of the pods is a running server of this release. A failure to
// start shows in the first request, and ctx ends the program.
func (c *Client) OpenStore(ctx context.Context, pods []corev1.Pod) *Store {
	pod := fittestServer(pods)
	if pod == nil {
		return nil
	}
	return newStore(pod.Name, func(stdin io.Reader, stdout io.Writer) error {
		return c.execAsk(ctx, pod, render.ServerContainer, stdin, stdout)
	})
}

// OpenCopy is the same for the copy in the bucket. It returns nil unless one of the pods runs the store's sidecar, which has the credentials.
func (c *Client) OpenCopy(ctx context.Context, pods []corev1.Pod) *Store {
	for _, pod := range pods {
		if runs(pod.Status.InitContainerStatuses, render.BackupContainer) && pod.DeletionTimestamp == nil {
			return newStore(pod.Name, func(stdin io.Reader, stdout io.Writer) error {
				return c.execAsk(ctx, &pod, render.BackupContainer, stdin, stdout)
			})
		}
	}
	return nil
}

func newStore(pod string, run func(stdin io.Reader, stdout io.Writer) error) *Store {
	stdin, requests := io.Pipe()
	answers, stdout := io.Pipe()
	go func() {
		err := cmp.Or(run(stdin, stdout), io.ErrUnexpectedEOF)
		stdin.CloseWithError(err)
		stdout.CloseWithError(err)
	}()
	return &Store{Pod: pod, requests: json.NewEncoder(requests), answers: json.NewDecoder(answers)}
}

// Ask sends a request, and decodes its answer. The launcher's ask/operations.py lists the operations.
func (s *Store) Ask(request map[string]any, answer any) error {
	if err := s.exchange(request, answer); err != nil {
		return fmt.Errorf("through the pod %s: %w", s.Pod, err)
	}
	return nil
}

func (s *Store) exchange(request, answer any) error {
	if err := s.requests.Encode(request); err != nil {
		return err
	}
	var line json.RawMessage
	if err := s.answers.Decode(&line); err != nil {
		return err
	}
	var failure struct{ Error string }
	if json.Unmarshal(line, &failure) == nil && failure.Error != "" {
		return errors.New(failure.Error)
	}
	return json.Unmarshal(line, answer)
}

// execAsk does as kubectl exec does: a WebSocket, or SPDY where the way to the API server has none.
func (c *Client) execAsk(ctx context.Context, pod *corev1.Pod, container string, stdin io.Reader, stdout io.Writer) error {
	core, err := coreclient.NewForConfig(c.config)
	if err != nil {
		return err
	}
	options := &corev1.PodExecOptions{
		Container: container,
		Command:   render.LauncherCommand("ask"),
		Stdin:     true,
		Stdout:    true,
		Stderr:    true,
	}
	request := core.RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("exec")
	url := request.VersionedParams(options, scheme.ParameterCodec).URL()

	websocket, websocketErr := remotecommand.NewWebSocketExecutor(c.config, "GET", url.String())
	spdy, spdyErr := remotecommand.NewSPDYExecutor(c.config, "POST", url)
	executor, err := remotecommand.NewFallbackExecutor(websocket, spdy, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
	if err := errors.Join(websocketErr, spdyErr, err); err != nil {
		return err
	}

	// client-go logs an error for each pipe that closes under it, even after success. What matters is returned.
	ctx = logr.NewContext(ctx, logr.Discard())
	var stderr strings.Builder
	err = executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: stdin, Stdout: stdout, Stderr: &stderr})
	if err != nil && ctx.Err() == nil && stderr.Len() > 0 {
		return fmt.Errorf("%w: %q", err, strings.TrimSpace(stderr.String()))
	}
	return err
}

// fittestServer makes do with an unready or stopping pod, since the data matters most when something is wrong.
func fittestServer(pods []corev1.Pod) *corev1.Pod {
	var fittest *corev1.Pod
	for _, pod := range pods {
		if !runs(pod.Status.ContainerStatuses, render.ServerContainer) || !render.RunsLauncher(pod.Spec) {
			continue
		}
		if IsReady(pod) && pod.DeletionTimestamp == nil {
			return &pod
		}
		if fittest == nil || fittest.DeletionTimestamp != nil {
			fittest = &pod
		}
	}
	return fittest
}

func runs(containers []corev1.ContainerStatus, name string) bool {
	return slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool { return c.Name == name && c.State.Running != nil })
}

// IsReady reports the pod's condition Ready.
func IsReady(pod corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
