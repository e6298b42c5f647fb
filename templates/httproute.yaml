apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: {{ quote .Name }}
  namespace: {{ quote .Namespace }}
  labels:
    {{- include "labels" . | nindent 4 }}
    app.kubernetes.io/component: server
spec:
  {{- with .Spec.HTTPRoute.ParentRefs }}
  parentRefs: {{ flow . }}
  {{- end }}
  {{- with .Spec.HTTPRoute.Hostnames }}
  hostnames: {{ flow . }}
  {{- end }}
  rules:
    # Not /metrics, which no token guards. The makers' clients ask for /health.
    - matches:
        - path: {type: PathPrefix, value: /v1}
        - path: {type: Exact, value: /health}
      backendRefs:
        - {name: {{ .NameOf "service.yaml" | quote }}, port: 8080}
      # A request waits for up to 60 s while the store restarts. Some gateways give up after 15 s.
      timeouts: {request: 90s}
