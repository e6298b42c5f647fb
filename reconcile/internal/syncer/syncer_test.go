package syncer

import (
	"errors"
	"log/slog"
	"regexp"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/crds/reason"
	"sketchlog.io/operator/reconcile/diff"
	"sketchlog.io/operator/reconcile/internal/apply"
	"sketchlog.io/operator/reconcile/internal/informers"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/metrics"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/plan"
	"sketchlog.io/operator/render"
)

// With no client, every request panics: first the reconcile's, then the one that reports it.
func TestAPanicWhileReportingAPanicIsSurvived(t *testing.T) {
	s := &Syncer{Log: slog.New(slog.DiscardHandler), Metrics: metrics.New(func(crds.Phase) int { return 0 })}
	state, err := s.Sync(t.Context(), observe.Cluster{UID: "u"}.WithSpec(crds.Spec{}), &History{})
	if state.Reason != reason.InternalError || err == nil {
		t.Errorf("%+v, %v", state, err)
	}
}

func TestOnlyConflictsAreRetriedAtOnce(t *testing.T) {
	conflict := kube.Wrap(apierrors.NewConflict(schema.GroupResource{}, "c", errors.New("changed")))
	for _, test := range []struct {
		err      error
		attempts int
		reason   string
	}{
		{conflict, maxAttempts, reason.APIError},
		{errStale, maxAttempts, reason.APIError},
		{kube.Wrap(apierrors.NewServiceUnavailable("down")), 1, reason.APIError},
		{kube.Wrap(apierrors.NewBadRequest("no")), 1, reason.Refused},
	} {
		attempts := 0
		err := (&attempt{Syncer: &Syncer{}, cluster: &observe.Cluster{}}).retry(t.Context(), false, func() error { attempts++; return test.err })
		if why := failureState(err).Reason; attempts != test.attempts || why != test.reason {
			t.Errorf("%v: %d attempts, %s", test.err, attempts, why)
		}
	}
}

func TestEvents(t *testing.T) {
	item := func(name, action string) plan.Item {
		return plan.Item{Object: observe.Object{Child: &render.Child{}, ID: kube.ID{Kind: "K", Name: name}}, Action: action}
	}
	for _, test := range []struct {
		done   []plan.Item
		repair bool
		want   string
	}{
		{[]plan.Item{item("a", diff.Created), item("b", diff.Created)}, false, `"K /a created, K /b created" reason=Created`},
		{[]plan.Item{item("a", diff.Configured), item("b", diff.Created)}, false, `"K /a configured, K /b created" reason=Updated`},
		{[]plan.Item{item("a", diff.Created), item("b", diff.Deleted)}, true, `"K /a created" reason=Repaired"K /b deleted" reason=Pruned`},
	} {
		var log strings.Builder
		s := &Syncer{Log: slog.New(slog.NewTextHandler(&log, nil)), Metrics: metrics.New(nil)}
		a := &attempt{Syncer: s, history: &History{}, cluster: &observe.Cluster{}}
		decision := plan.Decision{Asked: plan.Plan{IsEdit: true, IsRejected: test.repair}}
		a.recordWrites(s.withLogger(t.Context(), a.cluster), observe.NewOverview(a.cluster, nil, nil), decision, apply.Done{Items: test.done})
		have := regexp.MustCompile(`time=.* msg=| cluster=/|\n`).ReplaceAllString(log.String(), "")
		if have != test.want {
			t.Error(have)
		}
	}
}

// With minReadySeconds, a count in a Deployment's status is all that changes as a rollout ends.
func TestAnOutcomeStandsUntilAnyObjectChangesOrItsTimeIsUp(t *testing.T) {
	at := func(version string) informers.Versions { return informers.Versions{{Kind: kube.Deployment}: version} }
	for name, test := range map[string]struct {
		settled settled
		now     informers.Versions
		stands  bool
	}{
		"the same":        {settled{sum: at("1").Sum()}, at("1"), true},
		"another version": {settled{sum: at("1").Sum()}, at("2"), false},
		"no cache":        {settled{}, nil, false},
		"its time is up":  {settled{sum: at("1").Sum(), until: time.Now().Add(-time.Hour)}, at("1"), false},
	} {
		_, stands := test.settled.standsFor(test.now)
		if stands != test.stands {
			t.Errorf("%s: %v", name, stands)
		}
	}
}
