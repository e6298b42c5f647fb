package status

import (
	"strings"
	"testing"
)

func TestTheStoresUsageIsShownLast(t *testing.T) {
	const size, free = 1024 << 20, 1000 << 20
	for want, cluster := range map[string]Cluster{
		"STREAMS DISK 7 24 of 1024 MiB used": {
			Usage: &usage{Streams: 7, SizeBytes: size, FreeBytes: free},
		},
		"STREAMS DISK COPY IN THE BUCKET PROVEN TO RESTORE 0 24 of 1024 MiB used none yet not yet": {
			Usage: &usage{SizeBytes: size, FreeBytes: free, CopyAgeSeconds: new(int64(90))},
		},
		"STREAMS DISK COPY IN THE BUCKET PROVEN TO RESTORE 0 24 of 1024 MiB used 0 s old 1970-01-01T00:01:00Z": {
			Usage: &usage{SizeBytes: size, FreeBytes: free, CopyAgeSeconds: new(int64(0)), CopyThrough: 1, CopyProven: 60},
		},
		"Cannot ask for its usage: \ufffd[2Jno answer": {
			UsageError: "\x1b[2Jno answer",
		},
	} {
		var screen strings.Builder
		err := Print(&screen, []Cluster{cluster})
		words := strings.Join(strings.Fields(screen.String()), " ")
		if err != nil || !strings.HasSuffix(words, want) {
			t.Errorf("%v, want %q at the end of:\n%s", err, want, &screen)
		}
	}
}
