package loop

import (
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/util/workqueue"

	"sketchlog.io/operator/reconcile/internal/observe"
)

// newIdleLoop starts no workers, so the test decides when something is taken from the queue.
func newIdleLoop(t *testing.T, workers, slotsPerNamespace int) *Loop[int] {
	l := &Loop[int]{
		options: Options{Workers: workers, Log: slog.New(slog.DiscardHandler)}, taken: make(chan struct{}), tenants: newTenants(slotsPerNamespace),
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedItemBasedRateLimiter[observe.Key]()),
	}
	t.Cleanup(l.queue.ShutDown)
	return l
}

func TestASweepYieldsToOtherWorkButFinishes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newIdleLoop(t, 2, 2)
		var clusters []*observe.Cluster
		for i := range 4 {
			clusters = append(clusters, &observe.Cluster{Key: observe.Key{Name: fmt.Sprint(i)}})
		}
		go l.sweep(t.Context(), clusters)

		// Workers keep taking other work, so the queue never gets shorter.
		for want := 2; want <= 4; want++ {
			if synctest.Wait(); l.queue.Len() != want {
				t.Fatalf("%d clusters are queued, want %d", l.queue.Len(), want)
			}
			for i := 0; i < maxSweepYields && want < 4; i++ {
				l.taken <- struct{}{}
			}
		}
	})
}

func TestASweepGivesNamespacesTurnsAndQueuesACongestedOneLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newIdleLoop(t, 100, 1)
		l.tenants.enter(observe.Key{Namespace: "congested", Name: "running"})
		l.tenants.enter(observe.Key{Namespace: "congested", Name: "waiting"})
		var clusters []*observe.Cluster
		for i, namespace := range []string{"congested", "large", "large", "large", "small"} {
			clusters = append(clusters, &observe.Cluster{Key: observe.Key{Namespace: namespace, Name: fmt.Sprint(i)}})
		}
		go l.sweep(t.Context(), clusters)

		if synctest.Wait(); l.queue.Len() != 4 {
			t.Fatalf("%d clusters are queued, want all but the congested one", l.queue.Len())
		}
		for range maxSweepYields {
			l.taken <- struct{}{}
		}
		var order []string
		for range clusters {
			key, _ := l.queue.Get()
			order = append(order, key.Namespace)
		}
		if slices.Index(order, "small") > 1 || order[4] != "congested" {
			t.Errorf("they were queued in the order %q", order)
		}
	})
}

// The clock is synctest's, so no time passes for real.
func TestSlowClustersDoNotHoldUpAnotherNamespace(t *testing.T) {
	for name, namespaceOf := range map[string]func(int) string{
		"in one namespace": func(int) string { return "slow" },
		"in many":          func(i int) string { return fmt.Sprint("slow-", i) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := newIdleLoop(t, 16, 16)
				var done sync.WaitGroup
				done.Add(51)
				for i := range 50 {
					l.queue.Add(observe.Key{Namespace: namespaceOf(i), Name: fmt.Sprint(i)})
				}
				l.queue.Add(observe.Key{Namespace: "quick"})
				started := time.Now()
				go l.dispatch(func(key observe.Key) {
					defer done.Done()
					if key.Namespace != "quick" {
						time.Sleep(27 * time.Second)
					} else if waited := time.Since(started); waited > time.Second {
						t.Errorf("it waited %s", waited)
					}
				})
				done.Wait()
			})
		})
	}
}

func TestClustersThatWaitInANamespaceKeepTheirOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newIdleLoop(t, 1, 1)
		for _, name := range []string{"a", "b", "c"} {
			l.queue.Add(observe.Key{Name: name})
		}
		started := make(chan string, 100)
		go l.dispatch(func(key observe.Key) {
			started <- key.Name
			time.Sleep(time.Second)
			l.queue.Add(key) // as the events of its own writes do
		})

		want := []string{"a", "b", "c", "a", "b", "c"}
		var have []string
		for range want {
			have = append(have, <-started)
		}
		if !slices.Equal(have, want) {
			t.Errorf("they started in the order %q", have)
		}
		l.queue.ShutDown()
		time.Sleep(time.Minute) // for the last one to end
	})
}
