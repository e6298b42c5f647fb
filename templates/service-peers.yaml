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
  # A mesh's pods must find each other before they are ready, and an unready durable server still answers.
  # Only shards that are not durable go without this: the router learns that one is stopping when its name goes.
  publishNotReadyAddresses: true
  {{- end }}
  selector:
    {{- include "statefulSelector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ .Spec.ContainerPort }}, targetPort: http, protocol: TCP}
