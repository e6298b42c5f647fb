// Package launcher is the client of the launcher's program ask. It runs that program in a
// server's pod, with the caller's own credentials.
package launcher

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
)

// Client takes one request at a time.
type Client struct {
	// Pod is the name of the pod that answers.
	Pod string

	requests *json.Encoder
	answers  *json.Decoder
}

// Start returns at once. A failure to start shows in the first request, and ctx ends the program.
func Start(ctx context.Context, config *rest.Config, pod *corev1.Pod) *Client {
	return start(pod.Name, func(stdin io.Reader, stdout io.Writer) error {
		return execAsk(ctx, config, pod, stdin, stdout)
	})
}

func start(pod string, run func(stdin io.Reader, stdout io.Writer) error) *Client {
	stdin, requests := io.Pipe()
	answers, stdout := io.Pipe()
	go func() {
		err := cmp.Or(run(stdin, stdout), io.ErrUnexpectedEOF)
		stdin.CloseWithError(err)
		stdout.CloseWithError(err)
	}()
	return &Client{Pod: pod, requests: json.NewEncoder(requests), answers: json.NewDecoder(answers)}
}

// Ask sends a request, and decodes its answer. docs/architecture.md lists the operations.
func (c *Client) Ask(request, answer any) error {
	if err := c.exchange(request, answer); err != nil {
		return fmt.Errorf("through the pod %s: %w", c.Pod, err)
	}
	return nil
}

func (c *Client) exchange(request, answer any) error {
	if err := c.requests.Encode(request); err != nil {
		return err
	}
	var line json.RawMessage
	if err := c.answers.Decode(&line); err != nil {
		return err
	}
	var failure struct{ Error string }
	if err := json.Unmarshal(line, &failure); err != nil {
		return err
	}
	if failure.Error != "" {
		return errors.New(failure.Error)
	}
	return json.Unmarshal(line, answer)
}
