{{- /* The labels of every child, and of the servers' pods. */ -}}
{{- define "labels" -}}
sketchlog-cluster: {{ quote .Cluster }}
app.kubernetes.io/managed-by: sketchlog-operator
app.kubernetes.io/name: sketchlog
app.kubernetes.io/instance: {{ quote .Cluster }}
{{- end }}

{{- /* The labels that select the store's pod. */ -}}
{{- define "storeSelector" -}}
app.kubernetes.io/instance: {{ quote .Cluster }}
app.kubernetes.io/component: store
sketchlog.io/workload: store
{{- end }}

{{- /* The labels that select all of a cluster's pods. */ -}}
{{- define "allPodsSelector" -}}
app.kubernetes.io/managed-by: sketchlog-operator
app.kubernetes.io/instance: {{ quote .Cluster }}
{{- end }}

{{- /* A mapping of strings. Quoting keeps any text the text that it is. */ -}}
{{- define "strings" -}}
{ {{- range $key, $value := . }}{{ quote $key }}: {{ quote $value }}, {{ end -}} }
{{- end }}
