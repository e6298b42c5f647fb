package render

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/yaml"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/templates"
)

func TestEveryTemplateHasARowThatDescribesIt(t *testing.T) {
	objects := mustRender(t, "{"+everything+"}").Objects
	if len(objects) != len(table) {
		t.Fatalf("%d objects for %d rows; the spec `everything` in render_test.go must ask for every child", len(objects), len(table))
	}
	var listed []string
	for i, child := range table {
		listed = append(listed, child.template)
		object := objects[i]
		if object.GroupVersionKind() != child.Resource.GroupVersion().WithKind(child.Kind) || object.GetName() != child.Name("a") {
			t.Errorf("%s makes %s %s", child.template, object.GroupVersionKind(), object.GetName())
		}
	}
	files, _ := fs.Glob(templates.FS, "*.yaml")
	if diff := cmp.Diff(files, slices.Sorted(slices.Values(listed))); diff != "" {
		t.Errorf("(-templates +rows):\n%s", diff)
	}
}

// The operator finds an object's cluster by cutting off the suffix, which must have one answer.
func TestNoTwoClustersShareAChild(t *testing.T) {
	for i, a := range Children() {
		for j, b := range Children() {
			if i != j && a.Kind == b.Kind && strings.HasSuffix(a.Suffix, b.Suffix) {
				t.Errorf("%s and %s can have one name", a.template, b.template)
			}
		}
	}
}

func TestTheShippedRolesCoverExactlyTheChildren(t *testing.T) {
	want := sets.New[string]()
	for _, child := range Children() {
		for _, verb := range []string{"get", "list", "watch", "create", "update", "patch", "delete"} {
			want.Insert(verb + " " + child.Resource.Group + "/" + child.Resource.Resource)
		}
	}
	want.Insert("get apps/statefulsets", "list apps/statefulsets", "watch apps/statefulsets", "delete apps/statefulsets") // an earlier release's
	notChildren := []string{"pods", "persistentvolumeclaims", "events", "leases", "resourcequotas"}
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

func TestTheClaimsNameLeadsBackToItsCluster(t *testing.T) {
	for _, name := range []string{"a", "data-a-sketchlog-1", strings.Repeat("a", 53)} {
		cluster, ordinal, ok := ParseClaimName(ClaimName(name))
		if cluster != name || ordinal != 0 || !ok {
			t.Errorf("%s: %s %d %v", ClaimName(name), cluster, ordinal, ok)
		}
	}
}

// Argo CD may track objects by that label, and prunes those that have no owner and are not in Git.
func TestTheClaimLacksTheInstanceLabel(t *testing.T) {
	const claimID = "PersistentVolumeClaim/data-a-sketchlog-0"
	const spec = "{commonLabels: {app.kubernetes.io/instance: a}}"
	expectField(t, spec, claimID, ".metadata.labels.sketchlog-cluster", "a")
	expectField(t, spec, claimID, `.metadata.labels.app\.kubernetes\.io/instance`, "")
}
