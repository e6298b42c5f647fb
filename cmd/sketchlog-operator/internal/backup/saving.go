package backup

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"sketchlog.io/operator/render"
)

// A durable server has every accepted event on its volume. This file is about the others, which
// save once a minute, and go on accepting events if that fails.

func notDurable(agents []*agent) []*agent {
	return slices.DeleteFunc(slices.Clone(agents), func(a *agent) bool { return a.durable })
}

// awaitSave returns once each server has tried to save all that it holds now. It says which could not, and why.
func (c *Cluster) awaitSave(ctx context.Context, agents []*agent) (unsaved []string, err error) {
	agents, operation := notDurable(agents), "check_volume"
	if !c.NoWait && len(agents) > 0 {
		operation = "await_save"
		fmt.Fprintln(c.Progress, "waiting for the servers' next save, which comes once a minute")
	}
	unsaved = make([]string, len(agents))
	var all errgroup.Group
	for i, a := range agents {
		all.Go(func() error {
			started := time.Now()
			reply, err := a.call(request{Operation: operation})
			if failed := c.failedSaves(ctx, a.pod, time.Since(started)); failed.Count > 0 {
				unsaved[i] = fmt.Sprintf("%s has failed to save %s", a, failed)
			}
			if reply.Unsaved != "" {
				unsaved[i] = fmt.Sprintf("%s cannot save all of its events: %s", a, reply.Unsaved)
			}
			return err
		})
	}
	err = all.Wait()
	return slices.DeleteFunc(unsaved, func(text string) bool { return text == "" }), err
}

// failedSaves reads a server's log, the only place where it names them.
func (c *Cluster) failedSaves(ctx context.Context, pod *corev1.Pod, within time.Duration) (failed Names) {
	options := &corev1.PodLogOptions{Container: render.ServerContainer, SinceSeconds: new(int64(within.Seconds()) + 1)}
	log, err := c.core.Pods(pod.Namespace).GetLogs(pod.Name, options).Stream(ctx)
	if err != nil {
		fmt.Fprintf(c.Progress, "warning: cannot read the log of %s, so a stream that it failed to save may go unnoticed: %v\n", podID(pod.Namespace, pod.Name), err)
		return failed
	}
	defer log.Close()
	lines := bufio.NewScanner(log)
	for lines.Buffer(nil, maxLine); lines.Scan(); {
		var line struct {
			Event, Namespace string
			ID               string `json:"stream_id"`
		}
		if json.Unmarshal(lines.Bytes(), &line) == nil && line.Event == "flush_db_stream_error" {
			failed.add(stream{Namespace: line.Namespace, ID: line.ID}.String())
		}
	}
	return failed
}
