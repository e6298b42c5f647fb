package scene

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/jsonpath"
)

// Field returns what kubectl's -o jsonpath would print for a path such as ".spec.replicas".
func Field(object *unstructured.Unstructured, path string) string {
	if object == nil {
		return "(no such object)"
	}
	parsed := jsonpath.New("").AllowMissingKeys(true)
	var text strings.Builder
	err := parsed.Parse("{" + path + "}")
	if err == nil {
		err = parsed.Execute(&text, object.Object)
	}
	if err != nil {
		return "(" + err.Error() + ")"
	}
	return text.String()
}

// Expect checks a field now.
func (s *Scene) Expect(id, path, want string) {
	s.Helper()
	if err := s.compare(id, path, want); err != nil {
		s.Error(err)
	}
}

// AwaitField waits until a field has a value.
func (s *Scene) AwaitField(id, path, want string) {
	s.Helper()
	s.Eventually(func() error { return s.compare(id, path, want) })
}

func (s *Scene) compare(id, path, want string) error {
	s.Helper()
	if have := Field(s.Find(id), path); have != want {
		return fmt.Errorf("%s %s is %q, want %q", id, path, have, want)
	}
	return nil
}
