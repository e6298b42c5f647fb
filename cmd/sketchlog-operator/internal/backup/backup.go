package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/render"
)

// Backup writes every stream of the cluster to a file, and returns how many there are.
func (c *Cluster) Backup(ctx context.Context, path string) (header Header, streams int, err error) {
	// Open the path first: a bad one then fails at once, and the reader of a pipe sees its end whatever happens.
	err = writeTo(path, func(to io.Writer) (err error) {
		header, streams, err = c.backupTo(ctx, to)
		return err
	})
	return header, streams, err
}

// backupTo goes by the running StatefulSet, since the spec may have a change that is being held back.
func (c *Cluster) backupTo(ctx context.Context, to io.Writer) (header Header, streams int, err error) {
	ctx, stopAgents := context.WithCancel(ctx)
	defer stopAgents()
	set, err := c.apps.StatefulSets(c.namespace).Get(ctx, c.workloadName(), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) || err == nil && len(set.Spec.VolumeClaimTemplates) == 0:
		return header, 0, c.whyNoVolume(ctx)
	case err != nil:
		return header, 0, err
	case *set.Spec.Replicas == 0:
		return header, 0, errors.New("has no pods through which to read its claims; scale it up first")
	}
	agents, err := c.statefulAgents(ctx, *set.Spec.Replicas)
	if err != nil {
		return header, 0, err
	}

	header = Header{Namespace: c.namespace, Cluster: c.name, Taken: time.Now().UTC().Truncate(time.Second)}
	for _, a := range agents {
		header.Pods = append(header.Pods, a.pod.Name)
	}
	if header.UnreadClaims, err = c.claimsWithoutPods(ctx, header.Pods); err != nil {
		return header, 0, err
	}
	if err := c.checkClaims(header); err != nil {
		return header, 0, err
	}
	const advice = "No file was written. --allow-incomplete writes one with the rest"
	if header.Unsaved, err = c.awaitSave(ctx, agents); err != nil {
		return header, 0, err
	} else if len(header.Unsaved) > 0 && !c.AllowIncomplete {
		return header, 0, fmt.Errorf("%s. %s", strings.Join(header.Unsaved, "; "), advice)
	}
	header.Durable = len(notDurable(agents)) == 0
	header.Complete = header.Durable || !c.NoWait && len(header.Unsaved) == 0

	shards := int32(1)
	if set.Annotations[render.ShardsKey] != "" {
		shards = *set.Spec.Replicas
	}
	err = encode(to, header, func(add func(stream) error) (omitted Names, err error) {
		err = eachStream(agents, shards, func(s stream) error {
			if err := s.check(); err != nil {
				omitted.add(fmt.Sprintf("%s (%v)", s, err))
				return nil
			}
			streams++
			c.progress("reading stream %d", streams)
			return add(s)
		})
		if header.Omitted = omitted; err == nil && omitted.Count > 0 && !c.AllowIncomplete {
			err = fmt.Errorf("these saved streams are damaged: %s. %s", omitted, advice)
		}
		return omitted, err
	})
	return header, streams, err
}

func (c *Cluster) whyNoVolume(ctx context.Context) error {
	cluster, err := c.get(ctx)
	switch {
	case err != nil:
		return err
	case cluster.Spec.Storage != nil && cluster.Spec.Storage.Database != nil:
		return errors.New("keeps its streams in a database; back that up with its own tool, such as pg_dump --table sketchlog_streams")
	case cluster.Spec.HasVolume():
		return errors.New("does not run on its volume yet; see its status")
	}
	return errors.New("has no spec.storage.volume, and the server has no way to list the streams that it holds in memory")
}

func (c *Cluster) claimsWithoutPods(ctx context.Context, pods []string) (names []string, err error) {
	claims, err := c.core.PersistentVolumeClaims(c.namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, claim := range claims.Items {
		cluster, ordinal, _ := render.ParseClaimName(claim.Name)
		if cluster == c.name && int(ordinal) >= len(pods) && claim.Labels[render.ShardsKey] != render.Retired {
			names = append(names, claim.Name)
		}
	}
	return names, nil
}

func compareStreams(a, b stream) int {
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.ID, b.ID))
}

// eachStream visits the saved streams in order, each with its parts from all servers. It holds one
// page of rows for each server.
func eachStream(agents []*agent, shards int32, visit func(stream) error) error {
	pages, finished := make([][]stream, len(agents)), make([]bool, len(agents))
	var last stream
	for {
		var heads []stream
		for i, a := range agents {
			if len(pages[i]) == 0 && !finished[i] {
				reply, err := a.call(request{Operation: "rows", Shards: shards, Streams: []stream{{Namespace: last.Namespace, ID: last.ID}}})
				if err != nil {
					return fmt.Errorf("cannot read the saved streams: %w", err)
				}
				pages[i], finished[i] = reply.Streams, len(reply.Streams) == 0
			}
			heads = append(heads, pages[i][:min(1, len(pages[i]))]...)
		}
		if len(heads) == 0 {
			return nil
		}
		last = slices.MinFunc(heads, compareStreams)
		last.Parts, last.Origins = nil, nil
		for i, page := range pages {
			if len(page) > 0 && compareStreams(page[0], last) == 0 {
				last.Parts, last.Origins, pages[i] = append(last.Parts, page[0].Parts...), append(last.Origins, page[0].Origins...), page[1:]
			}
		}
		if err := visit(last); err != nil {
			return err
		}
	}
}
