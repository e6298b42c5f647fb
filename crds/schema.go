package crds

import (
	_ "embed"
	"reflect"
	"regexp"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

//go:embed crd.yaml
var crdYAML []byte

// schema is the part of OpenAPI that crd.yaml uses.
type schema struct {
	Type       string
	Default    any
	Enum       []string
	Minimum    *float64
	Maximum    *float64
	MinLength  int `yaml:"minLength"`
	MaxLength  int `yaml:"maxLength"`
	Pattern    *regexp.Regexp
	Required   []string
	Properties map[string]*schema
	Values     *schema `yaml:"additionalProperties"`
	Items      *schema

	// patch marks a strategic-merge patch, in which null and $-directives have a meaning.
	patch bool
	// lazy stands for a schema that is too costly to build for clusters that do not use it.
	lazy func() *schema
}

// Types of our own, beside OpenAPI's.
const (
	typeQuantity    = "" // crd.yaml gives quantities, and nothing else, no type
	typeIntOrString = "int-or-string"
	typeAny         = "any"
)

var clusterSchema = sync.OnceValue(func() *schema {
	var crd struct {
		Spec struct {
			Versions []struct {
				Schema struct {
					Root *schema `yaml:"openAPIV3Schema"`
				}
			}
		}
	}
	if err := yaml.Unmarshal(crdYAML, &crd); err != nil {
		panic(err) // the file is part of the program
	}
	root := crd.Spec.Versions[0].Schema.Root

	// Fill in what the CRD leaves to the API server's own code.
	metadata := schemaOf(reflect.TypeFor[metav1.ObjectMeta](), false)
	metadata.Properties["name"] = root.Properties["metadata"].Properties["name"]
	metadata.Required = []string{"name"}
	root.Properties["metadata"] = metadata
	root.Required = []string{"metadata"}
	root.Properties["status"] = &schema{Type: typeAny}
	root.Properties["spec"].Properties["podTemplate"].lazy = sync.OnceValue(func() *schema {
		pod := schemaOf(reflect.TypeFor[corev1.PodTemplateSpec](), true)
		delete(pod.Properties["spec"].Properties, "serviceAccount") // an old alias, which our serviceAccountName would beat
		return pod
	})
	return root
})

// schemaOf derives a schema from a Kubernetes Go type.
func schemaOf(t reflect.Type, patch bool) *schema {
	switch t {
	case reflect.TypeFor[resource.Quantity]():
		return &schema{Type: typeQuantity}
	case reflect.TypeFor[intstr.IntOrString]():
		return &schema{Type: typeIntOrString}
	case reflect.TypeFor[metav1.Time]():
		return &schema{Type: "string"}
	case reflect.TypeFor[metav1.FieldsV1]():
		return &schema{Type: typeAny}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem(), patch)
	case reflect.String:
		return &schema{Type: "string"}
	case reflect.Bool:
		return &schema{Type: "boolean"}
	case reflect.Int32:
		return &schema{Type: "integer", Minimum: new(float64(-1 << 31)), Maximum: new(float64(1<<31 - 1))}
	case reflect.Int64:
		return &schema{Type: "integer"}
	case reflect.Slice:
		return &schema{Type: "array", Items: schemaOf(t.Elem(), patch)}
	case reflect.Map:
		return &schema{Type: "object", Values: schemaOf(t.Elem(), patch), patch: patch}
	case reflect.Struct:
		s := &schema{Type: "object", Properties: map[string]*schema{}, patch: patch}
		s.addFields(t)
		return s
	}
	return &schema{Type: typeAny}
}

func (s *schema) addFields(t reflect.Type) {
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" {
			s.addFields(field.Type)
			continue
		}
		property := schemaOf(field.Type, s.patch)
		if key := field.Tag.Get("patchMergeKey"); key != "" && s.patch {
			property.Items.Required = []string{key}
		}
		s.Properties[name] = property
	}
}
