package launcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/streaming/pkg/httpstream"

	"sketchlog.io/operator/render"
)

// execAsk runs the program until it ends, or ctx does.
func execAsk(ctx context.Context, config *rest.Config, pod *corev1.Pod, stdin io.Reader, stdout io.Writer) error {
	executor, err := newExecutor(config, pod)
	if err != nil {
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

// newExecutor does as kubectl does: a WebSocket, or SPDY where the way to the API server has none.
func newExecutor(config *rest.Config, pod *corev1.Pod) (remotecommand.Executor, error) {
	core, err := coreclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	options := &corev1.PodExecOptions{
		Container: render.ServerContainer,
		Command:   render.LauncherCommand("ask"),
		Stdin:     true,
		Stdout:    true,
		Stderr:    true,
	}
	request := core.RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("exec")
	url := request.VersionedParams(options, scheme.ParameterCodec).URL()

	websocket, websocketErr := remotecommand.NewWebSocketExecutor(config, "GET", url.String())
	spdy, spdyErr := remotecommand.NewSPDYExecutor(config, "POST", url)
	if err := errors.Join(websocketErr, spdyErr); err != nil {
		return nil, err
	}
	return remotecommand.NewFallbackExecutor(websocket, spdy, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
}
