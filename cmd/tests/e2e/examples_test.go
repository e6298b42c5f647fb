//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"sketchlog.io/operator/cmd/internal/bucket"
	"sketchlog.io/operator/cmd/internal/testbed"
)

func TestTheQuickStartAsWritten(t *testing.T) {
	needsOwnNode(t, "curl runs beside the tests")
	w := newWorld(t)
	r := w.newReader("README.md")
	r.write("crds/examples/minimal.yaml", strings.Replace(w.example("minimal.yaml"), "spec: {}", "spec: {"+image+"}", 1))
	r.read("From an empty spec to a p99", 1, 0, `"total_events":4,`, `"p99":`)
	r.read("From an empty spec to a p99", 2, 0, "Ready (Available)", "checkout")
}

func TestTheProductionExample(t *testing.T) {
	w := newWorld(t)
	_, backup := w.startBucket()
	w.Kubectl("", "delete", "secret", "metrics-bucket")
	addresses, err := testbed.FreeAddresses(2)
	w.Must(err)
	plain, secure := addresses[0], addresses[1]
	w.startTraefik("--entrypoints.web.address="+plain, "--entrypoints.websecure.address="+secure)
	w.Kubectl(`{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: traefik}, spec: {controller: traefik.io/ingress-controller}}`, "apply", "-f", "-")

	const host = "metrics.example.com"
	certificate, key, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
	w.Must(err)
	r := w.newReader("docs/install.md", "AWS_ACCESS_KEY_ID="+bucket.AccessKey, "AWS_SECRET_ACCESS_KEY="+bucket.SecretKey)
	r.write("tls.crt", string(certificate))
	r.write("tls.key", string(key))
	r.write("crds/examples/production.yaml", regexp.MustCompile(`backup:\n.*\n.*`).ReplaceAllString(w.example("production.yaml"), backup))
	// These stand for DNS, and for a public CA.
	r.write(".curlrc", fmt.Sprintf("cacert=tls.crt\nconnect-to=%[1]s:443:%[2]s\nconnect-to=%[1]s:80:%[3]s\n", host, secure, plain))

	w.step("the steps of docs/install.md give HTTPS, and no HTTP", func() {
		r.read("A production cluster", 1, 0)
		r.read("A production cluster", 2, 0, `"namespaces":[]`)
		w.expectText(r.run(0, "curl -sS http://"+host+"/health"), "page not found")
		w.token = r.run(0, `kubectl get secret metrics -o 'jsonpath={.data.token}' | base64 -d`)
	})
	w.Kubectl(w.example("companions/backup.yaml"), "apply", "-f", "-")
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

// startTraefik serves the namespace's Ingresses.
func (w *world) startTraefik(flags ...string) {
	flags = append(flags, "--global.checknewversion=false", "--providers.kubernetesingress.namespaces="+w.Namespace)
	traefik := testbed.Command(os.Getenv("TRAEFIK"), flags...)
	traefik.Env = append(traefik.Env, "KUBECONFIG="+admin.Kubeconfig)
	traefik.Stdout = os.Stderr
	w.spawn(traefik)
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
