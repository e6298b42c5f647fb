package kube

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/go-logr/logr"
)

// brokenAnswer starts to answer each request, and then fails with its error.
type brokenAnswer struct{ err error }

func (b brokenAnswer) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(iotest.ErrReader(b.err))}, nil
}

func TestOnlyOurOwnCancellationsStayOutOfTheLog(t *testing.T) {
	for cause, wantLogged := range map[error]bool{context.Canceled: false, context.DeadlineExceeded: true} {
		client, err := Access{APIServer: "http://127.0.0.1:1"}.Connect(time.Minute, time.Minute, func(http.RoundTripper) http.RoundTripper { return brokenAnswer{cause} })
		if err != nil {
			t.Fatal(err)
		}
		var text strings.Builder
		log := IgnoreCancellations(slog.New(slog.NewTextHandler(&text, nil))).With("cluster", "c")
		if _, err := client.Get(logr.NewContextWithSlogLogger(t.Context(), log), ID{Kind: Cluster, Namespace: "n", Name: "c"}.Ref()); err == nil {
			t.Errorf("%v: the request succeeded", cause)
		}
		if logged := strings.Contains(text.String(), "level=ERROR"); logged != wantLogged {
			t.Errorf("%v: the log is %q", cause, text.String())
		}
	}
}
