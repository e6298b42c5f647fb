apiVersion: v1
kind: Service
metadata:
  name: {{ quote .Name }}
  namespace: {{ quote .Namespace }}
  labels:
    {{- range $key, $value := .Spec.Service.Labels }}
    {{ quote $key }}: {{ quote $value }}
    {{- end }}
    # Ours come last, so they win.
    {{- include "labels" . | nindent 4 }}
    app.kubernetes.io/component: server
  {{- with .Spec.Service.Annotations }}
  annotations: {{ template "strings" . }}
  {{- end }}
spec:
  type: {{ .Spec.ServiceType }}
  {{- if .Situation.ServesOnlyReads }}
  # A server can only report a full or read-only database by being unready.
  publishNotReadyAddresses: true
  {{- end }}
  selector:
    sketchlog-cluster: {{ quote .Cluster }}
  ports:
    - {name: http, port: 8080, targetPort: http, protocol: TCP}
    - {name: grpc, port: 7654, targetPort: grpc, protocol: TCP}
