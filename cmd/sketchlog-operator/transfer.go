package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"sketchlog.io/operator/cmd/sketchlog-operator/internal/backup"
)

// transfer moves streams between one cluster and a file, for backup or for restore.
type transfer struct {
	visit
	path                              string
	allowIncomplete, requireAllClaims bool
	// The first is backup's flag, and the rest are restore's.
	at            moment
	only          selection
	merge, dryRun bool
}

func (t *transfer) bind(command *cobra.Command, work func(context.Context) error) {
	t.visit.bind(command, work)
	flags := command.Flags()
	flags.BoolVar(&t.allowIncomplete, "allow-incomplete", false, "go on without damaged streams, and name them")
	flags.BoolVar(&t.requireAllClaims, "require-all-claims", false, "refuse a file of an earlier release that lacks the streams of a claim")
	flags.Bool("no-wait", false, "has no effect; users' scripts pass it")
	cobra.CheckErr(flags.MarkHidden("no-wait"))
}

func warnOfGaps(file backup.Summary) {
	if len(file.UnreadClaims) > 0 {
		warnf("the backup lacks the streams on %s, which no pod had mounted", strings.Join(file.UnreadClaims, ", "))
	}
	for _, unsaved := range file.Unsaved {
		warnf("the backup lacks events: %s", unsaved)
	}
	if file.Omitted.Count > 0 {
		warnf("the backup lacks these damaged streams: %s", file.Omitted)
	}
}
