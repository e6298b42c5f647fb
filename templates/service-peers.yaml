apiVersion: v1
kind: Service
metadata:
  name: {{ quote .Name }}
  namespace: {{ quote .Namespace }}
  labels:
    {{- include "labels" . | nindent 4 }}
    app.kubernetes.io/component: peers
spec:
  clusterIP: None
  {{- if or .Launcher (not .Router) }}
  # Peers must find each other before they are ready. A durable shard that is not ready can still say why.
  # Any other shard's name must go when it stops, since that is how the router knows.
  publishNotReadyAddresses: true
  {{- end }}
  selector:
    {{- include "statefulSelector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ .Spec.ContainerPort }}, targetPort: http, protocol: TCP}
