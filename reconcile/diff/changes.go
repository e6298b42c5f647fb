package diff

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Compare returns the fields in which two versions of an object differ, as a user would see them. Either may be nil.
func Compare(before, after *unstructured.Unstructured) []Change {
	from, to := flatten(before), flatten(after)
	var changes []Change
	for _, path := range sets.List(sets.KeySet(from.leaves).Union(sets.KeySet(to.leaves))) {
		old, now := from.leaves[path], to.leaves[path]
		// A new object is shown whole; elsewhere the server's defaults are left out.
		isDefault := before != nil && (old.value == nil && now.filledIn || now.value == nil && old.filledIn && !old.allocated)
		if !isDefault && !old.equal(now) {
			changes = append(changes, Change{Path: path, From: old.value, To: now.value})
		}
	}
	for _, path := range slices.Sorted(maps.Keys(from.orders)) {
		old, now := common(from.orders[path], to.orders[path]), common(to.orders[path], from.orders[path])
		if !slices.Equal(old, now) {
			changes = append(changes, Change{Path: path + "(order)", From: strings.Join(old, ", "), To: strings.Join(now, ", ")})
		}
	}
	return changes
}

func common(names, others []string) []string {
	kept := sets.New(others...)
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !kept.Has(name) })
}

type leaf struct {
	value     any
	quantity  bool
	filledIn  bool // the server would put it there by itself
	allocated bool // and it is an address or port, for which a dry run returns a placeholder
}

func (l leaf) equal(other leaf) bool {
	if l.quantity {
		a, errA := resource.ParseQuantity(fmt.Sprint(l.value))
		b, errB := resource.ParseQuantity(fmt.Sprint(other.value))
		if errA == nil && errB == nil {
			return a.Cmp(b) == 0
		}
	}
	return cmp.Equal(l.value, other.value)
}

// flat is an object as a map from paths to values, with list items named where they have names.
type flat struct {
	leaves map[string]leaf
	orders map[string][]string
}

func flatten(object *unstructured.Unstructured) flat {
	f := flat{leaves: map[string]leaf{}, orders: map[string][]string{}}
	if object != nil {
		f.add("", "", "", withoutBookkeeping(object))
	}
	return f
}

func (f flat) add(path, parent, key string, value any) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for name, child := range value {
			f.add(join(path, name), key, name, child)
		}
		if len(value) == 0 && key != "annotations" {
			f.addLeaf(path, parent, key, value)
		}
	case []any:
		f.addList(path, parent, key, value)
	default:
		f.addLeaf(path, parent, key, value)
	}
}

func (f flat) addList(path, parent, key string, items []any) {
	var names []string
	seen := sets.New[string]()
	for _, item := range items {
		object, isObject := item.(map[string]any)
		if !isObject {
			f.addLeaf(path, parent, key, items)
			return
		}
		name, _, _ := unstructured.NestedString(object, "name")
		if name != "" && !seen.Has(name) {
			seen.Insert(name)
			names = append(names, name)
		}
	}
	for i, item := range items {
		label := strconv.Itoa(i)
		if len(names) == len(items) {
			label = text(names[i])
			object := maps.Clone(item.(map[string]any))
			if len(object) > 1 {
				delete(object, "name") // the path has it
				item = object
			}
		}
		f.add(path+"["+label+"]", parent, key, item)
	}
	f.orders[path] = names
}

func (f flat) addLeaf(path, parent, key string, value any) {
	l := leaf{value: value, quantity: parent == "requests" || parent == "limits" || key == "sizeLimit" || key == "divisor"}
	l.filledIn, l.allocated = filledIn(parent, key, value)
	f.leaves[path] = l
}

func join(path, key string) string {
	switch {
	case strings.ContainsAny(key, "./[] "):
		return path + "[" + text(key) + "]"
	case path == "":
		return key
	}
	return path + "." + key
}
