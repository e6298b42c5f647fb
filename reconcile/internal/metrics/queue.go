package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/client-go/util/workqueue"

	"sketchlog.io/operator/crds"
)

// Queue is a workqueue.MetricsProvider for our one queue, under the names that Kubernetes uses.
type Queue struct {
	depth, unfinished, longest prometheus.Gauge
	adds, retries              prometheus.Counter
	waiting, working           prometheus.Histogram
}

func newQueue(registry prometheus.Registerer) *Queue {
	named := prometheus.WrapRegistererWith(prometheus.Labels{"name": crds.Resource}, registry)
	factory := promauto.With(prometheus.WrapRegistererWithPrefix("workqueue_", named))
	return &Queue{
		depth:      factory.NewGauge(prometheus.GaugeOpts{Name: "depth", Help: "Clusters waiting for a worker."}),
		unfinished: factory.NewGauge(prometheus.GaugeOpts{Name: "unfinished_work_seconds", Help: "Total age of the reconciles under way."}),
		longest:    factory.NewGauge(prometheus.GaugeOpts{Name: "longest_running_processor_seconds", Help: "Age of the oldest reconcile under way."}),
		adds:       factory.NewCounter(prometheus.CounterOpts{Name: "adds_total", Help: "Clusters added to the queue."}),
		retries:    factory.NewCounter(prometheus.CounterOpts{Name: "retries_total", Help: "Clusters put back for a later look."}),
		waiting:    factory.NewHistogram(prometheus.HistogramOpts{Name: "queue_duration_seconds", Help: "Time spent waiting for a worker.", Buckets: seconds}),
		working:    factory.NewHistogram(prometheus.HistogramOpts{Name: "work_duration_seconds", Help: "Time spent with a worker.", Buckets: seconds}),
	}
}

func (q *Queue) NewDepthMetric(string) workqueue.GaugeMetric            { return q.depth }
func (q *Queue) NewAddsMetric(string) workqueue.CounterMetric           { return q.adds }
func (q *Queue) NewRetriesMetric(string) workqueue.CounterMetric        { return q.retries }
func (q *Queue) NewLatencyMetric(string) workqueue.HistogramMetric      { return q.waiting }
func (q *Queue) NewWorkDurationMetric(string) workqueue.HistogramMetric { return q.working }

func (q *Queue) NewUnfinishedWorkSecondsMetric(string) workqueue.SettableGaugeMetric {
	return q.unfinished
}

func (q *Queue) NewLongestRunningProcessorSecondsMetric(string) workqueue.SettableGaugeMetric {
	return q.longest
}
