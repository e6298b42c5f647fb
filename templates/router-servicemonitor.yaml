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
    app.kubernetes.io/component: router
spec:
  # The main Service, which leads to the routers.
  selector:
    matchLabels:
      sketchlog-cluster: {{ quote .Cluster }}
      app.kubernetes.io/component: server
  targetLabels: [sketchlog-cluster]
  endpoints:
    # A port of the pods. As a port of the Service, a LoadBalancer would publish it.
    - targetPort: probes
      path: /metrics
      interval: {{ quote .Spec.Monitoring.Interval }}
      params: {scope: [frontend, backend]}
      relabelings:
        - {action: replace, targetLabel: job, replacement: sketchlog-router}
