package integration

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/cmd/internal/scene"
)

func TestPruneShowsWhatARenameCosts(t *testing.T) {
	r := newRig(t)
	r.start()
	const spec = "{serviceType: LoadBalancer, ingress: {host: NAMESPACE}, " + auth + "}"
	r.ready(spec)
	r.Apply("other", "{"+ephemeral+"}")
	r.AwaitReady("other")
	r.Patch(cluster, "{metadata: {labels: {team: "+r.Namespace+"}}}") // no other test has this label
	elsewhere := scene.New(t, r.Admin)
	elsewhere.Apply("c", "{}")
	reader := r.asReader()
	r.proxy.take()

	renamed := r.Manifest("d", "{}")
	stdout, _ := r.run(1, renamed, reader.connected("diff -f - --prune -o short -l team="+r.Namespace))
	want := strings.NewReplacer("NS", r.Namespace, "HTTP", scene.Field(r.Get(service), ".spec.ports[0].nodePort"), "GRPC", scene.Field(r.Get(service), ".spec.ports[1].nodePort")).Replace(
		`+ ConfigMap NS/d-config created
+ Deployment NS/d-sketchlog created
+ Service NS/d-sketchlog created
+ ConfigMap NS/d-scripts created
+ PersistentVolumeClaim NS/data-d-sketchlog-0 created
+ Deployment NS/d-store created
+ Service NS/d-store created
- SketchLogCluster NS/c deleted
    ! keepData does not hold back a deletion
    ! leaves data-c-sketchlog-0 (1Gi), whose streams only a cluster of this name would serve again; to move them to another, back up before the deletion
- ConfigMap NS/c-config deleted
- Deployment NS/c-sketchlog deleted
    ! stops 1 pod; the streams can no longer be queried
- Service NS/c-sketchlog deleted
    ! the load balancer and its address go away
    ! node port HTTP (http) goes away
    ! node port GRPC (grpc) goes away
- ConfigMap NS/c-scripts deleted
- Deployment NS/c-store deleted
    ! stops the store; its streams stay on the claim
- Service NS/c-store deleted
- Ingress NS/c-sketchlog deleted
Summary: 2 of 2 clusters would change; objects: 7 created, 0 configured, 8 deleted; pod restarts: 0; clusters deleted: 1; not checked by the server: 7
`)
	if diff := cmp.Diff(want, stdout); diff != "" {
		t.Errorf("(-want +have):\n%s", diff)
	}

	kept := r.Manifest("c", spec)
	r.run(0, kept, r.connected("diff -f -"))
	r.run(0, kept, r.connected("diff -f - --prune -l team="+r.Namespace))
	stdout, _ = r.run(1, kept, r.connected("diff -f - --prune"))
	r.expectText(stdout, "! stops the store; its storage is ephemeral, so every stream will be lost", "/other → deleted")
	// The file that had a namespace's last cluster is empty now.
	stdout, _ = r.run(1, "", r.connected("diff -f - --prune -o json -n "+elsewhere.Namespace))
	r.expectText(stdout, `"deleted": true`, `"clustersDeleted": 1`)
	stdout, _ = r.run(1, "", r.connected("diff -f - --prune -A -o short -l team="+r.Namespace))
	r.expectText(stdout, "- SketchLogCluster "+r.Namespace+"/c deleted")
	if writes := childWrites(r.proxy.take()); len(writes) > 0 {
		t.Errorf("a diff wrote: %v", writes)
	}

	r.Delete(cluster, metav1.DeletePropagationBackground)
	r.AwaitGone(defaultChildren...)
	r.AwaitGone(ingress)
	r.Get(claim)
}

func TestTheShortDiffKeepsEveryConsequence(t *testing.T) {
	r := newRig(t)
	r.start()
	r.ready("{replicas: 2, serviceType: NodePort, " + auth + "}")
	for _, spec := range []string{"{}", "{" + ephemeral + "}", "{keepData: false, " + ephemeral + "}", "{paused: true}"} {
		diff := r.diff(spec)
		for line := range strings.Lines(diff.String()) {
			if strings.HasPrefix(line, "    !") {
				r.expectText(diff.Short(), strings.TrimRight(line, ":\n"))
			}
		}
		r.expectText(diff.Short(), "! removes auth")
	}
	r.expectText(r.diff("{"+ephemeral+"}").Short(), "→ Pending (WouldLoseData)")
	if have := r.diff("{replicas: 2, serviceType: LoadBalancer, " + auth + "}").Short(); have != "~ Service "+r.Namespace+"/c-sketchlog configured: spec.type\n" {
		t.Error(have)
	}
}
