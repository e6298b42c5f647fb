// Package leader lets one of several operators work at a time.
package leader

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
)

const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = time.Second
)

// LeaseName gives each share of a fleet a Lease of its own.
func LeaseName(namespaces []string, selector string) string {
	share := strings.Join(namespaces, ",") + "/" + selector
	if share == "/" {
		return kube.FieldManager
	}
	sum := sha256.Sum256([]byte(share))
	return fmt.Sprintf("%s-%x", kube.FieldManager, sum[:5])
}

// While runs work during each of our terms, until ctx ends. A lost Lease makes us a standby again, so an API outage restarts no pod.
func While(ctx context.Context, client *kube.Client, namespace, name string, work func(context.Context)) error {
	host, _ := os.Hostname()
	lock := &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: cmp.Or(namespace, client.Namespace), Name: name},
		Client:     client.Leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + rand.Text()[:8]},
	}
	for ctx.Err() == nil {
		if err := standForElection(ctx, lock, work); err != nil {
			return err
		}
	}
	release(context.WithoutCancel(ctx), lock)
	return nil
}

// standForElection returns after one term, or when ctx ends, and never before work has.
func standForElection(ctx context.Context, lease *resourcelock.LeaseLock, work func(context.Context)) error {
	ctx, resign := context.WithCancel(ctx)
	defer resign()
	lock := &strictLock{LeaseLock: lease, resign: resign}
	terms := make(chan context.Context, 1)
	over := make(chan struct{})
	// Not ReleaseOnCancel: it would give up the lease while our workers may still be writing.
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { terms <- term },
			OnStoppedLeading: func() { close(over) },
		},
	})
	if err != nil {
		return err
	}
	go elector.Run(ctx)
	select {
	case term := <-terms:
		lock.leading.Store(true)
		work(term)
	case <-over:
	}
	<-over
	return nil
}

// release lets a standby take over without waiting for the lease to run out.
func release(ctx context.Context, lock resourcelock.Interface) {
	record, _, err := lock.Get(ctx)
	if err != nil || record.HolderIdentity != lock.Identity() {
		return
	}
	record.HolderIdentity = ""
	if err := lock.Update(ctx, *record); err != nil {
		kube.Logger(ctx).Warn("cannot release the lease; it will run out", "error", err)
	}
}

// strictLock has a leader resign as soon as it sees another holder.
type strictLock struct {
	*resourcelock.LeaseLock
	leading atomic.Bool
	resign  func()
}

func (l *strictLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.LeaseLock.Get(ctx)
	if err == nil && l.leading.Load() && record.HolderIdentity != l.Identity() {
		l.resign()
	}
	return record, raw, err
}
