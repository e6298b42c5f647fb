package health

import (
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/crds/reason"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/render"
)

func TestRolloutState(t *testing.T) {
	now := time.Now()
	longAgo, justNow := now.Add(-time.Hour), now.Add(-time.Second)
	type workload = observe.Workload
	stuck := func(role render.Role, revision, reason string) []observe.Pod {
		return []observe.Pod{{Name: "p", Role: role, Revision: revision, Reason: reason}}
	}
	badImage := stuck(render.RoleServers, "new", reason.ImagePullFailed)
	surge := func(applied time.Time, revision string) workload {
		return workload{Edited: true, Observed: true, Wanted: 1, Pods: 2, Updated: 1, Ready: 1, Available: 1, Revision: revision, Applied: applied}
	}
	starting := []observe.Pod{{Name: "a", Role: render.RoleServers, Revision: "new"}}
	overdue := workload{Observed: true, Wanted: 1, Pods: 1, Updated: 1, TimedOut: &appsv1.DeploymentCondition{}}
	failure := func(at time.Time) *appsv1.DeploymentCondition {
		return &appsv1.DeploymentCondition{LastUpdateTime: metav1.NewTime(at)}
	}

	for name, test := range map[string]struct {
		workload workload
		pods     []observe.Pod
		want     string
	}{
		"complete":                 {workload{Observed: true, Wanted: 2, Pods: 2, Updated: 2, Available: 2}, nil, reason.Available},
		"no replicas":              {workload{}, nil, reason.Available},
		"scaling to none":          {workload{Observed: true, Pods: 1}, nil, reason.RollingOut},
		"counts of an old spec":    {workload{Edited: true, Wanted: 1, Pods: 1, Updated: 1, Available: 1}, badImage, reason.RollingOut},
		"an old pod is left":       {surge(longAgo, "new"), nil, reason.RollingOut},
		"first pod fails":          {workload{Observed: true, Wanted: 1, Pods: 1, Updated: 1, Applied: justNow}, badImage, reason.ImagePullFailed},
		"new pod fails":            {surge(longAgo, "new"), badImage, reason.ImagePullFailed},
		"just undone":              {surge(justNow, "new"), badImage, reason.RollingOut + " requeue"},
		"between two pods":         {workload{Edited: true, Observed: true, Wanted: 1, Applied: justNow}, badImage, reason.RollingOut + " requeue"},
		"old pod fails":            {surge(longAgo, "newer"), badImage, reason.RollingOut},
		"the other workload's pod": {surge(longAgo, "new"), stuck(render.RoleStore, "new", reason.CrashLoop), reason.RollingOut},
		"errors before waits":      {surge(longAgo, "new"), append(stuck(render.RoleServers, "new", reason.Unschedulable), badImage...), reason.ImagePullFailed},
		"quota":                    {workload{Edited: true, Observed: true, Wanted: 3, Pods: 1, Updated: 1, Applied: longAgo, PodRefused: failure(justNow)}, nil, reason.PodsRefused},
		"old refusal, new pod starting": {
			workload{Edited: true, Observed: true, Wanted: 3, Pods: 1, Updated: 1, Applied: longAgo, PodRefused: failure(longAgo.Add(-time.Hour))}, nil, reason.RollingOut},
		"old refusal, nothing starting": {
			workload{Edited: true, Observed: true, Wanted: 3, Applied: longAgo, PodRefused: failure(longAgo.Add(-time.Hour))}, nil, reason.PodsRefused},
		"a normal start":            {surge(longAgo, "new"), starting, reason.RollingOut},
		"a failing probe":           {surge(longAgo, "new"), append(stuck(render.RoleServers, "new", reason.PodNotReady), starting...), reason.PodNotReady},
		"deadline":                  {overdue, nil, reason.RolloutTimedOut},
		"deadline, undiagnosed pod": {overdue, starting, reason.RolloutTimedOut},
		"deadline, failing probe":   {overdue, stuck(render.RoleServers, "new", reason.PodNotReady), reason.RolloutTimedOut},
		"deadline, no node yet":     {overdue, stuck(render.RoleServers, "new", reason.Unschedulable), reason.Unschedulable},
	} {
		state := RolloutOf(running(render.RoleServers, test.workload, test.pods...), render.RoleServers).State(now)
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
		{render.RoleStore, now.Add(time.Second), reason.RollingOut},
		{render.RoleStore, now.Add(-time.Minute), reason.PodTerminating},
		{render.RoleServers, now.Add(-time.Minute), reason.PodNotReady},
	} {
		pods := []observe.Pod{{Name: "new", Role: test.role, Reason: reason.PodNotReady}, {Name: "old", Role: test.role, StopBy: test.stopBy}}
		state := RolloutOf(running(test.role, observe.Workload{Observed: true, Wanted: 1, Pods: 1, Updated: 1}, pods...), test.role).State(now)
		if state.Reason != test.want || (state.RequeueAfter > 0) != (test.want == reason.RollingOut) {
			t.Errorf("%+v: %+v", test, state)
		}
	}
}

func TestTheStatusNamesTheCause(t *testing.T) {
	up := State{Phase: crds.PhaseReady, Reason: reason.Available}
	rolling := Because(reason.RollingOut, "")
	for name, test := range map[string]struct {
		findings       Findings
		servers, store State
		want           string
	}{
		"both are up":            {Findings{}, up, up, "Available servers"},
		"the store restarts":     {Findings{}, up, rolling, "RollingOut store"},
		"the store is full":      {Findings{}, up, Because(reason.CannotSave, ""), "CannotSave store"},
		"the servers wait":       {Findings{}, Because(reason.PodNotReady, ""), rolling, "RollingOut store"},
		"they have given up":     {Findings{}, Because(reason.StoreUnreachable, ""), Because(reason.ClaimUnbound, ""), "ClaimUnbound store"},
		"they are cut off":       {Findings{}, Because(reason.StoreUnreachable, ""), up, "StoreUnreachable servers"},
		"they find no node":      {Findings{}, Because(reason.Unschedulable, ""), rolling, "Unschedulable servers"},
		"both fail":              {Findings{}, Because(reason.ImagePullFailed, ""), Because(reason.CrashLoop, ""), "CrashLoop store"},
		"the claim is lost":      {Findings{Troubles: []State{Because(reason.ClaimLost, "claim")}}, up, Because(reason.RolloutTimedOut, ""), "ClaimLost claim"},
		"a write waits":          {Findings{Troubles: []State{Because(reason.RollingOut, "write")}}, up, up, "RollingOut write"},
		"it waits for a failure": {Findings{Troubles: []State{Because(reason.RollingOut, "write")}}, Because(reason.Unschedulable, ""), up, "Unschedulable servers"},
	} {
		test.servers.Message = "servers"
		test.store.Message = "store"
		state := test.findings.Overall(blame(test.servers, test.store))
		if state.Reason+" "+state.Message != test.want {
			t.Errorf("%s: %+v", name, state)
		}
	}
}

func TestAMissingImpliedTokenEndsWithTheCommandThatMakesIt(t *testing.T) {
	const command = "kubectl -n ns create secret generic c-token --from-literal=token=$(openssl rand -hex 32)"
	observed := observe.NewOverview(&observe.Cluster{Key: observe.Key{Namespace: "ns", Name: "c"}}, nil, nil)
	findings := Findings{ImpliedToken: &crds.SecretRef{Name: "c-token", Key: "token"}}
	for message, want := range map[string]bool{
		`CreateContainerConfigError: secret "c-token" not found`:                            true,
		`FailedMount: volume "sketchlog-token" : references non-existent secret key: token`: true,
		`CreateContainerConfigError: secret "bucket" not found`:                             false,
	} {
		state := withCure(Because(reason.SecretMissing, "%s", message), observed, findings.ImpliedToken)
		if strings.HasSuffix(state.Message, command) != want || strings.Contains(state.Message, "auth.anonymous") != want {
			t.Error(state.Message)
		}
	}
}

func TestABlankClaimEndsWithTheCommandThatStartsAnew(t *testing.T) {
	const command = `kubectl -n ns patch sketchlogcluster c --type=merge -p '{"spec":{"keepData":false}}'`
	observed := observe.NewOverview(&observe.Cluster{Key: observe.Key{Namespace: "ns", Name: "c"}}, nil, nil)
	state := withCure(blame(Because(reason.StoreUnreachable, ""), Because(reason.ClaimLost, "the claim is empty")), observed, nil)
	if state.Reason != reason.ClaimLost || !strings.HasSuffix(state.Message, command) {
		t.Errorf("%+v", state)
	}
}

func TestAnUnboundClaimIsNamedWithItsClass(t *testing.T) {
	observed := observe.NewOverview(&observe.Cluster{Key: observe.Key{Namespace: "ns", Name: "c"}}, nil, nil)
	observed.Claim.Exists = true
	observed.Claim.Volume.Class = "misspelt"
	message := withCure(Because(reason.ClaimUnbound, "not found"), observed, nil).Message
	if !strings.Contains(message, "ns/data-c-sketchlog-0 has no volume; check its storage class misspelt") {
		t.Error(message)
	}
}

func TestServersGetTimeToReachAStoreThatHasJustComeUp(t *testing.T) {
	now := time.Now()
	cutOff := observe.Pod{Name: "p", Role: render.RoleServers, Reason: reason.StoreUnreachable}
	seen := running(render.RoleServers, observe.Workload{Observed: true, Wanted: 1, Pods: 1, Updated: 1}, cutOff)
	for upFor, want := range map[time.Duration]string{time.Second: reason.RollingOut, time.Minute: reason.StoreUnreachable} {
		seen.Set(running(render.RoleStore, observe.Workload{AvailableSince: now.Add(-upFor)}).Child(render.RoleStore))
		state := OfPods(seen, Findings{HasSpec: true, HasStore: true}, now)
		if state.Reason != want || (state.RequeueAfter > 0) != (want == reason.RollingOut) {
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

func running(role render.Role, workload observe.Workload, pods ...observe.Pod) observe.Overview {
	seen := observe.NewOverview(&observe.Cluster{}, nil, pods)
	deployment := seen.Child(role)
	deployment.Exists = true
	deployment.Deployment = &workload
	seen.Set(deployment)
	return seen
}
