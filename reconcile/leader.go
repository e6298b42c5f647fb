package reconcile

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
)

const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = time.Second
)

// whileLeading runs work during each of our terms, until ctx ends. A lost lease makes us a standby
// again, so an API outage restarts no pod.
func (o *Operator) whileLeading(ctx context.Context, work func(context.Context)) error {
	host, _ := os.Hostname()
	lock := &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: cmp.Or(o.config.LeaderElectionNamespace, o.client.Namespace), Name: leaseName(o.scope())},
		Client:     o.client.Leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + rand.Text()[:8]},
	}
	for ctx.Err() == nil {
		if err := standForElection(ctx, lock, work); err != nil {
			return err
		}
	}
	o.release(context.WithoutCancel(ctx), lock)
	return nil
}

// standForElection returns after one term, or when ctx ends, and never before work has.
func standForElection(ctx context.Context, lease *resourcelock.LeaseLock, work func(context.Context)) error {
	ctx, resign := context.WithCancel(ctx)
	defer resign()
	lock := &strictLock{LeaseLock: lease, resign: resign}
	terms, over := make(chan context.Context, 1), make(chan struct{})
	// Not ReleaseOnCancel: it would give up the lease while our workers may still be writing.
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { lock.leading.Store(true); terms <- term },
			OnStoppedLeading: func() { close(over) },
		},
	})
	if err != nil {
		return err
	}
	go elector.Run(ctx)
	select {
	case term := <-terms:
		work(term)
	case <-over:
	}
	<-over
	return nil
}

// release lets a standby take over without waiting for the lease to run out.
func (o *Operator) release(ctx context.Context, lock resourcelock.Interface) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	record, _, err := lock.Get(ctx)
	if err != nil || record.HolderIdentity != lock.Identity() {
		return
	}
	record.HolderIdentity = ""
	if err := lock.Update(ctx, *record); err != nil {
		o.config.Logger.Warn("cannot release the lease; it will run out", "error", err)
	}
}

// strictLock adds two things to client-go's lock. Each request has a timeout, so that one hung request
// cannot use up the renew deadline. And a leader resigns as soon as it sees another holder.
type strictLock struct {
	*resourcelock.LeaseLock
	leading atomic.Bool
	resign  func()
}

const lockTimeout = renewDeadline / 3

func (l *strictLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	record, raw, err := l.LeaseLock.Get(ctx)
	if err == nil && l.leading.Load() && record.HolderIdentity != l.Identity() {
		l.resign()
	}
	return record, raw, err
}

func (l *strictLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	return l.LeaseLock.Create(ctx, record)
}

func (l *strictLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	return l.LeaseLock.Update(ctx, record)
}

// leaseName gives each share of a fleet a Lease of its own.
func leaseName(scope observe.Scope) string {
	share := strings.Join(scope.Namespaces, ",") + "/" + scope.Selector
	if share == "/" {
		return kube.FieldManager
	}
	sum := sha256.Sum256([]byte(share))
	return fmt.Sprintf("%s-%x", kube.FieldManager, sum[:5])
}
