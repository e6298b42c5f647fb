package integration

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"sketchlog.io/operator/cmd/internal/scene"
	"sketchlog.io/operator/cmd/internal/testbed"
)

const operatorDeployment = "Deployment/sketchlog-operator"

// renderChart runs helm template with values in YAML.
func renderChart(t *testing.T, namespace, values string) (string, error) {
	return plane.Helm("template", "any", testbed.Path("crds/chart"), "--namespace", namespace, "--values", valuesFile(t, values))
}

func valuesFile(t *testing.T, values string) string {
	path := filepath.Join(t.TempDir(), "values.yaml")
	if err := os.WriteFile(path, []byte(values), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func chartObjects(t *testing.T, namespace, values string) map[string]*unstructured.Unstructured {
	t.Helper()
	manifests, err := renderChart(t, namespace, values)
	if err != nil {
		t.Fatal(err)
	}
	return byKindAndName(t, manifests)
}

func byKindAndName(t *testing.T, manifests string) map[string]*unstructured.Unstructured {
	objects := map[string]*unstructured.Unstructured{}
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests)); ; {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return objects
		} else if err != nil {
			t.Fatal(err)
		}
		if object.Object != nil {
			objects[object.GetKind()+"/"+object.GetName()] = object
		}
	}
}

func TestTheChartEqualsThePlainManifests(t *testing.T) {
	needPlane(t)
	t.Parallel()
	manifests, err := plane.Kubectl("", "kustomize", testbed.Path("crds"))
	if err != nil {
		t.Fatal(err)
	}
	plain := byKindAndName(t, manifests)
	delete(plain, "Namespace/sketchlog-system")
	crd := plain["CustomResourceDefinition/sketchlogclusters.sketchlog.io"]
	kept := map[string]string{"argocd.argoproj.io/sync-options": "Prune=false,Delete=false", "kustomize.toolkit.fluxcd.io/prune": "disabled"}
	if diff := cmp.Diff(kept, crd.GetAnnotations()); diff != "" {
		t.Errorf("the CRD could be pruned:\n%s", diff)
	}
	kept["helm.sh/resource-policy"] = "keep"
	crd.SetAnnotations(kept)
	if diff := cmp.Diff(plain, chartObjects(t, "sketchlog-system", "metrics: {service: {enabled: false}}")); diff != "" {
		t.Errorf("for all namespaces (-plain +chart):\n%s", diff)
	}

	plain = byKindAndName(t, string(readFile(t, testbed.Path("crds/namespaced.yaml"))))
	for _, object := range plain {
		object.SetNamespace("team")
	}
	// The API server reads a subject with no namespace as one in the binding's own.
	plain["RoleBinding/sketchlog-operator"].Object["subjects"].([]any)[0].(map[string]any)["namespace"] = "team"
	if diff := cmp.Diff(plain, chartObjects(t, "team", "{watchNamespace: team, crd: {install: false}, metrics: {service: {enabled: false}}}")); diff != "" {
		t.Errorf("for one namespace (-plain +chart):\n%s", diff)
	}
}

func TestChartValuesReachThePod(t *testing.T) {
	needPlane(t)
	t.Parallel()
	const pod, memory = ".spec.template.spec", server + `.env[?(@.name=="GOMEMLIMIT")].value`
	digest := "sha256:" + strings.Repeat("a", 64)
	for _, c := range []struct{ values, path, want string }{
		{`image: {repository: "example.com:5000/op", tag: v1}`, server + ".image", "example.com:5000/op:v1"},
		{`image: {tag: v1, digest: "` + digest + `"}`, server + ".image", "sketchlog-operator@" + digest},
		{`image: {tag: 12345678}`, server + ".image", "sketchlog-operator:12345678"},
		{`{global: {imageRegistry: mirror.example.com}, image: {repository: "example.com:5000/team/op"}}`, server + ".image", "mirror.example.com/team/op:local"},
		{`{global: {imageRegistry: mirror.example.com/}, image: {repository: team/op}}`, server + ".image", "mirror.example.com/team/op:local"},
		{`{global: {imagePullSecrets: [a, {name: b}]}, imagePullSecrets: [{name: b}, {name: c}]}`, pod + ".imagePullSecrets[*].name", "a b c"},
		{`watchNamespace: [a, b, a]`, server + ".env[1].value", "a,b"},
		{`watchNamespace: "a,b"`, server + ".env[1].value", "a,b"},
		{`watchNamespace: []`, server + ".env[*].name", "GOMEMLIMIT"},
		{`replicas: 0`, ".spec.replicas", "0"},
		{`resources: {limits: {memory: 1.5Gi}}`, memory, "1478MiB"},
		{`resources: {limits: {memory: 268435456}}`, memory, "198MiB"},
		{`resources: {limits: {memory: 70M}}`, memory, "33MiB"},
		{`resources: {limits: null}`, server + "..value", ""},
		{`extraEnv: [{name: GOMEMLIMIT, value: 1GiB}]`, memory, "1GiB"},
		{`nodeSelector: {disk: ssd}`, pod + ".nodeSelector.disk", "ssd"},
		{`tolerations: [{operator: Exists}]`, pod + ".tolerations[0].operator", "Exists"},
		{`affinity: {nodeAffinity: {}}`, pod + ".affinity", `{"nodeAffinity":{}}`},
		{`priorityClassName: high`, pod + ".priorityClassName", "high"},
		{`imagePullSecrets: [{name: pull}]`, pod + ".imagePullSecrets[0].name", "pull"},
		{`podAnnotations: {a: b}`, ".spec.template.metadata.annotations.a", "b"},
		{`podLabels: {a: b, app.kubernetes.io/name: other}`, ".spec.template.metadata.labels", `{"a":"b","app.kubernetes.io/name":"sketchlog-operator"}`},
		{`watchNamespace: "123"`, server + ".env[1]", `{"name":"OPERATOR_NAMESPACE","value":"123"}`},
	} {
		if got := scene.Field(chartObjects(t, "ops", c.values)[operatorDeployment], c.path); got != c.want {
			t.Errorf("%s: %s is %q, want %q", c.values, c.path, got, c.want)
		}
	}
}

func TestTheOperatorKnowsEveryFlagOfTheChart(t *testing.T) {
	needPlane(t)
	t.Parallel()
	objects := chartObjects(t, "ops", `{extraArgs: [--once], flags: {selector: shard!=a, workers: 4, reconcileInterval: 0.5,
  statusHeartbeat: 0, dryRun: true, logLevel: DEBUG, logFormat: json}}`)
	args := scene.Field(objects[operatorDeployment], server+".args[*]")
	want := "--dry-run=true --log-format=json --log-level=DEBUG --reconcile-interval=0.5 --selector=shard!=a --status-heartbeat=0 --workers=4 --once"
	if !strings.HasSuffix(args, want) {
		t.Errorf("the arguments are %s, want %s at their end", args, want)
	}
	if _, err := testbed.Run(testbed.Command(binary, append(strings.Fields(args), "--help")...)); err != nil {
		t.Error(err)
	}
}

func TestTheChartRefusesBadValuesByName(t *testing.T) {
	needPlane(t)
	t.Parallel()
	for values, want := range map[string]string{
		`replicaCount: 1`:                         "replicaCount",
		`image: {repository: "op:v1"}`:            "/image/repository",
		`flags: {workers: 0}`:                     "/flags/workers",
		`flags: {reconcileInterval: 0}`:           "/flags/reconcileInterval",
		`flags: {statusHeartbeat: soon}`:          "/flags/statusHeartbeat",
		`watchNamespace: "a,"`:                    "/watchNamespace",
		`watchNamespace: [a, ""]`:                 "/watchNamespace/1",
		`image: {tag: 1.10}`:                      "/image/tag",
		`image: {tag: 1.0}`:                       "put it in quotes",
		`image: {tag: 0123456}`:                   "put it in quotes",
		`fullnameOverride: Team`:                  "/fullnameOverride",
		`resources: {limits: {memory: "128 MB"}}`: "/resources/limits/memory",
		`metrics: {service: {enabled: false}, serviceMonitor: {enabled: true}}`: "needs metrics.service.enabled",
	} {
		if _, err := renderChart(t, "ops", values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want an error with %q, have %v", values, want, err)
		}
	}
}

// emptyRig has a control plane of its own, with nothing installed.
func emptyRig(t *testing.T) *rig {
	needPlane(t)
	own, err := testbed.Start(t.Context())
	t.Cleanup(own.Stop)
	if err != nil {
		t.Fatal(err)
	}
	return rigOn(t, own, "")
}

func TestTheChartInstallsOnAnEmptyClusterForOtherNamespaces(t *testing.T) {
	r := emptyRig(t)
	own, second, unwatched := r.plane, scene.New(t, r.Admin), scene.New(t, r.Admin)
	r.Must(r.Admin.InstallCRDs(testbed.ServiceMonitorCRD, testbed.PrometheusRuleCRD))
	_, err := own.Helm("install", "any", testbed.Path("crds/chart"), "--namespace", "ops", "--create-namespace", "--values", valuesFile(t,
		`{watchNamespace: [`+r.Namespace+`, `+second.Namespace+`], metrics: {serviceMonitor: {enabled: true, labels: {team: a}}, prometheusRule: {enabled: true, labels: {team: a}, runbookURL: "https://wiki.example.com/a?b=c"}}}`))
	r.Must(err)
	r.Must(own.AwaitCRD(t.Context()))

	get := func(args ...string) string { return r.Kubectl("", append([]string{"-n", "ops", "get"}, args...)...) }
	alerts := get("prometheusrule", "-l", "team=a", "-o", "jsonpath={..alert}")
	if want := strings.Count(string(readFile(t, testbed.Path("crds/monitoring/alerts.yaml"))), "- alert:"); len(strings.Fields(alerts)) != want {
		t.Errorf("want %d alerts, have %s", want, alerts)
	}
	links := get("prometheusrule", "-o", "jsonpath={..runbook_url}")
	if strings.Count(links, "https://wiki.example.com/a?b=c#") != len(strings.Fields(alerts)) {
		t.Errorf("not every alert links to the wiki: %s", links)
	}
	// The job takes the name of the Service that the monitor selects.
	selected := get("servicemonitor", "-l", "team=a", "-o", `jsonpath={..matchLabels.app\.kubernetes\.io/name}`)
	job := get("service", "-l", "app.kubernetes.io/name="+selected, "-o", "jsonpath={..metadata.name} {..ports[0].name}")
	if want := "sketchlog-operator " + get("servicemonitor", "-o", "jsonpath={..endpoints[0].port}"); job != want {
		t.Errorf("the job and port are %q, want %q", job, want)
	}

	r.config.Token, err = own.Token("ops", "sketchlog-operator")
	r.Must(err)
	r.config.LeaderElect, r.config.LeaderElectionNamespace = true, "ops"
	r.config.Namespace = get("deployment", "-o", `jsonpath={..env[?(@.name=="OPERATOR_NAMESPACE")].value}`)
	r.config.HealthProbeBindAddress = r.freeAddress()
	unwatched.Apply("c", "{}")
	r.start()
	for _, s := range []*scene.Scene{r.Scene, second} {
		s.Apply("c", "{disruptionBudget: {}}")
		s.AwaitField(deployment, ".spec.replicas", "1")
		s.Delete("poddisruptionbudget/c-sketchlog", "Background")
		s.AwaitField("poddisruptionbudget/c-sketchlog", ".spec.maxUnavailable", "1")
	}
	r.awaitPage(r.config.HealthProbeBindAddress, "/readyz", 200)
	if roles := get("clusterroles", "-o", "name"); strings.Contains(roles, "sketchlog") || unwatched.Find(deployment) != nil {
		t.Errorf("it reaches beyond its namespaces: %s", roles)
	}
	if answer, _ := own.Kubectl("", "auth", "can-i", "list", "configmaps", "-n", "ops", "--as", "system:serviceaccount:ops:sketchlog-operator"); answer != "no\n" {
		t.Errorf("may the operator read outside the watched namespace? %q", answer)
	}
}

func TestTwoReleasesInOneNamespaceShareNothing(t *testing.T) {
	needPlane(t)
	t.Parallel()
	for _, share := range []string{"watchNamespace: [a, ops]", "flags: {selector: team=a}"} {
		values := "{crd: {install: false}, metrics: {serviceMonitor: {enabled: true}, prometheusRule: {enabled: true}}, " + share
		first, second := chartObjects(t, "ops", values+"}"), chartObjects(t, "ops", values+", fullnameOverride: second}")
		for id, object := range second {
			names := scene.Field(object, `..app\.kubernetes\.io/name`) + scene.Field(object, "..serviceAccountName") + scene.Field(object, ".subjects") + scene.Field(object, ".roleRef")
			if first[id] != nil || strings.Contains(names, "sketchlog-operator") {
				t.Errorf("%s: %s is or names the first release's: %s", share, id, names)
			}
		}
		if job := scene.Field(second["ServiceMonitor/second"], "..replacement"); len(first) != len(second) || job != "sketchlog-operator" {
			t.Errorf("%s: %d objects for %d, and the job is %q", share, len(second), len(first), job)
		}
	}
}

// These are the steps of docs/install.md.
func TestAParentChartHoldsTheOperatorAndACluster(t *testing.T) {
	r := emptyRig(t)
	parent := t.TempDir()
	r.Must(os.CopyFS(filepath.Join(parent, "charts/sketchlog-operator"), os.DirFS(testbed.Path("crds/chart"))))
	r.Must(os.CopyFS(parent, fstest.MapFS{
		"Chart.yaml":             {Data: []byte("{apiVersion: v2, name: parent, version: 1.0.0}")},
		"values.yaml":            {Data: []byte("{global: {imageRegistry: mirror.example.com}, sketchlog-operator: {crd: {install: false}}}")},
		"crds/sketchlog.yaml":    {Data: readFile(t, testbed.Path("crds/crd.yaml"))},
		"templates/cluster.yaml": {Data: []byte(r.Manifest("c", "{}"))},
	}))
	for range 2 {
		_, err := r.plane.Helm("upgrade", "--install", "parent", parent, "--namespace", r.Namespace)
		r.Must(err)
		r.Kubectl("", "apply", "--server-side", "--force-conflicts", "-f", filepath.Join(parent, "crds/sketchlog.yaml"))
	}
	r.Expect(cluster, ".spec.replicas", "1")
	r.Expect("deployment/sketchlog-operator", server+".image", "mirror.example.com/sketchlog-operator:local")
}
