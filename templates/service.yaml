apiVersion: v1
kind: Service
metadata:
  name: {{ quote .WorkloadName }}
  namespace: {{ quote .Namespace }}
  # spec.service.labels are added to these.
  labels:
    {{- include "labels" . | nindent 4 }}
    app.kubernetes.io/component: server
  {{- with .Spec.Service.Annotations }}
  annotations: {{ template "strings" . }}
  {{- end }}
spec:
  type: {{ .Spec.ServiceType }}
  selector:
    sketchlog-cluster: {{ quote .Name }}
  ports:
    - {name: http, port: 8080, targetPort: http, protocol: TCP}
    - {name: grpc, port: 7654, targetPort: grpc, protocol: TCP}
