//go:build e2e

package e2e

import (
	"os"
	"regexp"
	"strings"

	"sketchlog.io/operator/cmd/internal/testbed"
)

// reader runs the sh blocks of a page of the docs, as they are written.
type reader struct {
	*shell
	blocks map[string][]string // by heading
	unread map[block]bool
}

type block struct {
	heading string
	number  int // from 1
}

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

func (w *world) newReader(page string, variables ...string) *reader {
	text, err := os.ReadFile(testbed.Path(page))
	w.Must(err)
	r := &reader{shell: w.newShell(variables...), blocks: map[string][]string{}, unread: map[block]bool{}}
	for section := range strings.SplitSeq(string(text), "\n## ") {
		heading, _, _ := strings.Cut(section, "\n")
		for i, match := range shellBlock.FindAllStringSubmatch(section, -1) {
			r.blocks[heading] = append(r.blocks[heading], match[1])
			r.unread[block{heading, i + 1}] = true
		}
	}
	r.run(0, "kubectl config set-context --current --namespace "+w.Namespace)
	return r
}

// read runs one block under a heading. Its output must have the texts.
func (r *reader) read(heading string, number, wantStatus int, texts ...string) {
	r.Helper()
	if number > len(r.blocks[heading]) {
		r.Fatalf("%q has no block %d", heading, number)
	}
	delete(r.unread, block{heading, number})
	r.expectText(r.run(wantStatus, r.blocks[heading][number-1]), texts...)
}

func (r *reader) expectAllRead() {
	for block := range r.unread {
		r.Errorf("no test runs block %d of %q", block.number, block.heading)
	}
}
