//go:build e2e

package e2e

import (
	"regexp"
	"strings"
	"testing"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTheProductionExample(t *testing.T) {
	w := newWorld(t)
	w.token = "letmein"
	w.setSecret("metrics", "token="+w.token)
	_, backup := w.startBucket()
	cluster := regexp.MustCompile(`backup:\n.*\n.*`).ReplaceAllString(w.example("production.yaml"), backup)
	w.Kubectl(cluster+"---\n"+w.example("companions/backup.yaml"), "apply", "-f", "-")
	l := w.startLedger("metrics", 100)

	w.step("its nightly backup", func() {
		w.Kubectl("", "create", "job", "now", "--from=cronjob/metrics-backup")
		w.Kubectl("", "wait", "--for=condition=Complete", "job/now", "--timeout=4m")
		w.expectText(w.Kubectl("", "logs", "job/now"), "100 streams")
	})
	w.step("the alerts and the dashboard", func() {
		l.check()
		w.awaitCopy("metrics")
		w.expectRealSeries("metrics")
	})
	w.step("its budget lets one server and the store be evicted, as in a drain", func() {
		w.AwaitField("poddisruptionbudget/metrics-sketchlog", ".status.disruptionsAllowed", "1")
		servers, store := ids(w.servers("metrics")), w.store("metrics")
		l.useDuring(func() {
			w.Must(w.evict(servers[0]))
			if err := w.evict(servers[1]); !apierrors.IsTooManyRequests(err) {
				t.Errorf("the eviction of a second server: %v", err)
			}
			w.Must(w.evict(store))
			w.AwaitGone(servers[0], store)
			w.AwaitReady("metrics")
		})
	})
}

func (w *world) evict(pod string) error {
	name := strings.TrimPrefix(pod, "pod/")
	return admin.Clientset.CoreV1().RESTClient().Post().Namespace(w.Namespace).Resource("pods").Name(name).SubResource("eviction").
		MaxRetries(0).Body(&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: name}}).Do(w.Context()).Error()
}

func TestTheManualsExampleWithTheLongestName(t *testing.T) {
	w := newWorld(t)
	name := strings.Repeat("n", 53)
	w.Kubectl(strings.Replace(w.example("manual.yaml"), "name: "+manual, "name: "+name, 1), "apply", "-f", "-")
	w.startLedger(name, 30).check()
	w.expectText(w.succeeds("status", name), "STREAMS", "30 ")
}
