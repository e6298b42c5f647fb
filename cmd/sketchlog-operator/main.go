// Command sketchlog-operator runs the operator, and renders and diffs SketchLogClusters.
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"sketchlog.io/operator/cmd/sketchlog-operator/internal/status"
)

// errChanges is how diff asks for exit status 1, with no message.
var errChanges = errors.New("there are changes")

func main() {
	os.Exit(exitStatus(newRootCommand().ExecuteC()))
}

func exitStatus(command *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	if errors.Is(err, errChanges) {
		return 1
	}
	if !errors.Is(err, errLogged) {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			fmt.Fprintln(os.Stderr, "error:", status.Printable(line))
		}
	}
	if command.Name() == "diff" {
		return 2
	}
	return 1
}
