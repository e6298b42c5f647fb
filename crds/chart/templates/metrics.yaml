{{- $name := include "sketchlog-operator.name" . }}
{{- with .Values.metrics }}
{{- if .service.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ quote $name }}
  namespace: {{ quote $.Release.Namespace }}
  labels:
    app.kubernetes.io/name: {{ quote $name }}
  {{- with .service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector:
    app.kubernetes.io/name: {{ quote $name }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
{{- end }}

{{- if .serviceMonitor.enabled }}
{{- if not .service.enabled }}{{ fail "metrics.serviceMonitor needs metrics.service.enabled" }}{{ end }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ quote $name }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "sketchlog-operator.labels" (list $ .serviceMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ quote $name }}
  endpoints:
    - port: metrics
      interval: {{ .serviceMonitor.interval }}
      {{- if $.Values.fullnameOverride }}
      # The alerts select by this name. By default the job has the Service's.
      relabelings: [{action: replace, targetLabel: job, replacement: sketchlog-operator}]
      {{- end }}
{{- end }}

{{- if .prometheusRule.enabled }}
{{- $alerts := $.Files.Get "files/alerts.yaml" | fromYaml }}
{{- $runbooks := .prometheusRule.runbookURL | default "docs/runbooks.md" }}
{{- range $alerts.groups }}
  {{- range .rules }}
    {{- $_ := set .annotations "runbook_url" (replace "docs/runbooks.md" $runbooks .annotations.runbook_url) }}
  {{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ quote $name }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "sketchlog-operator.labels" (list $ .prometheusRule.labels) | nindent 4 }}
spec: {{- toYaml $alerts | nindent 2 }}
{{- end }}
{{- end }}
