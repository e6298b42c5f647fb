package backup

import (
	"fmt"
	"strings"
)

// source is a backup that has been read through once, and is whole.
type source struct {
	file    *input
	header  Header
	sound   int
	damaged Names
	// skipped has the name of every damaged stream.
	skipped map[string]bool
}

// verify refuses a file that is damaged, or has gaps that the user has not allowed.
func (c *Cluster) verify(file *input) (*source, error) {
	from := &source{file: file, skipped: map[string]bool{}}
	header, err := file.read(func(s stream) error {
		if err := s.check(); err != nil {
			from.damaged.add(fmt.Sprintf("%s (%v)", s, err))
			from.skipped[s.String()] = true
			return nil
		}
		from.sound++
		return nil
	})
	from.header = header
	switch {
	case err != nil:
		return nil, err
	case from.damaged.Count > 0 && !c.AllowIncomplete:
		return nil, fmt.Errorf("%s has damaged streams: %s; nothing was written. --allow-incomplete restores the others", file.name, from.damaged)
	case len(header.UnreadClaims) > 0 && c.RequireAllClaims:
		return nil, fmt.Errorf("%s lacks the streams on %s, which no pod had mounted; nothing was written", file.name, strings.Join(header.UnreadClaims, ", "))
	}
	return from, nil
}

// eachBatch visits the sound streams, at most batchSize at a time.
func (from *source) eachBatch(visit func([]stream) error) error {
	var batch []stream
	_, err := from.file.read(func(s stream) error {
		if !from.skipped[s.String()] {
			batch = append(batch, s)
		}
		if len(batch) < batchSize {
			return nil
		}
		full := batch
		batch = nil
		return visit(full)
	})
	if err != nil || len(batch) == 0 {
		return err
	}
	return visit(batch)
}
