package main

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/cmd/sketchlog-operator/internal/backup"
	"sketchlog.io/operator/crds"
)

var ownHeader = backup.Header{Namespace: "ns", Cluster: "c", Taken: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Complete: true}

func soundStream(id string) backup.Stream {
	var part bytes.Buffer
	writer := zlib.NewWriter(&part)
	fmt.Fprint(writer, `{"version": 1, "total": 1, "latency": {}, "uniques": {"precision": 1, "registers": [0, 0]},
		"events": {"width": 1, "depth": 1, "table": [[0]]}}`)
	_ = writer.Close()
	return backup.Stream{Namespace: "default", ID: id, Parts: [][]byte{part.Bytes()}}
}

func backupOf(t *testing.T, header backup.Header, streams ...backup.Stream) (path, checksum string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "b")
	written, err := backup.Write(path, func(w *backup.Writer) error {
		err := w.Start(header)
		for _, stream := range streams {
			err = errors.Join(err, w.Add(stream))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return path, written.SHA256
}

func TestABackupReadsEveryPageAndNamesWhatIsDamaged(t *testing.T) {
	unreadable := backup.Stream{Namespace: "default", ID: "cut", Parts: [][]byte{{1}}}
	cluster := readyCluster()
	cluster.pages = map[string]string{
		"":  `{"streams": ` + toJSON([]backup.Stream{soundStream("a"), unreadable}) + `, "next": "2"}`,
		"2": `{"streams": [], "damaged": [{"namespace": "team", "id": "bad", "cause": "no base"}], "next": "3"}`,
		"3": `{"streams": ` + toJSON([]backup.Stream{soundStream("b")}) + `, "next": ""}`,
	}
	folder := t.TempDir()
	path := filepath.Join(folder, "b")
	damaged := []string{`"cut" in namespace "default"`, `"bad" in namespace "team" (no base)`}
	expectText(t, cluster.run(t, 1, "backup", "-o", path), append(damaged, "--allow-incomplete")...)
	if files, _ := os.ReadDir(folder); len(files) > 0 {
		t.Errorf("a failed backup left %v", files)
	}

	output := cluster.run(t, 0, "backup", "-o", path, "--allow-incomplete", "--no-wait", "--require-all-claims")
	expectText(t, output, append(damaged, "2 streams, with the undamaged streams' events")...)
	expectText(t, cluster.run(t, 0, "restore", "-f", path), append(damaged, "2 streams restored", "from a backup of ns/c")...)
	if toJSON(cluster.restored) != toJSON([]backup.Stream{soundStream("a"), soundStream("b")}) {
		t.Errorf("restored %v", cluster.restored)
	}
}

func TestARestoreSendsEveryStreamOnce(t *testing.T) {
	for _, count := range []int{3, 100, 250} {
		var streams []backup.Stream
		for i := range count {
			streams = append(streams, soundStream(fmt.Sprint(i)))
		}
		path, checksum := backupOf(t, ownHeader, streams...)
		cluster := readyCluster()
		cluster.holds = map[string]holding{"0": holdsSame, "1": holdsMore}
		expectText(t, cluster.run(t, 0, "restore", "-f", path),
			fmt.Sprintf("%d streams restored, 2 already there", count-2), "warning: 1 streams seem to include", `left alone: "1" in`)
		if toJSON(cluster.restored) != toJSON(streams) {
			t.Errorf("sent %d of %d streams", len(cluster.restored), count)
		}
		if cluster.last.Backup != "backup:"+checksum || cluster.last.OwnUntil != ownHeader.Taken.Unix() {
			t.Errorf("the origin is %s, and its own until %d", cluster.last.Backup, cluster.last.OwnUntil)
		}
	}
}

func TestARestoreWithNothingToAddOnlyCompares(t *testing.T) {
	path, _ := backupOf(t, ownHeader, soundStream("a"), soundStream("b"))
	cluster := readyCluster()
	cluster.holds = map[string]holding{"a": holdsSame, "b": holdsMore}
	expectText(t, cluster.run(t, 0, "restore", "-f", path), "0 streams restored, 2 already there")
	if len(cluster.restored) > 0 {
		t.Errorf("it sent %v", cluster.restored)
	}
}

func TestARestoreThatMightCountTwiceWritesNothing(t *testing.T) {
	path, _ := backupOf(t, ownHeader, soundStream("a"), soundStream("b"))
	for holds, want := range map[holding]string{holdsOther: "--merge", holdsPart: "count those twice", holdsDamaged: "damaged"} {
		cluster := readyCluster()
		cluster.holds = map[string]holding{"b": holds}
		expectText(t, cluster.run(t, 1, "restore", "-f", path), want, `"b"`, "nothing was written")
		if holds != holdsOther {
			expectText(t, cluster.run(t, 1, "restore", "-f", path, "--merge"), want)
		}
		if len(cluster.restored) > 0 {
			t.Errorf("%s: wrote %v", holds, cluster.restored)
		}
		if holds == holdsOther {
			expectText(t, cluster.run(t, 0, "restore", "-f", path, "--merge"), "2 streams restored")
		}
	}
}

func TestARestoreStopsAtAStreamThatChangesUnderIt(t *testing.T) {
	path, _ := backupOf(t, ownHeader, soundStream("a"))
	cluster := readyCluster()
	cluster.changed = map[string]holding{"a": holdsPart}
	expectText(t, cluster.run(t, 1, "restore", "-f", path), `"a" in namespace "default" has changed`, "run the restore again")
}

func TestARestoreNeedsAWholeFileAndAReadyCluster(t *testing.T) {
	path, _ := backupOf(t, ownHeader, soundStream("a"))
	cluster := readyCluster()
	cluster.Status = crds.Status{Phase: crds.PhaseError, Message: "the disk is full"}
	expectText(t, cluster.run(t, 1, "restore", "-f", path), "SketchLogCluster ns/c: is not Ready", "the disk is full")

	cluster.Status.Phase = crds.PhaseReady
	cluster.Generation = 2
	expectText(t, cluster.run(t, 1, "restore", "-f", path), "has not reported on its latest spec")

	cluster.Status.ObservedGeneration = 2
	whole, _ := os.ReadFile(path)
	if err := os.Truncate(path, int64(bytes.LastIndexByte(whole, '{'))); err != nil {
		t.Fatal(err)
	}
	expectText(t, cluster.run(t, 1, "restore", "-f", path), ":3: the backup is damaged: it ends too soon")
	if cluster.last.Operation != "" {
		t.Errorf("the store was asked to %s", cluster.last.Operation)
	}
}

func TestAFileWithSeveralPartsAndGapsRestores(t *testing.T) {
	header := backup.Header{Namespace: "ns", Cluster: "other", UnreadClaims: []string{"data-1"}, Unsaved: []string{"a full volume"}}
	shared := soundStream("shared")
	shared.Parts = append(shared.Parts, shared.Parts[0])
	path, _ := backupOf(t, header, shared, backup.Stream{Namespace: "default", ID: "empty"})
	cluster := readyCluster()
	expectText(t, cluster.run(t, 1, "restore", "-f", path), `"empty"`, "--allow-incomplete")
	expectText(t, cluster.run(t, 1, "restore", "-f", path, "--allow-incomplete", "--require-all-claims"), "lacks the streams on data-1")

	expectText(t, cluster.run(t, 0, "restore", "-f", path, "--allow-incomplete"),
		"lacks the streams on data-1", "lacks events: a full volume", `were not restored: "empty"`)
	if toJSON(cluster.restored) != toJSON([]backup.Stream{shared}) || cluster.last.OwnUntil != 0 {
		t.Errorf("sent %v, its own until %d", cluster.restored, cluster.last.OwnUntil)
	}
}

func TestAFileCannotControlTheTerminal(t *testing.T) {
	path, _ := backupOf(t, backup.Header{Namespace: "ns", Cluster: "\x1b[2J", Unsaved: []string{"\x1b[2J"}}, soundStream("a"))
	expectText(t, readyCluster().run(t, 0, "restore", "-f", path), "of ns/\ufffd[2J", "lacks events: \ufffd[2J")
}

func TestAClusterWithNoServerToAskSaysWhy(t *testing.T) {
	cluster := readyCluster()
	cluster.pods[0].Spec.Containers[0].Command = nil
	expectText(t, cluster.run(t, 1, "backup", "-o", "-"), "use that release's sketchlog-operator")

	cluster.pods = nil
	cluster.Status.Message = "no node fits"
	expectText(t, cluster.run(t, 1, "backup", "-o", "-"), "no node fits")

	cluster.Spec.Replicas = new(int32(0))
	expectText(t, cluster.run(t, 1, "backup", "-o", "-"), "scale it up")

	cluster.Status.Conditions = []metav1.Condition{{Type: "Ready", Reason: "EarlierRelease"}}
	expectText(t, cluster.run(t, 1, "backup", "-o", "-"), "use that release's sketchlog-operator")
}

func TestABackupOfThePastComesFromTheStoresSidecar(t *testing.T) {
	path := filepath.Join(t.TempDir(), "b")
	cluster := readyCluster()
	cluster.pages = map[string]string{"": `{"streams": ` + toJSON([]backup.Stream{soundStream("a")}) + `}`}
	expectText(t, cluster.run(t, 1, "backup", "-o", path, "--at", "latest"), "has no spec.backup")
	cluster.Spec.Backup = &crds.Backup{URL: "s3://b"}
	expectText(t, cluster.run(t, 1, "backup", "-o", path, "--at", "latest"), "has no running store")

	status := &cluster.pods[0].Status
	status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "backup", State: status.ContainerStatuses[0].State}}
	for _, at := range []string{"latest", "2026-01-31T13:00:00+01:00", "2026-01-31 12:00:00.5Z"} {
		output := cluster.run(t, 0, "backup", "-o", path, "--at", at)
		expectText(t, output, "1 streams, with every event accepted before 2026-01-01T00:00:00Z")
		if strings.Contains(output, "lacks that stretch") == (at == "latest") {
			t.Errorf("--at %s: %s", at, output)
		}
	}
	if toJSON(cluster.fetched) != `["backup ","backup 2026-01-31T12:00:00Z","backup 2026-01-31T12:00:00.5Z"]` {
		t.Errorf("fetched %q", cluster.fetched)
	}
	for at, want := range map[string]string{"2026-01-31T12:00:00": "with its zone", "": "with its zone", "2999-01-01T00:00:00Z": "has not come yet"} {
		expectText(t, cluster.run(t, 1, "backup", "-o", path, "--at", at), want)
	}
}

func TestARestoreOfSomeStreams(t *testing.T) {
	in := func(namespace, id string) backup.Stream {
		stream := soundStream(id)
		stream.Namespace = namespace
		return stream
	}
	damaged := backup.Stream{Namespace: "gone", ID: "cut", Parts: [][]byte{{1}}}
	streams := []backup.Stream{in("pay", "api/get"), in("pay", "api/put"), in("pay", "web"), in("payroll", "api/get"), in("shop", "a"), damaged}
	path, _ := backupOf(t, ownHeader, streams...)
	only := []string{"-f", path, "--only", "pay/api/", "--only", "shop", "--merge"}
	cluster := readyCluster()
	cluster.holds = map[string]holding{"a": holdsOther, "api/put": holdsSame, "web": holdsPart}

	expectText(t, cluster.run(t, 0, "restore", append(only, "--dry-run")...),
		"would restore \"api/get\" in namespace \"pay\"\nwould add to \"a\" in namespace \"shop\"\n", "2 streams would be restored, 1 already there")
	expectText(t, cluster.run(t, 1, "restore", "-f", path, "--only", "pay", "--dry-run"), "count those twice")
	expectText(t, cluster.run(t, 1, "restore", append(only, "--only", "pya")...), `no stream for --only "pya"`)
	expectText(t, cluster.run(t, 1, "restore", "-f", path, "--only", "/web"), "must start with a namespace")
	if len(cluster.restored) > 0 {
		t.Fatalf("wrote %v", cluster.restored)
	}
	expectText(t, cluster.run(t, 0, "restore", only...), "2 streams restored, 1 already there")
	if toJSON(cluster.restored) != toJSON([]backup.Stream{streams[0], streams[1], streams[4]}) {
		t.Errorf("restored %v", cluster.restored)
	}
}
