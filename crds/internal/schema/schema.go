// Package schema checks objects against crd.yaml as the API server would, with no API server.
// Kubernetes' own validators cannot look into a patch, add 8 MiB, and nearly double the time that the command takes to start.
// A test holds this package's verdicts and defaults equal to the API server's.
package schema

import (
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Schema is the part of OpenAPI that crd.yaml uses.
type Schema struct {
	Type        string
	Default     any
	Enum        []string
	Minimum     *float64
	Maximum     *float64
	MinLength   int  `yaml:"minLength"`
	MaxLength   int  `yaml:"maxLength"`
	MaxItems    int  `yaml:"maxItems"`
	IntOrString bool `yaml:"x-kubernetes-int-or-string"`
	Pattern     *regexp.Regexp
	Required    []string
	Properties  map[string]*Schema
	Values      *Schema `yaml:"additionalProperties"`
	Items       *Schema

	// patch marks a strategic-merge patch, in which null and $-directives have a meaning.
	patch bool
	// mergeKey is the field by which the items of a list in a patch are matched.
	mergeKey string
	// lazy builds a large schema on first use, since most clusters never need it. Which one may
	// depend on the fields beside this one.
	lazy func(siblings map[string]any) *Schema
}

// Types of our own, beside OpenAPI's.
const (
	typeQuantity = "" // what crd.yaml gives no type is a quantity, unless it is IntOrString
	typeAny      = "any"
)

var anyMapping = &Schema{Type: "object", Values: &Schema{Type: typeAny}}

// FromCRD returns the schema of a SketchLogCluster, given the text of crd.yaml.
func FromCRD(crdYAML []byte) *Schema {
	var crd struct {
		Spec struct {
			Versions []struct {
				Schema struct {
					Root *Schema `yaml:"openAPIV3Schema"`
				}
			}
		}
	}
	if err := yaml.Unmarshal(crdYAML, &crd); err != nil {
		panic(err) // the file is part of the program
	}
	root := crd.Spec.Versions[0].Schema.Root

	// Fill in what the CRD leaves to the API server's own code.
	metadata := Of(reflect.TypeFor[metav1.ObjectMeta](), false)
	metadata.Properties["name"] = root.Properties["metadata"].Properties["name"]
	metadata.Required = []string{"name"}
	root.Properties["metadata"] = metadata
	root.Required = []string{"metadata"}
	root.Properties["status"] = &Schema{Type: typeAny}
	spec := root.Properties["spec"].Properties
	spec["podTemplate"].lazy = func(map[string]any) *Schema { return podPatch() }
	spec["patches"].Items.Properties["patch"].lazy = childPatch
	spec["mesh"] = anyMapping
	spec["sharding"] = anyMapping
	return root
}

// Of derives a schema from a Kubernetes Go type.
func Of(t reflect.Type, patch bool) *Schema {
	switch t {
	case reflect.TypeFor[resource.Quantity]():
		return &Schema{Type: typeQuantity}
	case reflect.TypeFor[intstr.IntOrString]():
		return &Schema{IntOrString: true}
	case reflect.TypeFor[metav1.Time]():
		return &Schema{Type: "string"}
	case reflect.TypeFor[metav1.FieldsV1]():
		return &Schema{Type: typeAny}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return Of(t.Elem(), patch)
	case reflect.String:
		return &Schema{Type: "string"}
	case reflect.Bool:
		return &Schema{Type: "boolean"}
	case reflect.Int32:
		return &Schema{Type: "integer", Minimum: new(float64(-1 << 31)), Maximum: new(float64(1<<31 - 1))}
	case reflect.Int, reflect.Int64, reflect.Uint64:
		return &Schema{Type: "integer"}
	case reflect.Slice:
		return &Schema{Type: "array", Items: Of(t.Elem(), patch), patch: patch}
	case reflect.Map:
		return &Schema{Type: "object", Values: Of(t.Elem(), patch), patch: patch}
	case reflect.Struct:
		s := &Schema{Type: "object", Properties: map[string]*Schema{}, patch: patch}
		s.addFields(t)
		if t == reflect.TypeFor[corev1.PodSpec]() {
			delete(s.Properties, "serviceAccount") // an old alias, which our serviceAccountName would beat
		}
		return s
	}
	return &Schema{Type: typeAny}
}

func (s *Schema) addFields(t reflect.Type) {
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" {
			s.addFields(field.Type)
			continue
		}
		property := Of(field.Type, s.patch)
		property.mergeKey = field.Tag.Get("patchMergeKey")
		if property.mergeKey != "" && s.patch {
			property.Items.Required = []string{property.mergeKey}
		}
		s.Properties[name] = property
	}
}
