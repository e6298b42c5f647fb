package observe

import (
	"slices"
	"strconv"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// entry is one object, stored under its cluster.
type entry[T any] struct {
	name    string
	version uint64
	value   *T // nil if we know only that the name is taken
}

// listed carries an entry from a list to the store, by way of the reflector.
type listed[T any] struct {
	runtime.Object // nil; the reflector only needs the type
	cluster        Key
	entry          entry[T]
}

// store holds summaries of one kind. A reflector fills it, and our own writes go in at once, so
// that a reconcile never sees a state older than the one it has just made.
type store[T any] struct {
	// summarize returns the object's cluster, if it has one, and whether to keep an entry for it.
	summarize func(metav1.Object) (cluster Key, value *T, keep bool)
	// changed is told of each change that comes from the server, and runs under the lock.
	changed func(cluster Key, before, after *T)

	mutex sync.RWMutex
	// clusterByObject, if not nil, has the cluster of each entry. It is for kinds whose labels decide that.
	clusterByObject map[Key]Key
	entries         map[Key][]entry[T]
	seen            uint64 // the version up to which the server has told us everything
	// filled is set by the first list. Each later list reports what it changes.
	filled bool
}

func parseVersion(resourceVersion string) uint64 {
	version, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return version
}

func indexOf[T any](entries []entry[T], name string) int {
	return slices.IndexFunc(entries, func(e entry[T]) bool { return e.name == name })
}

func (s *store[T]) get(cluster Key, name string) (value *T, exists bool) {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	if i := indexOf(s.entries[cluster], name); i >= 0 {
		return s.entries[cluster][i].value, true
	}
	return nil, false
}

func (s *store[T]) values(cluster Key) (values []*T) {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	for _, e := range s.entries[cluster] {
		values = append(values, e.value)
	}
	return values
}

func (s *store[T]) names(cluster Key) (names []string) {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	for _, e := range s.entries[cluster] {
		names = append(names, e.name)
	}
	return names
}

// remember stores what a request of ours returned, unless the watch is already past it.
func (s *store[T]) remember(cluster Key, name, resourceVersion string, value *T) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	fresh := entry[T]{name: name, version: parseVersion(resourceVersion), value: value}
	switch i := indexOf(s.entries[cluster], name); {
	case i >= 0 && fresh.version >= s.entries[cluster][i].version:
		s.entries[cluster][i] = fresh
	case i < 0 && fresh.version > s.seen && s.filled:
		s.entries[cluster] = append(s.entries[cluster], fresh)
	}
}

// addAheadOfList stores an object until the first list replaces it.
func (s *store[T]) addAheadOfList(object metav1.Object) {
	cluster, value, keep := s.summarize(object)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !s.filled {
		s.put(cluster, entry[T]{name: object.GetName(), version: parseVersion(object.GetResourceVersion()), value: value}, keep)
	}
}

// Add, Update, Delete, Replace and Resync are the reflector's.

func (s *store[T]) Add(object any) error    { return s.observe(object.(metav1.Object), true) }
func (s *store[T]) Update(object any) error { return s.observe(object.(metav1.Object), true) }
func (s *store[T]) Delete(object any) error { return s.observe(object.(metav1.Object), false) }
func (s *store[T]) Resync() error           { return nil }

func (s *store[T]) observe(object metav1.Object, exists bool) error {
	cluster, value, keep := s.summarize(object)
	fresh := entry[T]{name: object.GetName(), version: parseVersion(object.GetResourceVersion()), value: value}

	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.seen = fresh.version
	if id := (Key{Namespace: cluster.Namespace, Name: fresh.name}); s.clusterByObject != nil {
		if old, found := s.clusterByObject[id]; found && old != cluster {
			s.put(old, fresh, false)
		}
		if delete(s.clusterByObject, id); exists && keep {
			s.clusterByObject[id] = cluster
		}
	}
	s.put(cluster, fresh, exists && keep)
	return nil
}

func (s *store[T]) put(cluster Key, fresh entry[T], keep bool) {
	value, entries := fresh.value, s.entries[cluster]
	switch i := indexOf(entries, fresh.name); {
	case i >= 0 && fresh.version != 0 && fresh.version < entries[i].version: // our own write is newer
	case i >= 0 && keep:
		s.changed(cluster, entries[i].value, value)
		entries[i] = fresh
	case i >= 0:
		s.changed(cluster, entries[i].value, nil)
		if s.entries[cluster] = slices.Delete(entries, i, i+1); len(entries) == 1 {
			delete(s.entries, cluster)
		}
	case keep:
		s.changed(cluster, nil, value)
		s.entries[cluster] = append(entries, fresh)
	}
}

func (s *store[T]) Replace(items []any, resourceVersion string) error {
	entries := make(map[Key][]entry[T], len(items))
	for _, item := range items {
		item := item.(*listed[T])
		entries[item.cluster] = append(entries[item.cluster], item.entry)
	}

	s.mutex.Lock()
	defer s.mutex.Unlock()
	if clear(s.clusterByObject); s.clusterByObject != nil {
		for _, item := range items {
			item := item.(*listed[T])
			s.clusterByObject[Key{Namespace: item.cluster.Namespace, Name: item.entry.name}] = item.cluster
		}
	}
	before, isFirst := s.entries, !s.filled
	s.entries, s.seen, s.filled = entries, parseVersion(resourceVersion), true
	if isFirst {
		return nil // the first sweep queues every cluster anyway
	}
	sameVersion := func(a, b entry[T]) bool { return a.version == b.version }
	for cluster, now := range entries {
		if !slices.EqualFunc(before[cluster], now, sameVersion) {
			s.changed(cluster, nil, nil)
		}
		delete(before, cluster)
	}
	for cluster := range before {
		s.changed(cluster, nil, nil)
	}
	return nil
}
