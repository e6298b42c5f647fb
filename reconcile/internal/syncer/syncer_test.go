package syncer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/apply"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/metrics"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/plan"
	"sketchlog.io/operator/render"
)

// With no client, every request panics: first the reconcile's, then the one that reports it.
func TestAPanicWhileReportingAPanicIsSurvived(t *testing.T) {
	s := &Syncer{Log: slog.New(slog.DiscardHandler), Metrics: metrics.New(func(crds.Phase) int { return 0 })}
	result := s.Sync(context.Background(), &observe.Cluster{UID: "u"}, &History{})
	if result.Reason != health.InternalError || result.Err == nil {
		t.Errorf("%+v", result)
	}
}

func TestOnlyConflictsAreRetriedAtOnce(t *testing.T) {
	conflict := kube.Wrap(apierrors.NewConflict(schema.GroupResource{}, "c", errors.New("changed")))
	for _, test := range []struct {
		err      error
		attempts int
		reason   string
	}{
		{conflict, maxAttempts, health.APIError},
		{errStale, maxAttempts, health.APIError},
		{kube.Wrap(apierrors.NewServiceUnavailable("down")), 1, health.APIError},
		{kube.Wrap(apierrors.NewBadRequest("no")), 1, health.Refused},
	} {
		attempts := 0
		_, err := (&Syncer{}).retry(t.Context(), &observe.Cluster{}, func(*observe.Cluster, bool) error { attempts++; return test.err })
		if reason := failureState(err).Reason; attempts != test.attempts || reason != test.reason {
			t.Errorf("%v: %d attempts, %s", test.err, attempts, reason)
		}
	}
}

func TestEvents(t *testing.T) {
	step := func(name string, action plan.Action) apply.Done {
		return apply.Done{Step: plan.Step{Child: observe.Child{Row: &render.Child{}, ID: kube.ID{Kind: "K", Name: name}}, Action: action}}
	}
	for _, test := range []struct {
		done   []apply.Done
		repair bool
		want   string
	}{
		{[]apply.Done{step("a", plan.Created), step("b", plan.Created)}, false, "[{Normal Created K /a created, K /b created}]"},
		{[]apply.Done{step("a", plan.Configured), step("b", plan.Created)}, false, "[{Normal Updated K /a configured, K /b created}]"},
		{[]apply.Done{step("a", plan.Created), step("b", plan.Deleted)}, true, "[{Normal Repaired K /a created} {Normal Pruned K /b deleted}]"},
	} {
		if have := fmt.Sprint(eventsFor(observe.Snapshot{}, applied{steps: test.done}, test.repair)); have != test.want {
			t.Error(have)
		}
	}
}
