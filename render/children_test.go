package render

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/yaml"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/templates"
)

func TestEveryTemplateHasARowThatDescribesIt(t *testing.T) {
	var listed []string
	for _, child := range children {
		listed = append(listed, child.template)
		object, err := child.Render(&crds.SketchLogCluster{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: crds.Spec{
			Sharding: &crds.Sharding{}, DisruptionBudget: &crds.DisruptionBudget{}, Ingress: &crds.Ingress{}, HTTPRoute: &crds.HTTPRoute{},
			NetworkPolicy: &crds.NetworkPolicy{}, Monitoring: &crds.Monitoring{},
		}})
		if err != nil {
			t.Fatal(err)
		}
		if object.GroupVersionKind() != child.Resource.GroupVersion().WithKind(child.Kind) || object.GetName() != child.Name("a") {
			t.Errorf("%s makes %s %s", child.template, object.GroupVersionKind(), object.GetName())
		}
	}
	files, _ := fs.Glob(templates.FS, "*.yaml")
	if diff := cmp.Diff(files, slices.Compact(slices.Sorted(slices.Values(listed)))); diff != "" {
		t.Errorf("(-templates +rows):\n%s", diff)
	}
}

// The operator finds an object's cluster by cutting off the suffix, which must have one answer.
func TestNoTwoClustersShareAChild(t *testing.T) {
	for i, a := range children {
		for j, b := range children {
			if i != j && a.Kind == b.Kind && strings.HasSuffix(a.Suffix, b.Suffix) {
				t.Errorf("%s and %s can have one name", a.template, b.template)
			}
		}
	}
}

func TestTheShippedRolesCoverExactlyTheChildren(t *testing.T) {
	want := sets.New[string]()
	for _, child := range children {
		for _, verb := range []string{"get", "list", "watch", "create", "update", "patch", "delete"} {
			want.Insert(verb + " " + child.Resource.Group + "/" + child.Resource.Resource)
		}
	}
	notChildren := []string{"pods", "persistentvolumeclaims", "events", "leases"}
	for _, path := range []string{"../crds/rbac.yaml", "../crds/namespaced.yaml"} {
		file, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		have := sets.New[string]()
		for decoder := yaml.NewYAMLToJSONDecoder(file); ; {
			var role rbacv1.Role
			if decoder.Decode(&role) != nil {
				break
			}
			for _, rule := range role.Rules {
				for _, resource := range rule.Resources {
					for _, verb := range rule.Verbs {
						if rule.APIGroups[0] != crds.Group && !slices.Contains(notChildren, resource) {
							have.Insert(verb + " " + rule.APIGroups[0] + "/" + resource)
						}
					}
				}
			}
		}
		if diff := cmp.Diff(sets.List(want), sets.List(have)); diff != "" {
			t.Errorf("%s (-table +granted):\n%s", path, diff)
		}
	}
}
