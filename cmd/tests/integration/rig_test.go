package integration

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"sketchlog.io/operator/cmd/internal/scene"
	"sketchlog.io/operator/cmd/internal/testbed"
	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile"
)

// Most tests have one cluster, named c.
const (
	cluster      = "slc/c"
	configMap    = "configmap/c-config"
	deployment   = "deployment/c-sketchlog"
	service      = "service/c-sketchlog"
	scripts      = "configmap/c-scripts"
	claim        = "pvc/" + claimName
	store        = "deployment/c-store"
	storeService = "service/c-store"

	claimName    = "data-c-sketchlog-0"
	server       = ".spec.template.spec.containers[0]"
	mountedClaim = ".spec.template.spec.volumes[*].persistentVolumeClaim.claimName"
)

// Parts of a spec. Every rig has the Secret a.
const (
	auth      = "auth: {tokenSecretRef: {name: a, key: k}}"
	anonymous = "auth: {anonymous: true}"
	ephemeral = "storage: {ephemeral: true}"
	backup    = "backup: {url: s3://b/p, secretName: a}"
)

// defaultChildren are the objects that a cluster with an empty spec owns.
var defaultChildren = []string{configMap, deployment, service, scripts, store, storeService}

// rig is a scene, with the settings for an operator that watches it through a proxy.
type rig struct {
	*scene.Scene
	plane  *testbed.Plane
	proxy  *proxy
	log    *buffer
	config reconcile.Config

	hasOptionalCRDs bool
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	return serialRig(t)
}

func needPlane(t *testing.T) {
	if whySkipped != "" {
		t.Skip(whySkipped)
	}
}

func serialRig(t *testing.T) *rig {
	needPlane(t)
	r := rigOn(t, plane, operatorToken)
	r.hasOptionalCRDs = true
	return r
}

// ownRig has a control plane to itself, with no controllers.
func ownRig(t *testing.T) *rig {
	needPlane(t)
	own, err := testbed.Start(t.Context())
	t.Cleanup(own.Stop)
	if err != nil {
		t.Fatal(err)
	}
	token, err := own.Install(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return rigOn(t, own, token)
}

func rigOn(t *testing.T, plane *testbed.Plane, token string) *rig {
	r := &rig{Scene: scene.New(t, plane.Admin), plane: plane, proxy: newProxy(t, plane), log: &buffer{}}
	r.Patience = *patience
	r.secret("a")
	r.config = reconcile.Config{
		APIServer: r.proxy.URL, CACertPath: plane.CAFile, Token: token, Namespace: r.Namespace,
		ReconcileInterval: time.Hour, // so that what a test sees is the work of a watch
		Logger:            slog.New(slog.NewTextHandler(r.log, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the operator's log:\n%s", r.log.without("level=DEBUG"))
		}
	})
	return r
}

func (r *rig) operator() *reconcile.Operator {
	r.Helper()
	operator, err := reconcile.New(r.config)
	r.Must(err)
	return operator
}

// start runs an operator until stop is called or the test ends.
func (r *rig) start() (stop func()) {
	// A program that another test is starting may still hold the last operator's socket.
	r.config.MetricsBindAddress = r.freeAddress()
	operator := r.operator()
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := operator.Run(ctx); err != nil {
			r.Error(err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	r.Cleanup(stop)
	return stop
}

func (r *rig) ready(spec string) crds.Status {
	r.Helper()
	r.Apply("c", spec)
	return r.AwaitReady("c")
}

func (r *rig) awaitLog(text string, times int) {
	r.Helper()
	r.Eventually(func() error {
		if have := strings.Count(r.log.String(), text); have < times {
			return fmt.Errorf("the log has %q %d times, not %d", text, have, times)
		}
		return nil
	})
}

func (r *rig) events() (found []string) {
	for _, event := range r.List("event", "") {
		if scene.Field(&event, ".source.component") == "sketchlog-operator" {
			found = append(found, fmt.Sprint(event.Object["type"], " ", event.Object["reason"], " ", event.Object["message"]))
		}
	}
	return found
}

func (r *rig) awaitEvent(texts ...string) {
	r.Helper()
	r.Eventually(func() error {
		events := r.events()
		for _, event := range events {
			if hasAll(event, texts...) {
				return nil
			}
		}
		return fmt.Errorf("no Event has %q: %q", texts, events)
	})
}

func hasAll(text string, wants ...string) bool {
	for _, want := range wants {
		if !strings.Contains(text, want) {
			return false
		}
	}
	return true
}

func (r *rig) expectText(text string, wants ...string) {
	r.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			r.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

func (r *rig) expectNoWrites() {
	r.Helper()
	if writes := writesOf(r.proxy.take()); len(writes) > 0 {
		r.Errorf("the operator wrote: %v", writes)
	}
}

func (r *rig) expectNoChildWrites() {
	r.Helper()
	if writes := childWrites(r.proxy.take()); len(writes) > 0 {
		r.Errorf("the operator wrote: %v", writes)
	}
}

// olderThan reports whether the API server is older than Kubernetes 1.minor.
func (r *rig) olderThan(minor int) bool {
	version, err := r.Admin.Clientset.Discovery().ServerVersion()
	r.Must(err)
	have, err := strconv.Atoi(strings.TrimSuffix(version.Minor, "+"))
	r.Must(err)
	return have < minor
}

func (r *rig) uid(id string) string { return string(r.Get(id).GetUID()) }

// children returns the objects of the kinds that a cluster owns, by "kind/name".
func (r *rig) children(selector string) map[string]*unstructured.Unstructured {
	found := map[string]*unstructured.Unstructured{}
	for _, kind := range append([]string{"configmap", "deployment", "service"}, optionalKinds...) {
		if !r.hasOptionalCRDs && (kind == "httproute" || kind == "servicemonitor") {
			continue
		}
		for _, object := range r.List(kind, selector) {
			found[kind+"/"+object.GetName()] = &object
		}
	}
	return found
}

// allPods returns the servers and the store of c.
func (r *rig) allPods() map[string]types.UID {
	pods := r.Pods("c")
	maps.Copy(pods, r.StorePods("c"))
	return pods
}

// expectPods checks that no pod of c has come or gone.
func (r *rig) expectPods(before map[string]types.UID) {
	r.Helper()
	if now := r.allPods(); !maps.Equal(before, now) {
		r.Errorf("the pods were %v, and are %v", before, now)
	}
}

func (r *rig) secret(name string) {
	r.Helper()
	r.Create("secret", "user", "{apiVersion: v1, kind: Secret, metadata: {name: "+name+"}, stringData: {k: x, token: x}}")
}

func (r *rig) parse(name, spec string) *crds.SketchLogCluster {
	r.Helper()
	documents, err := crds.Read([]string{"-"}, crds.ReadOptions{Stdin: strings.NewReader(r.Manifest(name, spec))})
	r.Must(err)
	return documents[0].Cluster
}

// useRole makes the operator run under the one-namespace install, whose rights a test may change.
func (r *rig) useRole() {
	r.Kubectl("", "apply", "-f", testbed.Path("crds/namespaced.yaml"))
	r.Delete("deployment/sketchlog-operator", "Background")
	r.config.Token = r.token("sketchlog-operator")
}

func (r *rig) token(account string) string {
	token, err := r.Admin.Token(r.Namespace, account)
	r.Must(err)
	return token
}

type buffer struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (b *buffer) Write(data []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.text.Write(data)
}

func (b *buffer) String() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.text.String()
}

func (b *buffer) without(text string) string {
	var kept strings.Builder
	for line := range strings.Lines(b.String()) {
		if !strings.Contains(line, text) {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// dropRight takes the rule of a resource or subresource out of the role of useRole, and waits until that holds.
func (r *rig) dropRight(resource string) {
	roles := r.Admin.Clientset.RbacV1().Roles(r.Namespace)
	role, err := roles.Get(r.Context(), "sketchlog-operator", metav1.GetOptions{})
	r.Must(err)
	role.Rules = slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, resource) })
	_, err = roles.Update(r.Context(), role, metav1.UpdateOptions{})
	r.Must(err)
	question := []string{"-n", r.Namespace, "--as", "system:serviceaccount:" + r.Namespace + ":sketchlog-operator", "auth", "can-i"}
	if parent, part, isPart := strings.Cut(resource, "/"); isPart {
		question = append(question, "update", parent, "--subresource", part)
	} else {
		question = append(question, "list", resource)
	}
	r.Eventually(func() error {
		if answer, _ := r.Admin.Kubectl("", question...); !strings.HasPrefix(answer, "no") {
			return fmt.Errorf("has it a right to %s? %s", resource, answer)
		}
		return nil
	})
}
