// Package podexec runs Python in a server's container, with the caller's own credentials.
package podexec

import (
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
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/streaming/pkg/httpstream"

	"sketchlog.io/operator/render"
)

// The script comes as the first line of stdin. As an argument it would be part of the URL, and some proxies refuse long ones.
// A script that fails prints its error on one line, since a traceback would not help the user.
const bootstrap = `import json, sys
sys.excepthook = lambda kind, error, _: print(f"{kind.__name__}: {error}", file=sys.stderr)
exec(json.loads(sys.stdin.readline()))`

// Server returns the server's container, or the zero Container.
func Server(pod *corev1.Pod) corev1.Container {
	for _, container := range pod.Spec.Containers {
		if container.Name == render.ServerContainer {
			return container
		}
	}
	return corev1.Container{}
}

// Python runs a script until it ends, or ctx does. The script's one argument is the server's port.
func Python(ctx context.Context, config *rest.Config, pod *corev1.Pod, script string, stdin io.Reader, stdout io.Writer) error {
	ports := Server(pod).Ports
	port := slices.IndexFunc(ports, func(port corev1.ContainerPort) bool { return port.Name == "http" })
	if port < 0 {
		return fmt.Errorf("has no container %s with a port named http", render.ServerContainer)
	}
	core, err := coreclient.NewForConfig(config)
	if err != nil {
		return err
	}
	url := core.RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("exec").VersionedParams(&corev1.PodExecOptions{
		Container: render.ServerContainer, Command: []string{"python", "-c", bootstrap, fmt.Sprint(ports[port].ContainerPort)}, Stdin: true, Stdout: true, Stderr: true,
	}, scheme.ParameterCodec).URL()
	// As in kubectl: a WebSocket, or SPDY where the way to the API server has none.
	websocket, websocketErr := remotecommand.NewWebSocketExecutor(config, "GET", url.String())
	spdy, spdyErr := remotecommand.NewSPDYExecutor(config, "POST", url)
	if err := errors.Join(websocketErr, spdyErr); err != nil {
		return err
	}
	executor, err := remotecommand.NewFallbackExecutor(websocket, spdy, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
	if err != nil {
		return err
	}

	line, _ := json.Marshal(script) // cannot fail for a string
	var stderr strings.Builder
	// client-go logs an error for each pipe that closes under it, even after success. What matters is returned.
	ctx = logr.NewContext(ctx, logr.Discard())
	err = executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: io.MultiReader(strings.NewReader(string(line)+"\n"), stdin), Stdout: stdout, Stderr: &stderr})
	if err != nil && ctx.Err() == nil && stderr.Len() > 0 {
		err = fmt.Errorf("%w: %q", err, strings.TrimSpace(stderr.String()))
	}
	return err
}
