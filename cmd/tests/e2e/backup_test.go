//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestBackupAndRestoreCountEachEventOnce(t *testing.T) {
	w := newWorld(t)
	w.Apply("from", `{maxStreams: 20, `+image+`}`)
	w.Apply("to", `{maxStreams: 20, `+image+`}`)
	from := w.startLedger("from", 250)
	to := from.on("to")
	file := filepath.Join(t.TempDir(), "backup")
	const first = `"plain-0" in namespace "default"`

	w.step("status and backup", func() {
		w.expectText(w.succeeds("status", "from"), "STREAMS", "DISK", "250 ")
		w.expectText(w.succeeds("backup", "from", "-o", file), "250 streams", "every event accepted before")
		w.expectText(w.succeeds("restore", "from", "-f", file, "--merge"), "0 streams restored, 250 already there")
		w.refused("not found", "backup", "nothing", "-o", file)
	})
	w.step("a damaged stream is named, and its cure works", func() {
		w.damageStream("from", "plain-0")
		w.expect(w.get(from.Streams[0].URL(service("from"), 0, "/metrics")), 500, "plain-0", "damaged")
		w.refused(first, "backup", "from", "-o", file+"-2")
		w.expectText(w.succeeds("backup", "from", "-o", file+"-2", "--allow-incomplete"), "249 streams", "lacks these damaged streams: "+first)
		w.refused(first, "restore", "from", "-f", file)
		w.expect(w.send("DELETE", from.Streams[0].URL(service("from"), 0, ""), ""), 204)
		w.expectText(w.succeeds("restore", "from", "-f", file), "1 streams restored, 249 already there")
	})
	w.step("into another cluster, through a pipe", func() {
		w.awaitServing("to")
		whole, err := os.ReadFile(file)
		w.Must(err)
		_, stderr := w.operator(1, string(whole[:len(whole)-80]), "restore", "to", "-f", "-")
		w.expectText(stderr, "the backup is damaged")
		stdout, _ := w.operator(0, string(whole), "restore", "to", "-f", "-")
		w.expectText(stdout, "250 streams restored")
		if diff := cmp.Diff(from.check(), to.check()); diff != "" {
			t.Error(diff)
		}
	})
	w.step("merged into streams that are being written, twice", func() {
		for i := range to.Streams {
			w.expect(w.send("DELETE", to.Streams[i].URL(service("to"), i, ""), ""), 204)
		}
		// The ledger goes on from the backup's counts, so it is exact only once they have been added.
		to.write()
		w.refused("--merge", "restore", "to", "-f", file)
		traffic := to.KeepWriting(service("to"))
		w.expectText(w.succeeds("restore", "to", "-f", file, "--merge"), "250 streams restored")
		w.killStore("to")
		w.AwaitReady("to")
		w.expectText(w.succeeds("restore", "to", "-f", file, "--merge"), "0 streams restored, 250 already there")
		traffic.Stop()
		to.check()
	})
}
