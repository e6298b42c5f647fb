package integration

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"sketchlog.io/operator/cmd/internal/scene"
	"sketchlog.io/operator/cmd/internal/testbed"
	"sketchlog.io/operator/crds"
)

// kustomize builds a cluster with our component. Each object and image named "old" gets a name that starts with "new".
func (r *rig) kustomize(spec string) *unstructured.Unstructured {
	r.Helper()
	folder := r.TempDir()
	r.Must(os.CopyFS(filepath.Join(folder, "sketchlog"), os.DirFS(testbed.Path("crds/gitops"))))
	for name, text := range map[string]string{
		"cluster.yaml": r.Manifest("c", spec),
		"account.yaml": "{apiVersion: v1, kind: ServiceAccount, metadata: {name: old}}",
		"claim.yaml":   "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: old}}",
		"kustomization.yaml": `{components: [sketchlog], resources: [cluster.yaml, account.yaml, claim.yaml],
			namespace: ` + r.Namespace + `, namePrefix: new-, images: [{name: old, newName: new, newTag: "2"}],
			secretGenerator: [{name: old, literals: [k=secret]}], configMapGenerator: [{name: old, literals: [k=plain]}]}`,
	} {
		r.Must(os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	built := r.Kubectl("", "kustomize", folder)
	for document := range strings.SplitSeq(built, "\n---\n") {
		object := &unstructured.Unstructured{}
		if r.Must(yaml.Unmarshal([]byte(document), object)); object.GetKind() == crds.Kind {
			return object
		}
	}
	r.Fatalf("no cluster in:\n%s", built)
	return nil
}

type schemaNode struct {
	Type       string
	Properties map[string]schemaNode
}

// stringFields returns the paths of the strings below a node, such as ".auth.tokenSecretRef.name".
func (n schemaNode) stringFields(path string) (paths []string) {
	if n.Type == "string" {
		return []string{path}
	}
	for name, property := range n.Properties {
		paths = append(paths, property.stringFields(path+"."+name)...)
	}
	return paths
}

// The fields come from the CRD, so a new one fails here until crds/gitops/references.yaml has it.
func TestKustomizeReachesEverySecretAndImageOfTheCRD(t *testing.T) {
	r := newRig(t)
	var root schemaNode
	r.Must(yaml.Unmarshal([]byte(r.Kubectl("", "get", "crd", crds.Resource+"."+crds.Group, "-o", "jsonpath={.spec.versions[0].schema.openAPIV3Schema}")), &root))

	for field, want := range map[string]string{`(?i)secret.*name$`: `^new-old-\w{10}$`, `(?i)image$`: `^new:2$`} {
		spec, paths := map[string]any{}, []string{}
		for _, path := range root.Properties["spec"].stringFields("") {
			if regexp.MustCompile(field).MatchString(path) {
				r.Must(unstructured.SetNestedField(spec, "old", strings.Split(path, ".")[1:]...))
				paths = append(paths, ".spec"+path)
			}
		}
		if len(paths) == 0 {
			t.Fatalf("no field of the CRD matches %s", field)
		}
		text, err := json.Marshal(spec)
		r.Must(err)
		built := r.kustomize(string(text))
		for _, path := range paths {
			if have := scene.Field(built, path); !regexp.MustCompile(want).MatchString(have) {
				t.Errorf("%s is %q, want %s", path, have, want)
			}
		}
	}
}

func TestKustomizeReachesThePodTemplate(t *testing.T) {
	r := newRig(t)
	const container = `image: old, envFrom: [{secretRef: {name: old}}, {configMapRef: {name: old}}],
		env: [{name: A, valueFrom: {secretKeyRef: {name: old, key: k}}}, {name: B, valueFrom: {configMapKeyRef: {name: old, key: k}}}]`
	built := r.kustomize(`{podTemplate: {spec: {serviceAccountName: old, imagePullSecrets: [{name: old}],
		initContainers: [{name: first, ` + container + `}], containers: [{name: sketchlog}, {name: sidecar, ` + container + `}],
		volumes: [{name: a, secret: {secretName: old}}, {name: b, configMap: {name: old}}, {name: c, persistentVolumeClaim: {claimName: old}},
			{name: d, projected: {sources: [{secret: {name: old}}, {configMap: {name: old}}]}}]}}}`)

	if spec := scene.Field(built, ".spec"); strings.Contains(spec, `"old"`) {
		t.Errorf("a name was left as it was: %s", spec)
	}
	// An image that the user left out must stay out, or it would replace the default.
	if spec := scene.Field(built, ".spec.image") + scene.Field(built, ".spec.podTemplate.spec.containers[0]"); spec != `{"name":"sketchlog"}` {
		t.Errorf("fields were added: %s", spec)
	}
}

// docs/gitops.md says what the new name of a generated Secret costs.
func TestANewSecretNameRestartsPodsOrIsHeld(t *testing.T) {
	r := newRig(t)
	r.startSweeping()
	r.secret("b")
	const renamed = "auth: {tokenSecretRef: {name: b, key: k}}"
	r.ready("{" + auth + ", " + ephemeral + "}")
	r.expectHeld("{"+renamed+", "+ephemeral+"}", "c-store")

	r.ready("{" + auth + ", keepData: false}")
	before := r.allPods()
	r.ready("{" + renamed + "}")
	for pod := range r.allPods() {
		if before[pod] != "" {
			t.Errorf("%s still has the old Secret", pod)
		}
	}
}
