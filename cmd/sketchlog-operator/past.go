package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/cmd/sketchlog-operator/internal/remote"
)

// moment is the value of --at. Its time is zero for latest.
type moment struct {
	isSet bool
	time  time.Time
}

func (m *moment) Type() string { return "TIME" }

// String is also the form that the launcher takes.
func (m *moment) String() string {
	if m.time.IsZero() {
		return ""
	}
	return m.time.UTC().Format(time.RFC3339Nano)
}

func (m *moment) Set(text string) error {
	*m = moment{isSet: true}
	if text == "latest" {
		return nil
	}
	given, err := time.Parse(time.RFC3339, strings.Replace(text, " ", "T", 1))
	switch {
	case err != nil || given.IsZero():
		return errors.New("give latest, or a time with its zone, such as 2026-01-31T12:00:00Z")
	case given.After(time.Now()):
		return fmt.Errorf("that has not come yet; it is %s", time.Now().UTC().Format(time.RFC3339))
	}
	m.time = given
	return nil
}

// openPast has the store's sidecar fetch the copy. It returns the time of the last write in that.
func (t *transfer) openPast(ctx context.Context) (*remote.Store, time.Time, error) {
	pods, err := t.pods(ctx, "app.kubernetes.io/component=store,app.kubernetes.io/instance="+t.cluster)
	if err != nil {
		return nil, time.Time{}, err
	}
	past := t.client.OpenCopy(ctx, pods)
	if past == nil {
		return nil, time.Time{}, t.whyNoSidecar(ctx)
	}
	t.progress("fetching the copy from the bucket")
	var answer struct{ LastWrite int64 }
	err = past.Ask(map[string]any{"operation": "fetch", "at": t.at.String()}, &answer)
	lastWrite := time.Unix(answer.LastWrite, 0)
	if err == nil && t.at.time.Sub(lastWrite) > 2*time.Minute {
		warnf("the last write that the copy has from before that time is at %s. The cluster was quiet after it, or the copy lacks that stretch; "+
			"beyond a day it keeps only one state for each 12 hours", lastWrite.UTC().Format(time.RFC3339))
	}
	return past, lastWrite, err
}

func (t *transfer) whyNoSidecar(ctx context.Context) error {
	cluster, err := t.client.Cluster(ctx, t.cluster)
	if err != nil {
		return err
	}
	_, hasBackup, _ := unstructured.NestedMap(cluster.Object, "spec", "backup")
	if !hasBackup {
		return errors.New("has no spec.backup, so there is no copy for --at to read")
	}
	return fmt.Errorf("has no running store through which to reach its bucket; %s", seeStatus(cluster))
}
