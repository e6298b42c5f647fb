apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ quote .Name }}
  namespace: {{ quote .Namespace }}
  labels:
    {{- range $key, $value := .Spec.Monitoring.Labels }}
    {{ quote $key }}: {{ quote $value }}
    {{- end }}
    # Ours come last, so they win.
    {{- include "labels" . | nindent 4 }}
    app.kubernetes.io/component: server
spec:
  # Only the servers' Service: they report for the store too.
  selector:
    matchLabels:
      sketchlog-cluster: {{ quote .Cluster }}
      app.kubernetes.io/component: server
  # Every series gets job="sketchlog" and sketchlog_cluster, which the shipped alerts rely on.
  jobLabel: app.kubernetes.io/name
  targetLabels: [sketchlog-cluster]
  endpoints:
    - {port: http, path: /metrics, interval: {{ quote .Spec.Monitoring.Interval }}}
