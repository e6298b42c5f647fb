package kube

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"github.com/go-logr/logr"
)

// Logger returns that of a context, which client-go uses too.
func Logger(ctx context.Context) *slog.Logger {
	return cmp.Or(logr.FromContextAsSlogLogger(ctx), slog.Default())
}

type warningLogger struct{}

func (warningLogger) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	Logger(ctx).Warn("the API server warns", "warning", text)
}

// IgnoreCancellations returns a logger that drops what client-go says about requests that we have
// cancelled ourselves, as at a shutdown. client-go logs those as errors, though nothing is wrong.
func IgnoreCancellations(log *slog.Logger) *slog.Logger {
	return slog.New(cancellationFilter{log.Handler()})
}

type cancellationFilter struct{ slog.Handler }

func (f cancellationFilter) Handle(ctx context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		// "err" is client-go's key. Our own lines use "error".
		err, _ := attr.Value.Any().(error)
		if attr.Key == "err" && errors.Is(err, context.Canceled) {
			return nil
		}
	}
	return f.Handler.Handle(ctx, record)
}

func (f cancellationFilter) WithAttrs(attrs []slog.Attr) slog.Handler {
	return cancellationFilter{f.Handler.WithAttrs(attrs)}
}

func (f cancellationFilter) WithGroup(name string) slog.Handler {
	return cancellationFilter{f.Handler.WithGroup(name)}
}
