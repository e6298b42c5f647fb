package fields

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// LastApplied returns what our last apply of a live object contained, but for the fields that others
// have changed since. If we never applied the object, that is only its kind and name.
func LastApplied(live *unstructured.Unstructured) *unstructured.Unstructured {
	applied := &unstructured.Unstructured{}
	ours, _, err := split(live)
	if err == nil && !ours.Empty() {
		applied.Object = extract(live.DeepCopy().Object, ours).(map[string]any)
	}
	applied.SetGroupVersionKind(live.GroupVersionKind())
	applied.SetNamespace(live.GetNamespace())
	applied.SetName(live.GetName())
	return applied
}

// extract returns the parts of a value that are in a set.
func extract(whole any, set *fieldpath.Set) any {
	if set.Empty() { // owned as a whole
		return whole
	}
	elements := slices.Concat(slices.Collect(set.Members.All()), slices.Collect(set.Children.All()))
	switch whole := whole.(type) {
	case map[string]any:
		parts := map[string]any{}
		for _, element := range elements {
			if name := element.FieldName; name != nil && whole[*name] != nil {
				parts[*name] = extract(whole[*name], set.WithPrefix(element))
			}
		}
		return parts
	case []any:
		parts := []any{}
		for _, item := range whole {
			if i := slices.IndexFunc(elements, func(element fieldpath.PathElement) bool { return names(element, item) }); i >= 0 {
				parts = append(parts, extract(item, set.WithPrefix(elements[i])))
			}
		}
		return parts
	}
	return whole
}

// names reports whether a path element stands for an item of a list.
func names(element fieldpath.PathElement, item any) bool {
	if element.Key == nil {
		return element.Value != nil && value.Equals(*element.Value, value.NewValueInterface(item))
	}
	fields, _ := item.(map[string]any)
	return !slices.ContainsFunc(*element.Key, func(key value.Field) bool { return !value.Equals(key.Value, value.NewValueInterface(fields[key.Name])) })
}
