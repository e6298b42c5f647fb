package integration

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/crds"
)

const earlierLabels = "sketchlog-cluster: c, app.kubernetes.io/managed-by: sketchlog-operator, app.kubernetes.io/name: sketchlog, app.kubernetes.io/instance: c"

// earlierWorkload has what tells the servers of an earlier release: their kind, and their pods' label.
func earlierWorkload(kind string) string {
	labels := earlierLabels + ", app.kubernetes.io/component: server"
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: c-sketchlog, labels: {%s}, ownerReferences: [OWNER]}, spec: {
		selector: {matchLabels: {sketchlog-cluster: c}}, template: {metadata: {labels: {%[2]s, sketchlog.io/workload: %s}}, spec: {
		securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}},
		containers: [{name: sketchlog, image: x, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]}}}}`,
		kind, labels, strings.ToLower(kind))
}

func earlierClaim(ordinal int) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-c-sketchlog-%d, labels: {sketchlog-cluster: c, sketchlog.io/workload: statefulset}},
		spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, ordinal)
}

func TestAClusterOfAnEarlierReleaseIsLeftUntouched(t *testing.T) {
	t.Parallel()
	const settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: c-config, labels: {" + earlierLabels + "}, ownerReferences: [OWNER]}, data: {alpha: x}}"
	for name, objects := range map[string]map[string]string{
		"in memory":      {deployment: earlierWorkload("Deployment"), configMap: settings},
		"a mesh":         {"statefulset/c-sketchlog": earlierWorkload("StatefulSet"), configMap: settings},
		"on a volume":    {"statefulset/c-sketchlog": earlierWorkload("StatefulSet"), claim: earlierClaim(0)},
		"only its claim": {claim: earlierClaim(0)},
		"a later shard":  {"pvc/data-c-sketchlog-2": earlierClaim(2)},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			const accepted = `{"replicas":3,"sharding":{}}`
			r.Apply("c", "{replicas: 3, sharding: {}}")
			r.Patch(cluster, "{status: {phase: Ready, accepted: {spec: '"+accepted+"'}}}", "status")
			owner := fmt.Sprintf("{apiVersion: %s, kind: %s, name: c, uid: %q, controller: true}", crds.APIVersion, crds.Kind, r.uid(cluster))
			for _, manifest := range objects {
				r.Kubectl(strings.Replace(manifest, "OWNER", owner, 1), "apply", "--server-side", "--field-manager=sketchlog-operator", "-f", "-")
			}

			r.startSweeping()
			r.Await("c", crds.PhasePending, "EarlierRelease")
			r.expectArgo(r.Get(cluster), "Degraded", "EarlierRelease")
			const edit = "{keepData: false, commonLabels: {a: b}, storage: {volume: {size: 2Gi}}, disruptionBudget: {}}"
			if diff := r.diff(edit); diff.Changed() || diff.Reason != "EarlierRelease" {
				t.Errorf("diff says:\n%s", diff)
			}
			r.Apply("c", edit)
			r.Await("c", crds.PhasePending, "EarlierRelease")
			r.awaitSweeps()
			r.expectNoChildWrites()
			r.Expect(cluster, ".status.accepted.spec", accepted)
			r.awaitQuiet()

			for id := range objects {
				r.Delete(id, metav1.DeletePropagationBackground)
			}
			r.AwaitReady("c")
		})
	}
}
