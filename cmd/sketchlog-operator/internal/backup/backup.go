package backup

import (
	"context"
	"fmt"
	"io"
	"time"
)

// Backup writes every stream of the cluster to a file, and returns how many there are.
func (c *Cluster) Backup(ctx context.Context, path string) (header Header, streams int, err error) {
	ctx, closeStore := context.WithCancel(ctx)
	defer closeStore()
	// Open the path first: a bad one then fails at once, and the reader of a pipe sees its end whatever happens.
	err = writeTo(path, func(to io.Writer) error {
		client, err := c.openStore(ctx)
		if err != nil {
			return err
		}
		header = Header{
			Namespace: c.namespace,
			Cluster:   c.name,
			Taken:     time.Now().UTC().Truncate(time.Second),
			Complete:  true,
			Pods:      []string{client.Pod},
			Durable:   true,
		}
		return encode(to, header, func(add func(stream) error) (Names, error) {
			streams, header.Omitted, err = c.copyStreams(client, add)
			return header.Omitted, err
		})
	})
	return header, streams, err
}

// copyStreams calls add with each sound stream, and names the others. It holds one page at a time.
func (c *Cluster) copyStreams(from store, add func(stream) error) (copied int, damaged Names, err error) {
	for after := ""; ; {
		page, err := export(from, after)
		if err != nil {
			return copied, damaged, fmt.Errorf("cannot read the streams: %w", err)
		}
		for _, s := range page.Damaged {
			damaged.add(fmt.Sprintf("%s (%s)", s.stream, s.Cause))
		}
		for _, s := range page.Streams {
			if err := s.check(); err != nil {
				damaged.add(fmt.Sprintf("%s (%v)", s, err))
				continue
			}
			if err := add(s); err != nil {
				return copied, damaged, err
			}
			copied++
			c.progress("reading stream %d", copied)
		}
		if page.Next == "" {
			break
		}
		after = page.Next
	}
	if damaged.Count > 0 && !c.AllowIncomplete {
		err = fmt.Errorf("these saved streams are damaged: %s. No file was written. --allow-incomplete writes one with the rest", damaged)
	}
	return copied, damaged, err
}
