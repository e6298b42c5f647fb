# An alert on a stream's latency, for you to copy and change. The chart does not install it.
groups:
  - name: pay
    rules:
      - alert: CheckoutIsSlow
        # The limit is in the unit in which the latencies were sent, here ms.
        expr: histogram_quantile(0.99, rate(sketchlog_stream_latency{sketchlog_namespace="pay", stream="checkout"}[5m])) > 500
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The p99 of {{ $labels.stream }} has been {{ $value | printf "%.0f" }} ms over the last five minutes.
