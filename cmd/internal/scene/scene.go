// Package scene gives a test a namespace of its own, and short ways to act and wait in it.
package scene

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"sketchlog.io/operator/cmd/internal/testbed"
	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render"
)

// Scene is one test's namespace. Its methods fail the test on any error. They name an object as
// "kind/name", with a kind of child in lower case, or one of the resources map.
type Scene struct {
	testing.TB
	Admin     testbed.Admin
	Namespace string
	Patience  time.Duration
}

var resources = map[string]schema.GroupVersionResource{
	"slc":         testbed.Clusters,
	"secret":      {Version: "v1", Resource: "secrets"},
	"pod":         {Version: "v1", Resource: "pods"},
	"pvc":         {Version: "v1", Resource: "persistentvolumeclaims"},
	"event":       {Version: "v1", Resource: "events"},
	"statefulset": {Group: "apps", Version: "v1", Resource: "statefulsets"},
	"replicaset":  {Group: "apps", Version: "v1", Resource: "replicasets"},
	"lease":       {Group: "coordination.k8s.io", Version: "v1", Resource: "leases"},
}

// New creates a namespace that enforces the restricted Pod Security level.
func New(t testing.TB, admin testbed.Admin) *Scene {
	t.Helper()
	s := &Scene{TB: t, Admin: admin, Namespace: "test-" + strings.ToLower(rand.Text()[:8]), Patience: testbed.Patience}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}}}
	_, err := admin.Clientset.CoreV1().Namespaces().Create(t.Context(), namespace, metav1.CreateOptions{})
	s.Must(err)
	return s
}

// Must fails the test on an error.
func (s *Scene) Must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// Eventually waits until check returns nil.
func (s *Scene) Eventually(check func() error) {
	s.Helper()
	s.Must(testbed.Await(context.Background(), s.Patience, check))
}

// Kubectl runs kubectl in the namespace.
func (s *Scene) Kubectl(stdin string, args ...string) string {
	s.Helper()
	output, err := s.Admin.Kubectl(stdin, append([]string{"-n", s.Namespace}, args...)...)
	s.Must(err)
	return output
}

// Resource returns the client and the name for "kind/name" or "kind".
func (s *Scene) Resource(id string) (dynamic.ResourceInterface, string) {
	kind, name, _ := strings.Cut(id, "/")
	resource := resources[kind]
	for _, child := range render.Children() {
		if strings.ToLower(child.Kind) == kind {
			resource = child.Resource
		}
	}
	if resource.Empty() {
		panic("unknown kind " + kind)
	}
	return s.Admin.Dynamic.Resource(resource).Namespace(s.Namespace), name
}

// Manifest returns a cluster with a spec in YAML's flow style. The word NAMESPACE in it stands for the scene's.
func (s *Scene) Manifest(name, spec string) string {
	spec = strings.ReplaceAll(spec, "NAMESPACE", s.Namespace)
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %q, namespace: %s}, spec: %s}", crds.APIVersion, crds.Kind, name, s.Namespace, spec)
}

// TryApply stores a cluster, or returns the API server's refusal.
func (s *Scene) TryApply(name, spec string) error {
	s.Helper()
	client, _ := s.Resource("slc")
	_, err := client.Patch(s.Context(), name, types.ApplyPatchType, s.json(s.Manifest(name, spec)),
		metav1.PatchOptions{FieldManager: "user", Force: new(true), FieldValidation: metav1.FieldValidationStrict})
	return err
}

// Apply stores a cluster.
func (s *Scene) Apply(name, spec string) {
	s.Helper()
	s.Must(s.TryApply(name, spec))
}

// Create stores an object that is given in YAML.
func (s *Scene) Create(kind, manager, manifest string) *unstructured.Unstructured {
	s.Helper()
	client, _ := s.Resource(kind)
	object := &unstructured.Unstructured{}
	s.Must(object.UnmarshalJSON(s.json(manifest)))
	created, err := client.Create(s.Context(), object, metav1.CreateOptions{FieldManager: manager})
	s.Must(err)
	return created
}

// TryPatch edits an object as "editor". The patch is YAML: a list for a JSON patch, else a merge patch.
func (s *Scene) TryPatch(id, patch string, subresource ...string) (*unstructured.Unstructured, error) {
	s.Helper()
	client, name := s.Resource(id)
	kind := types.MergePatchType
	if strings.HasPrefix(patch, "[") {
		kind = types.JSONPatchType
	}
	return client.Patch(s.Context(), name, kind, s.json(patch), metav1.PatchOptions{FieldManager: "editor"}, subresource...)
}

// Patch is TryPatch that must succeed.
func (s *Scene) Patch(id, patch string, subresource ...string) *unstructured.Unstructured {
	s.Helper()
	patched, err := s.TryPatch(id, patch, subresource...)
	s.Must(err)
	return patched
}

// Delete deletes an object if it exists, and does not wait.
func (s *Scene) Delete(id string, policy metav1.DeletionPropagation) {
	s.Helper()
	client, name := s.Resource(id)
	if err := client.Delete(s.Context(), name, metav1.DeleteOptions{PropagationPolicy: &policy}); !apierrors.IsNotFound(err) {
		s.Must(err)
	}
}

// Find returns an object, or nil.
func (s *Scene) Find(id string) *unstructured.Unstructured {
	s.Helper()
	client, name := s.Resource(id)
	object, err := client.Get(s.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	s.Must(err)
	return object
}

// Get returns an object that must exist.
func (s *Scene) Get(id string) *unstructured.Unstructured {
	s.Helper()
	object := s.Find(id)
	if object == nil {
		s.Fatalf("%s does not exist", id)
	}
	return object
}

// List returns the objects of a kind.
func (s *Scene) List(kind, selector string) []unstructured.Unstructured {
	s.Helper()
	client, _ := s.Resource(kind)
	list, err := client.List(s.Context(), metav1.ListOptions{LabelSelector: selector})
	s.Must(err)
	return list.Items
}

// Pods returns the UID of each server of a cluster that is not on its way out, by name.
func (s *Scene) Pods(cluster string) map[string]types.UID {
	s.Helper()
	return s.livePods("sketchlog-cluster=" + cluster)
}

// StorePods is Pods for the cluster's store.
func (s *Scene) StorePods(cluster string) map[string]types.UID {
	s.Helper()
	return s.livePods("app.kubernetes.io/component=store,app.kubernetes.io/instance=" + cluster)
}

func (s *Scene) livePods(selector string) map[string]types.UID {
	s.Helper()
	pods := map[string]types.UID{}
	for _, pod := range s.List("pod", selector) {
		if pod.GetDeletionTimestamp() == nil {
			pods[pod.GetName()] = pod.GetUID()
		}
	}
	return pods
}

// AwaitGone waits until none of the objects exists.
func (s *Scene) AwaitGone(ids ...string) {
	s.Helper()
	s.Eventually(func() error {
		for _, id := range ids {
			if s.Find(id) != nil {
				return fmt.Errorf("%s still exists", id)
			}
		}
		return nil
	})
}

// Cluster returns a stored cluster.
func (s *Scene) Cluster(name string) *crds.SketchLogCluster {
	s.Helper()
	object := s.Get("slc/" + name).Object
	delete(object, "spec") // it may be invalid
	cluster := &crds.SketchLogCluster{}
	s.Must(runtime.DefaultUnstructuredConverter.FromUnstructured(object, cluster))
	return cluster
}

// Await waits until the status of the current spec has a phase and reason, and texts in its message.
func (s *Scene) Await(name string, phase crds.Phase, reason string, texts ...string) (status crds.Status) {
	s.Helper()
	s.Eventually(func() error {
		cluster := s.Cluster(name)
		status = cluster.Status
		ready := meta.FindStatusCondition(status.Conditions, "Ready")
		matches := status.ObservedGeneration == cluster.Generation && status.Phase == phase && ready != nil && ready.Reason == reason
		for _, text := range texts {
			matches = matches && strings.Contains(status.Message, text)
		}
		if !matches {
			return fmt.Errorf("%s: want %s %s %q at generation %d, have %+v", name, phase, reason, texts, cluster.Generation, status)
		}
		return nil
	})
	return status
}

// AwaitReady waits until the current spec is Ready.
func (s *Scene) AwaitReady(name string) crds.Status {
	s.Helper()
	return s.Await(name, crds.PhaseReady, "Available")
}

func (s *Scene) json(text string) []byte {
	s.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	s.Must(err)
	return data
}
