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
	// reserved are the clusters that leave has given a slot, but that have not started yet. They count as running.
	reserved sets.Set[observe.Key]
}

func newTenants(limit int) *tenants {
	return &tenants{limit: limit, running: map[string]int{}, waiting: map[string][]observe.Key{}, reserved: sets.New[observe.Key]()}
}

// enter reports whether the cluster may start now. If not, a later call of leave returns it.
func (t *tenants) enter(key observe.Key) bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.reserved.Has(key) {
		t.reserved.Delete(key)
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

// leave hands the slot to the namespace's cluster that has waited longest, if there is one. The
// caller must queue that cluster, or the slot is never freed.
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
	t.reserved.Insert(waiting[0])
	return waiting[0], true
}

// congested reports whether as many of the namespace's clusters are waiting as may run.
func (t *tenants) congested(namespace string) bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return len(t.waiting[namespace]) >= t.limit
}
