package fields

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured/unstructuredscheme"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/csaupgrade"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"sketchlog.io/operator/reconcile/internal/kube"
)

// Part is something that others added to an object: one field, or one list item, with all below it.
type Part struct {
	Path   fieldpath.Path
	fields *fieldpath.Set
}

// TakeOverPython returns a copy of live in which the Python operator's fields are recorded as ours.
func TakeOverPython(live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	edited := live.DeepCopy()
	return edited, csaupgrade.UpgradeManagedFields(edited, sets.New(pythonManager), kube.FieldManager)
}

// TakeOver returns a copy of live in which the parts are recorded as ours alone, so that our next
// apply, which does not have them, removes them.
func TakeOver(live *unstructured.Unstructured, parts []Part) *unstructured.Unstructured {
	taken := fieldpath.NewSet()
	for _, part := range parts {
		taken = taken.Union(part.fields)
	}
	entries := live.GetManagedFields()
	if !slices.ContainsFunc(entries, isOurs) {
		entries = append(entries, metav1.ManagedFieldsEntry{
			Manager: kube.FieldManager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: live.GetAPIVersion(), FieldsType: "FieldsV1",
		})
	}
	for i, entry := range entries {
		set := setOf(Text(entry)).Difference(taken)
		if isOurs(entry) {
			set = set.Union(taken)
		}
		entries[i].FieldsV1 = fieldsV1Of(set)
	}
	edited := live.DeepCopy()
	edited.SetManagedFields(entries)
	return edited
}

// Release returns a copy of live in which a field is no longer recorded as ours, so that our next apply leaves it.
func Release(live *unstructured.Unstructured, path fieldpath.Path) *unstructured.Unstructured {
	entries := live.GetManagedFields()
	for i, entry := range entries {
		if isOurs(entry) {
			entries[i].FieldsV1 = fieldsV1Of(setOf(Text(entry)).Difference(fieldpath.NewSet(path)))
		}
	}
	edited := live.DeepCopy()
	edited.SetManagedFields(entries)
	return edited
}

func fieldsV1Of(set *fieldpath.Set) *metav1.FieldsV1 {
	text, _ := set.ToJSON() // cannot fail: it was read from JSON
	return metav1.NewFieldsV1(string(text))
}

// Dropped returns the parts that our last apply had and desired lacks, but that an apply alone
// would leave, because another manager owns them too.
func Dropped(live, desired *unstructured.Unstructured) (parts []Part, err error) {
	before, theirs := split(live)
	if before.Intersection(theirs).Empty() {
		return nil, nil
	}
	merged, err := Merge(live, desired)
	if err != nil {
		return nil, err
	}
	after, _ := split(merged)
	dropped := before.Difference(after)
	for path := range theirs.All() {
		for end, element := range path {
			// A list item goes with all that is in it. A mapping keeps the keys that others added.
			goesWhole := element.Key != nil || end == len(path)-1
			if goesWhole && dropped.Has(path[:end+1]) {
				parts = append(parts, Part{fields: fieldpath.NewSet(path.Copy())})
			}
		}
	}
	return parts, nil
}

// Foreign returns the parts that other managers would own after our apply of desired.
func Foreign(live, desired *unstructured.Unstructured) (parts []Part, err error) {
	merged, err := Merge(live, desired)
	if err != nil {
		return nil, err
	}
	ours, theirs := split(merged)
	for path := range theirs.All() {
		root := firstForeign(path, ours)
		i := slices.IndexFunc(parts, func(part Part) bool { return part.Path.Equals(root) })
		if i >= 0 {
			parts[i].fields.Insert(path.Copy())
		} else if root != nil {
			parts = append(parts, Part{Path: root, fields: fieldpath.NewSet(root, path.Copy())})
		}
	}
	return parts, nil
}

// firstForeign returns the shortest start of path under which we own nothing, or nil.
func firstForeign(path fieldpath.Path, ours *fieldpath.Set) fieldpath.Path {
	for i, element := range path {
		below := ours.WithPrefix(element)
		if below.Empty() && !ours.Members.Has(element) {
			return path[:i+1].Copy()
		}
		ours = below
	}
	return nil
}

// LastApplied returns what our last apply of an object of a built-in kind contained, but for the fields
// that others have changed since. If we never applied it, that is only its kind and name.
func LastApplied(live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	typed, err := applyconfigurations.NewTypeConverter(scheme.Scheme).ObjectToTyped(live)
	if err != nil {
		return nil, err
	}
	ours, _ := split(live)
	applied := &unstructured.Unstructured{}
	applied.Object, _ = typed.ExtractItems(ours.Leaves()).AsValue().Unstructured().(map[string]any)
	applied.SetGroupVersionKind(live.GroupVersionKind())
	applied.SetNamespace(live.GetNamespace())
	applied.SetName(live.GetName())
	return applied, nil
}

// Merge returns what our apply of desired would make of live. It runs the API server's own merge
// code here, but none of its defaulting, admission or validation.
func Merge(live, desired *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	kind := live.GroupVersionKind()
	// With no schema each list is replaced whole, as are the lists that we set in custom resources.
	types := managedfields.NewDeducedTypeConverter()
	if scheme.Scheme.Recognizes(kind) {
		types = applyconfigurations.NewTypeConverter(scheme.Scheme)
	}
	manager, err := managedfields.NewDefaultCRDFieldManager(types, singleVersion{},
		unstructuredscheme.NewUnstructuredDefaulter(), unstructuredscheme.NewUnstructuredCreator(), kind, kind.GroupVersion(), "", nil)
	if err != nil {
		return nil, err
	}
	merged, err := manager.Apply(live.DeepCopy(), desired.DeepCopy(), kube.FieldManager, true)
	if err != nil {
		return nil, err
	}
	return merged.(*unstructured.Unstructured), nil
}

// singleVersion converts nothing. The field manager calls no other method.
type singleVersion struct{ runtime.ObjectConvertor }

func (singleVersion) ConvertToVersion(object runtime.Object, _ runtime.GroupVersioner) (runtime.Object, error) {
	return object.DeepCopyObject(), nil
}
