package health

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
)

func TestRolloutState(t *testing.T) {
	now := time.Now()
	longAgo, justNow := now.Add(-time.Hour), now.Add(-time.Second)
	type workload = observe.Workload
	stuck := func(kind string, revision, reason string) []*observe.UnreadyPod {
		return []*observe.UnreadyPod{{Name: "p", Workload: kube.ID{Kind: kind}, Revision: revision, Reason: reason}}
	}
	badImage := stuck(kube.Deployment, "new", observe.ImagePullFailed)
	surge := func(applied time.Time, revision string) workload {
		return workload{Edited: true, Observed: true, Wanted: 1, Pods: 2, Updated: 1, Ready: 1, Available: 1, Revision: revision, Applied: applied}
	}
	starting := []*observe.UnreadyPod{{Name: "a", Workload: kube.ID{Kind: kube.Deployment}, Revision: "new"}}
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
		"old pod fails":            {surge(longAgo, "newer"), badImage, RollingOut},
		"the other workload's pod": {surge(longAgo, "new"), stuck(kube.StatefulSet, "new", observe.CrashLoop), RollingOut},
		"errors before waits":      {surge(longAgo, "new"), append(stuck(kube.Deployment, "new", observe.Unschedulable), badImage...), observe.ImagePullFailed},
		"quota":                    {workload{Edited: true, Observed: true, Wanted: 3, Pods: 1, Updated: 1, Applied: longAgo, PodRefused: failure(justNow)}, nil, PodsRefused},
		"old refusal, new pod starting": {
			workload{Edited: true, Observed: true, Wanted: 3, Pods: 1, Updated: 1, Applied: longAgo, PodRefused: failure(longAgo.Add(-time.Hour))}, nil, RollingOut},
		"old refusal, nothing starting": {
			workload{Edited: true, Observed: true, Wanted: 3, Applied: longAgo, PodRefused: failure(longAgo.Add(-time.Hour))}, nil, PodsRefused},
		"a normal start":            {surge(longAgo, "new"), starting, RollingOut},
		"a failing probe":           {surge(longAgo, "new"), append(stuck(kube.Deployment, "new", observe.PodNotReady), starting...), observe.PodNotReady},
		"deadline":                  {overdue, nil, RolloutTimedOut},
		"deadline, undiagnosed pod": {overdue, starting, RolloutTimedOut},
		"deadline, failing probe":   {overdue, stuck(kube.Deployment, "new", observe.PodNotReady), RolloutTimedOut},
		"deadline, no node yet":     {overdue, stuck(kube.Deployment, "new", observe.Unschedulable), observe.Unschedulable},
	} {
		state := Rollout{ID: kube.ID{Kind: kube.Deployment}, Workload: test.workload, Pods: test.pods, Now: now}.State()
		have := state.Reason
		if state.RequeueAfter > 0 {
			have += " requeue"
		}
		if have != test.want {
			t.Errorf("%s: %+v, want %s", name, state, test.want)
		}
	}
}

func TestABrokenPodOfAnEarlierSpecIsNamed(t *testing.T) {
	id := kube.ID{Kind: kube.StatefulSet}
	for pod, mayGo := range map[observe.UnreadyPod]bool{
		{Revision: "old", Reason: observe.ImagePullFailed}:                true,
		{Revision: "old", Reason: observe.CrashLoop, ServerStarted: true}: false, // a sidecar fails, and the server may hold events
		{Revision: "old"}: false,
	} {
		pod.Workload = id
		state := Rollout{ID: id, Workload: observe.Workload{Observed: true, Wanted: 1, Pods: 1, Revision: "new"}, Pods: []*observe.UnreadyPod{&pod}}.State()
		if state.Reason != RollingOut || strings.Contains(state.Message, "delete it") != mayGo {
			t.Errorf("%+v: %+v", pod, state)
		}
	}
}

func TestAFailureFromBeforeTheLastReadyIsHistory(t *testing.T) {
	now := time.Now()
	failed, workload := now.Add(-time.Minute), &observe.Workload{Applied: now.Add(-time.Hour)}
	status := func(state metav1.ConditionStatus, since time.Time) crds.Status {
		return crds.Status{Conditions: []metav1.Condition{{Type: ready, Status: state, LastTransitionTime: metav1.NewTime(since)}}}
	}
	if !failed.Before(CurrentSince(status("True", failed.Add(time.Second)), workload)) || !failed.Before(CurrentSince(status("False", now), workload)) {
		t.Error("a cured failure counts")
	}
	if failed.Before(CurrentSince(status("False", failed.Add(time.Second)), workload)) {
		t.Error("the failure that ended Ready does not count")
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
