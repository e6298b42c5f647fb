// Command sketchlog-operator runs the operator, and previews, inspects and backs up SketchLogClusters.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"sketchlog.io/operator/cmd/sketchlog-operator/internal/status"
)

// release is set by `make build` and `make image`.
var release string

// errTold asks for exit status 1 with no message, because the output or the log has said it all.
var errTold = errors.New("see the output")

func main() {
	command, err := newRootCommand().ExecuteC()
	if err == nil {
		return
	}
	if errors.Is(err, errTold) {
		os.Exit(1)
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		fmt.Fprintln(os.Stderr, "error:", status.Printable(line))
	}
	if command.Name() == "diff" { // its 1 means that there are changes
		os.Exit(2)
	}
	os.Exit(1)
}

func newRootCommand() *cobra.Command {
	var root *cobra.Command
	commands := []*cobra.Command{
		newRenderCommand(), newDiffCommand(), newStatusCommand(), newStreamsCommand(), newBackupCommand(), newRestoreCommand(), newVersionCommand(),
	}
	switch strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") {
	case "kubectl-sketchlog":
		root = newPluginCommand(commands)
	case "kubectl_complete-sketchlog": // kubectl runs this to complete the plugin's arguments
		root = newPluginCommand(commands)
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, os.Args[1:]...))
	default:
		root = newOperatorCommand()
	}
	root.AddCommand(commands...)
	root.Args = cobra.NoArgs
	root.SilenceErrors = true
	root.SilenceUsage = true
	root.Version = version()
	root.SetVersionTemplate("sketchlog-operator {{.Version}}\n")
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, command.CommandPath())
	})
	return root
}

// newPluginCommand only shows help, since nobody who types it means to start an operator on their current cluster.
func newPluginCommand(commands []*cobra.Command) *cobra.Command {
	for _, command := range commands {
		command.Example = strings.ReplaceAll(command.Example, "sketchlog-operator ", "kubectl sketchlog ")
	}
	return &cobra.Command{
		Use:         "kubectl-sketchlog",
		Short:       "Look after SketchLogClusters",
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl sketchlog"},
		RunE:        func(command *cobra.Command, _ []string) error { return command.Help() },
	}
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Println("sketchlog-operator", version())
			return err
		},
	}
}

func version() string {
	info, found := debug.ReadBuildInfo()
	if found && release == "" {
		return info.Main.Version
	}
	return release
}

// setGCPercent sets Go's GOGC, unless the user has.
func setGCPercent(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

func warnf(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "warning:", status.Printable(fmt.Sprintf(format, args...)))
}

func printJSON(value any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
