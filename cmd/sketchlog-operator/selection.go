package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sketchlog.io/operator/cmd/sketchlog-operator/internal/backup"
)

// selection is the values of --only. With none, it has every stream.
type selection []choice

type choice struct {
	text       string
	hasMatched bool
}

func (s *selection) Type() string   { return "NAMESPACE[/PREFIX]" }
func (s *selection) String() string { return "" }

func (s *selection) Set(text string) error {
	if text == "" || strings.HasPrefix(text, "/") {
		return errors.New("it must start with a namespace; that of /v1/streams is default")
	}
	*s = append(*s, choice{text: text})
	return nil
}

func (s *selection) has(stream backup.Stream) bool {
	found := len(*s) == 0
	for i, one := range *s {
		namespace, prefix, _ := strings.Cut(one.text, "/")
		if stream.Namespace == namespace && strings.HasPrefix(stream.ID, prefix) {
			(*s)[i].hasMatched = true
			found = true
		}
	}
	return found
}

// requests returns the fields by which the launcher is asked for each choice, leaving out any that another covers.
func (s *selection) requests() (requests []map[string]any) {
	if len(*s) == 0 {
		return []map[string]any{{}}
	}
	var starts []string
	for _, one := range *s {
		namespace, prefix, _ := strings.Cut(one.text, "/")
		starts = append(starts, namespace+"/"+prefix)
	}
	slices.Sort(starts)
	covering := "/" // which starts none
	for _, start := range starts {
		if !strings.HasPrefix(start, covering) {
			covering = start
			namespace, prefix, _ := strings.Cut(start, "/")
			requests = append(requests, map[string]any{"namespace": namespace, "prefix": prefix})
		}
	}
	return requests
}

// expectMatches is for when the whole file has been seen. A choice that matches nothing is probably misspelt.
func (s *selection) expectMatches(file string) error {
	for _, one := range *s {
		if !one.hasMatched {
			return fmt.Errorf("%s has no stream for --only %q, which takes NAMESPACE or NAMESPACE/PREFIX; nothing was written", file, one.text)
		}
	}
	return nil
}
