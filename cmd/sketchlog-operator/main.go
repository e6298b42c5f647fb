// Command sketchlog-operator runs the operator, and renders and diffs SketchLogClusters.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

// errChanges is how diff asks for exit status 1, with no message.
var errChanges = errors.New("there are changes")

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	command, err := newRootCommand().ExecuteContextC(ctx)
	os.Exit(exitStatus(command, err))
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
			fmt.Fprintln(os.Stderr, "error:", line)
		}
	}
	if command.Name() == "diff" {
		return 2
	}
	return 1
}
