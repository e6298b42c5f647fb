//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"sketchlog.io/operator/cmd/tools/internal/bucket"
	"sketchlog.io/operator/cmd/tools/internal/scene"
	"sketchlog.io/operator/cmd/tools/internal/testbed"
	"sketchlog.io/operator/crds"
)

// withBucket starts a bucket that the pods can reach, and returns the field backup for it.
func (w *world) withBucket() (*bucket.Bucket, string) {
	if os.Getenv("E2E_LOAD") != "" {
		w.Skip("the bucket runs beside the tests, which the pods reach only on a node of our own")
	}
	b := bucket.Start(w.TB, "10.244.0.1")
	w.createBucketSecrets(b, bucket.SecretKey)
	return b, fmt.Sprintf(`backup: {url: %q, endpoint: %q, secretName: metrics-bucket, caSecretRef: {name: ca, key: pem}, image: %q}`, bucket.URL, b.Endpoint, litestreamImage)
}

func (w *world) createBucketSecrets(b *bucket.Bucket, secretKey string) {
	w.setSecret("ca", "pem", string(b.CA))
	w.Kubectl(w.Kubectl("", "create", "secret", "generic", "metrics-bucket", "--from-literal=AWS_ACCESS_KEY_ID="+bucket.AccessKey,
		"--from-literal=AWS_SECRET_ACCESS_KEY="+secretKey, "--dry-run=client", "-o", "yaml"), "apply", "-f", "-")
}

// backupLag asks the pod at its address, since DNS may still have that of the pod before it.
func (w *world) backupLag(cluster string, shard int) (seconds float64) {
	w.Helper()
	origin := "http://" + scene.Field(w.Get(fmt.Sprint("pod/", cluster, "-sketchlog-", shard)), ".status.podIP") + ":8000"
	_, rest, _ := strings.Cut(w.call(origin+"/metrics", "").Body, "\nsketchlog_backup_lag_seconds ")
	_, err := fmt.Sscan(rest, &seconds)
	w.Must(err)
	return seconds
}

// awaitCopies returns once the bucket has all that the cluster c has accepted so far.
func (w *world) awaitCopies(shards int) {
	w.Helper()
	called := time.Now()
	for shard := range shards {
		w.Eventually(func() error {
			if waited, lag := time.Since(called).Seconds(), w.backupLag("c", shard); lag > waited {
				return fmt.Errorf("the copy of shard %d is %.0f s old", shard, lag)
			}
			return nil
		})
	}
}

// loseEverything deletes a cluster and its claims.
func (w *world) loseEverything(cluster string) {
	w.Kubectl("", "delete", "slc", cluster, "--cascade=foreground")
	w.Kubectl("", "delete", "pvc", "-l", "sketchlog-cluster="+cluster)
}

// loseClaim takes the steps of docs/runbooks.md.
func (w *world) loseClaim(pod string) {
	w.Kubectl("", "delete", "pvc", "data-"+pod, "--wait=false")
	w.Kubectl("", "delete", "pod", pod)
	w.Kubectl("", "wait", "--for=create", "pod/"+pod)
}

func TestALostClaimAndALostNamespaceAreMendedFromTheBucket(t *testing.T) {
	size := 5000
	if testing.Short() {
		size = 600
	}
	w := serialWorld(t)
	b, backup := w.withBucket()
	spec := `{replicas: 3, maxStreams: 2500, keepData: true, ` + image + `, ` + sharding + `, ` + durable + `, ` + backup + `}`
	w.Apply("c", spec)
	w.AwaitReady("c")
	l := w.newLedger(size)
	l.write(service("c"))

	before := w.Pods("c")
	traffic := l.KeepUsing(service("c"))
	w.awaitAccepted(traffic, 200)
	w.loseClaim("c-sketchlog-1")
	w.AwaitReady("c")
	w.awaitAccepted(traffic, 200)
	w.expectNoFailure(traffic)
	w.Expect("pod/c-sketchlog-0", ".metadata.uid", string(before["c-sketchlog-0"]))
	w.expectText(w.Kubectl("", "logs", "c-sketchlog-1", "-c", "restore"), "fetched "+bucket.URL+"/"+w.Namespace+"/c/1")
	stdout, _ := w.operator(0, "", "status", "c")
	w.expectText(stdout, "COPY IN THE BUCKET", " s old")
	want := l.check(service("c"))

	l.WriteTo(service("c"), 0) // only the upload at the stop has this
	namespace := w.Kubectl("", "get", "namespace", w.Namespace, "-o", "jsonpath={.metadata.labels}")
	w.Kubectl("", "delete", "namespace", w.Namespace)
	w.Kubectl(`{apiVersion: v1, kind: Namespace, metadata: {name: `+w.Namespace+`, labels: `+namespace+`}}`, "apply", "-f", "-")
	w.clients = withClient(w.Scene).clients
	w.createBucketSecrets(b, bucket.SecretKey)
	applied := time.Now()
	w.Apply("c", spec)
	w.AwaitReady("c")
	t.Logf("Ready %.0f s after the file was applied", time.Since(applied).Seconds())
	if diff := cmp.Diff(want[1:], l.check(service("c"))[1:]); diff != "" {
		t.Error(diff)
	}
}

func TestAPodWithAnEmptyClaimWaitsAndSaysWhy(t *testing.T) {
	w := newWorld(t)
	b, backup := w.withBucket()
	spec := func(replicas int) string {
		return fmt.Sprintf(`{replicas: %d, keepData: true, %s, %s, %s, %s}`, replicas, image, sharding, durable, backup)
	}
	w.Apply("c", spec(2))
	w.AwaitReady("c")
	l := w.newLedger(200)
	l.write(service("c"))

	expect := func(reason string, texts ...string) {
		t.Helper()
		started := time.Now()
		w.Await("c", crds.PhaseError, reason, texts...)
		t.Logf("%s after %.0f s", reason, time.Since(started).Seconds())
	}
	const wrongKey = "a-wrong-secret-key"
	w.createBucketSecrets(b, wrongKey)
	w.loseClaim("c-sketchlog-1")
	expect("BackupUnreachable", "c-sketchlog-1", "refuses the credentials")
	if said := w.Kubectl("", "get", "slc,events,pods", "-o", "yaml") + w.Kubectl("", "logs", "c-sketchlog-1", "-c", "restore"); strings.Contains(said, wrongKey) || strings.Contains(said, bucket.AccessKey) {
		t.Error("a credential is in", said)
	}
	w.createBucketSecrets(b, bucket.SecretKey)
	b.Garbles.Store(true)
	w.Kubectl("", "delete", "pod", "c-sketchlog-1")
	expect("BackupDamaged", "is damaged")
	b.Garbles.Store(false)
	b.Down()
	w.Kubectl("", "delete", "pod", "c-sketchlog-1")
	expect("BackupUnreachable", "connection refused")
	b.Up()
	w.AwaitReady("c")
	l.check(service("c"))

	// Writing the number that the status names is all that it takes.
	w.loseEverything("c")
	w.Apply("c", spec(3))
	expect("WrongShard", "set spec.replicas to 2")
	w.Expect("statefulset/c-sketchlog", ".status.availableReplicas", "0")
	var oldRouters []string
	for _, pod := range w.List("pod", "app.kubernetes.io/component=router") {
		oldRouters = append(oldRouters, "pod/"+pod.GetName())
	}
	w.Apply("c", spec(2))
	w.AwaitReady("c")
	w.AwaitGone(oldRouters...) // the node may lag, and send a request to one that still waits for a third shard
	l.check(service("c"))
}

func TestABadDeleteIsUndoneFromAPointInTime(t *testing.T) {
	longTrial(t)
	w := newWorld(t)
	_, backup := w.withBucket()
	const common = `replicas: 2, ` + image + `, ` + sharding + `, ` + durable
	w.Apply("c", `{`+common+`}`)
	w.AwaitReady("c")
	l := w.newLedger(200)
	l.write(service("c"))
	l.writeDuring(service("c"), func() {
		w.Apply("c", `{`+common+`, `+backup+`}`)
		w.AwaitReady("c")
	})
	want := l.check(service("c"))
	w.awaitCopies(2)
	before := time.Now().UTC().Format(time.RFC3339Nano)
	for i := range 50 {
		w.expectStatus(204, "", "DELETE", l.Streams[i].URL(service("c"), i, ""))
	}
	w.awaitCopies(2)

	w.Apply("old", `{`+common+`, `+backup+`, restoreFrom: {cluster: c, time: "2020-01-01T00:00:00Z"}}`)
	w.Await("old", crds.PhaseError, "BackupMissing", "no copy from before 2020")
	w.Apply("old", `{`+common+`, `+backup+`, restoreFrom: {cluster: c, time: "`+before+`"}}`)
	w.AwaitReady("old")
	if diff := cmp.Diff(want, l.check(service("old"))); diff != "" {
		t.Error(diff)
	}

	// The steps of docs/data.md. The other streams keep what they have had since.
	l.WriteTo(service("c"), 60)
	file := filepath.Join(t.TempDir(), "backup")
	w.operator(0, "", "backup", "old", "-o", file)
	stdout, _ := w.operator(0, "", "restore", "c", "-f", file)
	w.expectText(stdout, "50 streams restored, 150 already there")
	l.check(service("c"))
}

func TestARealOutageOfTheBucketFiresTheAlert(t *testing.T) {
	longTrial(t)
	w := newWorld(t)
	b, backup := w.withBucket()
	spec := func(image string) string { return `{image: "` + image + `", ` + durable + `, ` + backup + `}` }
	w.Apply("c", spec(imageA))
	w.AwaitReady("c")
	l := w.newLedger(200)
	b.Down()
	l.write(service("c"))
	w.Await("c", crds.PhaseError, "BackupStale", "c-sketchlog-0")
	w.Apply("c", spec(imageB))
	w.AwaitReady("c") // for a minute, so that a rollout can go on

	var samples []string
	for scrapes := time.Tick(30 * time.Second); len(samples) < 21; <-scrapes {
		l.Write(pod("c", 0))
		samples = append(samples, fmt.Sprint(w.backupLag("c", 0)))
	}
	w.Await("c", crds.PhaseError, "BackupStale")
	file := filepath.Join(t.TempDir(), "outage.yaml")
	w.Must(os.WriteFile(file, fmt.Appendf(nil, `{rule_files: [%q], tests: [{interval: 30s,
		input_series: [{series: 'sketchlog_backup_lag_seconds{job="sketchlog"}', values: %s}],
		promql_expr_test: [{expr: 'count(ALERTS{alertname="SketchLogBackupIsStale", alertstate="firing"})', eval_time: 10m, exp_samples: [{value: 1}]}],
		alert_rule_test: [{alertname: SketchLogBackupIsStale, eval_time: 5m, exp_alerts: []}]}]}`,
		testbed.Path("crds/monitoring/alerts.yaml"), strings.Join(samples, " ")), 0o600))
	_, err := testbed.Run(testbed.Command(os.Getenv("PROMTOOL"), "test", "rules", file))
	w.Must(err)

	b.Up()
	w.awaitCopies(1)
	w.loseClaim("c-sketchlog-0")
	w.AwaitReady("c")
	l.check(service("c"))
}
