package health

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

func TestRolloutState(t *testing.T) {
	now := time.Now()
	longAgo, justNow := now.Add(-time.Hour), now.Add(-time.Second)
	type workload = observe.Workload
	stuck := func(role render.Role, revision, reason string) []*observe.UnreadyPod {
		return []*observe.UnreadyPod{{Name: "p", Role: role, Revision: revision, Reason: reason}}
	}
	badImage := stuck(render.RoleServers, "new", observe.ImagePullFailed)
	surge := func(applied time.Time, revision string) workload {
		return workload{Edited: true, Observed: true, Wanted: 1, Pods: 2, Updated: 1, Ready: 1, Available: 1, Revision: revision, Applied: applied}
	}
	starting := []*observe.UnreadyPod{{Name: "a", Role: render.RoleServers, Revision: "new"}}
	overdue := workload{Observed: true, Wanted: 1, Pods: 1, Updated: 1, TimedOut: &observe.Failure{Time: now}}
	failure := func(at time.Time) *observe.Failure { return &observe.Failure{Time: at} }

	for name, test := range map[string]struct {
		workload workload
		pods     []*observe.UnreadyPod
		want     string
	}{
		"complete":                 {workload{Observed: true, Wanted: 2, Pods: 2, Updated: 2, Available: 2}, nil, Available},
		"no replicas":              {workload{}, nil, Available},
		"scaling to none":          {workload{Observed: true, Pods: 1}, nil, RollingOut},
		"counts of an old spec":    {workload{Edited: true, Wanted: 1, Pods: 1, Updated: 1, Available: 1}, badImage, RollingOut},
		"an old pod is left":       {surge(longAgo, "new"), nil, RollingOut},
		"first pod fails":          {workload{Observed: true, Wanted: 1, Pods: 1, Updated: 1, Applied: justNow}, badImage, observe.ImagePullFailed},
		"new pod fails":            {surge(longAgo, "new"), badImage, observe.ImagePullFailed},
		"just undone":              {surge(justNow, "new"), badImage, RollingOut + " requeue"},
		"between two pods":         {workload{Edited: true, Observed: true, Wanted: 1, Applied: justNow}, badImage, RollingOut + " requeue"},
		"old pod fails":            {surge(longAgo, "newer"), badImage, RollingOut},
		"the other workload's pod": {surge(longAgo, "new"), stuck(render.RoleStore, "new", observe.CrashLoop), RollingOut},
		"errors before waits":      {surge(longAgo, "new"), append(stuck(render.RoleServers, "new", observe.Unschedulable), badImage...), observe.ImagePullFailed},
		"quota":                    {workload{Edited: true, Observed: true, Wanted: 3, Pods: 1, Updated: 1, Applied: longAgo, PodRefused: failure(justNow)}, nil, PodsRefused},
		"old refusal, new pod starting": {
			workload{Edited: true, Observed: true, Wanted: 3, Pods: 1, Updated: 1, Applied: longAgo, PodRefused: failure(longAgo.Add(-time.Hour))}, nil, RollingOut},
		"old refusal, nothing starting": {
			workload{Edited: true, Observed: true, Wanted: 3, Applied: longAgo, PodRefused: failure(longAgo.Add(-time.Hour))}, nil, PodsRefused},
		"a normal start":            {surge(longAgo, "new"), starting, RollingOut},
		"a failing probe":           {surge(longAgo, "new"), append(stuck(render.RoleServers, "new", observe.PodNotReady), starting...), observe.PodNotReady},
		"deadline":                  {overdue, nil, RolloutTimedOut},
		"deadline, undiagnosed pod": {overdue, starting, RolloutTimedOut},
		"deadline, failing probe":   {overdue, stuck(render.RoleServers, "new", observe.PodNotReady), RolloutTimedOut},
		"deadline, no node yet":     {overdue, stuck(render.RoleServers, "new", observe.Unschedulable), observe.Unschedulable},
	} {
		state := Rollout{Role: render.RoleServers, Workload: test.workload, Pods: test.pods, Now: now}.State()
		have := state.Reason
		if state.RequeueAfter > 0 {
			have += " requeue"
		}
		if have != test.want {
			t.Errorf("%s: %+v, want %s", name, state, test.want)
		}
	}
}

func TestOnlyAStoreWaitsForItsOldPodToStop(t *testing.T) {
	now := time.Now()
	for _, test := range []struct {
		role   render.Role
		stopBy time.Time
		want   string
	}{
		{render.RoleStore, now.Add(time.Second), RollingOut},
		{render.RoleStore, now.Add(-time.Minute), PodTerminating},
		{render.RoleServers, now.Add(-time.Minute), observe.PodNotReady},
	} {
		pods := []*observe.UnreadyPod{{Name: "new", Role: test.role, Reason: observe.PodNotReady}, {Name: "old", Role: test.role, StopBy: test.stopBy}}
		state := Rollout{Role: test.role, Workload: observe.Workload{Observed: true, Wanted: 1, Pods: 1, Updated: 1}, Pods: pods, Now: now}.State()
		if state.Reason != test.want || (state.RequeueAfter > 0) != (test.want == RollingOut) {
			t.Errorf("%+v: %+v", test, state)
		}
	}
}

func TestTheStatusNamesTheCause(t *testing.T) {
	up := State{Phase: crds.PhaseReady, Reason: Available}
	rolling := Pending(RollingOut, "")
	for name, test := range map[string]struct {
		findings       Findings
		servers, store State
		want           string
	}{
		"both are up":            {Findings{}, up, up, "Available servers"},
		"the store restarts":     {Findings{}, up, rolling, "RollingOut store"},
		"the store is full":      {Findings{}, up, Failed(observe.CannotSave, ""), "CannotSave store"},
		"the servers wait":       {Findings{}, Pending(observe.PodNotReady, ""), rolling, "RollingOut store"},
		"they have given up":     {Findings{}, Failed(observe.StoreUnreachable, ""), Pending(observe.ClaimUnbound, ""), "ClaimUnbound store"},
		"they are cut off":       {Findings{}, Failed(observe.StoreUnreachable, ""), up, "StoreUnreachable servers"},
		"they find no node":      {Findings{}, Pending(observe.Unschedulable, ""), rolling, "Unschedulable servers"},
		"both fail":              {Findings{}, Failed(observe.ImagePullFailed, ""), Failed(observe.CrashLoop, ""), "CrashLoop store"},
		"the claim is lost":      {Findings{Unsafe: Failed(ClaimLost, "claim")}, up, Failed(RolloutTimedOut, ""), "ClaimLost claim"},
		"a write waits":          {Findings{Waiting: Pending(RollingOut, "write")}, up, up, "RollingOut write"},
		"it waits for a failure": {Findings{Waiting: Pending(RollingOut, "write")}, Pending(observe.Unschedulable, ""), up, "Unschedulable servers"},
	} {
		test.servers.Message = "servers"
		test.store.Message = "store"
		state := Overall(observe.Empty(&observe.Cluster{}), test.findings, test.servers, test.store, time.Now())
		if state.Reason+" "+state.Message != test.want {
			t.Errorf("%s: %+v", name, state)
		}
	}
}

func TestAMissingImpliedTokenEndsWithTheCommandThatMakesIt(t *testing.T) {
	const command = "kubectl -n ns create secret generic c-token --from-literal=token=$(openssl rand -hex 32)"
	observed := observe.Empty(&observe.Cluster{Key: observe.Key{Namespace: "ns", Name: "c"}})
	findings := Findings{ImpliedToken: &crds.SecretRef{Name: "c-token", Key: "token"}}
	for message, want := range map[string]bool{
		`CreateContainerConfigError: secret "c-token" not found`:                            true,
		`FailedMount: volume "sketchlog-token" : references non-existent secret key: token`: true,
		`CreateContainerConfigError: secret "bucket" not found`:                             false,
	} {
		state := Overall(observed, findings, Failed(observe.SecretMissing, "%s", message), Pending(RollingOut, ""), time.Now())
		if strings.HasSuffix(state.Message, command) != want || strings.Contains(state.Message, "auth.anonymous") != want {
			t.Error(state.Message)
		}
	}
}

func TestABlankClaimEndsWithTheCommandThatStartsAnew(t *testing.T) {
	const command = `kubectl -n ns patch sketchlogcluster c --type=merge -p '{"spec":{"keepData":false}}'`
	observed := observe.Empty(&observe.Cluster{Key: observe.Key{Namespace: "ns", Name: "c"}})
	state := Overall(observed, Findings{}, Failed(observe.StoreUnreachable, ""), Failed(ClaimLost, "the claim is empty"), time.Now())
	if state.Reason != ClaimLost || !strings.HasSuffix(state.Message, command) {
		t.Errorf("%+v", state)
	}
}

func TestAnUnboundClaimIsNamedWithItsClass(t *testing.T) {
	observed := observe.Empty(&observe.Cluster{Key: observe.Key{Namespace: "ns", Name: "c"}})
	observed.Claim.Current = &observe.Summary{Claim: &observe.Claim{Class: "misspelt"}}
	message := Overall(observed, Findings{}, Pending(RollingOut, ""), Pending(observe.ClaimUnbound, "not found"), time.Now()).Message
	if !strings.Contains(message, "ns/data-c-sketchlog-0 has no volume; check its storage class misspelt") {
		t.Error(message)
	}
}

func TestServersGetTimeToReachAStoreThatHasJustComeUp(t *testing.T) {
	now := time.Now()
	observed := observe.Empty(&observe.Cluster{})
	store := observed.ByRole(render.RoleStore)
	for upFor, want := range map[time.Duration]string{time.Second: RollingOut, time.Minute: observe.StoreUnreachable} {
		store.Current = &observe.Summary{Workload: &observe.Workload{AvailableSince: now.Add(-upFor)}}
		state := Overall(observed.With(store), Findings{}, Failed(observe.StoreUnreachable, ""), State{Phase: crds.PhaseReady}, now)
		if state.Reason != want || (state.RequeueAfter > 0) != (want == RollingOut) {
			t.Errorf("after %s: %+v", upFor, state)
		}
	}
}

func TestHeartbeatsAreRegularAndSpreadOut(t *testing.T) {
	const period = 5 * time.Minute
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	perMinute := map[time.Duration]int{}
	for i := range 1000 {
		key := observe.Key{Namespace: "fleet", Name: fmt.Sprint("c", i)}
		first := NextHeartbeat(key, start, period)
		if wait := first.Sub(start); wait <= period/2 || wait > period*3/2 {
			t.Fatalf("%s first beats after %s", key, wait)
		}
		if gap := NextHeartbeat(key, first.Add(time.Second), period).Sub(first); gap != period {
			t.Fatalf("%s beats again after %s", key, gap)
		}
		perMinute[(first.Sub(start)-period/2).Truncate(time.Minute)]++
	}
	for minute, beats := range perMinute {
		if beats > 300 {
			t.Errorf("%d of 1000 beats fall in minute %s", beats, minute)
		}
	}
}
