apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ quote .Name }}
  namespace: {{ quote .Namespace }}
  labels:
    {{- include "labels" . | nindent 4 }}
    app.kubernetes.io/component: server
data:
  {{- with .Launcher }}
  {{- range $name, $source := .Files }}
  {{ $name }}: {{ quote $source }}
  {{- end }}
  {{- else }}
  preload.py: {{ include "preload.py" . | quote }}
  {{- end }}
