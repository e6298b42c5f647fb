//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"sketchlog.io/operator/cmd/internal/postgres"
	"sketchlog.io/operator/cmd/internal/scene"
	"sketchlog.io/operator/cmd/internal/testbed"
	"sketchlog.io/operator/crds"
)

// Not parallel with other tests: each cluster has operators of its own, so that they need not all run at once.
func TestEveryReleasedSpecIsUpgradedOrWaitsWithACure(t *testing.T) {
	longTrial(t)
	needsOwnNode(t, "the operators run beside the tests")
	system := newScene(t)
	system.Must(install())
	system.Must(admin.InstallCRDs(testbed.HTTPRouteCRD))
	system.Must(removeOperator())
	t.Cleanup(func() { system.Must(installOperator()) })
	system.Kubectl("", "label", "node", "--all", "disk=ssd", "pool=123") // which two files select

	goldens, _ := filepath.Glob(releaseFolder(lastRelease) + "/golden/*.input.yaml")
	examples, _ := filepath.Glob(releaseFolder(lastRelease) + "/crds/examples/*.yaml")
	if len(goldens) == 0 || len(examples) == 0 {
		t.Fatal("the last release has no files in", releaseFolder(lastRelease))
	}
	for _, file := range append(goldens, examples...) {
		t.Run(filepath.Base(file), func(t *testing.T) {
			u := &upgrade{world: newWorld(t)}
			u.upgradeFile(file)
		})
	}
}

func (u *upgrade) upgradeFile(file string) {
	u.token = "letmein"
	cluster := u.createFittedToThisNode(file)
	name := cluster.GetName()
	released := u.releasedCommand(lastRelease)
	defer released.Stop(syscall.SIGTERM)
	if scene.Field(cluster, ".spec.containerPort") == "8000" {
		u.AwaitReady(name)
	} else { // on another port than the image's, the released servers never got ready
		u.AwaitField("deployment/"+name+"-sketchlog", ".status.observedGeneration", "1")
	}
	hasPods := scene.Field(cluster, ".spec.replicas") != "0"
	l := u.newLedger(name, 20)
	isSaved := hasPods && scene.Field(cluster, ".spec.storage") != ""
	if isSaved {
		l.write()
	}
	released.Stop(syscall.SIGTERM)

	u.spawn(u.command("--as", "system:serviceaccount:sketchlog-system:sketchlog-operator"))
	u.Eventually(func() error { return errors.Join(u.followCure(name), u.checkShape(name)) })
	u.AwaitGone("statefulset/"+name+"-sketchlog", "deployment/"+name+"-router", "service/"+name+"-peers", "service/"+name+"-shard-0")
	if hasPods {
		l.write()
		l.check()
	}
}

// checkShape tells our Ready from the released operator's.
func (u *upgrade) checkShape(name string) error {
	servers := u.Find("deployment/" + name + "-sketchlog")
	if servers == nil || scene.Field(servers, `.spec.template.metadata.labels.sketchlog\.io/workload`) != "servers" {
		return errors.New("the new servers are missing")
	}
	if len(u.List("pod", oldPods)) > 0 {
		return errors.New("old pods are left")
	}
	return nil
}

// createFittedToThisNode changes only what this node cannot give: images, buckets, storage classes, devices, and more than three replicas.
func (u *upgrade) createFittedToThisNode(file string) *unstructured.Unstructured {
	text, err := os.ReadFile(file)
	u.Must(err)
	fitted := strings.NewReplacer(
		"replicas: 2147483647", "replicas: 3",
		"paused: true", "paused: false",
		", example.com/widget: 2", "",
		"image: example.com/proxy", image+"\n          command: [python, -c, 'import signal; signal.signal(15, exit); signal.pause()']",
	).Replace(string(text))
	fitted = regexp.MustCompile(`storageClassName: ("")?\w*`).ReplaceAllString(fitted, "storageClassName: standard")
	var cluster unstructured.Unstructured
	u.Must(yaml.Unmarshal([]byte(fitted), &cluster))
	cluster.SetNamespace(u.Namespace)
	set := func(value string, path ...string) {
		u.Must(unstructured.SetNestedField(cluster.Object, value, append([]string{"spec"}, path...)...))
	}
	set(serverImage, "image")
	if strings.Contains(fitted, "sharding:") {
		set(routerImage, "sharding", "routerImage")
	}
	if scene.Field(&cluster, ".spec.backup") != "" {
		_, backup := u.startBucket()
		var spec map[string]any
		u.Must(yaml.Unmarshal([]byte(backup), &spec))
		u.Must(unstructured.SetNestedField(cluster.Object, spec["backup"], "spec", "backup"))
		unstructured.RemoveNestedField(cluster.Object, "spec", "restoreFrom") // of which this bucket has no copy
	}
	u.createWhatIsNamedIn(fitted)
	clusters, _ := u.Resource("slc")
	created, err := clusters.Create(u.Context(), &cluster, metav1.CreateOptions{})
	u.Must(err)
	return created
}

func (u *upgrade) createWhatIsNamedIn(text string) {
	const teams, mesh = `{"team-token": ["team"]}`, "0123456789abcdef0123456789abcdef"
	for _, secret := range []string{"api", "admin", "teams", "metrics", "durable", "mesh", "more"} {
		if strings.Contains(text, "{name: "+secret) {
			u.setSecret(secret, "0="+u.token, "token="+u.token, "tokens="+teams, "teams="+teams, "mesh="+mesh, "secret="+mesh)
		}
	}
	if strings.Contains(text, "uriSecretRef") {
		u.setSecret("db", "uri="+u.startReleasedDatabase())
	}
	if strings.Contains(text, "serviceAccountName") {
		u.Kubectl("", "create", "serviceaccount", "sketchlog")
	}
}

// startReleasedDatabase returns a URI in the one form that the earlier releases take.
func (u *upgrade) startReleasedDatabase() string {
	return strings.Replace(postgres.URI(u.startDatabase().Address), "postgresql:", "postgresql+asyncpg:", 1)
}

// followCure does what the status asks for, and fails until the cluster is Ready.
func (u *upgrade) followCure(name string) error {
	cluster := u.Cluster(name)
	status := cluster.Status
	if status.ObservedGeneration != cluster.Generation {
		return fmt.Errorf("the status is of generation %d", status.ObservedGeneration)
	}
	if status.Phase == crds.PhaseReady {
		return nil
	}
	for text, cure := range map[string]func(){
		"only in memory":         func() { u.Patch("slc/"+name, "{spec: {keepData: false}}") },
		"write kind: Deployment": func() { u.Patch("slc/"+name, "{spec: {patches: null}}") },
		"readinessProbe: must ask for /ready": func() {
			u.Patch("slc/"+name, "[{op: remove, path: /spec/podTemplate/spec/containers/1/readinessProbe}]")
		},
		name + "-token": func() { u.setSecret(name+"-token", "token="+u.token) },
	} {
		if strings.Contains(status.Message, text) {
			u.Log(status.Message)
			cure()
		}
	}
	return fmt.Errorf("%s: %s", status.Phase, status.Message)
}
