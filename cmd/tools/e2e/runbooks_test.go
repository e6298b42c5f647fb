//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"sketchlog.io/operator/cmd/tools/internal/bucket"
	"sketchlog.io/operator/cmd/tools/internal/scene"
	"sketchlog.io/operator/cmd/tools/internal/testbed"
	"sketchlog.io/operator/crds"
)

// reader runs the commands of a page of the docs, as they are written.
type reader struct {
	*world
	// blocks has the sh blocks by heading, and unread those that have not been run yet.
	blocks, unread map[string][]string
	env            []string
	folder         string
}

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

func (w *world) newReader(page string, variables ...string) *reader {
	text, err := os.ReadFile(testbed.Path(page))
	w.Must(err)
	r := &reader{world: w, unread: map[string][]string{}, folder: w.TempDir()}
	for section := range strings.SplitSeq(string(text), "\n## ") {
		heading, _, _ := strings.Cut(section, "\n")
		for _, block := range shellBlock.FindAllStringSubmatch(section, -1) {
			r.unread[heading] = append(r.unread[heading], block[1])
		}
	}
	r.blocks = maps.Clone(r.unread)

	kubectl, err := testbed.Tool("kubectl")
	w.Must(err)
	kubeconfig := filepath.Join(r.folder, "kubeconfig")
	w.Must(os.WriteFile(kubeconfig, []byte(w.Kubectl("", "config", "view", "--flatten")), 0o600))
	path := strings.Join([]string{testbed.Path(".build"), filepath.Dir(kubectl), os.Getenv("PATH")}, ":")
	r.env = append([]string{"KUBECONFIG=" + kubeconfig, "HOME=" + r.folder, "PATH=" + path}, variables...)
	r.shell(0, "kubectl config set-context --current --namespace "+w.Namespace)
	return r
}

func (r *reader) shell(wantStatus int, script string) string {
	r.Helper()
	command := testbed.Command("bash", "-ec", script)
	command.Env, command.Dir = r.env, r.folder
	output, err := command.CombinedOutput()
	if r.Logf("$ %s\n%s", strings.TrimSpace(script), output); command.ProcessState.ExitCode() != wantStatus {
		r.Fatalf("%v, want exit status %d", err, wantStatus)
	}
	return string(output)
}

// next runs the next block under a heading. Its output must have the texts.
func (r *reader) next(heading string, wantStatus int, texts ...string) {
	r.Helper()
	blocks := r.unread[heading]
	if len(blocks) == 0 {
		r.Fatalf("%q has no more commands", heading)
	}
	r.unread[heading] = blocks[1:]
	r.expectText(r.shell(wantStatus, blocks[0]), texts...)
}

func (r *reader) finish(heading string) {
	r.Helper()
	for len(r.unread[heading]) > 0 {
		r.next(heading, 0)
	}
}

func (r *reader) expectAllRun() {
	for heading, blocks := range r.unread {
		if len(blocks) > 0 {
			r.Errorf("%q has commands that no test runs: %q", heading, blocks)
		}
	}
}

// onCall is a person with the runbooks, and the cluster that they look after.
type onCall struct {
	*reader
	streams worldLedger
	copies  *bucket.Bucket
	backup  string
}

const troubledPod = "c-sketchlog-1"

func (o *onCall) writeFile(fields string) {
	spec := `{replicas: 2, keepData: true, ` + image + `, ` + sharding + `, ` + killable + `, ` + o.backup + `, ` + fields + `}`
	o.Must(os.WriteFile(filepath.Join(o.folder, "c.yaml"), []byte(o.Manifest("c", spec)), 0o600))
}

func TestTheRunbooksAsWritten(t *testing.T) {
	longTrial(t)
	storage := smallVolume(t, true)
	w := newWorld(t)
	o := &onCall{reader: w.newReader("docs/runbooks.md", "cluster=c", "pod="+troubledPod, "file=c.yaml", "size=2Gi"), streams: w.newLedger(300)}
	o.copies, o.backup = w.withBucket()
	o.writeFile(storage)
	o.shell(0, "kubectl apply -f c.yaml")
	w.AwaitReady("c")
	o.streams.write(service("c"))

	for _, runbook := range []func(){o.fullDisk, o.claimsThatCannotGrow, o.lostClaim, o.lostNamespace, o.heldChange, o.staleBackup, o.staleBackupOfADeletedClaim, o.shardThatIsDown, o.tooLittleMemory} {
		runbook()
		w.Expect("slc/c", ".status.phase", "Ready")
		o.streams.write(service("c"))
		o.streams.check(service("c"))
	}
	o.damagedStream()
	for _, heading := range []string{"Slow commits", "A cluster that is not Ready", "Another writer undoes the operator's work", "The operator is down or failing"} {
		o.finish(heading)
	}
	o.expectAllRun()
}

func (o *onCall) fullDisk() {
	const heading = "A full disk"
	defer o.streams.KeepWriting(service("c")).Stop()
	o.fill(troubledPod)
	o.Await("c", crds.PhaseError, "CannotSave")
	o.next(heading, 0, "CannotSave", "DISK")
	o.next(heading, 0)
	o.makeRoom(troubledPod) // the node has no driver that grows a volume
	o.finish(heading)
}

func (o *onCall) claimsThatCannotGrow() {
	const heading = "Claims that cannot grow"
	o.backup = strings.Replace(o.backup, bucket.URL, bucket.URL+"/next", 1)
	o.writeFile(durable)
	o.unread[heading] = o.blocks[heading]
	o.next(heading, 0)
	o.shell(1, o.blocks[heading][0]) // a second try must keep the file
	o.next(heading, 0, "300 streams restored")
	o.shell(0, "rm c.backup")
}

func (o *onCall) lostClaim() {
	const heading = "A lost claim"
	defer o.streams.KeepWriting(service("c")).Stop()
	o.Kubectl("", "delete", "pvc", "data-"+troubledPod, "--wait=false")
	o.Await("c", crds.PhasePending, "ClaimTerminating")
	o.next(heading, 0, "ClaimTerminating")
	o.next(heading, 0)
	o.next(heading, 0)
	o.next(heading, 0, "fetched ")
}

func (o *onCall) lostNamespace() {
	const heading = "A lost namespace"
	o.Kubectl("", "delete", "namespace", o.Namespace)
	o.next(heading, 0)
	o.createBucketSecrets(o.copies, bucket.SecretKey)
	o.next(heading, 0)
	o.next(heading, 0, "STREAMS")
	o.clients = withClient(o.Scene).clients
}

func (o *onCall) heldChange() {
	o.Kubectl("", "scale", "slc/c", "--replicas", "3")
	o.Await("c", crds.PhasePending, "WouldStrandStreams")
	o.next("A held change", 0, "WouldStrandStreams")
	o.finish("A held change")
	o.Expect("slc/c", ".spec.replicas", "2")

	// This spec has never been accepted, so there is none to put back.
	o.Kubectl(o.Manifest("unrecorded", `{keepData: true, podTemplate: {spec: {unknown: 1}}}`), "apply", "-f", "-")
	o.Await("unrecorded", crds.PhaseError, "InvalidSpec")
	o.shell(1, "cluster=unrecorded\n"+o.blocks["A held change"][1])
	o.Expect("slc/unrecorded", ".spec.keepData", "true")
	o.Kubectl("", "delete", "slc/unrecorded")
}

func (o *onCall) staleBackup() {
	const heading = "A stale backup"
	defer o.streams.KeepWriting(service("c")).Stop()
	o.createBucketSecrets(o.copies, "a-wrong-secret-key")
	o.Kubectl("", "delete", "pod", troubledPod)
	o.Await("c", crds.PhaseError, "BackupStale")
	o.next(heading, 0, "BackupStale", "COPY IN THE BUCKET")
	o.next(heading, 0)
	o.createBucketSecrets(o.copies, bucket.SecretKey)
	o.finish(heading)
	o.awaitCopies(2)
}

// The claim has the only copy of the last events, and a restart would remove it.
func (o *onCall) staleBackupOfADeletedClaim() {
	o.createBucketSecrets(o.copies, "a-wrong-secret-key")
	o.Kubectl("", "delete", "pod", troubledPod)
	writers := o.streams.KeepWriting(service("c"))
	o.Await("c", crds.PhaseError, "BackupStale")
	o.Kubectl("", "delete", "pvc", "data-"+troubledPod, "--wait=false")
	o.Eventually(func() error {
		if status := o.shell(0, o.blocks["A stale backup"][0]); !strings.Contains(status, "keep that pod running") {
			return errors.New("the status does not warn of the claim")
		}
		return nil
	})
	o.createBucketSecrets(o.copies, bucket.SecretKey)
	restart := o.blocks["A stale backup"][2]
	o.expectText(o.shell(1, restart), "Terminating")
	writers.Stop()
	o.claimsThatCannotGrow()
}

func (o *onCall) shardThatIsDown() {
	defer o.streams.KeepWriting(service("c")).Stop()
	o.signal(troubledPod, "launch.py", syscall.SIGSTOP)
	o.Await("c", crds.PhasePending, "PodNotReady")
	o.next("A shard that is down", 0, troubledPod, `cannot ask: command terminated with exit code 1: "TimeoutError: timed out"`)
	o.finish("A shard that is down")
}

func (o *onCall) tooLittleMemory() {
	const heading = "Too little memory"
	o.next(heading, 0, "STREAMS")
	o.writeFile(durable + ", maxStreams: 2000")
	o.next(heading, 1, "restarts 2 pods")
	o.streams.writeDuring(service("c"), func() { o.finish(heading) })
}

func (o *onCall) damagedStream() {
	o.python(troubledPod, `db.execute("UPDATE sketchlog_streams SET payload = substr(payload, 1, 99) WHERE rowid = (SELECT min(rowid) FROM sketchlog_streams)")`)
	o.next("A damaged stream", 1, "damaged")
}

func TestTheClientsPageAsWritten(t *testing.T) {
	longTrial(t)
	if os.Getenv("E2E_LOAD") != "" {
		t.Skip("curl runs beside the tests, which reach a Service only on a node of our own")
	}
	w := newWorld(t)
	w.setSecret("metrics", "token", "admin")
	w.setSecret("teams", "tokens", `{"team": ["pay"]}`)
	w.Apply("c", `{replicas: 2, `+image+`, `+sharding+`, `+durable+`, auth: {`+adminToken+`, `+teamTokens+`}}`)
	w.AwaitReady("c")
	w.awaitRoute(service("c"))
	url := fmt.Sprintf("http://%s:8080", scene.Field(w.Get("service/c-sketchlog"), ".spec.clusterIP"))
	r := w.newReader("docs/clients.md", "url="+url, "token=admin", "team_token=team")

	r.next("Write and read", 0)
	r.next("Write and read", 0, `"total_events":3,`)
	w.expectStatus(403, "team", "GET", service("c")+"/v1/streams/checkout/metrics")
	r.next("Write and read", 0)
	w.expectStatus(404, "admin", "GET", service("c")+"/v1/streams/checkout/metrics")
	r.next("With a team's token", 0)
	r.next("With a team's token", 0, `"total_events":2,`)
	r.expectAllRun()
}
