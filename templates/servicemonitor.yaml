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
    {{- range .Spec.Monitoring.Streams }}
    - port: http
      path: {{ printf "/v1/namespaces/%s/prometheus" .Namespace | quote }}
      {{- with .Prefix }}
      params: {prefix: [{{ quote . }}]}
      {{- end }}
      interval: {{ quote $.Spec.Monitoring.Interval }}
      {{- with $.Token }}
      authorization:
        credentials: {name: {{ quote .Name }}, key: {{ quote .Key }}}
      {{- end }}
      # Every server has all the events. These make one target of them, so that an event counts once, and a series outlasts a pod.
      relabelings:
        - {action: replace, targetLabel: __address__, replacement: "{{ $.NameOf "service.yaml" }}.{{ $.Namespace }}.svc:8080"}
        - {action: labeldrop, regex: pod|container|node}
        - {action: replace, targetLabel: job, replacement: sketchlog-streams}
        # Targets must differ in a label, or their series up would be one.
        - {action: replace, targetLabel: instance, replacement: {{ printf "%s/%s" .Namespace .Prefix | replace "$" "$$" | quote }}}
    {{- end }}
