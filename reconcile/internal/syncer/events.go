package syncer

import (
	"context"
	"log/slog"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile/internal/health"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/plan"
)

type news struct{ reason, message string }

// announce notes the steps just done, for one Event that goes out with the next status.
func (p *pass) announce(done []*plan.Step, repair bool) {
	if len(done) == 0 {
		return
	}
	p.changed = true
	reason, parts := "Created", make([]string, len(done))
	for i, step := range done {
		parts[i] = step.ID.String() + " " + string(step.Action)
		switch {
		case repair:
			reason = "Repaired"
		case step.Action == plan.Deleted:
			reason = "Pruned"
		case step.Action != plan.Created:
			reason = "Updated"
		}
	}
	p.memory.untold = append(p.memory.untold, news{reason, strings.Join(parts, ", ")})
}

func (p *pass) tellNews(ctx context.Context) {
	untold := p.memory.untold
	p.memory.untold = nil
	for _, news := range untold {
		p.event(ctx, corev1.EventTypeNormal, news.reason, news.message)
	}
}

// event logs a message and records it on the cluster. It is sent here and now, not from a queue,
// so that a one-off run loses none and a deposed leader sends none.
func (p *pass) event(ctx context.Context, kind, reason, message string) {
	level := slog.LevelInfo
	if kind == corev1.EventTypeWarning {
		level = slog.LevelWarn
	}
	p.log.Log(ctx, level, message, "reason", reason)
	if p.cluster.UID == "" {
		return
	}

	now := metav1.Now()
	event, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&corev1.Event{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: string(kube.Event)},
		ObjectMeta: metav1.ObjectMeta{GenerateName: p.cluster.Name + "."},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: crds.APIVersion, Kind: crds.Kind, Namespace: p.cluster.Namespace, Name: p.cluster.Name, UID: p.cluster.UID,
		},
		Type: kind, Reason: reason, Message: health.OneLine(message),
		Source:         corev1.EventSource{Component: kube.FieldManager},
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	})
	if err == nil {
		events := kube.ID{Kind: kube.Event, Namespace: p.cluster.Namespace}
		_, err = p.Client.Create(ctx, events.Ref(), &unstructured.Unstructured{Object: event}, false)
	}
	if err != nil && ctx.Err() == nil {
		p.log.Warn("cannot record an Event", "error", err)
	}
}
