package podpatch

import "slices"

type fields = map[string]any

// at returns the mapping at a path, or nil.
func at(value any, path ...string) fields {
	object, _ := value.(fields)
	for _, key := range path {
		object, _ = object[key].(fields)
	}
	return object
}

// items returns a list of mappings.
func items(object fields, key string) (all []fields) {
	list, _ := object[key].([]any)
	for _, item := range list {
		all = append(all, at(item))
	}
	return all
}

func indexOf(list []fields, name any) int {
	return slices.IndexFunc(list, func(item fields) bool { return name != nil && item["name"] == name })
}

func named(list []fields, name any) fields {
	i := indexOf(list, name)
	if i < 0 {
		return nil
	}
	return list[i]
}

func podOf(workload fields) fields { return at(workload, "spec", "template") }

func containers(pod fields) []fields { return items(at(pod, "spec"), "containers") }

func allContainers(pod fields) []fields {
	return slices.Concat(items(at(pod, "spec"), "initContainers"), containers(pod))
}
