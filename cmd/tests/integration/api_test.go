package integration

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/yaml"

	"sketchlog.io/operator/cmd/internal/testbed"
	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile"
)

func glob(t *testing.T, pattern string) []string {
	paths, err := filepath.Glob(testbed.Path(pattern))
	if err != nil || len(paths) == 0 {
		t.Fatalf("nothing matches %s: %v", pattern, err)
	}
	return paths
}

func TestTheAPIServerAcceptsEveryGoldenCase(t *testing.T) {
	r := newRig(t)
	for _, namespace := range []string{"default", "monitoring", "123", "1e3"} {
		r.Kubectl(fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %q, labels: {pod-security.kubernetes.io/warn: restricted}}}", namespace),
			"apply", "--server-side", "-f", "-")
	}
	var all strings.Builder
	for _, path := range glob(t, "golden/*.yaml") {
		fmt.Fprintf(&all, "\n---\n%s", readFile(t, path))
	}
	// The goldens leave the launcher out.
	manifests := strings.ReplaceAll(all.String(), "(templates/launcher)", renderedLauncher())
	_, err := r.Admin.Kubectl(manifests, "create", "--dry-run=server", "--warnings-as-errors", "-f", "-")
	r.Must(err)
}

// The hash and the record of fields must agree with what the server stores, for every shape of object.
func TestEveryGoldenCaseSettles(t *testing.T) {
	t.Parallel()
	r := ownRig(t) // with no controllers, which would try to make two billion pods
	r.Must(r.Admin.InstallCRDs(testbed.HTTPRouteCRD, testbed.ServiceMonitorCRD))
	documents, err := crds.Read(glob(t, "golden/*.input.yaml"), crds.ReadOptions{})
	r.Must(err)
	for _, document := range documents {
		document.Cluster.Namespace = r.Namespace
		r.Must(r.operator().Reconcile(t.Context(), document.Cluster))
		r.proxy.take()
		r.Must(r.operator().Reconcile(t.Context(), document.Cluster))
		if writes := writesOf(r.proxy.take()); len(writes) > 0 {
			t.Errorf("%s: the second time: %v", document.Source(""), writes)
		}
		for key, want := range document.Cluster.Spec.Service.Annotations {
			if have := r.Get("service/" + document.Cluster.Name + "-sketchlog").GetAnnotations()[key]; have != want {
				t.Errorf("%q is stored as %q", want, have)
			}
		}
	}
}

func TestInstallAndExamples(t *testing.T) {
	r := newRig(t)
	_, err := r.Admin.Kubectl("", "apply", "-k", testbed.Path("crds"), "--warnings-as-errors")
	r.Must(err)
	r.start()
	r.secret("metrics")
	r.Kubectl("", "apply", "-f", testbed.Path("crds/examples/minimal.yaml"), "-f", testbed.Path("crds/examples/production.yaml"), "-f", testbed.Path("crds/examples/companions"))
	for _, name := range []string{"minimal", "metrics"} {
		if status := r.AwaitReady(name); len(status.Warnings) > 0 {
			t.Errorf("%s: %q", name, status.Warnings)
		}
	}

	r.expectText(r.Kubectl("", "explain", "slc.spec.alpha"), "Relative accuracy")
}

func TestRolesAreAggregated(t *testing.T) {
	r := newRig(t)
	for role, verbs := range map[string]map[string]string{"view": {"list": "yes", "patch": "no"}, "edit": {"patch": "yes"}, "admin": {"delete": "yes"}} {
		r.Kubectl("", "create", "rolebinding", role, "--clusterrole", role, "--user", role)
		for verb, want := range verbs {
			r.Eventually(func() error {
				if have, _ := r.Admin.Kubectl("", "-n", r.Namespace, "auth", "can-i", verb, "slc", "--as", role); have != want+"\n" {
					return fmt.Errorf("may %s %s? %q", role, verb, have)
				}
				return nil
			})
		}
	}
}

const database = "database: {uriSecretRef: {name: d, key: k}}"

func TestUnsafeCombinationsAreRefusedInTheSameWords(t *testing.T) {
	r := newRig(t)
	for _, spec := range []string{
		"{storage: {volume: {}, " + database + "}}",
		"{storage: {volume: {}, ephemeral: true}}",
		"{storage: {ephemeral: true, " + database + "}}",
		"{containerPort: 7654}",
		"{containerPort: 7655}",
		"{" + ephemeral + ", " + backup + "}",
		"{storage: {" + database + "}, " + backup + "}",
		"{restoreFrom: {}}",
		"{auth: {anonymous: true, tokenSecretRef: {name: a, key: k}}}",
		"{auth: {namespaceTokensSecretRef: {name: a, key: k}}}",
		"{disruptionBudget: {minAvailable: 1, maxUnavailable: 1}}",
	} {
		_, offline := crds.Read([]string{"-"}, crds.ReadOptions{Stdin: strings.NewReader(r.Manifest("c", spec))})
		if offline == nil {
			t.Fatalf("%s is accepted offline", spec)
		}
		r.expectText(fmt.Sprint(r.TryApply("c", spec)), strings.SplitN(offline.Error(), ": ", 3)[2])
	}
}

func TestRetiredFieldsChangeNothingAndGetOneWarning(t *testing.T) {
	r := newRig(t)
	r.start()
	r.ready("{replicas: 3}")
	r.proxy.take()
	for _, fields := range []string{
		"mesh: {secretRef: {name: m, key: k}}",
		"sharding: {routerImage: haproxy}",
		"storage: {volume: {}, durable: true}",
		"sharding: {rebalance: true}, storage: {volume: {}, durable: true}",
	} {
		warnings := r.ready("{replicas: 3, " + fields + "}").Warnings
		if len(warnings) != 1 || !strings.Contains(warnings[0], "remove") {
			t.Errorf("%s: %q", fields, warnings)
		}
	}
	r.expectNoChildWrites()
}

func TestOfflineVerdictsAndDefaultsAreTheAPIServers(t *testing.T) {
	r := newRig(t)
	secret := []string{"{name: a.b, key: _}", "{name: a, key: k}", "{name: A, key: k}", "{name: a}", `{name: a, key: "k k"}`, "{name: a, key: k, optional: true}", "null"}
	quantity := []string{"1", "0.5", "500m", "1Gi", `"1e3"`, "0", "-1", "1GB", `""`, "true", "null", "[1]", ".5Mi", `"1e100"`}
	fields := [][]string{
		{"replicas: %s", "0", "1", "2", "50", "51", "-1", "1.5", "2.0", `"1"`, "2147483647", "2147483648", "null"},
		{"image: %s", "a", `""`, "1", "no", "null", `" "`},
		{"maxStreams: %s", "1", "0", "1e6", "9223372036854775807", "9223372036854775808", "0x10", "010", "1_000"},
		{"retentionDays: %s", "1", "0", "[]"},
		{"sketchType: %s", "hll", "countmin", "HLL", `""`},
		{"alpha: %s", "0.0001", "0.1", "0.00009", "0.11", "1", "0", `"0.01"`, "1e-3"},
		{"serviceType: %s", "NodePort", "ExternalName"},
		{"paused: %s", "true", "yes", `"true"`, "0"},
		{"containerPort: %s", "1", "0", "7654", "7655", "65535", "65536"},
		{"service: %s", "{labels: {a: b}}", "{labels: {a: 1}}", "{labels: {a: null}}", "{annotations: []}", "{type: x}"},
		{"keepData: %s", "true", "false", "null", `"false"`, "0"},
		{"storage: {%s}", "", "ephemeral: true", "ephemeral: false", `ephemeral: "true"`, "ephemeral: true, volume: {}", "ephemeral: false, volume: {}",
			"ephemeral: true, " + database, "volume: {}, " + database, "resources: {}", "resources: {limits: {cpu: 0.5}}", "resources: {limit: {}}", "durable: true"},
		{"auth: {%s}", "", "anonymous: true", "anonymous: false", "anonymous: 1", "anonymous: true, tokenSecretRef: {name: a, key: k}",
			"anonymous: false, tokenSecretRef: {name: a, key: k}", "namespaceTokensSecretRef: {name: a, key: k}", "anonymous: true, namespaceTokensSecretRef: {name: a, key: k}"},
		{"%s", backup},
		{"sharding: %s", "{}", "null", "true", `{routerImage: ""}`, "{routerImage: 1}", "{routerResources: {limits: {cpu: 0.5}}}", "{shards: 2}"},
		{"storage: {volume: {}, durable: %s}", "true", "true", "false", "null", `"true"`},
		{"backup: {url: %s}", `"s3://b"`, `"s3://b/a/b.c/"`, `"s3://b//a"`, `"s3://b/../a"`, `"s3://k:s@b"`, `"gs://b"`, `""`, `"s3://b/$(A)"`},
		{`backup: {url: "s3://b", %s}`, "retention: 1h30m", "retention: 168h0m0s", "retention: 7d", "retention: 1d12h", "retention: 1w", "retention: 0h", `endpoint: ""`, "endpoint: a.b", `endpoint: "http://[::1]:9000/"`,
			`secretName: ""`, "secretName: A", "caSecretRef: {name: a}", "resources: {limits: {cpu: 0.5}}"},
		{`backup: {url: "s3://b"}, restoreFrom: {%s}`, "", "cluster: a", "cluster: a/b", `namespace: ""`, "time: 2026-01-31T12:00:00Z", `time: "2026-01-31T12:00:00.5+01:00"`,
			"time: 2026-02-30T12:00:00Z", "time: 2026-01-31T25:00:00Z", "time: 2026-01-31", "time: 2026-01-31T12:00:00", `time: ""`},
		{"podTemplate: %s", "{}", "[]", "{spec: {hostname: a}}", "{spec: {host: a}}"},
		{"%s", "storage: {}", "storage: {volume: {}}", "storage: null", "mesh: {}", "unknown: 1", `storage: {volume: {storageClassName: ""}}`},
		append([]string{"auth: {tokenSecretRef: %s}"}, secret...),
		{"disruptionBudget: %s", "{}", "{minAvailable: 0}", "{minAvailable: -1}", "{maxUnavailable: 100%}", "{maxUnavailable: 101%}", `{maxUnavailable: "1"}`, "{maxUnavailable: 1.5}"},
		{"ingress: %s", "{}", `{host: "", className: ""}`, `{host: "*.a.b"}`, "{host: A}", "{host: a/b}", "{annotations: {a: 1}}"},
		{"httpRoute: %s", "{}", "{parentRefs: [{name: g, port: 1}]}", "{parentRefs: [{}]}", "{parentRefs: [{name: g, port: 0}]}", `{hostnames: [""]}`, "{hostnames: [a" + strings.Repeat(", a", 16) + "]}"},
		{"networkPolicy: %s", "{}", "{from: [{podSelector: {}}]}", "{from: [{ipBlock: {}}]}", "{from: [{pods: {}}]}", "{from: {}}"},
		{"monitoring: %s", "{}", "{interval: 1m30s}", "{interval: 500ms}", "{interval: 30}", "{interval: 1d}"},
		{"commonLabels: %s", "{a: b}", "{a: 1}", "[]"},
		{"patches: %s", "[]", "[{kind: Service, patch: {}}]", "[{kind: Pod, patch: {}}]", "[{kind: Service}]", "[{kind: Service, patch: []}]"},
		append([]string{"auth: {tokenSecretRef: {name: a, key: k}, namespaceTokensSecretRef: %s}"}, secret...),
		append([]string{"mesh: {secretRef: %s}"}, secret...),
		append([]string{"storage: {database: {uriSecretRef: %s}}"}, secret...),
		append([]string{"storage: {volume: {size: %s}}"}, quantity...),
		append([]string{"storage: {resources: {requests: {cpu: %s}, limits: {cpu: 1}}}"}, quantity...),
		append([]string{"resources: {requests: {cpu: %s}, limits: {cpu: 1}}"}, quantity...),
	}
	// What a CRD cannot check, or a schema with no type lets through.
	onlyWeCatch := regexp.MustCompile(`spec.podTemplate\.|is above the limit|must be more than 0|must be a quantity .* not (true|a list)`)

	// Nothing reads what is in these.
	ignoredFields := cmpopts.IgnoreFields(crds.Spec{}, "Mesh", "Sharding")

	random := rand.New(rand.NewPCG(1, 1))
	client, _ := r.Resource("slc")
	accepted := 0
	const cases = 700
	for range cases {
		chosen := map[string]string{}
		for range random.IntN(4) {
			field := pick(random, fields...)
			text := fmt.Sprintf(field[0], pick(random, field[1:]...))
			key, _, _ := strings.Cut(text, ":")
			chosen[key] = text
		}
		name := pick(random, "a", "a", "a", "a", "a", "a", "a", "a-1", "1a", "a.b", strings.Repeat("a", 42), strings.Repeat("a", 43), strings.Repeat("a", 53), strings.Repeat("a", 54))
		manifest := r.Manifest(name, joinSpec(chosen))

		object := &unstructured.Unstructured{}
		data, err := yaml.YAMLToJSON([]byte(manifest))
		r.Must(errors.Join(err, object.UnmarshalJSON(data)))
		stored, refusal := client.Create(t.Context(), object, metav1.CreateOptions{DryRun: []string{"All"}, FieldValidation: "Strict"})
		documents, offline := crds.Read([]string{"-"}, crds.ReadOptions{Stdin: strings.NewReader(manifest)})
		switch {
		case refusal != nil && offline != nil:
		case refusal != nil:
			t.Errorf("%s\nonly the server refuses: %v", manifest, refusal)
		case offline != nil:
			if _, err := crds.Decode(stored.Object); !onlyWeCatch.MatchString(offline.Error()) || err == nil {
				t.Errorf("%s\nonly we refuse: %v", manifest, offline)
			}
		default:
			accepted++
			ours, err := documents[0].Cluster.Complete()
			var theirs crds.SketchLogCluster
			r.Must(errors.Join(err, runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &theirs)))
			if diff := cmp.Diff(theirs.Spec, ours.Spec, cmpopts.EquateEmpty(), ignoredFields); diff != "" {
				t.Errorf("%s\n(-server +offline):\n%s", manifest, diff)
			}
		}
	}
	if accepted < cases/5 || accepted > cases*4/5 {
		t.Errorf("%d of %d were valid, which tests one side too little", accepted, cases)
	}
}

func TestReconcileTakesAValue(t *testing.T) {
	r := newRig(t)
	given := &crds.SketchLogCluster{ObjectMeta: metav1.ObjectMeta{Name: "c"}, Spec: crds.Spec{MaxStreams: 5, Replicas: new(int32(0))}}
	r.Must(r.operator().Reconcile(t.Context(), given))
	r.Expect(configMap, ".data.max_streams", "5")
	r.Expect(configMap, ".metadata.ownerReferences", "")

	r.Apply("c", "{}")
	r.Must(r.operator().Reconcile(t.Context(), given))
	r.Expect(configMap, ".data.max_streams", "5")
	r.Expect(configMap, ".metadata.ownerReferences[*].uid", r.uid(cluster))
	r.Expect(cluster, ".status.phase", "Ready")

	given.Spec.Alpha = 2
	r.expectText(fmt.Sprint(r.operator().Reconcile(t.Context(), given)), "spec.alpha: must be at most 0.1")
	given.Spec.Alpha, given.Name, given.Namespace = 0, "d", "nowhere"
	failure, ok := errors.AsType[*reconcile.Error](r.operator().Reconcile(t.Context(), given))
	if !ok || failure.StatusCode != http.StatusNotFound || !apierrors.IsNotFound(failure) {
		t.Errorf("in a missing namespace: %v", failure)
	}
}

func TestClient(t *testing.T) {
	r := newRig(t)
	client, err := reconcile.NewClient(r.config)
	r.Must(err)
	defer client.Close()
	ctx, collection := t.Context(), "/api/v1/namespaces/"+r.Namespace+"/configmaps"
	object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "x"}}}

	created, err := client.Apply(ctx, collection, object)
	r.Must(err)
	object.Object["data"] = map[string]any{"a": "b"}
	_, err = client.Apply(ctx, collection+"/x", object)
	r.Must(err)
	list, err := client.Get(ctx, collection)
	r.Must(err)
	one, err := client.Get(ctx, collection+"/x")
	r.Must(err)
	if items := list.Object["items"].([]any); len(items) != 1 || !cmp.Equal(one.Object["data"], object.Object["data"]) {
		t.Errorf("list %v, object %v", list, one)
	}
	r.Must(client.Delete(ctx, collection+"/x"))
	r.Must(client.Delete(ctx, collection+"/x"))

	var seen []watch.EventType
	for event, err := range client.Watch(ctx, collection, created.GetResourceVersion()) {
		r.Must(err)
		if seen = append(seen, event.Type); event.Type == watch.Deleted {
			break
		}
	}
	if fmt.Sprint(seen) != "[MODIFIED DELETED]" {
		t.Error(seen)
	}

	_, err = client.Get(ctx, "/api/v1/namespaces/"+r.Namespace+"/secrets")
	if failure, ok := errors.AsType[*reconcile.Error](err); !ok || failure.StatusCode != http.StatusForbidden {
		t.Errorf("reading Secrets: %v", err)
	}
}
