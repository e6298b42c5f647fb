package loop

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"sketchlog.io/operator/reconcile/internal/observe"
)

// tenants limits how many clusters of one namespace are reconciled at once, so that a slow webhook
// in one namespace cannot take all the capacity.
type tenants struct {
	limit int

	mutex   sync.Mutex
	running map[string]int
	waiting map[string][]observe.Key
	// called are the clusters whose turn has come. Their places are kept, and count as running.
	called sets.Set[observe.Key]
}

func newTenants(limit int) *tenants {
	return &tenants{limit: limit, running: map[string]int{}, waiting: map[string][]observe.Key{}, called: sets.New[observe.Key]()}
}

// enter reports whether the cluster may start now. If not, a later call of leave returns it.
func (t *tenants) enter(key observe.Key) bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.called.Has(key) {
		t.called.Delete(key)
		return true
	}
	if t.running[key.Namespace] < t.limit {
		t.running[key.Namespace]++
		return true
	}
	if !slices.Contains(t.waiting[key.Namespace], key) {
		t.waiting[key.Namespace] = append(t.waiting[key.Namespace], key)
	}
	return false
}

// leave hands the place to the namespace's cluster that has waited longest, if there is one.
func (t *tenants) leave(namespace string) (next observe.Key, found bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	waiting := t.waiting[namespace]
	if len(waiting) == 0 {
		if t.running[namespace]--; t.running[namespace] == 0 {
			delete(t.running, namespace)
		}
		return next, false
	}
	if t.waiting[namespace] = waiting[1:]; len(waiting) == 1 {
		delete(t.waiting, namespace)
	}
	t.called.Insert(waiting[0])
	return waiting[0], true
}

// congested reports whether the namespace has enough clusters waiting already.
func (t *tenants) congested(namespace string) bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return len(t.waiting[namespace]) >= t.limit
}
