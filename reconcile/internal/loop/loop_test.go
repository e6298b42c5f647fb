package loop

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// The clock is synctest's, so no time passes for real.

// fleet notes when each reconcile starts.
type fleet struct {
	*Loop
	started time.Time
	mutex   sync.Mutex
	order   []string
	first   map[string]time.Duration
}

func keys(count int, namespaceOf func(int) string) (all []key) {
	for i := range count {
		all = append(all, key{Namespace: namespaceOf(i), Name: fmt.Sprint(i)})
	}
	return all
}

func oneNamespace(int) string { return "one" }

// run lets the loop work for a while. A reconcile takes as long as work does.
func run(t *testing.T, l *Loop, length time.Duration, work func(key)) *fleet {
	f := &fleet{Loop: l, started: time.Now(), first: map[string]time.Duration{}}
	l.Log = slog.New(slog.DiscardHandler)
	l.Reconcile = func(_ context.Context, cluster key) (time.Duration, error) {
		f.mutex.Lock()
		f.order = append(f.order, cluster.Name)
		if _, isKnown := f.first[cluster.Name]; !isKnown {
			f.first[cluster.Name] = time.Since(f.started)
		}
		f.mutex.Unlock()
		work(cluster)
		return 0, nil
	}
	ctx, cancel := context.WithTimeout(t.Context(), length)
	defer cancel()
	l.Run(ctx)
	return f
}

func newLoop(workers int, swept []key) *Loop {
	return &Loop{Queue: NewQueue("", nil), All: func() []key { return swept }, IsBlind: func() bool { return false }, Workers: workers, Interval: time.Hour}
}

func TestSlowClustersDoNotHoldUpAnotherNamespace(t *testing.T) {
	for _, namespaceOf := range []func(int) string{oneNamespace, func(i int) string { return fmt.Sprint(i) }} {
		synctest.Test(t, func(t *testing.T) {
			l := newLoop(16, nil)
			for _, cluster := range append(keys(50, namespaceOf), key{Namespace: "quick", Name: "quick"}) {
				l.Queue.Add(cluster)
			}
			f := run(t, l, 5*time.Minute, func(key) { time.Sleep(27 * time.Second) })
			if len(f.first) != 51 || f.first["quick"] > time.Second {
				t.Errorf("%d ran, and it waited %s", len(f.first), f.first["quick"])
			}
		})
	}
}

func TestClustersThatWaitInANamespaceKeepTheirOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoop(1, keys(3, oneNamespace))
		f := run(t, l, 5500*time.Millisecond, func(cluster key) {
			time.Sleep(time.Second)
			l.Queue.Add(cluster) // as the events of its own writes do
		})
		if !slices.Equal(f.order, []string{"0", "1", "2", "0", "1", "2"}) {
			t.Errorf("they started in the order %q", f.order)
		}
	})
}

func TestAnEventDoesNotWaitBehindASweep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoop(4, keys(1000, oneNamespace))
		time.AfterFunc(time.Second, func() { l.Queue.Add(key{Namespace: "one", Name: "new"}) })
		f := run(t, l, time.Minute, func(cluster key) {
			if cluster.Name == "0" { // a slow one must not let the whole sweep in
				time.Sleep(time.Second)
			}
			time.Sleep(20 * time.Millisecond)
		})
		if len(f.first) != 1001 || f.first["new"] > 1200*time.Millisecond {
			t.Errorf("%d ran, and the new one after %s", len(f.first), f.first["new"])
		}
	})
}

func TestASweepFinishesUnderConstantLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoop(1, keys(20, oneNamespace))
		f := run(t, l, 10*time.Second, func(cluster key) {
			time.Sleep(10 * time.Millisecond)
			l.Queue.Add(cluster)
		})
		if len(f.first) != 20 {
			t.Errorf("only %d ran", len(f.first))
		}
	})
}

func TestWhileAWatchIsDownSweepsComeSoonerButBackOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoop(1, keys(1, oneNamespace))
		l.IsBlind = func() bool { return true }
		f := run(t, l, time.Minute, func(key) {})
		if len(f.order) != 5 { // after 0, 3, 9, 21 and 45 s
			t.Errorf("%d sweeps", len(f.order))
		}
	})
}
