{{- /* The labels of every object and pod. */ -}}
{{- define "labels" -}}
sketchlog-cluster: {{ quote .Cluster }}
app.kubernetes.io/managed-by: sketchlog-operator
app.kubernetes.io/name: sketchlog
app.kubernetes.io/instance: {{ quote .Cluster }}
{{- end }}

{{- /* The labels that select the pods of a StatefulSet, and not those of an outgoing Deployment. */ -}}
{{- define "statefulSelector" -}}
sketchlog-cluster: {{ quote .Cluster }}
sketchlog.io/workload: statefulset
{{- end }}

{{- define "routerSelector" -}}
app.kubernetes.io/instance: {{ quote .Cluster }}
app.kubernetes.io/component: router
sketchlog.io/workload: router
{{- end }}

{{- define "moverSelector" -}}
app.kubernetes.io/instance: {{ quote .Cluster }}
app.kubernetes.io/component: mover
sketchlog.io/workload: mover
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

{{- define "secretKeyRef" -}}
{secretKeyRef: {name: {{ quote .Name }}, key: {{ quote .Key }}}}
{{- end }}
