// Package metrics holds the operator's Prometheus series, and serves them and the probes. No label has a value that grows with the fleet.
package metrics

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render"
)

const prefix = "sketchlog_operator_"

var seconds = prometheus.ExponentialBuckets(0.001, 4, 9)

// Metrics has a registry of its own, so that several operators can live in one program.
type Metrics struct {
	registry *prometheus.Registry
	factory  promauto.Factory

	reconciles, repairs, requests *prometheus.CounterVec
	duration                      prometheus.Histogram
	requestDuration               *prometheus.HistogramVec

	// Leader is 1 while this process reconciles.
	Leader prometheus.Gauge
	// Queue feeds the usual workqueue series.
	Queue *Queue
}

// New calls clusters at each scrape, for the number in a phase.
func New(clusters func(crds.Phase) int) *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.factory = promauto.With(m.registry)

	m.reconciles = m.counter(prefix+"reconciles_total", "Reconciles, by result.", "result")
	for _, result := range []string{"unchanged", "changed", "error"} {
		m.reconciles.WithLabelValues(result)
	}
	m.repairs = m.counter(prefix+"drift_repairs_total", "Children put back after someone changed or deleted them.", "kind")
	for _, child := range render.Children() {
		m.repairs.WithLabelValues(child.Kind)
	}
	m.duration = m.factory.NewHistogram(prometheus.HistogramOpts{Name: prefix + "reconcile_duration_seconds", Help: "How long a reconcile takes.", Buckets: seconds})
	m.Leader = m.factory.NewGauge(prometheus.GaugeOpts{Name: prefix + "leader", Help: "Whether this process reconciles (1) or stands by (0)."})
	for _, phase := range []crds.Phase{crds.PhaseReady, crds.PhasePending, crds.PhaseError} {
		options := prometheus.GaugeOpts{Name: prefix + "clusters", Help: "Clusters, by phase. A standby reports none.", ConstLabels: prometheus.Labels{"phase": string(phase)}}
		m.factory.NewGaugeFunc(options, func() float64 { return float64(clusters(phase)) })
	}

	m.requests = m.counter("rest_client_requests_total", "Requests to the API server, by status code and method.", "code", "method")
	m.requestDuration = m.factory.NewHistogramVec(
		prometheus.HistogramOpts{Name: "rest_client_request_duration_seconds", Help: "Time until the API server starts to answer.", Buckets: seconds}, []string{"verb"})
	m.Queue = newQueue(m.registry)
	return m
}

func (m *Metrics) counter(name, help string, labels ...string) *prometheus.CounterVec {
	return m.factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}

// Reconciled counts one reconcile.
func (m *Metrics) Reconciled(phase crds.Phase, wrote bool, took time.Duration) {
	result := "unchanged"
	if phase == crds.PhaseError {
		result = "error"
	} else if wrote {
		result = "changed"
	}
	m.reconciles.WithLabelValues(result).Inc()
	m.duration.Observe(took.Seconds())
}

// Repaired counts one drift repair.
func (m *Metrics) Repaired(kind string) { m.repairs.WithLabelValues(kind).Inc() }

// Transport counts the requests that pass through next.
func (m *Metrics) Transport(next http.RoundTripper) http.RoundTripper { return transport{m, next} }

type transport struct {
	metrics *Metrics
	next    http.RoundTripper
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	started := time.Now()
	code := "<error>"
	response, err := t.next.RoundTrip(request)
	if err == nil {
		code = strconv.Itoa(response.StatusCode)
	}
	t.metrics.requests.WithLabelValues(code, request.Method).Inc()
	t.metrics.requestDuration.WithLabelValues(request.Method).Observe(time.Since(started).Seconds())
	return response, err
}

// WrappedRoundTripper lets client-go reach the connections below.
func (t transport) WrappedRoundTripper() http.RoundTripper { return t.next }
